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
        return self.has_room(ball, x, self.ratio**2 * scatter)

    def has_room(self, ball, x, least_gap):
        is_far = all(self.gap(child, x) > least_gap for child in ball.children)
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
        return path


class BeamNet(AdaptiveNet):
    """Takes the path to the nearest leaf of a beam search. Idle children count for a quarter."""

    def __init__(self, *args, beam, **params):
        super().__init__(*args, **params)
        self.beam, self.now, self.visits = beam, 0, {}

    def path(self, x):
        def gap(path):
            return self.gap(path[-1], x)

        paths, ends = [[root] for root in self.balls[:1]], []
        while paths:
            longer = []
            for path in (path for path in paths if gap(path) <= 2 * gap(paths[0])):
                children = [[*path, child] for child in path[-1].children]
                if not children or (len(children) == 1 and gap(children[0]) > gap(path)):
                    ends.append(path)
                else:
                    longer += children
            paths = sorted(longer, key=gap)[: self.beam]
        self.found = min(ends, key=gap, default=[])
        return self.found

    def has_room(self, ball, x, least_gap):
        since = self.now * (1 - 100 / len(ball.targets))
        count = sum(1 if self.visits[child] > since else 0.25 for child in ball.children)
        taken = next((child for child in ball.children if child in self.found), ball.children[0])
        return self.gap(taken, x) > least_gap and np.ceil(count) < self.max_children

    def learn(self, x, y):
        path = super().learn(x, y)
        self.now += 1
        self.visits = (
            dict.fromkeys(self.balls, self.now) | self.visits | dict.fromkeys(path, self.now)
        )
