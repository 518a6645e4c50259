"""The default forest on raw rows, beside LightGBM, Vowpal Wabbit and AMF on made features.

    python examples/benchmarks/jobs.py sales.csv --target sold --delay 48 --series shop --lags 48
    python examples/benchmarks/jobs.py houses.csv --target price --frozen-by district
    python examples/benchmarks/jobs.py FOLDER [--only NAME ...]

The file has a header, commas, and its rows in the order in which they came. Numbers, ISO dates and
categories are told apart by their cells. job_files.py describes a FOLDER of several jobs.
"""

import argparse
import importlib
import sys
import time
from pathlib import Path
from statistics import geometric_mean

import job_files
import job_peers
import peers

FILE_OPTIONS = ("target", "delay", "frozen_by", "task", "categorical", "words", "series", "lags")


def ours(job, seed=1, is_single_net=False):
    xs = job.dicts()
    model = peers.our_model(job.task, seed, is_single_net, nominal_attributes=job.nominal)
    model.clone().learn_one(xs[0], job.targets[0])  # compiles, off the clock
    return job_peers.river_model(job, model, xs)


def measure(job, run):
    """Return the error, and the CPU time for a row in microseconds."""
    start = time.process_time()
    answers = run()
    microseconds = (time.process_time() - start) / len(job.targets) * 1e6
    return job.error(answers), microseconds


def installed(names):
    """Return the title and preparation of each named peer that can be imported."""
    found = {}
    for title, module, prepare in map(job_peers.PEERS.get, names):
        try:
            importlib.import_module(module)
            found[title] = prepare
        except (ImportError, OSError) as error:
            print(f"Skipping {title}: {error}. It is in the extra `benchmarks`.", file=sys.stderr)
    return found


def compare(job, chosen, seed, is_single_net):
    """Print the job's table. Return our error over the best peer's, if a peer ran."""
    if job.first_scored >= len(job.targets):
        raise SystemExit(
            f"{job.name} has {len(job.targets):,} rows, but scoring starts after "
            f"{job.first_scored:,}. Give it more rows or a shorter delay."
        )
    if len(set(job.targets)) < 2:
        raise SystemExit(f"{job.name} has the same target in every row.")
    timing = f"frozen after {job.history:,}" if job.history else f"labels {job.delay:,} rows late"
    print(f"\n{job.name}: {job.task}, {len(job.targets):,} rows, {timing}\n")
    metric = "RMSE" if job.task == "regression" else "log loss"
    print(f"| model | {metric} | CPU us a row |\n|---|--:|--:|")
    errors, name = [], "single net" if is_single_net else "forest"
    for title, prepare in ({name: lambda job: ours(job, seed, is_single_net)} | chosen).items():
        error, microseconds = measure(job, prepare(job))
        errors.append(max(error, 1e-12))
        print(f"| {title} | {error:.4g} | {microseconds:.1f} |", flush=True)
    if not chosen:
        return None
    ratio = errors[0] / min(errors[1:])
    print(f"\n{name} / best peer: {ratio:.2f}")
    return ratio


def make_parser():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", type=Path, help="a CSV file, which may be gzipped, or a folder")
    parser.add_argument("--only", nargs="+", default=(), metavar="NAME", help="jobs of a folder")
    parser.add_argument("--peers", nargs="+", choices=job_peers.PEERS, default=job_peers.PEERS)
    parser.add_argument("--seed", type=int, default=1, help="the forest's")
    parser.add_argument("--single-net", action="store_true", help="in place of the forest")
    file = parser.add_argument_group("for a file")
    file.add_argument("--target", metavar="COLUMN", help="what to predict")
    timing = file.add_mutually_exclusive_group()
    timing.add_argument(
        "--delay", type=int, metavar="ROWS", help="how many more rows are asked before a label"
    )
    timing.add_argument(
        "--frozen-by",
        metavar="COLUMN",
        help="learn a random 80%% sorted by this column, then only predict",
    )
    file.add_argument(
        "--task", choices=peers.FORESTS, help="by default, text or up to 20 integers are classes"
    )
    file.add_argument("--categorical", nargs="+", metavar="COLUMN", help="numbers that are ids")
    file.add_argument("--words", metavar="COLUMN", help="text, to split at spaces")
    file.add_argument("--series", nargs="+", metavar="COLUMN", help="what names a row's series")
    file.add_argument(
        "--lags", nargs="+", type=int, metavar="ROWS", help="for the peers, in rows of a series"
    )
    return parser


def chosen_jobs(parser, args):
    if not args.path.exists():
        parser.error(f"{args.path} does not exist")
    if args.path.is_dir():
        if given := [name for name in FILE_OPTIONS if getattr(args, name) is not None]:
            parser.error(f"--{given[0].replace('_', '-')} is for a file; a folder has jobs.json")
        return job_files.load_folder(args.path, args.only)
    if args.only:
        parser.error("--only is for a folder")
    if args.target is None or (args.delay is None and args.frozen_by is None):
        parser.error("a file needs --target, and either --delay or --frozen-by")
    if (args.delay or 0) < 0 or min(args.lags or [1]) < 1:
        parser.error("--delay must be 0 or more, and each of --lags 1 or more")
    if args.lags and args.frozen_by:
        parser.error("--lags needs rows in time order, so it cannot go with --frozen-by")
    job = job_files.load(args.path, vars(args))
    if args.frozen_by is None:
        return [job]
    if args.frozen_by not in (args.target, *job.columns):
        parser.error(f"--frozen-by: {args.path} has no column {args.frozen_by!r}")
    return [job.frozen(args.frozen_by)]


def main():
    parser = make_parser()
    args = parser.parse_args()
    jobs, chosen, ratios = chosen_jobs(parser, args), installed(args.peers), {}
    for job in jobs:
        ratios.setdefault(job.kind, []).append(compare(job, chosen, args.seed, args.single_net))
    for kind, each in ratios.items():
        if chosen and len(each) > 1:
            print(f"\nGeometric mean of {len(each)} {kind} jobs: {geometric_mean(each):.3f}")


if __name__ == "__main__":
    main()
