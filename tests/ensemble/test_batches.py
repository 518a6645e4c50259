import datetime
import decimal
import math
import signal
import zoneinfo

import narwhals as nw
import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import feature_extraction

import river_lanol as lanol
from tests.learners import (
    CLASSIFIERS,
    COMPILED,
    DEFAULTS,
    answer,
    answers,
    each,
    is_classifier,
    messy,
    smooth,
    state,
    target,
    teach,
    wordy,
)

FRAMES = {
    "pandas": pd.DataFrame,
    "pandas_nullable": lambda columns: pd.DataFrame(
        {name: pd.array(values) for name, values in columns.items()}
    ),
    "pandas_arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
}
each_library = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES.keys())


def columns_of(rows, reverse=False):
    names = sorted({name for x, _ in rows for name in x}, reverse=reverse)
    return {name: [x.get(name) for x, _ in rows] for name in names}


def listed(result):
    """Return a series' values, or a frame's rows without the classes at 0."""
    if isinstance(result, pd.DataFrame):
        result = pa.Table.from_pandas(result, preserve_index=False)
    if isinstance(result, pl.DataFrame | pa.Table):
        return [{k: p for k, p in row.items() if p} for row in pa.table(result).to_pylist()]
    return result.to_pylist() if isinstance(result, pa.ChunkedArray) else result.to_list()


def row_answer(model, x):
    given = answer(model, x)
    return {k: p for k, p in given.items() if p} if is_classifier(model) else given


def assert_equals_row_loop(model, twin, X, rows, w=None):
    expected, y = [], [y for _, y in rows]
    for t, row in enumerate(rows):
        expected.append(row_answer(twin, row[0]))
        twin.learn_one(*row, 1.0 if w is None else w[t])
    kind = "predict_proba" if is_classifier(model) else "predict"
    assert listed(getattr(model, f"{kind}_learn_many")(X, y, w)) == expected
    assert state(model) == state(twin)
    assert listed(getattr(model, f"{kind}_many")(X)) == [row_answer(twin, x) for x, _ in rows]


@each(COMPILED)
@each_library
def test_frames_with_nulls_late_features_late_classes_and_weights(make, frame):
    model, twin = make(max_size=0.25), make(max_size=0.25)
    rows, w = messy(model, 600), np.random.default_rng(0).choice([0, 0.5, 1, 3], 600).tolist()
    for i, part in enumerate([slice(1), slice(1, 350), slice(350, 600)]):
        X = frame(columns_of(rows[part], reverse=i % 2))
        assert_equals_row_loop(model, twin, X, rows[part], w[part])


@each(DEFAULTS)
@each_library
def test_columns_of_every_type(make, frame):
    start = datetime.datetime(2024, 1, 1, 0, 0, 0, 123456)
    zone = zoneinfo.ZoneInfo("Africa/Cairo")
    rows = smooth(make(), 60)
    for t, (x, _) in enumerate(rows):
        moment = start + datetime.timedelta(hours=7 * t)
        more = {"naive": moment, "aware": moment.replace(tzinfo=zone), "day": moment.date()}
        more |= {"wait": moment - start, "flag": t % 3 == 0, "price": decimal.Decimal(t) / 4}
        x |= (more | {"zip": t % 4, "room": ["attic", "3.2", ""][t % 3]}) if t % 7 != 1 else {}
        x |= {"nanoseconds": 2**60 + 1001 * t, "nothing": None}
    model, twin = (make(nominal_attributes=["zip"]) for _ in range(2))
    assert_equals_row_loop(model, twin, frame(columns_of(rows)), rows)


@each(DEFAULTS)
@pytest.mark.parametrize(
    "encode",
    [
        lambda columns: pd.DataFrame(columns).astype({"city": "category"}),
        lambda columns: pl.DataFrame(columns, schema_overrides={"city": pl.Categorical}),
        lambda columns: pa.table(columns | {"city": pa.array(columns["city"]).dictionary_encode()}),
    ],
)
def test_categorical_columns(make, encode):
    rows = messy(make(), 100)
    assert_equals_row_loop(make(), make(), encode(columns_of(rows)), rows)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("start", ["1931-05-06 07:08:09.123456", "2024-03-30 22:00:00.654321"])
