"""The adaptive net on numeric rows, in a metric that it is handed for each row."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False)
class Ball:
    number: int
    centre: np.ndarray
    targets: list = field(default_factory=list)
    scatter: float = 0.0
    children: list = field(default_factory=list)


class AdaptiveNet:
    def __init__(self, ratio, max_children, split_after, depth, centre_memory):
        self.ratio, self.max_children, self.split_after = ratio, max_children, split_after
        self.depth, self.centre_memory, self.balls = depth, centre_memory, []

    def set_metric(self, scales, weights):
        self.scales, self.weights = scales.copy(), weights.copy()

    def gap(self, ball, x):
        return np.minimum(((x - ball.centre) * self.scales) ** 2, 9) @ self.weights

    def path(self, x):
        path = self.balls[:1]
        while path and path[-1].children:
            children = path[-1].children
            child = min(children, key=lambda ball: self.gap(ball, x))
            if len(children) == 1 and self.gap(child, x) > self.gap(path[-1], x):
                break
            path.append(child)
        return path

    def opens_child(self, ball, x, y):
        scatter = ball.scatter or self.gap(ball, x)
        if set(ball.targets) == {y} or scatter == 0:
            return False
        if not ball.children:
            return len(ball.targets) + 1 >= self.split_after
        is_far = all(self.gap(child, x) > self.ratio**2 * scatter for child in ball.children)
        return is_far and len(ball.children) < self.max_children

    def learn(self, x, y):
        path = self.path(x)
        parent = next((b for b in path[: self.depth - 1] if self.opens_child(b, x, y)), None)
        if parent:
            path = path[: path.index(parent) + 1]
        for ball in path:
            ball.targets.append(y)
            rate = 1 / min(len(ball.targets), self.centre_memory + 1)
            ball.scatter += (self.gap(ball, x) - ball.scatter) * rate
            behind = np.clip(x - ball.centre, -6 / self.scales, 6 / self.scales)
            ball.centre = x - behind * (1 - rate)
        if parent or not path:
            self.balls.append(Ball(len(self.balls), x, [y]))
        if parent:
            parent.children.append(self.balls[-1])
