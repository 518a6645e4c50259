"""Ensembles of five River models, against the best of the five in hindsight.

    python examples/benchmarks/aggregation.py [FOLDER] [--corrupt] [--survey] [--cache DIR]

The members run once on each stream, test-then-train, and each ensemble then gets a replay of what
they predicted. Members do not depend on their ensemble, so that is the same as running them in it.
"""

import argparse
import math
import pickle
from pathlib import Path
from statistics import fmean, geometric_mean

import peers
import streams
from river import (
    base,
    ensemble,
)

import river_lanol as lanol
from river_lanol import combiners

SURVEY = {
    "BOA": combiners.BOA(),
    "FixedShare+g": combiners.FixedShare(gradient=True),
    "FTRLHedge+g": combiners.FTRLHedge(gradient=True),
}


def corrupted(labels, n, task):
    """Mirror the first `n` targets about the mean, or move each label on to the next class."""
    if task == "regression":
        mean = fmean(labels)
        return [2 * mean - y for y in labels[:n]] + labels[n:]
    classes = sorted(set(labels))
    following = dict(zip(classes, classes[1:] + classes[:1]))
    return [following[y] for y in labels[:n]] + labels[n:]


def test_then_train(model, predict, xs, labels):
    predictions = []
    for x, y in zip(xs, labels):
        predictions.append(predict(x))
        model.learn_one(x, y)
    return predictions


def record(stream, labels, path):
    """Return each member's predictions, from the cache file at `path` if there is one."""
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    xs = list(peers.encoded(stream.rows))
    method = "predict_one" if stream.task == "regression" else "predict_proba_one"
    tapes = [
        test_then_train(m, getattr(m, method), xs, labels)
        for m in peers.river_peers(stream.task).values()
    ]
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(tapes))
    return tapes


class Replay:
    """Answers `{"row": i}` with what a member predicted for row i before it saw the label."""

    def __init__(self, tape):
        self.tape = tape

    def learn_one(self, x, y):
        pass


class ReplayRegressor(Replay, base.Regressor):
    def predict_one(self, x):
        return self.tape[x["row"]] or 0.0  # EWARegressor cannot take a cold member's None


class ReplayClassifier(Replay, base.Classifier):
    _multiclass = True

    def predict_proba_one(self, x):
        return self.tape[x["row"]]


def ratios(stream, args):
    """Return each ensemble's RMSE or error rate, over that of the best member."""
    truth = [y for _, y in stream.rows]
    n_corrupted = len(truth) // 20 if args.corrupt else 0
    shown = corrupted(truth, n_corrupted, stream.task)
    path = args.cache and args.cache / f"{stream.name}{'-corrupted' * args.corrupt}.pickle"
    is_regression = stream.task == "regression"
    replay = ReplayRegressor if is_regression else ReplayClassifier
    models = [replay(tape) for tape in record(stream, shown, path)]

    def error(model):
        xs = ({"row": i} for i in range(len(truth)))
        pairs = list(zip(test_then_train(model, model.predict_one, xs, shown), truth))
        scored = pairs[max(streams.WARM_UP, n_corrupted) :]
        if is_regression:
            return math.sqrt(fmean((p - y) ** 2 for p, y in scored))
        return fmean(p != y for p, y in scored)

    ours = lanol.AggregatedRegressor if is_regression else lanol.AggregatedClassifier
    rules = {"default": None, "OMDHedge": combiners.OMDHedge()} | (SURVEY if args.survey else {})
    ensembles = {name: ours(models, rule) for name, rule in rules.items()}
    ensembles["River"] = (ensemble.EWARegressor if is_regression else ensemble.VotingClassifier)(
        models
    )
    least = 0.5 / len(truth) if not is_regression else 1e-300  # a ratio needs an error above 0
    best = max(min(map(error, models)), least)
    return {name: max(error(model), least) / best for name, model in ensembles.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", help="of CSV files; River's own data by default")
    parser.add_argument("--corrupt", action="store_true", help="corrupt the first 5%% of labels")
    parser.add_argument("--survey", action="store_true", help="try more combiners")
    parser.add_argument("--cache", type=Path, help="a folder to keep the members' predictions in")
    args = parser.parse_args()
    everything = streams.load_folder(args.folder) if args.folder else streams.bundled()

    def show(title, cells, spec="14.3f"):
        print(f"{title:18}" + "".join(format(cell, spec) for cell in cells), flush=True)

    print("Error over the best member's. River is EWARegressor or VotingClassifier.")
    for task in "regression", "classification":
        table = []
        for stream in (stream for stream in everything if stream.task == task):
            table.append(ratios(stream, args))
            if len(table) == 1:
                show(f"\n{task:18}", table[0], ">14")
            show(stream.name, table[-1].values())
        columns = list(zip(*(row.values() for row in table)))
        if columns:
            show("geometric mean", map(geometric_mean, columns))
            show("worst", map(max, columns))


if __name__ == "__main__":
    main()
