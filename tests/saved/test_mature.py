"""Mature models of every format must open whole, and go on learning at least as well."""

import lzma
import math
import pickle
import pickletools
from pathlib import Path
from statistics import fmean

import pytest

from river_lanol._runtime.saving import FORMAT
from tests.saved.mature.observe import answer, losses

FOLDER = Path(__file__).with_name("mature")
DIVERGED = FOLDER / "forest_diverged.1.xz"
SOUND = sorted(set(FOLDER.glob("*.xz")) - {DIVERGED})
CRAMPED_BY_A_CALENDAR = ("forest_binary.1", "net_classes.1", "net_table.1")

pytestmark = pytest.mark.filterwarnings("error")  # River warns of what another version saved
each_sound = pytest.mark.parametrize("path", SOUND, ids=[path.stem for path in SOUND])


def opened(path):
    recorded = pickle.loads(lzma.decompress(path.read_bytes()))
    return pickle.loads(recorded["pickle"]), recorded


@each_sound
def test_it_gives_the_answers_that_it_gave(path):
    model, recorded = opened(path)
    pairs = list(zip((answer(model, x) for x in recorded["probes"]), recorded["answers"]))
    if path.stem.endswith(f".{FORMAT}") or path.stem.startswith(("net_preset", "net_alone")):
        # Another kind of CPU may round differently.
        assert all(now == pytest.approx(then, rel=1e-4, abs=1e-6) for now, then in pairs)
    elif recorded["classes"]:
        assert fmean(sum(abs(now[k] - then[k]) for k in then) / 2 for now, then in pairs) < 0.1
    else:  # older ones run by today's rules, and move by less than their usual error
        most = recorded["error"] * (1.0 if "shops" in path.stem else 0.25)  # `Series` is new
        assert fmean(abs(now["point"] - then["point"]) for now, then in pairs) < most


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
    later = recorded["later"]
    if path.stem in CRAMPED_BY_A_CALENDAR:  # the changelog's step
        later = [
            ({k: v.timestamp() if k == "when" else v for k, v in x.items()}, y) for x, y in later
        ]
    # These fill a fraction of a MiB, of which today's fixed tables take more.
    assert fmean(losses(model, later)) <= 1.04 * recorded["error"]


def test_a_forest_that_had_diverged_heals():
    model, recorded = opened(DIVERGED)
    found = losses(model, recorded["later"])
    assert all(map(math.isfinite, found))
    assert fmean(found[len(found) // 2 :]) <= 1.3 * recorded["fresh_error"]
