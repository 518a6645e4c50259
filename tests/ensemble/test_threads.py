import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from decimal import Decimal

import pandas as pd
import pytest

from tests.learners import (
    COMPILED,
    answer,
    answers,
    each,
    is_classifier,
    messy,
    smooth,
    state,
    teach,
)


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@each(COMPILED)
def test_predictions_of_rows_that_are_never_learned_change_nothing(make):
    model, twin = make(max_size=1), make(max_size=1)
    rows, others = messy(model, 400), messy(model, 400, seed=1)[::-1]
    given = answers(model, rows[:1])  # until the first label, any prediction is a sign of delay
    for t, ((x, y), (other, _)) in enumerate(zip(rows[1:], others)):
        for asked in [[x], [x, other], [other, x], [x, {}], [x | {"unseen": "word"}, x]][t % 5]:
            said = answer(model, asked)
            given += [said] if asked is x else []
        if t % 7 == 0 and not is_classifier(model):
            model.predict_one(x, with_interval=True)
        if t % 99 == 0:
            model.predict_many(pd.DataFrame([other]))
        model.learn_one(x, y)
    assert given == answers(twin, rows)
    own, twins = state(model), state(twin)
    # A class's wait is counted in predictions.
    timing = {("waiting", k) for k in ("waits", "fronts", "longest_wait")}
    timing.add(("driver", "asked_share"))
    assert {key for key in own if own[key] != twins[key]} <= timing


@each(COMPILED)
def test_serving_from_a_model_that_never_learns_changes_no_answer(make):
    model, probes = make(max_size=0.25), [x for x, _ in messy(make(), 200, seed=1)]
    answers(model, messy(model, 200))
    before, first = state(model), [answer(model, x) for x in probes]
    model.predict_many(pd.DataFrame(probes))
    assert [answer(model, x) for x in reversed(probes)] == first[::-1]
    assert state(model) == before


@each(COMPILED)
def test_while_one_thread_learns_the_others_get_whole_answers(make):
    model, twin = make(max_size=0.25), make(max_size=0.25)
    rows, probe = messy(model, 400), {"a": 0.3, "b": -0.2, "city": "Lima"}
    whole = {repr(answer(twin, probe))}
    for row in rows:
        whole.add(repr(answer(teach(twin, [row]), probe)))

    def from_a_frame():
        X = pd.DataFrame([probe] * 2)
        if is_classifier(model):
            return model.predict_proba_many(X).to_dict("index")[1]
        return model.predict_many(X).tolist()[1]

    def keep_asking(ask):
        seen = {repr(ask())}
        while not finished.is_set():
            seen.add(repr(ask()))
        return seen

    finished = threading.Event()
    ways = [
        lambda: answer(model, probe),
        lambda: answer(pickle.loads(pickle.dumps(model)), probe),
        from_a_frame,
    ]
    with ThreadPoolExecutor(len(ways)) as pool:
        askers = [pool.submit(keep_asking, ask) for ask in ways]
        try:
            teach(model, rows)
        finally:
            finished.set()
    assert all(asker.result() <= whole for asker in askers)
    assert state(model) == state(twin)


@each(COMPILED)
def test_several_threads_may_learn_and_no_row_is_lost(make):
    model = make(max_size=0.25)
    xs, ys = zip(*smooth(model, 300))
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(teach, model, messy(model, 300, seed)) for seed in range(2)]
        jobs.append(pool.submit(model.learn_many, pd.DataFrame(xs), ys))
    for job in jobs:
        job.result()
    assert model.summary["n_rows"] == 900


@each(COMPILED)
def test_a_row_waits_while_another_thread_holds_the_lock(make):
    rows = smooth(make(), 50)
    model = teach(make(), rows)
    before, calls = state(model), [lambda: answer(model, rows[0][0]), lambda: teach(model, rows)]
    with ThreadPoolExecutor(2) as pool:
        with model._engine.lock:
            jobs = [pool.submit(call) for call in calls]
            assert not wait(jobs, timeout=0.05).done
            assert state(model) == before
        assert all(job.result() is not None for job in jobs)


@each(COMPILED)
def test_calls_for_one_row_leak_no_objects(make):
    rows = smooth(make(), 50)
    model = teach(make(), rows)
    blocks, nones = sys.getallocatedblocks(), sys.getrefcount(None)
    answers(model, [rows[0], ({"a": Decimal(1)}, rows[0][1])] * 3000)
    assert sys.getallocatedblocks() - blocks < 500
    assert abs(sys.getrefcount(None) - nones) < 1000
