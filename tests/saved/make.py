"""Save a small model of each public kind, with the answers that it must go on to give.

Run `python -m tests.saved.make` once for each format version, and keep the older files.
"""

import pickle
from pathlib import Path

from river.time_series.base import Forecaster

import river_lanol as lanol
from river_lanol import combiners, experts, members, presets, time_series
from river_lanol._runtime.saving import FORMAT
from tests.learners import COMPILED, answer, messy, smooth

FOLDER = Path(__file__).parent
N_LEARNED, N_LATER = 15, 5
# An ensemble is hosted as any River model is, and unlike River's own it opens in all versions.
HOSTS = {
    "river_regressors": lambda **params: lanol.LocallyAdaptiveRegressor(
        lanol.HierarchicalNet(depth=2), lanol.AggregatedRegressor([experts.Mean()]), **params
    ),
    "river_classifiers": lambda **params: lanol.LocallyAdaptiveClassifier(
        lanol.HierarchicalNet(depth=2), lanol.AggregatedClassifier([experts.Frequency()]), **params
    ),
}


def in_unit_range(model, n):
    return [(x, int(x["a"] > x["b"])) for x, _ in smooth(model, n)]


def forest_of_listed_members():
    net = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(depth=3))
    hosted = lanol.AggregatedRegressor([experts.Mean()])
    listed = [members.Linear(), members.Nets(), members.KNN(), net, hosted]
    return lanol.NetForestRegressor(max_size=0.25, seed=1, members=listed)


def forecaster(period):
    forest = lanol.NetForestRegressor(max_size=0.25, seed=1, members=[members.Linear()])
    return time_series.NetForestForecaster(period, forest)


def kinds():
    """Return each kind's name, with an untrained model and the stream that suits it."""
    ensembles = {
        lanol.AggregatedRegressor: [experts.Mean(), experts.Linear()],
        lanol.AggregatedClassifier: [experts.Frequency(), experts.Frequency(horizons=[5])],
    }
    alone = (
        lanol.HierarchicalNet,
        experts.Mean,
        experts.Frequency,
        experts.Linear,
        experts.Logistic,
        experts.KNNRegressor,
        experts.KNNClassifier,
    )
    rules = [getattr(combiners, name) for name in combiners.__all__ if name != "Combiner"]
    return {
        **{name: (make(max_size=0.25), messy) for name, make in COMPILED.items()},
        **{name: (make(max_size=0.25), smooth) for name, make in HOSTS.items()},
        **{kind.__name__: (kind(), messy) for kind in alone},
        **{kind.__name__: (kind(), smooth) for kind in rules},
        **{kind.__name__: (kind(models), smooth) for kind, models in ensembles.items()},
        "listed_members": (forest_of_listed_members(), smooth),
        "NetForestForecaster": (forecaster(4), smooth),
        "AggregatedForecaster": (
            time_series.AggregatedForecaster([forecaster(2), forecaster(3)]),
            smooth,
        ),
        "SelfConfident": (experts.SelfConfident(), in_unit_range),
        "local_lipschitz": (presets.local_lipschitz((1, 4), 3), in_unit_range),
        "local_dimension": (presets.local_dimension((3, 1), 1), in_unit_range),
        "local_loss": (presets.local_loss((0.5, 1), 1, 3), in_unit_range),
    }


def go_on(model, rows):
    """Test, then train, and return the answers."""
    given = []
    for x, y in rows:
        if isinstance(model, Forecaster):
            given.append(model.forecast(2, [x, x]))
            model.learn_one(y, x)
            continue
        is_net = isinstance(model, lanol.HierarchicalNet)
        given.append(model.transform_one(x) if is_net else answer(model, x))
        model.learn_one(x, y)
    return given


def main():
    for name, (model, stream) in kinds().items():
        path = FOLDER / f"{name}.{FORMAT}.pickle"
        if not path.exists():
            rows = stream(model, N_LEARNED + N_LATER)
            go_on(model, rows[:N_LEARNED])
            saved, later = pickle.dumps(model), rows[N_LEARNED:]
            path.write_bytes(pickle.dumps((saved, later, go_on(model, later))))
            print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
