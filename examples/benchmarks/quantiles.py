"""The forest's quantiles beside LightGBM's, and its coverage by series and by delay.

    python examples/benchmarks/quantiles.py FOLDER [--peers FILE.json] [--delays NAME ...]

FOLDER has a `NAME.csv.gz` with a `target` column for each entry of its `jobs.json`:

    {NAME: {"task": "regression", "delay": 47, "history": 0, "categorical": ["city"],
            "dates": ["when"], "series": ["city"], "lags": [1, 12]}}

Each row is predicted, and learned `delay` rows afterwards. With a `history`, that many rows are
learned, and the rest are predicted with no more learning. Only LightGBM gets the `lags`.
"""

import argparse
import collections
import json
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

import river_lanol as lanol

LEVELS = [0.1, 0.5, 0.9]
ENDS = [0.025, 0.975]
WARM_UP = 200  # rows after the first label
DELAYS = [0, 1, 10, 100, 1000, 10_000]
MEAN_RANDOM_DELAY = 300


def load(folder, name, job):
    kinds = dict.fromkeys(job["categorical"], "category")
    X = pd.read_csv(folder / f"{name}.csv.gz", dtype=kinds, parse_dates=job["dates"])
    return X, X.pop("target").to_numpy(float)


def first_scored(job):
    return job["history"] or job["delay"] + WARM_UP


def forest_quantiles(X, y, job, delays, seed):
    """Return a frame of each row's quantiles. `delays` has one delay, or one for each row."""
    model = lanol.NetForestRegressor(nominal_attributes=job["categorical"], seed=seed)
    if start := job["history"]:
        model.learn_many(X[:start], y[:start])
        return model.predict_quantiles_many(X[start:], LEVELS + ENDS)
    xs, given, due = X.to_dict("records"), [], collections.defaultdict(list)
    for row, delay in enumerate(np.broadcast_to(delays, len(y)).tolist()):
        given.append(model.predict_quantiles_one(xs[row], LEVELS + ENDS))
        due[row + delay].append(row)
        for late in due.pop(row, ()):
            model.learn_one(xs[late], y[late])
    return pd.DataFrame(given)


def with_made_features(X, y, job):
    """Add what a practitioner would: a calendar, and the lags whose labels have come."""
    X, rows = X.copy(), pd.Series(np.arange(len(y)))
    for name in job["dates"]:
        date = X[name].dt
        X[name] = (X[name] - X[name].min()).dt.total_seconds()
        X[f"{name}_hour"] = date.hour + date.minute / 60
        X[f"{name}_weekday"], X[f"{name}_day"] = date.day_of_week, date.day_of_year
    series = rows.groupby([X[name] for name in job["series"]] or np.zeros(len(y)), observed=True)
    for lag in job["lags"]:
        source = series.shift(lag)
        X[f"lag_{lag}"] = np.where(
            source < rows - job["delay"], y[source.fillna(0).astype(int)], np.nan
        )
    return X


def lightgbm_quantiles(X, y, job):
    """Refit at the defaults whenever the labelled rows have grown by a tenth (50 to 3,000)."""
    import lightgbm

    X, pieces = with_made_features(X, y, job), []
    n_known, delay = job["history"] or WARM_UP, job["delay"] or 0
    while n_known + delay < len(y):
        n_next = len(y) if job["history"] else n_known + min(max(n_known // 10, 50), 3000)
        known, asked = (
            lightgbm.Dataset(X[:n_known], y[:n_known]),
            X[n_known + delay : n_next + delay],
        )
        params = {"objective": "quantile", "verbose": -1, "num_threads": 1}
        models = {level: lightgbm.train(params | {"alpha": level}, known) for level in LEVELS}
        answers = {level: model.predict(asked, num_threads=1) for level, model in models.items()}
        pieces.append(pd.DataFrame(answers, asked.index))
        n_known = n_next
    return pd.concat(pieces)


def pinball(given, y):
    errors, levels = y[given.index, None] - given[LEVELS].to_numpy(), np.array(LEVELS)
    return np.maximum(levels * errors, (levels - 1) * errors).mean(0)


def hits(given, y):
    return (given[ENDS[0]] <= y[given.index]) & (y[given.index] <= given[ENDS[1]])


def against_lightgbm(folder, jobs, peers, seed):
    losses, ratios = json.loads(peers.read_text()) if peers and peers.exists() else {}, []
    print("| job | 0.1 | 0.5 | 0.9 | 95% covers | by series | series in 92 to 98% |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, job in jobs.items():
        X, y = load(folder, name, job)
        if name not in losses:
            losses[name] = pinball(lightgbm_quantiles(X, y, job), y).tolist()
        given = forest_quantiles(X, y, job, job["delay"], seed).loc[first_scored(job) :]
        ratios.append(pinball(given, y) / losses[name])
        cells = [name, *(f"{ratio:.2f}" for ratio in ratios[-1]), f"{hits(given, y).mean():.1%}"]
        by_series = ["", ""]
        if job["series"]:
            shares = hits(given, y).groupby([X[k] for k in job["series"]], observed=True).mean()
            n_within = shares.between(0.92, 0.98).sum()
            by_series = [
                f"{shares.min():.1%} to {shares.max():.1%}",
                f"{n_within} of {len(shares)}",
            ]
        print(f"| {' | '.join(cells + by_series)} |", flush=True)
    means = " | ".join(f"**{geometric_mean(column):.2f}**" for column in zip(*ratios))
    print(f"| geometric mean | {means} | | | |\n")
    if peers:
        peers.write_text(json.dumps(losses))


def by_delay(folder, jobs, seed):
    print(f"| delay in rows | {' | '.join(f'{delay:,}' for delay in DELAYS)} | random |")
    print("|---" + "|--:" * (len(DELAYS) + 1) + "|")
    for name, job in jobs.items():
        X, y = load(folder, name, job)
        at_random = np.random.default_rng(0).exponential(MEAN_RANDOM_DELAY, len(y)).astype(int)
        cells = [name]
        for delays in (*DELAYS, at_random):
            first = (np.arange(len(y)) + delays).min() + WARM_UP
            given = forest_quantiles(X, y, job, delays, seed).loc[first:]
            cells.append(f"{hits(given, y).mean():.1%}")
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", type=Path, help="a JSON file that keeps LightGBM's losses")
    parser.add_argument(
        "--delays", nargs="+", default=[], metavar="NAME", help="jobs to run at many delays"
    )
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    listed = json.loads((args.folder / "jobs.json").read_text())
    jobs = {name: job for name, job in listed.items() if job["task"] == "regression"}
    against_lightgbm(args.folder, jobs, args.peers, args.seed)
    if args.delays:
        by_delay(args.folder, {name: jobs[name] for name in args.delays}, args.seed)


if __name__ == "__main__":
    main()