@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_datetimes_in_every_unit_and_zone(unit, start, zone):
    moments = pd.date_range(start, periods=9, freq="4001001ms", tz=zone).as_unit(unit)
    table = pa.table({"when": pd.Series(moments).where(np.arange(9) != 4)})
    for X in (
        table,
        pl.DataFrame(table),
        table.to_pandas(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
    ):
        xs = nw.from_native(X).rows(named=True)
        assert_equals_row_loop(
            lanol.experts.Linear(), lanol.experts.Linear(), X, list(zip(xs, range(9)))
        )


@each(DEFAULTS)
def test_pandas_names_that_are_not_text_and_narrow_types(make):
    values = np.random.default_rng(0).random((50, 3)).astype(np.float32)
    X = pd.DataFrame(values, columns=[2, 0, 1]).assign(word="w")
    rows = [(x, target(make(), x[0] * 2 - 1)) for x in X.to_dict("records")]
    assert_equals_row_loop(make(), make(), X, rows)


@each(CLASSIFIERS)
def test_a_sparse_frame_of_word_counts(make):
    X = feature_extraction.BagOfWords().transform_many(pd.Series(["good day", "bad day"] * 20))
    rows = [({"good": 1, "day": 1}, "a"), ({"bad": 1, "day": 1}, "b")] * 20
    assert_equals_row_loop(make(), make(), X, rows)


@each(DEFAULTS)
def test_features_evicted_and_met_again_inside_one_batch(make):
    model, twin = (teach(make(max_size=0.25), wordy(make(), 56)) for _ in range(2))
    known = state(model)["features"]
    rows = wordy(model, 18, seed=1) + wordy(model, 56)[8:18]
    assert_equals_row_loop(model, twin, pl.DataFrame(columns_of(rows)), rows)
    assert set(known) - set(state(model)["features"])


@each_library
def test_a_preset_with_features_that_it_has_not_met(frame):
    model, twin = (lanol.presets.local_lipschitz((1, 4), 2) for _ in range(2))
    rows = [({k: v for k, v in x.items() if v > 0}, y > 0) for x, y in smooth(model, 200)]
    assert_equals_row_loop(model, twin, frame(columns_of(rows)), rows, [0] * 5 + [1] * 195)


@each(DEFAULTS)
def test_a_long_frame_on_any_number_of_threads(make, monkeypatch):
    rows = smooth(make(), 2500)
    model, twin, X = make(), make(), pl.DataFrame(columns_of(rows))
    assert_equals_row_loop(model, twin, X, rows)
    for n_threads in (1, 7):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        assert listed(model.predict_many(X)) == [twin.predict_one(x) for x, _ in rows]
    assert state(model) == state(twin)


@each(DEFAULTS)
@each_library
def test_the_same_kind_of_frame_comes_back_when_cold_and_when_empty(make, frame):
    model, twin, X = make(), make(), frame({"a": [0.5, 0.25]})
    series, rows = type(X["a"]), [({"a": a}, a) for a in (0.5, 0.25)]
    for _ in range(2):
        for part in (X[:0], X):
            assert isinstance(model.predict_many(part), series)
            assert len(model.predict_many(part)) == len(part)
            if is_classifier(model):
                assert isinstance(model.predict_proba_many(part), type(X))
            assert len(model.predict_learn_many(part, part["a"])) == len(part)
        for x, _ in rows * (3 if is_classifier(model) else 2):
            answer(twin, x)
        answers(twin, rows)
    assert state(model) == state(twin)


@each(DEFAULTS)
def test_a_pandas_index_is_kept_and_targets_match_by_position(make):
    model, X = make(), pd.DataFrame({"a": [1.0, 2.0, 3.0]}, index=["z", "z", "y"])
    assert model.predict_learn_many(X, pd.Series([4, 5, 6])).index.equals(X.index)
    assert model.predict_many(X[[]]).index.equals(X.index)
    assert not is_classifier(model) or model.predict_proba_many(X).index.equals(X.index)
    answers(twin := make(), [({"a": a}, a + 3) for a in (1, 2, 3)])
    assert state(model) == state(twin)


@each(DEFAULTS)
@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_targets_and_weights_in_any_sequence(make, kind):
    model, twin = make(), make()
    model.learn_many(pl.DataFrame({"a": [1, 2, 3]}), kind([4, 5, 4]), kind([1.0, 0.5, 2.0]))
    for a, y, w in [(1, 4, 1), (2, 5, 0.5), (3, 4, 2)]:
        twin.learn_one({"a": a}, y, w)
    assert state(model) == state(twin)


@each_library
@pytest.mark.parametrize("labels", [[7, 2**60 + 1], [True, False], [1, "1"], [(1, 2), 2.5]])
def test_labels_come_back_as_given_or_as_text_where_no_column_could_hold_them(frame, labels):
    model, X = lanol.LocallyAdaptiveClassifier(), frame({"a": [0, 1] * 20})
    given = listed(model.predict_learn_many(X, labels * 20))
    is_kept = isinstance(X, pd.DataFrame) or type(labels[0]) is type(labels[1])
    assert [given[0], *given[-2:]] == [None, *(labels if is_kept else map(repr, labels))]
    assert model.predict_proba_many(X).shape == (40, 2)


GOOD = {"a": [0.1, 0.2, 0.3], "unseen": [1, 2, 3]}


@each(DEFAULTS)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": pd.DataFrame(GOOD | {"b": [0, 1, math.inf]})}, "Row 2.*'b'.*infinite"),
        ({"X": pl.DataFrame(GOOD | {"b": [None, None, "word"]})}, "Row 2.*'b'.*'word'"),
        ({"X": pa.table(GOOD | {"new": [None, "3,2", "x"]})}, "Row 1.*converters"),
        ({"X": pd.DataFrame(GOOD | {"new": [1, 2, "x"]})}, "Row 2.*held numbers"),
        ({"X": pl.DataFrame(GOOD | {"new": [[1], [2], [3]]})}, "Row 0.*'new'"),
        ({"X": pd.DataFrame(np.ones((3, 2)), columns=["a", "a"])}, "unique"),
        ({"X": pd.DataFrame(np.ones((3, 513)))}, "513 features"),
        *(({"X": X}, "X must be") for X in (np.ones((3, 2)), GOOD, pl.LazyFrame(GOOD))),
        ({"y": pl.Series([1, 2, None])}, "Row 2.*target"),
        ({"y": np.array([1, 2, math.inf])}, "Row 2.*target"),
        ({"y": [1, 2]}, "3 rows, but y has 2"),
        *(({"y": y}, "y must be") for y in (pd.DataFrame(GOOD), np.ones((3, 2)), "abc", 1)),
        ({"w": [1, 1, -1]}, "Row 2.*weight"),
        ({"w": math.nan}, "weight"),
        ({"progress": "yes"}, "progress must be"),
    ],
)
def test_a_refused_batch_teaches_nothing(make, change, message):
    model = teach(make(max_size=1), smooth(make(), 10))
    before = state(model)
    with pytest.raises((TypeError, ValueError), match=message):
        model.learn_many(**{"X": pd.DataFrame(GOOD), "y": [1, 2, 3]} | change)
    assert state(model) == before


