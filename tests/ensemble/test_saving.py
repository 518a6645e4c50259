import copy
import enum
import os
import pickle
import pickletools
import signal
import threading

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol
from tests.learners import (
    COMPILED,
    DEFAULTS,
    WITH_RIVER_EXPERTS,
    answer,
    answers,
    balls,
    each,
    is_full,
    messy,
    smooth,
    state,
    teach,
    wordy,
)
from tests.processes import run_python


class Side(enum.Enum):
    LEFT = "left"


class Key:
    """Its hash differs between processes, and it has no repr."""

    def __init__(self, name):
        self.name = name

    def __eq__(self, other):
        return isinstance(other, Key) and self.name == other.name

    def __hash__(self):
        return hash(self.name)


def repickled(model):
    return pickle.loads(pickle.dumps(model))


def reopened(model, saved):
    other = object.__new__(type(model))
    other.__setstate__(saved)
    return other


def hard_stream(model):
    """Return rows that bring features and classes, fill the model and evict features."""
    rows = messy(model, 1500)
    return rows[:1000] + wordy(model, 150) + rows[1000:]


@each(COMPILED)
@pytest.mark.parametrize("duplicate", [repickled, copy.deepcopy, copy.copy])
def test_resuming_at_any_row_is_as_never_stopping(make, duplicate):
    steady, stopped = make(max_size=0.25), make(max_size=0.25)
    for t, (x, y) in enumerate(hard_stream(steady)):
        expected = answer(steady, x)
        if t < 20 or t % 53 == 0:
            answer(stopped, x)
            original, stopped = stopped, duplicate(stopped)
            original.learn_one(x, y)
        assert answer(stopped, x) == expected
        steady.learn_one(x, y)
        stopped.learn_one(x, y)
    assert is_full(steady)
    assert state(stopped) == state(steady)


@each(WITH_RIVER_EXPERTS)
def test_resuming_with_river_experts_at_the_cap(make):
    steady, stopped = make(max_size=0.1), make(max_size=0.1)
    for seed in range(6):
        rows, stopped = smooth(steady, 90, seed), repickled(stopped)
        assert answers(stopped, rows) == answers(steady, rows)
    assert is_full(steady)


RESUME = """
import pickle, sys
from tests.learners import answers
jobs = pickle.load(open(sys.argv[1], "rb"))
pickle.dump([answers(model, rows) for model, rows in jobs], open(sys.argv[1], "wb"))
"""


def test_another_process_with_another_hash_seed_and_zone_goes_on_alike(tmp_path):
    jobs, keys = [], [*map(Key, "uvw"), frozenset("xyz"), frozenset("xy"), ("t", 1), Side.LEFT]
    for make in COMPILED.values():
        model = make(max_size=0.25, nominal_attributes={"count", "tags"})
        rows = hard_stream(model)
        for t, (x, _) in enumerate(rows[900:]):
            x |= {key: t % (i + 2) for i, key in enumerate(keys)} | {"tags": keys[t % 7]}
        jobs += [(model.clone(), rows[850:]), (teach(model, rows[:950]), rows[950:])]
    for model in (
        lanol.presets.local_loss((0.5, 1), 1, 3),
        lanol.experts.SelfConfident(),
        WITH_RIVER_EXPERTS["river_regressors"](),
    ):
        rows = [(x, x["a"] > 0) for x, _ in smooth(model, 200)]
        jobs.append((teach(model, rows[:100]), rows[100:]))
    path = tmp_path / "jobs.pickle"
    path.write_bytes(pickle.dumps(jobs))
    run_python(RESUME, path, PYTHONHASHSEED=12345, TZ="JST-9")
    assert pickle.loads(path.read_bytes()) == [answers(model, rows) for model, rows in jobs]


def test_a_forest_without_a_seed_resumes_alike_too():
    model = teach(lanol.NetForestRegressor(), smooth(None, 10))
    assert answers(repickled(model), smooth(None, 200)) == answers(model, smooth(None, 200))


@each(DEFAULTS)
def test_a_model_keeps_the_max_size_that_it_learned_with(make):
    model = teach(make(), messy(make(), 100))
    model.max_size = 0.25
    rows = wordy(model, 100)
    assert answers(repickled(model), rows) == answers(model, rows)


@each(DEFAULTS)
def test_a_signal_handler_can_save_while_the_model_is_in_use(make):
    model, saved = teach(make(), smooth(make(), 20)), []
    previous = signal.signal(signal.SIGTERM, lambda *_: saved.append(repickled(model)))
    with model._engine.lock:
        signal.raise_signal(signal.SIGTERM)
    signal.signal(signal.SIGTERM, previous)
    assert state(saved[0]) == state(model)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@each(DEFAULTS)
