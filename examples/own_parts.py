"""The paper's learner from a radius, an expert and a combiner, each in plain Python.

python examples/own_parts.py
"""

import math
import random

from river import base

import river_lanol as lanol

CONSTANTS = (1, 4, 16)  # of Lipschitz, one for each level


def radius(level, t):
    return (CONSTANTS[level - 1] * t) ** -0.5


class Mean(base.Regressor):
    def __init__(self):
        self.total = self.count = 0

    def learn_one(self, x, y):
        self.total, self.count = self.total + y, self.count + 1

    def predict_one(self, x):
        return self.total / self.count if self.count else 0.5


class SleepingHedge(base.Regressor):
    def __init__(self):
        self.weights = {}

    def predict_one(self, x):
        awake = {ball: self.weights.get(ball, 1.0) for ball in x}
        return sum(awake[ball] * x[ball] for ball in x) / sum(awake.values())

    def learn_one(self, x, y):
        before = {ball: self.weights.get(ball, 1.0) for ball in x}
        after = {ball: before[ball] * math.exp(-((x[ball] - y) ** 2) / 4) for ball in x}
        scale = sum(before.values()) / sum(after.values())  # so that sleepers lose nothing
        self.weights |= {ball: weight * scale for ball, weight in after.items()}


def own_learner():
    net = lanol.HierarchicalNet(radius, depth=len(CONSTANTS))
    return lanol.LocallyAdaptiveRegressor(net, Mean(), SleepingHedge())


def largest_gap(n_rows):
    """Return how far this learner's answers ever are from the preset's."""
    own, preset = own_learner(), lanol.presets.local_lipschitz(CONSTANTS, dim=1)
    rng, gap = random.Random(0), 0.0
    for _ in range(n_rows):
        x = {"x": rng.random()}
        y = math.sin(9 * x["x"]) ** 2 * rng.uniform(0.8, 1)
        gap = max(gap, abs(own.predict_one(x) - preset.predict_one(x)))
        own.learn_one(x, y)
        preset.learn_one(x, y)
    return gap


if __name__ == "__main__":
    print(f"Over 1,000 rows, the largest gap to the preset is {largest_gap(1000):.1e}.")
