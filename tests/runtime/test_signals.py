"""A signal handler may run before any line of Python, and may save the model or raise."""

import contextlib
import pickle
import signal
import sys

import pandas as pd
import pytest
from river import linear_model

import river_lanol as lanol
from river_lanol._runtime.signals import uninterrupted
from tests.learners import CLASSIFIERS, WITH_RIVER_EXPERTS, answer, each, smooth, teach
from tests.processes import run_python

NOVEL = dict.fromkeys(map(str, range(12)), 1.0)


@contextlib.contextmanager
def handling(handler):
    previous = signal.signal(signal.SIGTERM, lambda number, frame: handler())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def saves_during(model, call):
    """Return the pickles that a handler makes if it is signalled at each line, and its refusals."""
    saved, refusals = set(), []

    def save():
        try:
            saved.add(pickle.dumps(model))
        except RuntimeError as error:
            refusals.append(str(error))

    def trace(frame, event, arg):
        if "river_lanol" not in frame.f_globals["__name__"]:
            return None
        if (line := (frame.f_code, frame.f_lineno)) not in met:
            met.add(line)
            signal.raise_signal(signal.SIGTERM)
        return trace

    met, previous = set(), sys.gettrace()
    with handling(save):
        sys.settrace(trace)
        try:
            call()
        finally:
            sys.settrace(previous)
    return [pickle.loads(each) for each in saved], refusals


@each(CLASSIFIERS)
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_handler_saves_a_sound_model_while_its_tables_grow(make, as_frame):
    rows = smooth(make(), 20)
    model = teach(make(max_size=0.25), rows)
    if as_frame:
        copies, refusals = saves_during(model, lambda: model.learn_many(pd.DataFrame([NOVEL]), [7]))
    else:
        copies, refusals = saves_during(model, lambda: model.learn_one(NOVEL, 7))
    assert not refusals
    assert {each.summary["n_rows"] for each in copies} == {20, 21}
    for each_copy in copies:
        assert sum(answer(teach(each_copy, [(NOVEL, 7)]), NOVEL).values()) == pytest.approx(1)


@each(
    {
        "combiner": lanol.combiners.MLPoly,
        "river_experts": WITH_RIVER_EXPERTS["river_regressors"],
        "aggregated": lambda: lanol.aggregation.AggregatedRegressor(
            [linear_model.LinearRegression(), linear_model.PARegressor()]
        ),
    }
)
def test_a_handler_saves_the_model_from_before_or_after_a_row_or_is_refused(make):
    model, probe = teach(make(), [({"a": 0.1 * t, "b": 0.5}, 0.2 * t) for t in range(9)]), {"a": 1}
    before = pickle.loads(pickle.dumps(model)).predict_one(probe)
    x = {"a": 1.0, "b": 0.0, "new": 2.0}
    copies, refusals = saves_during(model, lambda: (model.predict_one(x), model.learn_one(x, 5.0)))
    assert {each.predict_one(probe) for each in copies} <= {before, model.predict_one(probe)}
    assert copies and all("half way through a row" in refusal for refusal in refusals)


def test_a_held_handler_runs_once_the_outermost_block_has_ended():
    steps = []
    with handling(lambda: sys.exit(steps.append("handler"))):
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit), uninterrupted():
            with uninterrupted():
                signal.raise_signal(signal.SIGTERM)
            steps.append("block")
        assert signal.getsignal(signal.SIGTERM) is handler
    assert steps == ["block", "handler"]


def test_a_handler_that_another_library_has_put_in_c_stays_there():
    printed = run_python("""
import ctypes, signal
from river_lanol._runtime.signals import uninterrupted

handler = ctypes.PYFUNCTYPE(None, ctypes.c_int)(lambda number: print("in C"))
ctypes.pythonapi.PyOS_setsig(signal.SIGINT, handler)
with uninterrupted():
    pass
ctypes.PyDLL("ucrtbase" if hasattr(ctypes, "windll") else None)["raise"](signal.SIGINT)
""")
    assert printed.strip() == "in C"
