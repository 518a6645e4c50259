"""Time each interface beside a peer, in one process.

python examples/benchmarks/speed.py streams [FOLDER] [--only NAME ...]
python examples/benchmarks/speed.py jobs FOLDER [--only NAME ...] [--refit NAME ...]
python examples/benchmarks/speed.py interfaces [--rows 1000 200000] [--features 2 10 100]
python examples/benchmarks/speed.py start
"""

import argparse
import gc
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import job_files
import job_peers
import jobs
import numpy as np
import pandas as pd
import peers
import streams

TIMED_ROWS = 10_000
START = """
import time
start = time.perf_counter()
import river, river_lanol
model = river_lanol.{}()
model.predict_one({{"x": 1.0}})
model.learn_one({{"x": 1.0}}, 1.0)
print(f"{{time.perf_counter() - start:.2f}} s", end="")
"""


def on_streams(args):
    print("| stream | AMF µs | forest µs | speed-up | single net µs | speed-up |")
    print("|---" + "|--:" * 5 + "|")
    gains = []
    for stream in streams.chosen(args):
        task, scaled = stream.task, peers.standardised_rows(stream.rows)
        trials = [(peers.AMF[task](seed=1), scaled)]
        trials += [
            (peers.our_model(task, 1, is_single), stream.rows) for is_single in (False, True)
        ]
        # The best of three leaves out the first run's compilation.
        runs = [[peers.microseconds(m.clone(), rows, task) for m, rows in trials] for _ in range(3)]
        theirs, *ours = map(min, zip(*runs))
        gains.append([theirs / each for each in ours])
        cells = " | ".join(f"{each:.1f} | {theirs / each:.1f}" for each in ours)
        print(f"| {stream.name} | {theirs:.1f} | {cells} |", flush=True)
    means = map(geometric_mean, zip(*gains))
    print("| geometric mean | | | **{:.1f}** | | **{:.1f}** |".format(*means))


def row_loops(job):
    """Return the forest's time for a row, and Vowpal Wabbit's: the best of three, in turn."""
    theirs = job_peers.vowpal_wabbit(job)
    runs = [[jobs.measure(job, run)[1] for run in (jobs.ours(job), theirs)] for _ in range(3)]
    return map(min, zip(*runs))


def batch_predictions(job):
    """Return the time for a row of `predict_many`, and of LightGBM's `predict` on one thread."""
    raw = pd.DataFrame(job.dicts())
    model = peers.our_model(job.task, 1, nominal_attributes=job.nominal)
    made, (y, classes) = job_peers.made_features(job), job_peers.target_numbers(job)
    model.learn_many(raw, job.targets)
    trees = job_peers.fit_lightgbm(made, y, len(classes), stops_early=False)
    calls = (lambda: model.predict_many(raw), lambda: trees.predict(made, num_threads=1))
    return (min(peers.cpu_microseconds(call, len(y)) for _ in range(3)) for call in calls)


