"""The forests beside River's AMF and ARF, on the datasets that River ships.

    python examples/quickstart.py [--rows N]

Each model predicts a row and then learns it. The forests get raw rows, and River's models get a
scaler where they need one. Lower is better in both columns.
"""

import argparse
import sys
import time

from river import datasets, evaluate, forest, metrics, preprocessing

import river_lanol as lanol

WARM_UP = 20  # rows learned before scoring starts, so that no cold guess counts


def regressors():
    return {
        "NetForest": lanol.NetForestRegressor(seed=1),
        "AMF": preprocessing.StandardScaler() | forest.AMFRegressor(seed=1),
        "ARF": preprocessing.StandardScaler() | forest.ARFRegressor(seed=1),
    }


def classifiers():
    return {
        "NetForest": lanol.NetForestClassifier(seed=1),
        "AMF": preprocessing.StandardScaler() | forest.AMFClassifier(seed=1),
        "ARF": forest.ARFClassifier(seed=1),
    }


def compare(dataset, n_rows):
    is_regression = dataset.task == datasets.base.REG
    rows = list(dataset)[: WARM_UP + n_rows]
    measure = "mean absolute error" if is_regression else "error rate"
    print(f"\n{f'{type(dataset).__name__}, {len(rows):,} rows':28}{measure:>20}{'us a row':>10}")
    for name, model in (regressors() if is_regression else classifiers()).items():
        print(f"  {name:26}", end="", flush=True)
        for x, y in rows[:WARM_UP]:
            model.learn_one(x, y)
        metric, start = metrics.MAE() if is_regression else metrics.Accuracy(), time.process_time()
        score = evaluate.progressive_val_score(rows[WARM_UP:], model, metric).get()
        microseconds = (time.process_time() - start) / len(rows[WARM_UP:]) * 1e6
        error = f"{score:.3f}" if is_regression else f"{1 - score:.1%}"
        print(f"{error:>20}{microseconds:10.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000, help="the most rows to score")
    n_rows = parser.parse_args().rows
    if n_rows < 1:
        parser.error("--rows must be at least 1")
    print("Loading the forest. The first run compiles it, in about 20 s...", file=sys.stderr)
    lanol.NetForestRegressor().predict_one({})
    for dataset in (
        datasets.TrumpApproval(),
        datasets.ChickWeights(),
        datasets.Phishing(),
        datasets.Bananas(),
        datasets.ImageSegments(),
    ):
        compare(dataset, n_rows)


if __name__ == "__main__":
    main()
