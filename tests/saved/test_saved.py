"""Models saved by `make.py` must open and go on as they did."""

import inspect
import pickle
import pickletools

import pytest

import river_lanol as lanol
from river_lanol._net import river_experts
from river_lanol._runtime.saving import FORMAT, Saved
from tests.saved.make import FOLDER, N_LEARNED, go_on, kinds

PATHS = sorted(FOLDER.glob("*.pickle"))
FIRST_FORMATS = dict.fromkeys(
    ["Logistic", "Stacker", "listed_members", "NetForestForecaster", "AggregatedForecaster"], 2
) | dict.fromkeys(["KNNRegressor", "KNNClassifier"], 5)
# Before format 5 these found their neighbours in another way, so their answers have moved.
FORESTS = ("forest_regressor", "forest_classifier", "listed_members")
# And these held a forest for each range of steps. They learn again from the values that they kept.
FORECASTERS = ("NetForestForecaster", "AggregatedForecaster")
# These learn by other rules now, so only the answer before any more learning is the same.
# `test_mature.py` holds them to learning at least as well.
LEARN_DIFFERENTLY = {
    *("linear_experts.1", "Linear.1", "AggregatedRegressor.1"),
    *("linear_experts.2", "net_regressor.2", "net_classifier.2"),
    *("Stacker.2", "Stacker.3", "river_regressors.1"),
}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_kind_is_saved_in_each_format_that_has_it(version):
    names = {name for name in kinds() if FIRST_FORMATS.get(name, 1) <= version}
    assert {path.stem for path in FOLDER.glob(f"*.{version}.pickle")} == {
        f"{name}.{version}" for name in names
    }, "Run `python -m tests.saved.make`."


def test_every_public_class_is_in_some_kind():
    modules = [lanol, lanol.combiners, lanol.experts, lanol.members, lanol.radii, lanol.time_series]
    classes = [getattr(module, name) for module in modules for name in module.__all__]
    wanted = {
        kind.__name__
        for kind in classes
        if inspect.isclass(kind) and issubclass(kind, Saved)
        if not any(other is not kind and kind in getattr(other, "__mro__", ()) for other in classes)
    }
    saved = set()
    for model, stream in kinds().values():
        go_on(model, stream(model, 2))
        saved |= {
            text for _, text, _ in pickletools.genops(pickle.dumps(model)) if type(text) is str
        }
    assert "KNN" in wanted
    assert wanted <= saved


@pytest.mark.filterwarnings("error")  # River warns of any object that another version saved
@pytest.mark.parametrize("path", PATHS, ids=[path.stem for path in PATHS])
def test_a_saved_model_gives_the_answers_that_it_gave(path, monkeypatch):
    if path.stem.startswith("river_") and path.stem.endswith(".1"):
        # The hosted experts are this package's own, and have since grown, so fewer would fit.
        monkeypatch.setattr(river_experts, "_size_of", lambda expert: 18_000)
    saved, rows, expected = pickle.loads(path.read_bytes())
    name, version = path.stem.split(".")
    n_same = 1 if path.stem in LEARN_DIFFERENTLY else len(rows)
    if int(version) < 5 and name in FORESTS:  # of 15 rows, so one neighbour counts for much
        assert go_on(pickle.loads(saved), rows)[0] == pytest.approx(expected[0], abs=0.15)
        return
    if int(version) < 5 and name in FORECASTERS:
        fresh, stream = kinds()[name]
        go_on(fresh, stream(fresh, N_LEARNED))
        # A mix keeps the weights that it had for the first step.
        now, taught_today = (go_on(each, rows)[0][-1] for each in (pickle.loads(saved), fresh))
        assert now == pytest.approx(taught_today, abs=0.05)
        return
    # Another kind of CPU may round differently.
    close = [pytest.approx(answer, rel=1e-4, abs=1e-6) for answer in expected]
    assert go_on(pickle.loads(saved), rows)[:n_same] == close[:n_same]