def on_jobs(args):
    print(
        "| job | forest's loop µs | Vowpal Wabbit's µs | ratio "
        "| `predict_many` µs | LightGBM's `predict` µs | ratio |\n|---" + "|--:" * 6 + "|"
    )
    loops, batches, refitted = [], [], []
    for job in job_files.load_folder(args.folder, args.only):
        if job.name in args.refit:
            refitted.append(job)
        if job.history:
            continue
        head, cells = job.select(range(min(len(job.targets), TIMED_ROWS))), [job.name]
        for ratios, compare in ((loops, row_loops), (batches, batch_predictions)):
            if job.words and compare is batch_predictions:  # a bag of words makes no dense frame
                cells += ["", "", ""]
                continue
            ours, theirs = compare(head)
            ratios.append(ours / theirs)
            cells += [f"{ours:.1f}", f"{theirs:.1f}", f"{ratios[-1]:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    means = (f"**{geometric_mean(each):.2f}**" if each else "" for each in (loops, batches))
    print("| geometric mean | | | {} | | | {} |".format(*means))
    if refitted:
        beside_refits(refitted)


def beside_refits(chosen):
    print("\n| job | rows | forest s | LightGBM, stopped early, s | ratio |\n|---|--:|--:|--:|--:|")
    totals = np.zeros(2)
    for job in chosen:
        runs = jobs.ours(job), job_peers.refitted_lightgbm(job, stops_early=True)
        ours, theirs = (jobs.measure(job, run)[1] * len(job.targets) / 1e6 for run in runs)
        totals += ours, theirs
        cells = f"{len(job.targets):,} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.3f}"
        print(f"| {job.name} | {cells} |", flush=True)
    print(f"| total | | {totals[0]:.2f} | {totals[1]:.2f} | **{totals[0] / totals[1]:.3f}** |")


def synthetic(task, n_rows, n_features):
    """Return a frame and its targets, which depend on up to five of its standardised features."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    y = np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1] + X[:, 2:5].sum(axis=1) / 2
    y += rng.normal(0, 0.3, n_rows)
    labels = np.digitize(y, [-0.7, 0.7])
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y if task == "regression" else labels)


def wall_microseconds(call, n_rows):
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) / n_rows * 1e6


def slow_tail(model, rows):
    """Return the 99.9th percentile of the time of `learn_one`, over its median."""
    times = []
    for x, y in rows:
        start = time.perf_counter()
        model.learn_one(x, y)
        times.append(time.perf_counter() - start)
    return np.quantile(times, 0.999) / np.median(times)


def time_interfaces(task, n_rows, n_features):
    X, y = synthetic(task, n_rows, n_features)
    rows = list(zip(X.to_dict("records"), y.tolist()))
    gc.freeze()  # or collections would walk the rows, on the clock of whoever is running
    forest, net, amf = peers.FORESTS[task], peers.SINGLE_NETS[task], peers.AMF[task]
    trained = forest(seed=1)
    trained.learn_many(X, y)
    net().learn_one(*rows[0])
    trials = {
        "amf": lambda: peers.microseconds(amf(seed=1), rows, task),
        "forest": lambda: peers.microseconds(forest(seed=1), rows, task),
        "learn_many": lambda: wall_microseconds(lambda: forest(seed=1).learn_many(X, y), n_rows),
        "back-test": lambda: wall_microseconds(
            lambda: forest(seed=1).predict_learn_many(X, y), n_rows
        ),
        "predict_many": lambda: wall_microseconds(lambda: trained.predict_many(X), n_rows),
        "tail": lambda: slow_tail(forest(seed=1), rows),
        "tree": lambda: peers.microseconds(amf(n_estimators=1, seed=1), rows, task),
        "net": lambda: peers.microseconds(net(), rows, task),
    }
    repeats = 5 if n_rows <= 10_000 else 1
    took = {name: min(trial() for _ in range(repeats)) for name, trial in trials.items()}
    errors = [streams.prequential(m, rows, task)[0] for m in (net(), amf(n_estimators=1, seed=1))]
    gc.unfreeze()
    gains = (f"{took['amf'] / took[name]:.1f}x" for name in ("forest", "learn_many", "back-test"))
    print(
        f"| {task[:5]}. | {n_rows:,} | {n_features} | {took['amf']:.0f} | {' | '.join(gains)} "
        f"| {took['predict_many']:.1f} | {took['tail']:.1f} | {took['tree']:.1f} "
        f"| {took['tree'] / took['net']:.1f}x | {errors[0] / errors[1]:.2f} |",
        flush=True,
    )


def interfaces(args):
    print(
        "| task | rows | features | AMF µs | forest, by row | `learn_many` | `predict_learn_many` "
        "| `predict_many` µs | tail | one tree µs | single net | its error |"
    )
    print("|---" + "|--:" * 11 + "|")
    for case in itertools.product(peers.FORESTS, args.rows, args.features):
        time_interfaces(*case)


def start(args):
    for name in ("NetForestRegressor", "LocallyAdaptiveRegressor"):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("cold", "warm"):
                print(f"\n{name}, {state}: ", end="", flush=True)
                environment = os.environ | {"NUMBA_CACHE_DIR": cache}
                subprocess.run(
                    [sys.executable, "-c", START.format(name)], env=environment, check=True
                )
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("streams")
    streams.add_arguments(part)
    part.set_defaults(run=on_streams)
    part = parts.add_parser("jobs", help="needs the extra `benchmarks`")
    part.add_argument("folder", type=Path, help="as job_files.py describes")
    part.add_argument("--only", nargs="+", default=(), metavar="NAME", help="jobs to run")
    part.add_argument(
        "--refit", nargs="+", default=(), metavar="NAME", help="jobs on which to refit LightGBM"
    )
    part.set_defaults(run=on_jobs)
    part = parts.add_parser("interfaces")
    part.add_argument("--rows", type=int, nargs="+", default=[1000, 200_000])
    part.add_argument("--features", type=int, nargs="+", default=[2, 10, 100])
    part.set_defaults(run=interfaces)
    parts.add_parser("start").set_defaults(run=start)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
