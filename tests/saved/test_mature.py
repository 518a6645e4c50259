"""Mature models of every format must open whole, and go on learning at least as well."""

import lzma
import math
import pickle
import pickletools
from pathlib import Path
from statistics import fmean

import pytest

from tests.saved.mature.observe import answer, losses

FOLDER = Path(__file__).with_name("mature")
DIVERGED = FOLDER / "forest_diverged.1.xz"
SOUND = sorted(set(FOLDER.glob("*.xz")) - {DIVERGED})

pytestmark = pytest.mark.filterwarnings("error")  # River warns of what another version saved
each_sound = pytest.mark.parametrize("path", SOUND, ids=[path.stem for path in SOUND])


def opened(path):
    recorded = pickle.loads(lzma.decompress(path.read_bytes()))
    return pickle.loads(recorded["pickle"]), recorded


@each_sound
def test_it_gives_the_answers_that_it_gave(path):
    model, recorded = opened(path)
    # Another kind of CPU may round differently.
    close = [pytest.approx(given, rel=1e-4, abs=1e-6) for given in recorded["answers"]]
    assert [answer(model, x) for x in recorded["probes"]] == close


@each_sound
def test_it_keeps_its_balls_classes_and_features(path):
    model, recorded = opened(path)
    assert recorded["summary"].items() <= model.summary.items()
    assert model.n_balls == len(model.to_dataframe()) == recorded["summary"]["n_balls"]
    if recorded["classes"]:
        assert list(model.predict_proba_one({})) == recorded["classes"]
    saved_again = {str(value) for _, value, _ in pickletools.genops(pickle.dumps(model))}
    assert {name for name in recorded["features"] if isinstance(name, str)} <= saved_again


@each_sound
def test_it_goes_on_learning_at_least_as_well(path):
    model, recorded = opened(path)
    assert fmean(losses(model, recorded["later"])) <= 1.03 * recorded["error"]


def test_a_forest_that_had_diverged_heals():
    model, recorded = opened(DIVERGED)
    found = losses(model, recorded["later"])
    assert all(map(math.isfinite, found))
    assert fmean(found[len(found) // 2 :]) <= 1.3 * recorded["fresh_error"]
