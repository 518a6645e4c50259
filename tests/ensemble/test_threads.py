import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from tests.learners import COMPILED, answer, each, is_classifier, messy, smooth, state, teach


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@each(COMPILED)
def test_predictions_in_between_change_nothing(make):
    model = make(max_size=0.25)
    rows, others = messy(model, 400), messy(model, 400, seed=1)[::-1]
    for t, ((x, y), (other, _)) in enumerate(zip(rows, others)):
        for asked in [[x], [x, other], [other, x], [x, {}], [x | {"unseen": "word"}]][t % 5]:
            answer(model, asked)
        if t % 7 == 0 and not is_classifier(model):
            model.predict_one(x, with_interval=True)
        if t % 99 == 0:
            model.predict_many(pd.DataFrame([other]))
        model.learn_one(x, y)
    assert state(model) == state(teach(make(max_size=0.25), rows))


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
