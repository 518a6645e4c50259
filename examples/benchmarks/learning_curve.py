"""Whether the forest keeps learning: its error by the rows learned, and by `max_size`.

    python examples/benchmarks/learning_curve.py TABLE.csv [--target NAME] [--picture FILE]

The table's target is a class, and its text columns are categories. Its rows are shuffled, and the
last 30,000 are kept for the test. LightGBM is fitted anew at each point, and stopped early.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import river_lanol as lanol

SIZES = (1, 4, 16, 64, 128, 512)  # MiB


def log_loss(proba, y):
    """`proba` is a frame with a column for each class that the model has met."""
    shares = proba.reindex(columns=range(y.max() + 1), fill_value=0.0).to_numpy()
    return -np.log(np.maximum(shares[np.arange(len(y)), y], 1e-6)).mean()


def lightgbm_proba(X, y, asked):
    import lightgbm

    cut, parameters = int(0.85 * len(y)), {"num_leaves": 255, "learning_rate": 0.12, "lambda_l2": 1}
    booster = lightgbm.train(
        {"objective": "multiclass", "num_class": y.max() + 1, "verbose": -1, **parameters},
        lightgbm.Dataset(X[:cut], y[:cut]),
        1000,
        [lightgbm.Dataset(X[cut:], y[cut:])],
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )
    return pd.DataFrame(booster.predict(asked))


def curve(X, y, asked, truth, seed):
    """Yield the rows learned, and each model's error and CPU seconds so far."""
    counts = [n for k in range(3, 8) for n in (10**k, 3 * 10**k) if n < len(y)] + [len(y)]
    model, spent = lanol.NetForestClassifier(seed=seed), 0.0
    model.clone().learn_many(X[:100], y[:100])  # leaves compilation out
    for done, n in zip([0, *counts], counts):
        start = time.process_time()
        model.learn_many(X[done:n], y[done:n])
        spent += time.process_time() - start
        ours, start = log_loss(model.predict_proba_many(asked), truth), time.process_time()
        theirs = log_loss(lightgbm_proba(X[:n], y[:n], asked), truth)
        yield n, ours, theirs, spent, time.process_time() - start


def draw(points, path):
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
    rows, ours, theirs, *_ = zip(*points)
    ax.plot(rows, theirs, "o-", color="0.55", label="LightGBM, 255 leaves, refitted")
    ax.plot(rows, ours, "o-", color="C0", label="NetForestClassifier()")
    ax.set(xscale="log", xlabel="rows learned", ylabel="log loss on new rows", ylim=(0, None))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--target", default="target")
    parser.add_argument("--picture", type=Path)
    parser.add_argument("--only", choices=["curve", "sizes"])
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    X = pd.read_csv(args.table).sample(frac=1, random_state=0, ignore_index=True)
    y = pd.factorize(X.pop(args.target))[0]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    cut = len(y) - min(30_000, len(y) // 5)
    data = X[:cut], y[:cut], X[cut:], y[cut:]
    if args.only != "sizes":
        print("| rows | forest | LightGBM | forest, s | LightGBM, s |\n|--:|--:|--:|--:|--:|")
        points = []
        for point in curve(*data, args.seed):
            print("| {:,} | {:.3f} | {:.3f} | {:.1f} | {:.1f} |".format(*point), flush=True)
            points.append(point)
        if args.picture:
            draw(points, args.picture)
    if args.only != "curve":
        print("\n| `max_size` | log loss | rows kept |\n|--:|--:|--:|")
        for max_size in SIZES:
            model = lanol.NetForestClassifier(max_size=max_size, seed=args.seed)
            model.learn_many(*data[:2])
            error = log_loss(model.predict_proba_many(data[2]), data[3])
            kept = model.to_dataframe().n_rows.max()
            print(f"| {max_size} | {error:.3f} | {kept:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