def test_a_child_forked_while_a_thread_learns_gets_a_whole_model_of_its_own(make):
    model, rows = make(), messy(make(), 300)
    X, y = pd.DataFrame([x for x, _ in rows]), [y for _, y in rows]
    teach(model, rows[:20])
    learner = threading.Thread(target=model.learn_many, args=(X, y))
    learner.start()
    if (child := os.fork()) == 0:
        is_whole = False
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)  # ends a child that waits for a lock
            copied = repickled(model)
            is_whole = answers(model, rows[:50]) == answers(copied, rows[:50])
        finally:
            os._exit(0 if is_whole else 1)
    learner.join()
    assert os.waitpid(child, 0)[1] == 0
    assert state(model) == state(teach(make(), rows[:20] + rows))


@each(
    COMPILED
    | WITH_RIVER_EXPERTS
    | {
        "net": lanol.HierarchicalNet,
        "local_lipschitz": lambda: lanol.presets.local_lipschitz((1, 2), 1),
        "local_dimension": lambda: lanol.presets.local_dimension((2, 1), 1),
        "local_loss": lambda: lanol.presets.local_loss((0.5, 1), 1, 1),
    }
)
def test_a_pickle_names_no_private_module(make):
    model = teach(make(), [({"a": t / 10}, t % 2) for t in range(10)])
    texts = [arg for _, arg, _ in pickletools.genops(pickle.dumps(model)) if isinstance(arg, str)]
    modules = {text for text in texts if text.startswith("river_lanol")}
    assert "river_lanol" in modules
    assert not [module for module in modules if "._" in module]


@each(DEFAULTS)
def test_a_newer_state_is_refused(make):
    with pytest.raises(ValueError, match=r"version 9.*Upgrade"):
        reopened(make(), make().__getstate__() | {"format": 9})


def spoiled(value):
    """Yield values that differ from this one in the ways that files and migrations go wrong."""
    yield from (other for other in (None, "text") if other is not value)
    if isinstance(value, np.ndarray):
        yield from (value[None], value.astype(complex), value.tolist())
        if value.size:
            yield from (value[1:], np.concatenate([value, value]))
            for at in (0, -1):
                flipped = value.copy()
                flipped.reshape(-1).view(np.uint8)[at] ^= 0x41
                yield flipped
            if value.dtype.kind == "i" and (value != value[::-1]).any():
                yield value[::-1]
    elif isinstance(value, list):
        yield from ([*value, "extra"], [*value, []])
        if len(value) > 1:
            yield from (value[1:], value[:1] * len(value))
    elif isinstance(value, int | float):
        yield from {-1, 0, value * 2 + 1, 2**40, 2**70, 0.5, np.nan} - {value}


@each({name: COMPILED[name] for name in ("forest_classifier", "linear_experts")})
def test_damage_to_any_saved_field_is_refused(make):
    model = teach(make(max_size=0.25), messy(make(), 40))
    saved = model.__getstate__()
    parts = saved["learned"]["parts"]
    halves = [part[half] for part in parts.values() for half in ("params", "arrays")]
    for fields in (saved["learned"], parts, *parts.values(), *halves):
        for name, value in list(fields.items()):
            del fields[name]
            with pytest.raises(ValueError, match="damaged"):
                reopened(model, saved)
            for fields[name] in spoiled(value):
                with pytest.raises(ValueError, match="damaged"):
                    reopened(model, saved)
            fields[name] = value
    assert state(reopened(model, saved)) == state(model)


def test_what_one_kind_of_model_learned_is_refused_by_another():
    models = [make() for make in (COMPILED | WITH_RIVER_EXPERTS).values()]
    models.append(lanol.presets.local_lipschitz((1, 2), 1))
    states = [teach(model, [({"a": 1}, 0), ({"a": 2}, 1)]).__getstate__() for model in models]
    for model, own in zip(models, states):
        for other in states:
            if other is not own:
                with pytest.raises(ValueError, match="damaged"):
                    reopened(model, own | {"learned": other["learned"]})


def test_links_that_form_a_cycle_are_refused_whatever_the_checksum():
    tables = balls(teach(lanol.LocallyAdaptiveRegressor(), smooth(None, 50)))
    saved = tables.save()
    saved["next_sibling"][3] = 3
    with pytest.raises(ValueError, match="cycle"):
        type(tables).load(saved)
