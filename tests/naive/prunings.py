"""Every pruning of the paper's net, by enumeration."""

import itertools
import math


def grow(rows, radius, depth):
    """Return the top balls of the net, each with the targets of its rows."""
    top = []
    for t, (x, y) in enumerate(rows, start=1):
        siblings = top
        for level in range(1, depth + 1):
            ball = min(siblings, key=lambda ball: math.dist(ball["centre"], x), default=None)
            if ball is None or math.dist(ball["centre"], x) > radius(level, t):
                ball = {"centre": x, "targets": [], "children": []}
                siblings.append(ball)
            ball["targets"].append(y)
            siblings = ball["children"]
    return top


def loss_of_the_mean(targets):
    return sum(((sum(targets[:t]) / t if t else 0.5) - y) ** 2 / 2 for t, y in enumerate(targets))


def prunings(siblings):
    """Yield each set of balls that meets every path through `siblings` once."""
    choices = [
        [[ball], *(prunings(ball["children"]) if ball["children"] else [])] for ball in siblings
    ]
    for parts in itertools.product(*choices):
        yield [ball for part in parts for ball in part]
