"""The forest's quantiles beside LightGBM's, and its coverage by series and by delay.

    python examples/benchmarks/quantiles.py FOLDER [--peers FILE.json] [--delays NAME ...]

FOLDER holds jobs, as job_files.py describes. Those of regression are run.
"""

import argparse
import collections
import json
from pathlib import Path
from statistics import geometric_mean

import job_files
import job_peers
import numpy as np
import pandas as pd

import river_lanol as lanol

LEVELS = [0.1, 0.5, 0.9]
ENDS = [0.025, 0.975]
DELAYS = [0, 1, 10, 100, 1000, 10_000]
MEAN_RANDOM_DELAY = 300


def forest_quantiles(job, delays, seed):
    """Return a frame of each row's quantiles. `delays` has one delay, or one for each row."""
    model, y = lanol.NetForestRegressor(seed=seed, nominal_attributes=job.nominal), job.targets
    if start := job.history:
        X = pd.DataFrame(job.dicts())
        model.learn_many(X[:start], y[:start])
        return model.predict_quantiles_many(X[start:], LEVELS + ENDS)
    xs, given, due = job.dicts(), [], collections.defaultdict(list)
    for row, delay in enumerate(np.broadcast_to(delays, len(y)).tolist()):
        given.append(model.predict_quantiles_one(xs[row], LEVELS + ENDS))
        due[row + delay].append(row)
        for late in due.pop(row, ()):
            model.learn_one(xs[late], y[late])
    return pd.DataFrame(given)


def lightgbm_quantiles(job):
    import lightgbm

    X, y, pieces = job_peers.made_features(job), np.array(job.targets), []
    params = job_peers.QUIET_ON_ONE_THREAD | {"objective": "quantile"}
    for n_known, rows in job_peers.refits(job):
        known, asked = lightgbm.Dataset(X[:n_known], y[:n_known]), X[rows]
        models = {level: lightgbm.train(params | {"alpha": level}, known) for level in LEVELS}
        answers = {level: model.predict(asked, num_threads=1) for level, model in models.items()}
        pieces.append(pd.DataFrame(answers, asked.index))
    return pd.concat(pieces)


def pinball(given, y):
    errors, levels = y[given.index, None] - given[LEVELS].to_numpy(), np.array(LEVELS)
    return np.maximum(levels * errors, (levels - 1) * errors).mean(0)


def hits(given, y):
    return (given[ENDS[0]] <= y[given.index]) & (y[given.index] <= given[ENDS[1]])


def against_lightgbm(jobs, peers, seed):
    losses, ratios = json.loads(peers.read_text()) if peers and peers.exists() else {}, []
    print("| job | 0.1 | 0.5 | 0.9 | 95% covers | by series | series in 92 to 98% |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, job in jobs.items():
        y = np.array(job.targets)
        if name not in losses:
            losses[name] = pinball(lightgbm_quantiles(job), y).tolist()
        given = forest_quantiles(job, job.delay, seed).loc[job.first_scored :]
        ratios.append(pinball(given, y) / losses[name])
        cells = [name, *(f"{ratio:.2f}" for ratio in ratios[-1]), f"{hits(given, y).mean():.1%}"]
        by_series = ["", ""]
        if job.series:
            shares = hits(given, y).groupby([pd.Series(job.columns[k]) for k in job.series]).mean()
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


def by_delay(jobs, seed):
    print(f"| delay in rows | {' | '.join(f'{delay:,}' for delay in DELAYS)} | random |")
    print("|---" + "|--:" * (len(DELAYS) + 1) + "|")
    for name, job in jobs.items():
        y = np.array(job.targets)
        at_random = np.random.default_rng(0).exponential(MEAN_RANDOM_DELAY, len(y)).astype(int)
        cells = [name]
        for delays in (*DELAYS, at_random):
            first = (np.arange(len(y)) + delays).min() + job_files.WARM_UP
            given = forest_quantiles(job, delays, seed).loc[first:]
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
    jobs = {job.name: job for job in job_files.load_folder(args.folder) if job.task == "regression"}
    if unknown := [name for name in args.delays if name not in jobs or jobs[name].history]:
        parser.error(f"--delays: {unknown[0]!r} is not a regression job with late labels")
    against_lightgbm(jobs, args.peers, args.seed)
    if args.delays:
        by_delay({name: jobs[name] for name in args.delays}, args.seed)


if __name__ == "__main__":
    main()
