import pickle

import pytest
from river import preprocessing

import river_lanol as lanol
from tests.processes import run_python

USE = """
import sys
import pandas as pd
from river import linear_model, preprocessing
import river_lanol as lanol
from river_lanol._runtime.caching import Cache

def pipeline():
    return preprocessing.StandardScaler() | lanol.NetForestRegressor(members=[lanol.members.KNN()])

makers = [pipeline]
if sys.argv[1] == "all":
    makers += [
        lanol.NetForestRegressor, lanol.NetForestClassifier, lanol.LocallyAdaptiveClassifier,
        lanol.combiners.BOA, lanol.combiners.Ridge, lanol.combiners.Stacker,
        lambda: lanol.presets.local_loss([0.5], 1.0, 1),
        lambda: lanol.presets.local_dimension([1], 1.0),
        lambda: lanol.AggregatedRegressor([linear_model.LinearRegression()] * 1),
    ]
    lanol.warm_up()
else:
    lanol.warm_up(pipeline())

asked, load = [], Cache.load_overload
Cache.load_overload = lambda self, *args: asked.append(self) or load(self, *args)
X = pd.DataFrame({"a": [0.1, 0.5, 0.9]})
for make in makers:
    model = make()
    model.learn_one({"a": 0.3}, 1)
    model.predict_one({"a": 0.3})
    model.learn_many(X, pd.Series([0, 1, 1]))
    model.predict_many(X)
print(len(asked))
lanol.NetForestRegressor().learn_one({"a": 0.3}, 1)
print(len(asked))
"""


@pytest.mark.parametrize("scope", ["all", "one"])
def test_nothing_is_left_to_compile_but_what_was_not_asked_for(scope):
    in_use, with_default_forest = map(int, run_python(USE, scope).split())
    assert in_use == 0
    assert (with_default_forest > 0) == (scope == "one")


def test_the_model_stays_as_it_was():
    model = preprocessing.StandardScaler() | lanol.NetForestRegressor(seed=1)
    model.learn_one({"a": 1.0}, 2.0)
    before = pickle.dumps(model)
    lanol.warm_up(model)
    assert pickle.dumps(model) == before
