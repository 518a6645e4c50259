"""Measure whether the learners recover from stretches of bad data.

python examples/benchmarks/segments.py [--rows 50000000] [--longest 100000] [--seed 0]

Each learner goes through one stream without a restart. An episode of it is a few segments that
each spoil a feature or the target, and then a clean one. At the end of that, the learner's error
is set against that of a fresh model, which has seen the clean segment alone.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from river import base, linear_model

import river_lanol as lanol

FEATURES = ["a", "b", "c", "idle"]  # the last has no bearing on the target
COLUMNS = [*FEATURES, "target"]
KINDS = ["constant", "scaled", "monotone", "bursts", "gaps"]
LARGEST_EXPONENT = 12
CLEAN_ROWS, SCORED_ROWS = 3000, 1000
TOLERANCE = 1.3

COMPILED = {
    "forest_regressor": lambda: lanol.NetForestRegressor(seed=1),
    "forest_classifier": lambda: lanol.NetForestClassifier(seed=1),
    "net_regressor": lanol.LocallyAdaptiveRegressor,  # its expert is Linear()
    "net_classifier": lanol.LocallyAdaptiveClassifier,
    "net_of_means": lambda: lanol.LocallyAdaptiveRegressor(expert=lanol.experts.Mean()),
}


class Filled(base.Transformer):
    """Put 0 in the gaps, which River's own models do not take."""

    def transform_one(self, x):
        return {name: value or 0.0 for name, value in x.items()}


# In each, the second member is one that these streams ruin.
AGGREGATED = {
    "aggregated_regressor": lambda: lanol.AggregatedRegressor(
        [lanol.LocallyAdaptiveRegressor(), Filled() | linear_model.LinearRegression()]
    ),
    "aggregated_classifier": lambda: lanol.AggregatedClassifier(
        [lanol.LocallyAdaptiveClassifier(), Filled() | linear_model.SoftmaxRegression()]
    ),
}


class Segment(NamedTuple):
    kind: str
    column: str
    exponent: int  # the spoiled values are of the size 10**exponent
    n_rows: int


def clean(rng, n_rows):
    """Return a table of the features and the target, whose noise is 0.2."""
    table = pd.DataFrame(rng.uniform(-1, 1, (n_rows, len(FEATURES))), columns=FEATURES)
    law = np.sin(2 * table.a) + table.b / 2 + table.c**2
    return table.assign(target=law + rng.normal(0, 0.2, n_rows))


def spoiled(rng, segment):
    """Return a clean table with one column spoiled. For classes, a constant is one class only."""
    table, size = clean(rng, segment.n_rows), 10.0**segment.exponent
    values, draws = table[segment.column].to_numpy(), rng.random(segment.n_rows)
    table[segment.column] = {
        "constant": values[0] * size,
        "scaled": values * size,
        "monotone": np.geomspace(1.0, 2 * size, segment.n_rows),
        "bursts": np.where(np.repeat(draws, 20)[: segment.n_rows] < 0.1, -size, values),
        "gaps": np.where(draws < 0.95, np.nan, values),
    }[segment.kind]
    return table


def back_test(model, table):
    """Test, then train, and return each row's squared error. A gap in the target is no label."""
    X, y, w = table[FEATURES], table.target.fillna(0.0).to_numpy(), table.target.notna() * 1.0
    if isinstance(model, base.Regressor):
        return (model.predict_learn_many(X, y, w).to_numpy() - y) ** 2
    labels = np.digitize(y, [-0.1, 0.8]) if model._multiclass else y > 0.3
    shares = model.predict_proba_learn_many(X, labels, w)
    truth = labels[:, None] == shares.columns.to_numpy()
    return ((shares.to_numpy() - truth) ** 2).sum(axis=1)


def episode(model, segments, rng, clean_rows=CLEAN_ROWS):
    """Return whether all answers were finite, and the last error over a fresh model's."""
    fresh, after = model.clone(), clean(rng, clean_rows)
    errors = back_test(model, pd.concat([*(spoiled(rng, each) for each in segments), after]))
    ratio = errors[-SCORED_ROWS:].mean() / back_test(fresh, after)[-SCORED_ROWS:].mean()
    return bool(np.isfinite(errors).all()), float(np.sqrt(ratio))


def draw_segment(rng, longest):
    exponent = int(rng.integers(-LARGEST_EXPONENT, LARGEST_EXPONENT + 1))
    n_rows = int(longest ** rng.uniform(0.3, 1))
    return Segment(str(rng.choice(KINDS)), str(rng.choice(COLUMNS)), exponent, n_rows)


def report(name, model, n_rows, arguments):
    rng, done, results = np.random.default_rng(arguments.seed), 0, []
    while done < n_rows:
        segments = [draw_segment(rng, arguments.longest) for _ in range(rng.integers(1, 5))]
        results.append(episode(model, segments, rng, arguments.clean))
        done += sum(segment.n_rows for segment in segments) + arguments.clean
    is_finite, ratios = map(np.array, zip(*results))
    print(
        f"{name:22} {done:11,} {len(ratios):9} {np.sum(~is_finite):11} {np.median(ratios):7.2f}"
        f" {ratios.max():9.3g} {np.sum(~(ratios <= TOLERANCE)):9}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=50_000_000, help="over all learners")
    parser.add_argument("--longest", type=int, default=100_000, help="rows in a segment")
    parser.add_argument("--clean", type=int, default=CLEAN_ROWS, help="rows in a clean segment")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"{'':22} {'rows':>11}  episodes  not finite  median     worst  over {TOLERANCE}")
    for name, make in COMPILED.items():
        report(name, make(), arguments.rows / len(COMPILED), arguments)
    for name, make in AGGREGATED.items():  # these run in Python
        report(name, make(), arguments.rows / 200, arguments)


if __name__ == "__main__":
    main()
