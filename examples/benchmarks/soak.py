"""Measure whether the forests are safe to leave running.

python examples/benchmarks/soak.py endless [--rows 5000000]
python examples/benchmarks/soak.py small [--folder CSV_FOLDER] [--rows 100000]
python examples/benchmarks/soak.py scaling [--rows 2000]
python examples/benchmarks/soak.py saving [--max-size 32]
"""

import argparse
import itertools
import math
import pickle
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import streams
from peers import FORESTS

import river_lanol as lanol

MIB = 2**20


def drifting(task, n_features=10, n_classes=5, speed=1e-5, seed=0):
    """Yield rows for ever, while both the inputs and the law that gives the target move."""
    rng, names = np.random.default_rng(seed), [f"x{i}" for i in range(n_features)]
    for start in itertools.count(0, 100):
        shift = speed * (start + np.arange(100))
        X = rng.random((100, n_features))
        y = np.sin(5 * X[:, 0] + shift) + 4 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5)
        y += rng.normal(0, 0.1, 100)
        if task == "classification":
            y = (np.clip(y / 3 + 0.5, 0, 0.9999) * n_classes).astype(int)
        for x, target in zip((X + shift[:, None]).tolist(), y.tolist()):
            yield dict(zip(names, x)), target


def sparse(n_words):
    """Yield rows of 20 words out of `n_words`, of which the first tells the class."""
    rng = np.random.default_rng(0)
    while True:
        words = rng.integers(n_words, size=20).tolist()
        yield {f"w{word}": 1 for word in words}, words[0] % 2


def take(rows, n):
    return list(itertools.islice(rows, n))


def resident_mib():
    """Return the process's memory now, or its peak where the system tells only that."""
    if (statm := Path("/proc/self/statm")).exists():
        return int(statm.read_text().split()[1]) * resource.getpagesize() / MIB
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (MIB if sys.platform == "darwin" else 1024)


def timed_run(model, rows):
    """Test, then train. Return the seconds taken and the number of non-finite answers."""
    is_classifier = isinstance(model, lanol.NetForestClassifier)
    n_bad, start = 0, time.process_time()
    for x, y in rows:
        total = sum(model.predict_proba_one(x).values()) if is_classifier else model.predict_one(x)
        n_bad += not math.isfinite(total)
        model.learn_one(x, y)
    return time.process_time() - start, n_bad


def endless(args):
    """Memory, time and finiteness over a long drifting stream, in five parts."""
    size = (args.rows or 5_000_000) // 5
    for task, forest in FORESTS.items():
        model, rows, times = forest(max_size=args.max_size, seed=1), drifting(task), []
        print(f"{task}\n{'rows':>12} {'µs a row':>9} process MiB  model MiB  non-finite")
        for part in range(1, 6):
            pieces = (take(rows, min(1000, size - done)) for done in range(0, size, 1000))
            seconds, n_bad = np.sum([timed_run(model, piece) for piece in pieces], axis=0)
            times.append(seconds)
            print(
                f"{part * size:12,} {seconds / size * 1e6:9.1f} {resident_mib():11.1f} "
                f"{model._raw_memory_usage / MIB:10.1f} {n_bad:11.0f}",
                flush=True,
            )
        print(f"The last fifth took {times[4] / times[1]:.2f} times as long as the second.\n")


def rows_to_reach(goal, model, rows, task, window=200):
    """Return how many rows pass until the error over the next 1,000 is within the goal."""
    starts = range(0, len(rows), window)
    errors = [streams.prequential(model, rows[at : at + window], task)[0] for at in starts]
    smoothed = np.convolve(errors, np.ones(5) / 5, mode="valid")
    goal = 1.25 * smoothed[-10:].mean() if goal is None else goal
    reached = np.flatnonzero(smoothed <= goal)
    return goal, (reached[0] + 1) * window if len(reached) else math.inf


