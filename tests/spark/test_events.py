"""A key's rows through its model. These need PySpark installed, but no Java."""

import datetime
import math
from types import SimpleNamespace

import pytest
from river import base, linear_model

import river_lanol as lanol

pytest.importorskip("pyspark")

from river_lanol.spark._events import Event, Outcome, Task, run_event
from river_lanol.spark._processor import KeyedModels, Layout


class Recorder(base.Regressor):
    def __init__(self):
        self.calls = []

    def predict_one(self, x):
        self.calls.append(("predict", x["t"]))
        return 0.0

    def learn_one(self, x, y):
        self.calls.append(("learn", x["t"]))


def test_only_a_row_that_asks_is_predicted_and_only_one_with_a_label_is_learned():
    model = Recorder()
    for event in [Event({"t": 1}, 5.0), Event({"t": 2}, None), Event({"t": 3}, 5.0, True)]:
        run_event(model, Task(), event)
    assert model.calls == [("predict", 1), ("learn", 1), ("predict", 2), ("learn", 3)]


def test_a_bad_row_costs_only_itself():
    stream = [Event({"a": 1.0}, 2.0), Event({"a": math.inf}, 9.0), Event({"a": 1.0}, None)]
    model = lanol.experts.Mean()
    outcomes = [run_event(model, Task(), event) for event in stream]
    assert outcomes[::2] == [Outcome(0.0), Outcome(2.0)]
    assert outcomes[1].error.startswith("ValueError: Feature 'a' has the value inf")
    assert model.predict_one({}) == 2.0


def test_no_row_is_learned_twice_when_an_expert_fails():
    model = lanol.LocallyAdaptiveRegressor(expert=linear_model.LinearRegression())
    stream = [Event({"a": 1.0}, 2.0), Event({"a": 2.0}, 3.0), Event({"city": "Oslo"}, None)]
    outcomes = [run_event(model, Task(), event) for event in stream]
    assert [outcome.error is None for outcome in outcomes] == [True, True, False]
    assert model.summary["n_rows"] == 2


@pytest.mark.parametrize("lifetime_ms", [None, 1000])
def test_a_key_that_only_predicts_is_written_again_only_to_put_off_its_expiry(lifetime_ms):
    layout = Layout(["shop", "at", "sold"], [0], 1, [], 2, None)
    fields = [*layout.names, "prediction"]
    models = KeyedModels(lanol.experts.Mean(), Task(), layout, fields, lifetime_ms)
    written = [None]
    state = SimpleNamespace(get=lambda: written[-1], update=written.append)
    models.init(SimpleNamespace(getValueState=lambda *args: state))
    for sold in (7.0, None, None):
        before = len(written)
        [row] = models.handleInputRows(("a",), [("a", datetime.date(2024, 1, 1), sold)], None)
    assert row.prediction == 7.0
    assert len(written) - before == bool(lifetime_ms)
