"""What each part of a forest is worth: the rise in error when the last combiner cannot hear it.

    python examples/benchmarks/ablation.py [FOLDER | --held-out] [--long]

This reaches into the forest's private tables, and changes with them.
"""

import argparse
from statistics import geometric_mean

import numpy as np
import peers
import streams
from river_lanol._forest import members as m
from river_lanol._forest import pool

ON_BALLS = (m.SUMS, [m.ON_FAST_LINEAR, m.ON_SLOW_LINEAR, m.ON_PERCEPTRON])
PARTS = {
    "nearest rows": [(m.NEIGHBOURS, slice(None))],
    "perceptron": [(m.SINGLES, m.PERCEPTRON), (m.SUMS, m.ON_PERCEPTRON), (m.RECENT_ERRORS, ...)],
    "sums over balls": [ON_BALLS, (m.RECENT_ERRORS, ...)],
    "Hedge along a path": [(m.SINGLES, m.NETS)],
    "fast linear model": [(m.SINGLES, m.FAST_LINEAR), (m.SUMS, m.ON_FAST_LINEAR)],
    "recent targets and errors": [(m.RECENT_TARGETS, ...), (m.RECENT_ERRORS, ...)],
}


def forest_without(part, task, seed):
    model = peers.FORESTS[task](seed=seed)
    s = model._engine.tables
    for place in PARTS.get(part, ()):
        s.pool_say[place] = 0.0
    if part == "perceptron" and task == "regression":
        s.pool_say[m.NEIGHBOURS, 3] = 0.0  # the lane that corrects it
    if part == "fast linear model":
        s.finalist_priors[0, pool.FORGETFUL] = 0.0
    s.prior_mix[:] *= s.pool_say / (s.prior_mix * s.pool_say).sum()
    s.finalist_priors[:] /= s.finalist_priors.sum()
    return model


def long_streams(n_rows=150_000):
    """Return two streams with more detail than the remembered rows can hold."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 5))
    ripples = np.sin(40 * X[:, 0] * X[:, 1]) + rng.normal(0, 0.3, n_rows)
    squares = (X[:, :2] * 16).astype(int).sum(axis=1) % 2 ^ (rng.random(n_rows) < 0.03)
    xs = [dict(enumerate(row)) for row in X.tolist()]
    return [
        streams.Stream("ripples", "regression", list(zip(xs, ripples.tolist()))),
        streams.Stream("chessboard", "classification", list(zip(xs, squares.tolist()))),
    ]


def error(part, stream):
    models = (forest_without(part, stream.task, seed) for seed in (1, 2, 3))
    return sum(streams.prequential(model, stream.rows, stream.task)[0] for model in models)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    streams.add_arguments(parser)
    parser.add_argument("--long", action="store_true", help="two generated streams of 150,000 rows")
    args = parser.parse_args()
    chosen = long_streams() if args.long else streams.chosen(args)
    whole = {stream.name: error(None, stream) for stream in chosen}
    tasks = sorted({stream.task for stream in chosen}, reverse=True)
    print(f"| without | {' | '.join(tasks)} | worst stream |\n|---|{'--:|' * len(tasks)}---|")
    for part in PARTS:
        ratios = {stream.name: error(part, stream) / whole[stream.name] for stream in chosen}
        means = (geometric_mean(ratios[s.name] for s in chosen if s.task == task) for task in tasks)
        worst = max(ratios, key=ratios.get)
        cells = " | ".join(f"{mean - 1:+.1%}" for mean in means)
        print(f"| {part} | {cells} | {ratios[worst] - 1:+.0%} {worst} |", flush=True)


if __name__ == "__main__":
    main()
