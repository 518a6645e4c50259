"""Ctrl-C may come at any line, and users go on to save the model or to use it."""

import copy
import itertools
import signal
import sys

import pytest

from tests.learners import CLASSIFIERS, answers, each, smooth, teach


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
        return trace if frame.f_code.co_name in ("learn", "admit", "refit", "read") else None

    sys.settrace(trace)
    try:
        model.learn_one(*row)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@each(CLASSIFIERS)
@pytest.mark.parametrize("is_novel", [True, False])
def test_after_ctrl_c_in_a_row_the_model_equals_its_saved_copy(make, is_novel):
    dense = smooth(make(), 4)
    row = ({"a": 0.5, "new": "word"}, "new") if is_novel else dense[0]
    for at in itertools.count():
        model = teach(make(max_size=0.25), [*dense, ({"c": 0.1}, "low")])
        if not is_interrupted(model, row, at):
            break
        saved, later = copy.copy(model), [row, *dense, row]
        assert answers(model, later) == answers(saved, later)
    assert at > (10 if is_novel else 5)  # a plain row is read and learned in one call
