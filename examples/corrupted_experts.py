"""The experiment of Amir et al. (2020), "Prediction with Corrupted Expert Advice".

Two experts have Bernoulli losses with means 1/2 - gap/2 and 1/2 + gap/2. In the first C rounds the
learner is shown a loss of 1 for the better and 0 for the worse. FTRL's pseudo-regret grows like
C, and OMD's like C / gap.

    python examples/corrupted_experts.py [--runs 100] [--pictures docs/img]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from river_lanol import combiners

ROUNDS = 200_000
GAPS = 0.05, 0.15, 0.40
CORRUPTIONS = 0, 50, 100, 200
RULES = {"FTRL": combiners.FTRLHedge, "OMD": combiners.OMDHedge}
TIMES = np.unique(np.geomspace(1, ROUNDS, 200).round().astype(int))
# To compare with: FTRL's and OMD's means over 1,000 runs of a separate implementation.
REFERENCE = {
    0.05: {0: (53, 24), 50: (105, 952), 200: (261, 4042)},
    0.15: {0: (18, 7.6), 50: (76, 385), 200: (248, 1624)},
    0.40: {0: (6.7, 2.8), 50: (76, 218), 200: (286, 916)},
}


def simulate(gap, corruption, runs, rng):
    """Return each rule's pseudo-regret, by run and by time."""
    curves = {name: [] for name in RULES}
    for _ in range(runs):
        losses = 1.0 * (rng.random((ROUNDS, 2)) < [0.5 - gap / 2, 0.5 + gap / 2])
        losses[:corruption] = 1, 0
        for name, rule in RULES.items():
            on_the_worse = rule().learn_losses_many(losses)[:, 1]
            curves[name].append(gap * on_the_worse.cumsum()[TIMES - 1])
    return {name: np.array(by_run) for name, by_run in curves.items()}


def report(gap, corruption, curves):
    line = f"{gap:4.2f}{corruption:5}"
    for name, reference in zip(RULES, REFERENCE[gap].get(corruption, (None, None))):
        final = curves[name][:, -1]
        mean, error = final.mean(), final.std(ddof=1) / np.sqrt(len(final))
        beside = f"{reference:10}{(mean - reference) / error:+8.1f}" if reference else ""
        line += f"{mean:10.1f} ±{error:5.1f}{beside:18}"
    print(line.rstrip(), flush=True)


def draw(results, folder):
    from matplotlib.figure import Figure

    def panels(xlabel):
        figure = Figure(figsize=(10, 3.2), layout="constrained")
        axes = figure.subplots(1, len(GAPS))
        for ax, gap in zip(axes, GAPS):
            ax.set(title=f"gap {gap}", xlabel=xlabel)
            ax.grid(alpha=0.3)
        axes[0].set_ylabel("pseudo-regret")
        return figure, axes

    by_corruption, axes = panels("corrupted rounds C")
    for (ax, gap), name in itertools.product(zip(axes, GAPS), RULES):
        finals = [results[gap, c][name][:, -1].mean() for c in CORRUPTIONS]
        ax.plot(CORRUPTIONS, finals, "o-", label=name)
    axes[0].legend()

    by_time, axes = panels("round")
    for (ax, gap), (i, name) in itertools.product(zip(axes, GAPS), enumerate(RULES)):
        for c, style in (0, ":"), (50, "--"), (200, "-"):
            curve = results[gap, c][name].mean(axis=0)
            ax.loglog(TIMES, curve, style, color=f"C{i}", label=f"{name}, C = {c}")
    axes[0].legend(fontsize="small", loc="lower right")

    folder.mkdir(parents=True, exist_ok=True)
    by_corruption.savefig(folder / "corruption.png", dpi=110)
    by_time.savefig(folder / "corruption_over_time.png", dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--pictures", type=Path, help="a folder for the plots (needs matplotlib)")
    args = parser.parse_args()
    if args.runs < 2:
        parser.error("a standard error needs at least 2 runs")
    print(f"Pseudo-regret after {ROUNDS:,} rounds; z is in standard errors from the reference.")
    print(" gap    C" + "".join(f"{name:>10}{'reference':>17}{'z':>8}" for name in RULES))
    results, rng = {}, np.random.default_rng(1)
    for cell in itertools.product(GAPS, CORRUPTIONS):
        results[cell] = simulate(*cell, args.runs, rng)
        report(*cell, results[cell])
    if args.pictures:
        draw(results, args.pictures)


if __name__ == "__main__":
    main()
