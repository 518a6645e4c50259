"""The three adaptivities of Kuzborskij and Cesa-Bianchi (2020), against flat nets.

    python examples/local_adaptivity.py [--rounds 100000] [--runs 5] [--picture FILE]

Each stream is easy over most of its inputs and hard in one part. A hierarchy meets the flat nets
that are its own levels. Regret is to the function that made the labels.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from river import base

import river_lanol as lanol

MAX_SIZE = 256  # MiB: no net gets there, so each stays exact
PRUNED_ROUNDS = 10_000


def steep_corner(rng, n):
    """Flat on [0, 0.9], and a sine of slope up to 100 on the rest."""
    x = rng.random(n)
    truth = 0.5 + (x > 0.9) * 0.4 * np.sin(250 * (x - 0.9))
    return {"x": x}, truth, truth + rng.uniform(-0.1, 0.1, n)


def line_and_square(rng, n):
    """Nine rows in ten lie on a line, and the rest fill a square. The slope is up to 4."""
    on_line = rng.random(n) < 0.9
    a, b = rng.uniform(-0.7, 0.7, n), np.where(on_line, -0.7, rng.uniform(-0.7, 0.7, n))
    truth = 0.5 + 0.25 * np.sin(16 * (a + b) / np.sqrt(2))
    return {"a": a, "b": b}, truth, truth + rng.uniform(-0.25, 0.25, n)


def noisy_corner(rng, n):
    """Ten stripes of alternate classes, with gaps. In the last two, 30% of labels are flipped."""
    stripe = rng.integers(10, size=n)
    x, truth = (stripe + rng.uniform(0.1, 0.9, n)) / 10, stripe % 2 == 1
    return {"x": x}, truth, truth ^ ((stripe >= 8) & (rng.random(n) < 0.3))


@dataclass
class Experiment:
    title: str
    stream: Callable
    preset: Callable  # from a tuple of levels to a learner
    symbol: str
    levels: tuple
    exponent: float  # of T in the theorem's bound for the hierarchy


EXPERIMENTS = [
    Experiment(
        "Local Lipschitzness",
        steep_corner,
        lambda levels: lanol.presets.local_lipschitz(levels, dim=1, max_size=MAX_SIZE),
        "L",
        (1, 10, 100),
        exponent=1 / 2,  # d / (1 + d)
    ),
    Experiment(
        "Local dimension",
        line_and_square,
        lambda levels: lanol.presets.local_dimension(levels, lipschitz=4, max_size=MAX_SIZE),
        "d",
        (2, 1),
        exponent=2 / 3,  # d / (1 + d) in the square
    ),
    Experiment(
        "Local loss",
        noisy_corner,
        lambda levels: lanol.presets.local_loss(levels, lipschitz=50, dim=1, max_size=MAX_SIZE),
        "a",
        (0.1, 0.5, 1),
        exponent=2 / 3,  # (1 + d) / (2 + d) where the loss grows like t
    ),
]


def regret_curve(model, columns, truth, y):
    X = pd.DataFrame(columns)
    if isinstance(model, base.Classifier):
        predictions = model.predict_proba_learn_many(X, y)[True].to_numpy()
        return np.cumsum(np.abs(predictions - y) - (truth != y))
    predictions = model.predict_learn_many(X, y).to_numpy()
    return np.cumsum((predictions - y) ** 2 - (truth - y) ** 2) / 2


def growth_exponent(curve):
    """Fit regret = c · T^exponent over the last nine tenths of the rounds."""
    times = np.geomspace(len(curve) / 10, len(curve), 50).round().astype(int)
    return np.polyfit(np.log(times), np.log(curve[times - 1]), 1)[0]


def compare(experiment, rounds, runs):
    """Return each learner's regret curves, one run to a row. All meet the same streams."""
    streams = [experiment.stream(np.random.default_rng(run), rounds) for run in range(runs)]
    learners = {"hierarchy": experiment.levels}
    learners |= {f"flat, {experiment.symbol} = {level}": (level,) for level in experiment.levels}
    return {
        name: np.array([regret_curve(experiment.preset(levels), *stream) for stream in streams])
        for name, levels in learners.items()
    }


def describe_pruning(experiment, rounds):
    columns, _, y = experiment.stream(np.random.default_rng(0), rounds)
    rows = zip(pd.DataFrame(columns).to_dict("records"), y.tolist())
    best = lanol.analysis.best_pruning(experiment.preset(experiment.levels), rows)
    bound = "does not apply" if best.bound is None else f"{best.bound:.0f}"
    return (
        f"best pruning after {rounds:,} rounds: {len(best.levels):,} of {best.n_balls:,} balls, "
        f"regret to it {best.regret:.1f}, Theorem 5's bound {bound}"
    )


def draw(experiment, curves, ax):
    """Draw the last two decades of the curves, and the theorem's slope through the hierarchy's."""
    lanol.plot.regret(curves, log=True, ax=ax).lines[0].set(linewidth=2.5, zorder=3)
    hierarchy = curves["hierarchy"].mean(axis=0)
    times = np.array([len(hierarchy) // 100, len(hierarchy)])
    slope = hierarchy[-1] * (times / times[-1]) ** experiment.exponent
    ax.plot(times, slope, ":", color="0.2")
    lowest = min(runs[:, times[0] - 1].mean() for runs in curves.values())
    highest = max(runs[:, -1].mean() for runs in curves.values())
    ax.set(title=experiment.title, xlim=times, ylim=(max(0.8 * lowest, 0.01), 3 * highest))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--picture", help="a PNG file for the regret curves")
    args = parser.parse_args()
    if args.rounds < 100 or args.runs < 2:
        parser.error("a fit needs 100 rounds, and a standard error 2 runs")

    figure = Figure(figsize=(11, 3.5), layout="constrained")
    for experiment, ax in zip(EXPERIMENTS, figure.subplots(1, len(EXPERIMENTS))):
        curves = compare(experiment, args.rounds, args.runs)
        print(f"{experiment.title}: the theorem's exponent is {experiment.exponent:.2f}")
        for name, runs in curves.items():
            mean, error = runs.mean(axis=0), runs[:, -1].std(ddof=1) / np.sqrt(args.runs)
            regret = f"{mean[-1]:7.1f} ± {error:4.1f}"
            print(f"  {name:14} regret {regret}   fitted exponent {growth_exponent(mean):.2f}")
        print(f"  {describe_pruning(experiment, min(args.rounds, PRUNED_ROUNDS))}")
        draw(experiment, curves, ax)
    if args.picture:
        figure.savefig(args.picture, dpi=90)


if __name__ == "__main__":
    main()
