"""What .ci/platforms runs on each platform. They share the folder that SAVED_ON_PLATFORMS names."""

import datetime
import json
import os
import platform
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import river_lanol as lanol
from river_lanol._inputs.values import RECENT_CODES
from tests.learners import DEFAULTS, answer, answers, each, error, messy, teach

HERE = f"{sysconfig.get_platform()}-{platform.python_version()}"
START = datetime.datetime(2024, 3, 20, tzinfo=ZoneInfo("Europe/Oslo"))
FORESTS = {name: make for name, make in DEFAULTS.items() if name.startswith("forest")}


def dated(model, n):
    rows = enumerate(messy(model, n))
    return [(x | {"when": START + datetime.timedelta(hours=t)}, y) for t, (x, y) in rows]


@pytest.mark.parametrize("name", FORESTS)
def test_a_model_saved_on_any_platform_answers_and_learns_here(name, tmp_path):
    folder, model = Path(os.environ.get("SAVED_ON_PLATFORMS", tmp_path)), FORESTS[name]()
    rows = dated(model, 1000)
    answers(model, rows[:700])
    lanol.save(model, own := folder / f"{name} {HERE}.lanol")
    expected = [answer(model, x) for x, _ in rows[700:720]], error(model, rows[700:])
    own.with_suffix(".json").write_text(json.dumps(expected))

    for path in folder.glob(f"{name} *.lanol"):
        model, (given, later) = lanol.load(path), json.loads(path.with_suffix(".json").read_text())
        for (x, _), there in zip(rows[700:720], given):
            assert answer(model, x) == pytest.approx(there, abs=1e-4), path.name
        tolerance = 0 if path == own else 0.05  # rounding differs, and learning carries it on
        assert error(model, rows[700:]) == pytest.approx(later, rel=tolerance), path.name


@each(FORESTS)
def test_threads_that_share_a_model_each_get_their_own_rows_answer(make):
    model = teach(make(), dated(make(), 300))
    ids = range(4)
    asked = [[x | {"id": f"{k} {t}"} for t, (x, _) in enumerate(dated(model, 300))] for k in ids]
    expected = [[answer(model, x) for x in xs] for xs in asked]

    def ask(xs):
        RECENT_CODES.clear()  # as when it is full, while other threads read it
        return [answer(model, x) for x in xs]

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(ask, asked * 3)) == expected * 3
    finally:
        sys.setswitchinterval(usual)
