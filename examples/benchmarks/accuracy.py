"""The default forests against the best of River's models on each stream, picked in hindsight.

    python examples/benchmarks/accuracy.py [FOLDER | --held-out] [--peers FILE] [--plot PNG]

River's models take minutes on a long stream. `--peers` keeps their errors in a JSON file of
`{stream: {"river.amf": {"error": ..., "secondary": ...}, ...}}`, to which you may add the errors
of other libraries' models.
"""

import argparse
import json
import sys
from pathlib import Path
from statistics import fmean, geometric_mean

import peers
import streams

TIMED_ROWS = 2000


def peer_errors(stream, known, delay):
    """Return each peer's errors on the stream, running those of River that are not known yet."""
    errors, rows = known.setdefault(stream.name, {}), None
    for name, model in peers.river_peers(stream.task).items():
        if f"river.{name}" not in errors:
            print(f"running {name} on {stream.name}", file=sys.stderr)
            rows = rows or peers.encoded_rows(stream.rows)
            error, secondary = streams.prequential(model, rows, stream.task, delay)
            errors[f"river.{name}"] = {"error": error, "secondary": secondary}
    return errors


def compare(stream, errors, args):
    """Print the stream's line of the table, and return its ratios."""
    models = (peers.our_model(stream.task, seed, args.single_net) for seed in args.seeds)
    runs = [streams.prequential(model, stream.rows, stream.task, args.delay) for model in models]
    error, secondary = map(fmean, zip(*runs))
    river = {name: each for name, each in errors.items() if name.startswith("river.")}
    best_river, best = (min(among, key=lambda k: among[k]["error"]) for among in (river, errors))
    ratios = {
        "River": error / max(river[best_river]["error"], 1e-12),
        "all": error / max(errors[best]["error"], 1e-12),
        "secondary": secondary / max(min(each["secondary"] for each in river.values()), 1e-12),
    }
    print(
        f"| {stream.name} | {len(stream.rows):,} | {error:.4g} "
        f"| {ratios['River']:.2f} {best_river.removeprefix('river.')} "
        f"| {ratios['all']:.2f} {best.split('.')[-1]} | {ratios['secondary']:.2f} |",
        flush=True,
    )
    return ratios


def mean_ratio(ratios):
    return geometric_mean(max(ratio, 1e-6) for ratio in ratios)


def error_and_time(task, chosen, known):
    """Return each model's mean ratio to the best River peer, and its mean time for a row."""
    points = {}
    for stream in chosen:
        errors, head = known[stream.name], stream.rows[:TIMED_ROWS]
        best = min(each["error"] for name, each in errors.items() if name.startswith("river."))
        for make in (peers.FORESTS[task], peers.SINGLE_NETS[task]):
            error = streams.prequential(make(), stream.rows, task)[0]
            point = error / best, peers.microseconds(make(), head, task)
            points.setdefault(make.__name__, []).append(point)
        for name, model in peers.river_peers(task).items():
            time = peers.microseconds(model, peers.encoded_rows(head), task)
            points.setdefault(name, []).append((errors[f"river.{name}"]["error"] / best, time))
    return {name: [mean_ratio(axis) for axis in zip(*each)] for name, each in points.items()}


def plot(by_task, known, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, len(by_task), figsize=(10, 4), squeeze=False, layout="tight")
    for ax, (task, chosen) in zip(axes[0], by_task.items()):
        for name, (ratio, time) in error_and_time(task, chosen, known).items():
            colour = "tab:red" if name[0].isupper() else "tab:gray"
            ax.scatter(time, ratio, color=colour)
            ax.annotate(name, (time, ratio), xytext=(6, 3), textcoords="offset points")
        ax.axhline(1, color="black", linewidth=0.7, linestyle=":")
        ax.set(xscale="log", xlabel="µs a row", ylabel="error / best River model on the stream")
        ax.set(title=f"{task.capitalize()}, {len(chosen)} streams")
        ax.margins(0.15)
        ax.set_ylim(bottom=0)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    streams.add_arguments(parser)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--single-net", action="store_true", help="in place of the forest")
    parser.add_argument("--peers", type=Path, help="a JSON file of the peers' errors")
    parser.add_argument("--plot", type=Path, help="draw error against time into this file")
    parser.add_argument("--delay", type=int, default=0, help="rows by which labels come late")
    args = parser.parse_args()
    if args.delay and args.plot:
        parser.error("--plot is for prompt labels only")
    known = json.loads(args.peers.read_text()) if args.peers and args.peers.exists() else {}
    by_task = {}
    for stream in streams.chosen(args):
        if not 0 <= args.delay < len(stream.rows) - streams.WARM_UP:
            parser.error(f"--delay must be from 0 to less than the length of {stream.name}")
        stream.name += f", {args.delay} late" if args.delay else ""
        by_task.setdefault(stream.task, []).append(stream)
        n_known = len(known.get(stream.name, ()))
        if len(peer_errors(stream, known, args.delay)) > n_known and args.peers:
            args.peers.write_text(json.dumps(known, indent=1))
    for task, chosen in by_task.items():
        first, second = ("RMSE", "MAE") if task == "regression" else ("error", "log loss")
        print(
            f"\n| {task} | rows | {first} | / best River | / best of all | {second} / best River |"
        )
        print("|---|--:|--:|---|---|--:|")
        ratios = [compare(stream, known[stream.name], args) for stream in chosen]
        means = (f"**{mean_ratio(each[key] for each in ratios):.3f}**" for key in ratios[0])
        print(f"| geometric mean | | | {' | '.join(means)} |")
    if args.plot:
        plot(by_task, known, args.plot)


if __name__ == "__main__":
    main()
