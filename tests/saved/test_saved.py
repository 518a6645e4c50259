"""Models saved by `make.py` must open and go on as they did."""

import pickle

import pytest

from river_lanol._runtime.saving import FORMAT
from tests.saved.make import FOLDER, go_on, kinds

PATHS = sorted(FOLDER.glob("*.pickle"))


def test_every_kind_is_saved_in_the_current_format():
    assert {f"{name}.{FORMAT}.pickle" for name in kinds()} <= {path.name for path in PATHS}


@pytest.mark.filterwarnings("error")  # River warns of any object that another version saved
@pytest.mark.parametrize("path", PATHS, ids=[path.stem for path in PATHS])
def test_a_saved_model_gives_the_answers_that_it_gave(path):
    saved, rows, expected = pickle.loads(path.read_bytes())
    # Another kind of CPU may round differently.
    close = [pytest.approx(answer, rel=1e-4, abs=1e-6) for answer in expected]
    assert go_on(pickle.loads(saved), rows) == close
