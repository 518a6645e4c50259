"""Ctrl-C may come at any line, and users go on to save the model or to use it."""

import copy
import itertools
import signal
import sys
from decimal import Decimal

import pytest

from tests.learners import CLASSIFIERS, answers, each, smooth, teach

TRACED = ("learn_one", "learn", "admit", "refit", "read")


@pytest.fixture(autouse=True)
def default_handler():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def is_interrupted(model, row, at):
    """Learn a row, with Ctrl-C before the engine's or the reader's line number `at`."""
    lines, previous = itertools.count(), sys.gettrace()

    def trace(frame, event, arg):
        if event == "line" and next(lines) == at:
            signal.raise_signal(signal.SIGINT)
        return trace if frame.f_code.co_name in TRACED else None

    sys.settrace(trace)
    try:
        model.learn_one(*row)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@each(CLASSIFIERS)
@pytest.mark.parametrize(("kind", "n_lines"), [("novel", 10), ("odd", 10), ("plain", 4)])
def test_after_ctrl_c_in_a_row_the_model_equals_its_saved_copy(make, kind, n_lines):
    dense = smooth(make(), 4)
    row = {
        "novel": ({"a": 0.5, "new": "word"}, "new"),
        "odd": ({"a": Decimal(1)}, dense[0][1]),
        "plain": dense[0],
    }[kind]
    for at in itertools.count():
        model = teach(make(max_size=0.25), [*dense, ({"c": 0.1}, "low")])
        if not is_interrupted(model, row, at):
            break
        saved, later = copy.copy(model), [row, *dense, row]
        assert answers(model, later) == answers(saved, later)
    assert at > n_lines  # a plain row is read and learned in one call