@each(CLASSIFIERS)
def test_a_batch_with_too_many_classes_teaches_nothing(make):
    model = make(max_size=1)
    with pytest.raises(ValueError, match="limit of 40 classes"):
        model.learn_many(pd.DataFrame({"a": range(41)}), range(41))
    assert state(model) == state(make(max_size=1))


def test_progress_is_printed_or_reported(capsys):
    model, X, calls = lanol.experts.Mean(), pd.DataFrame({"a": range(5000)}), []
    model.learn_many(X, X["a"], progress=lambda *call: calls.append(call))
    assert calls == [(2048, 5000), (4096, 5000), (5000, 5000)]
    model.learn_many(X, X["a"], progress=True)
    assert capsys.readouterr().err.endswith("\r5,000 of 5,000 rows\n")


@each(DEFAULTS)
def test_ctrl_c_stops_between_rows_and_says_where_to_go_on(make, monkeypatch):
    model, rows = make(), smooth(make(), 2500)
    X, y = pd.DataFrame(columns_of(rows)), [y for _, y in rows]

    def interrupted_run(*args):
        signal.raise_signal(signal.SIGINT)
        type(model._engine).run(*args)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as stop:
        patch.setattr(model._engine, "run", interrupted_run)
        model.learn_many(X, y)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    done = stop.value.rows_learned
    assert 0 < done < 2500
    model.learn_many(X[done:], y[done:])
    assert state(model) == state(teach(make(), rows))