def small(args):
    """The error with `max_size=4` against the default's, and recovery from abrupt drift."""
    ratios = []
    for stream in streams.load_folder(args.folder) if args.folder else streams.bundled():
        capped, default = (
            streams.prequential(FORESTS[stream.task](seed=1, **size), stream.rows, stream.task)[0]
            for size in ({"max_size": 4}, {})
        )
        ratios.append((capped + 1e-12) / (default + 1e-12))
        print(f"{stream.name:24} {capped:10.4g} {default:10.4g} {ratios[-1]:6.3f}", flush=True)
    print(f"Error at 4 MiB over the default's: {statistics.geometric_mean(ratios):.3f}\n")

    print("Rows until the error is within 25% of what a fresh model has after 10,000")
    drifts = {
        "new law": lambda x: dict(zip(x, reversed(x.values()))),
        "new region": lambda x: {name: 3 - value for name, value in x.items()},
    }
    for (task, forest), (name, change) in itertools.product(FORESTS.items(), drifts.items()):
        old, rows = forest(max_size=4, seed=1), drifting(task, speed=0)
        timed_run(old, itertools.islice(rows, args.rows or 100_000))
        full = old._raw_memory_usage / MIB
        after = [(change(x), y) for x, y in take(rows, 30_000)]
        goal, fresh = rows_to_reach(None, old.clone(), after[:10_000], task)
        _, recovered = rows_to_reach(goal, old, after, task)
        print(
            f"{task:15} {name:11} fresh {fresh:6,}, from {full:.1f} MiB {recovered:6,}: "
            f"{recovered / fresh:.1f} times",
            flush=True,
        )


def scaling(args):
    """What ten times the rows, the features or the classes costs."""
    n = args.rows or 2000
    cases = {
        "rows": ("regression", n, lambda k: take(drifting("regression"), k)),
        "dense features": ("regression", 100, lambda k: take(drifting("regression", k), n)),
        "sparse features": ("classification", 1000, lambda k: take(sparse(k), n)),
        "classes": ("classification", 100, lambda k: take(drifting("classification", 10, k), n)),
    }
    for name, (task, base, make_rows) in cases.items():
        costs = []
        for count in (base // 10, base, base * 10):
            model = FORESTS[task](max_size=args.max_size, seed=1)
            costs.append((timed_run(model, make_rows(count))[0], model._raw_memory_usage / MIB))
            line = f"{count:9,} {name:16} {costs[-1][0]:8.3f} s {costs[-1][1]:7.2f} MiB"
            if len(costs) > 1:
                line += "   time x{:.1f}, memory x{:.1f}".format(*np.divide(costs[-1], costs[-2]))
            print(line, flush=True)


def best_time(function, argument):
    times = []
    for _ in range(9):
        start = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - start)
    return min(times)


def saving(args):
    """Saving and loading a full model, against one array of the same size."""
    for task, forest in FORESTS.items():
        model, rows, size = forest(max_size=args.max_size, seed=1), drifting(task), 0
        for _ in range((args.rows or 2_000_000) // 20_000 or 1):
            timed_run(model, itertools.islice(rows, 20_000))
            size, before = model._raw_memory_usage, size
            if size < 1.001 * before:
                break
        saved = pickle.dumps(model)
        array = np.random.default_rng(0).random(len(saved) // 8)
        floor, unpickling = (
            best_time(pickle.dumps, array),
            best_time(pickle.loads, pickle.dumps(array)),
        )
        print(
            f"{task}, {len(saved) / MIB:.1f} MiB. An array pickles in {floor * 1e3:.1f} ms and "
            f"unpickles in {unpickling * 1e3:.1f} ms."
        )
        for name, function, given in (("save", pickle.dumps, model), ("load", pickle.loads, saved)):
            seconds = best_time(function, given)
            print(f"  {name} {seconds * 1e3:6.1f} ms: {seconds / floor:.1f} times the pickling")


def main():
    parts = {part.__name__: part for part in (endless, small, scaling, saving)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, help="the length of the part's synthetic streams")
    parser.add_argument("--max-size", type=float, default=32, help="in MiB; `small` ignores it")
    parser.add_argument("--folder", help="CSV streams for `small`, in place of River's datasets")
    args = parser.parse_args()
    if args.rows is not None and args.rows < 100:
        parser.error("--rows must be at least 100")
    print("Compiling the kernels, unless they are cached...", file=sys.stderr)
    lanol.NetForestRegressor().learn_one({"x": 0}, 0)
    parts[args.part](args)


if __name__ == "__main__":
    main()
