"""Compose a learner from a net, an expert and a combiner, and write a new expert.

    python examples/composing.py [--rows 5000]

The stream is a simulated sensor with one wild reading in ten, which suits a median.
"""

import argparse
import collections
import math
import random
import statistics

from river import base, optim

import river_lanol as lanol


class RecentMedian(base.Regressor):
    """The median of a ball's last targets. An expert is any River model."""

    def __init__(self, window=25):
        self.window = window
        self._targets = collections.deque(maxlen=window)

    def learn_one(self, x, y):
        self._targets.append(y)

    def predict_one(self, x):
        # None puts the ball to sleep, and the others on the path answer.
        return statistics.median(self._targets) if len(self._targets) >= 5 else None


def simulate(n_rows):
    """Yield (features, the true value, the reading)."""
    rng = random.Random(1)
    for _ in range(n_rows):
        position = rng.uniform(0, 10)
        truth = 20 + 5 * math.sin(position**2 / 8)
        error = rng.uniform(0, 60) if rng.random() < 0.1 else rng.gauss(0, 0.3)
        yield {"position": position}, truth, truth + error


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=5000)
    n_rows = parser.parse_args().rows
    if n_rows < 1:
        parser.error("--rows must be 1 or more")

    net = lanol.HierarchicalNet(radius=lanol.radii.Adaptive(split_after=10), depth=5)
    combiner = lanol.combiners.FixedShare(loss=optim.losses.Absolute())
    models = {
        "defaults": lanol.LocallyAdaptiveRegressor(),
        "means": lanol.LocallyAdaptiveRegressor(net, lanol.experts.Mean(), combiner),
        "lines": lanol.LocallyAdaptiveRegressor(net, lanol.experts.Linear(), combiner),
        "medians": lanol.LocallyAdaptiveRegressor(net, RecentMedian(), combiner),
    }
    print("model     mean distance from the true value")
    for name, model in models.items():
        distance = 0.0
        for x, truth, reading in simulate(n_rows):
            distance += abs(model.predict_one(x) - truth)
            model.learn_one(x, reading)
        print(f"{name:9} {distance / n_rows:.2f}")
    print(f"\nThe medians at position 9:\n{models['medians'].debug_one({'position': 9.0})}")


if __name__ == "__main__":
    main()
