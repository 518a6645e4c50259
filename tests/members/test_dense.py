"""The wide network, which sees a dense vector whole."""

import pickle

import numpy as np
import pandas as pd

import river_lanol as lanol
from river_lanol import members


def test_it_resumes_bit_for_bit_and_takes_late_features():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 80)))
    y, model = X[79] > 0, lanol.NetForestClassifier(members=[members.Dense()], seed=1)
    model.learn_many(X.iloc[:300, :60], y[:300])
    twin = pickle.loads(pickle.dumps(model))
    said = [each.predict_proba_learn_many(X[300:], y[300:]) for each in (model, twin)]
    assert said[0].equals(said[1]) and ((said[0][True] > 0.5) == y[300:])[-500:].mean() > 0.9


def test_narrow_rows_and_words_leave_it_asleep():
    narrow, wordy = lanol.NetForestRegressor(), lanol.NetForestRegressor()
    for i in range(200):
        narrow.learn_one({"a": i % 7}, i % 3)
        wordy.learn_one({f"word {(i * 37 + k) % 500}": 1 for k in range(10)}, i % 3)
    assert narrow._engine.parts["member Dense"].network_code == 0
    assert wordy._engine.parts["member Dense"].n_drawn == 0
