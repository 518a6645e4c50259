"""A key's rows through its model. These need PySpark installed, but no Java."""

import datetime
import decimal
import math
import random

import pytest
from river import linear_model

import river_lanol as lanol

pytest.importorskip("pyspark")

from river_lanol.spark._events import Event, Outcome, Task, _run_frame, _run_row, run_events


def events(label, n=120):
    rng = random.Random(0)
    for t in range(n):
        x = {
            "a": rng.random(),
            "id": 2**40 + rng.randrange(3),
            "day": datetime.date(2024, 1, 1 + t % 28),
            "price": decimal.Decimal(t) / 8,
            "city": rng.choice(["Oslo", "Rome"]),
            "open": t % 2 == 0,
        }
        y = label(x["a"]) if t > 3 and rng.random() < 0.7 else None
        yield Event({k: v for k, v in x.items() if rng.random() < 0.8}, y, bool(y) and t % 5 == 0)


@pytest.mark.parametrize(
    "model, task, label",
    [
        (lanol.NetForestRegressor(seed=1, nominal_attributes=["id"]), Task(), decimal.Decimal),
        (lanol.NetForestClassifier(seed=1), Task(str), lambda a: "xyz"[int(3 * a)]),
        (lanol.LocallyAdaptiveClassifier(), Task(bool), lambda a: a > 0.5),
        (lanol.experts.SelfConfident(), Task(int), round),
        (lanol.experts.Mean(target_range=(5, 6)), Task(), lambda a: 5 + a),
        (lanol.AggregatedClassifier([lanol.experts.Frequency()]), Task(int), round),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("size", [3, 50])
def test_the_batch_calls_equal_the_row_loop_wherever_batches_are_cut(model, task, label, size):
    stream, by_row, by_frame = (
        [*events(label), *[Event({}, None)] * 3],
        model.clone(),
        model.clone(),
    )
    for start in range(0, len(stream), size):
        part = stream[start : start + size]
        assert _run_frame(by_frame, task, part) == [_run_row(by_row, task, e) for e in part]


def test_a_bad_row_costs_only_itself():
    stream = [Event({"a": 1.0}, 2.0), Event({"a": math.inf}, 9.0), Event({"a": 1.0}, None)]
    model, outcomes = run_events(lanol.experts.Mean, Task(), stream)
    assert outcomes[::2] == [Outcome(0.0), Outcome(2.0)]
    assert outcomes[1].error.startswith("ValueError: Feature 'a' has the value inf")
    assert model.predict_one({}) == 2.0


def test_rows_are_not_learned_twice_when_an_expert_fails_in_mid_frame():
    def load():
        return lanol.LocallyAdaptiveRegressor(expert=linear_model.LinearRegression())

    stream = [Event({"a": 1.0}, 2.0), Event({"a": 2.0}, 3.0), Event({"city": "Oslo"}, None)]
    model, outcomes = run_events(load, Task(), stream)
    assert [outcome.error is None for outcome in outcomes] == [True, True, False]
    assert model.summary["n_rows"] == 2
