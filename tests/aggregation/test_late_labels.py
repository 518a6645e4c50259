"""Members are judged on what they said when asked, and fairly on rows that nobody asked about."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import base, linear_model, naive_bayes, preprocessing, stream

import river_lanol as lanol
from river_lanol import AggregatedClassifier, AggregatedRegressor
from river_lanol._timing import notebook
from tests.aggregation.members import Reads, Repeats


class Steady(Reads):
    def predict_one(self, x):
        return 0.0


def wandering(n, distinct=None):
    """Return rows whose target is near the last one, and unrelated to that 30 rows before."""
    rng, y, rows = np.random.default_rng(0), 0.0, []
    for _ in range(n):
        y = 0.9 * y + rng.normal()
        values = rng.normal(50, 9, 4).tolist() if distinct is None else [rng.integers(distinct)]
        rows.append((dict(zip("abcd", values)), y))
    return rows


def play(model, rows, delay, moment=None, asks_again=False):
    answers = {}
    for i, x, y in stream.simulate_qa(rows, moment, delay):
        if y is None or asks_again:
            answers.setdefault(i, model.predict_one(x))
        if y is not None:
            model.learn_one(x, y)
    return list(answers.values())


def rivals():
    return AggregatedRegressor([Repeats(), Steady("a")])


@pytest.mark.parametrize("delay, repeater_wins", [(None, True), (100, False)])
@pytest.mark.parametrize("distinct", [None, 1, 5])
@pytest.mark.parametrize("asks_again", [False, True])
def test_the_last_label_is_trusted_only_when_labels_are_prompt(
    delay, repeater_wins, distinct, asks_again
):
    play(model := rivals(), wandering(1500, distinct), delay, asks_again=asks_again)
    assert model.weights[0] > 0.7 if repeater_wins else model.weights[0] < 0.3
    assert model[0].n_asked == 1500 * (1 + asks_again)


@pytest.mark.parametrize("delay, repeater_wins", [(None, True), (100, False)])
def test_a_scaler_in_front_does_not_hide_the_rows(delay, repeater_wins):
    play(preprocessing.StandardScaler() | (model := rivals()), wandering(2500), delay)
    assert model.weights[0] > 0.7 if repeater_wins else model.weights[0] < 0.3
    assert model[0].n_asked < 3000


def test_a_full_ledger_keeps_a_sample_of_old_notes(monkeypatch):
    monkeypatch.setattr(notebook, "CAPACITY", 256)
    model, rows = rivals(), wandering(6000)
    for x, _ in rows:
        model.predict_one(x)
    assert model.health["predictions_waiting"] == 256 > len(model._notebook.said) / 1.3
    assert sum(model._notebook.books.ledger.serials < 3000) > 15
    play(model := rivals(), rows, 1000)
    assert model.weights[0] < 0.3


@pytest.mark.parametrize("width", [1, 4])
def test_predictions_that_get_no_label_teach_nothing(width):
    rows = [(dict(list(x.items())[:width]), y) for x, y in wandering(1000)]
    quiet, busy = rivals(), rivals()
    for (x, y), (other, _) in zip(rows[:500], rows[500:]):
        busy.predict_one(other)
        busy.learn_one(x, y)
        quiet.learn_one(x, y)
    answers = {model.predict_one(rows[0][0]) for model in (quiet, busy) for _ in range(100)}
    assert len(answers) == 1


def test_notes_from_a_frame_survive_saving_until_the_nightly_batch(tmp_path):
    model = AggregatedRegressor([lanol.experts.Mean(), lanol.experts.Linear()])
    twin, rows = model.clone(), wandering(300)
    for day in rows[:100], rows[100:200], rows[200:]:
        X, y = pd.DataFrame([x for x, _ in day]), [y for _, y in day]
        assert model.predict_many(X).tolist() == play(twin, day, 1000)
        lanol.save(pickle.loads(pickle.dumps(model)), tmp_path / "model")
        model = lanol.load(tmp_path / "model")
        model.learn_many(X[X.columns[::-1]], y)
        assert model.health["predictions_waiting"] == 0
    assert model.weights == twin.weights


@pytest.mark.parametrize(
    "delay, moment", [(7, None), ("wait", None), (datetime.timedelta(hours=5), "when")]
)
def test_a_back_test_equals_rivers_loop(delay, moment):
    start = datetime.datetime(2020, 1, 1)
    rows = [
        (x | {"when": start + datetime.timedelta(hours=t), "wait": t * 7 % 20}, y)
        for t, (x, y) in enumerate(wandering(250))
    ]
    X, y = pl.DataFrame([x for x, _ in rows]), [y for _, y in rows]
    answers = rivals().predict_learn_many(X, y, delay=delay, moment=moment)
    assert answers.to_list() == play(rivals(), rows, delay, moment)
    model = AggregatedClassifier([RepeatsLabel()])
    labels = [(x, y > 0) for x, y in rows]
    answers = model.clone().predict_learn_many(X, np.array(y) > 0, delay=delay, moment=moment)
    assert answers.to_list() == play(model, labels, delay, moment)


@pytest.mark.parametrize("delay", [None, 50])
def test_intervals_cover_at_the_delay_that_the_stream_has(delay):
    xs, y = zip(*wandering(3000))
    model = AggregatedRegressor([Repeats()], confidence_level=0.9)
    table = model.predict_learn_many(pd.DataFrame(xs), y, delay=delay, with_interval=True)
    assert list(table) == ["prediction", "lower", "upper"]
    assert pd.Series(y).between(table.lower, table.upper)[300:].mean() == pytest.approx(
        0.9, abs=0.03
    )
    interval = model.predict_one(xs[0], with_interval=True)
    row = model.predict_many(pl.DataFrame(xs[:1]), with_interval=True).row(0)
    assert row[1:] == (interval.lower, interval.upper)


class RepeatsLabel(base.Classifier):
    _multiclass, last = True, None

    def learn_one(self, x, y):
        self.last = y

    def predict_one(self, x):
        return self.last


def test_a_table_sorted_by_target_does_not_reward_the_last_label():
    rng = np.random.default_rng(0)
    y = np.sort(rng.normal(size=1000))
    model = AggregatedRegressor([Repeats(), Reads("a")])
    model.learn_many(pd.DataFrame({"a": y + rng.normal(0, 0.3, 1000)}), y)
    assert model.weights[0] < 0.15


def test_a_table_sorted_by_class_does_not_reward_the_last_label():
    y = np.repeat([0, 1, 2], 200)
    model = AggregatedClassifier([RepeatsLabel(), naive_bayes.GaussianNB()])
    model.learn_many(pd.DataFrame({"a": np.random.default_rng(0).normal(y, 0.4)}), y)
    assert model.weights[0] < 0.15


def test_in_a_sorted_table_each_row_keeps_its_own_weight():
    """Each member is right about one half of the table, and the first half weighs far more."""
    y = np.sort(np.random.default_rng(0).normal(size=2000))
    is_first, error = np.arange(2000) < 1000, np.resize([1.0, -1.0], 2000)
    X = pd.DataFrame({"a": y + error * ~is_first, "b": y + error * is_first})
    model = AggregatedRegressor([Reads("a"), Reads("b")])
    model.learn_many(X, y, np.where(is_first, 1.0, 0.01))
    assert model.weights[0] > 0.9


def test_a_row_that_is_asked_about_again_before_its_label_leaves_no_note():
    play(model := rivals(), wandering(300), 50, asks_again=True)
    assert model.health["predictions_waiting"] == 0


def test_in_shuffled_history_each_row_tests_the_members_once():
    a = np.random.default_rng(0).normal(size=500)
    model = AggregatedRegressor([Repeats(), linear_model.LinearRegression()])
    model.learn_many(pd.DataFrame({"a": a}), 2 * a)
    assert (model[0].n_asked, model.weights[1] > 0.9) == (500, True)
