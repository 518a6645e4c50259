"""What each member of the default forest is worth: the rise in error when it is left out.

    python examples/benchmarks/ablation.py [FOLDER | --held-out] [--only NAME ...] [--seeds 1]

A FOLDER with a `jobs.json` holds jobs, as for jobs.py. Any other holds streams.
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

import job_files
import job_peers
import peers
import streams

import river_lanol as lanol

MEMBERS = [type(member).__name__ for member in lanol.members.default()]


def forest_without(name, task, seed):
    kept = [member for member in lanol.members.default() if type(member).__name__ != name]
    return peers.FORESTS[task](members=kept, seed=seed)


def error(model, case):
    if isinstance(case, job_files.Job):
        model = model.clone({"nominal_attributes": case.nominal})
        return case.error(job_peers.river_model(case, model, case.dicts())())
    return streams.prequential(model, case.rows, case.task)[0]


def ratios_without(case, seeds):
    """Return the error without each member, over that of the whole forest."""
    whole, *rest = (
        1e-12 + sum(error(forest_without(name, case.task, seed), case) for seed in seeds)
        for name in (None, *MEMBERS)
    )
    return {name: each / whole for name, each in zip(MEMBERS, rest)}


def print_table(groups):
    """`groups` holds the ratios of each case, by name, under the title of its column."""
    print(f"| without | {' | '.join(groups)} | largest rise |\n|---|{'--:|' * len(groups)}---|")
    for member in MEMBERS:
        means = (geometric_mean(r[member] for r in cases.values()) for cases in groups.values())
        cells = " | ".join(f"{mean - 1:+.1%}" for mean in means)
        worst, name = max((r[member], k) for cases in groups.values() for k, r in cases.items())
        print(f"| `{member}` | {cells} | {worst - 1:+.0%} {name} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    streams.add_arguments(parser)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    args, groups = parser.parse_args(), {}
    has_jobs = args.folder and Path(args.folder, "jobs.json").exists()
    cases = (
        job_files.load_folder(Path(args.folder), args.only) if has_jobs else streams.chosen(args)
    )
    for case in cases:
        title = f"{case.kind} jobs" if has_jobs else case.task
        groups.setdefault(title, {})[case.name] = ratios_without(case, args.seeds)
    print_table(groups)


if __name__ == "__main__":
    main()
