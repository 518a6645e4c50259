"""Frames that say more than their values: sparse columns, categorical types and strange names."""

import copy
import datetime
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import compose, feature_extraction, preprocessing

import river_lanol as lanol
from tests.learners import REGRESSORS, each, smooth, state, teach

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.Table.from_pylist}
each_library = pytest.mark.parametrize("frame", LIBRARIES.values(), ids=LIBRARIES.keys())


def forest(**params):
    return lanol.NetForestRegressor(seed=1, **params)


def reviews(n):
    rng, xs, ys = random.Random(0), [], []
    for t in range(n):
        verdict, shop = rng.choice(["good", "bad"]), rng.randrange(3 + t // 20)
        words = [verdict, *(f"w{rng.randrange(30 + t)}" for _ in range(3))]
        xs.append({"text": " ".join(words), "shop": f"s{shop}", "change": rng.randrange(-2, 3)})
        ys.append((verdict == "good") + shop % 2 + xs[-1]["change"] / 4)
    return xs, ys


def one_hot(**params):
    return compose.Select("shop") | preprocessing.OneHotEncoder(**params)


def words(**params):
    return feature_extraction.BagOfWords(on="text", **params)


OMITTING_ZEROS = {
    "words": words,
    "bigrams": lambda: words(ngram_range=(1, 2)),
    "tf_idf": lambda: feature_extraction.TFIDF(on="text"),
    "one_hot": lambda: one_hot(drop_zeros=True),
    "union": lambda: compose.Select("change") + words() + one_hot(drop_zeros=True),
}
ENCODERS = OMITTING_ZEROS | {
    "one_hot_with_zeros": one_hot,
    "union_with_zeros": lambda: words() + one_hot() + compose.Select("change"),
}


@each(ENCODERS)
@each_library
@pytest.mark.parametrize("by_frame", [False, True])
def test_an_encoders_frames_and_rows_get_the_same_answers(make, frame, by_frame):
    (xs, ys), model = reviews(130), make() | forest()
    if by_frame:
        model.learn_many(frame(xs[:100]), ys[:100])
    else:
        teach(model, zip(xs[:100], ys))
    model = pickle.loads(pickle.dumps(model))
    for asked in (xs[100:], xs[100:102], xs[-1:]):
        given = np.asarray(model.predict_many(frame(asked)))
        assert given == pytest.approx([model.predict_one(x) for x in asked], abs=1e-6)


@each({name: OMITTING_ZEROS[name] for name in ("words", "bigrams", "one_hot", "union")})
@each_library
def test_an_encoders_frames_teach_what_its_rows_do(make, frame):
    (xs, ys), model, twin, encoder = reviews(120), forest(), forest(), make()
    for part in (slice(60), slice(60, 120)):
        model.learn_many(encoder.transform_many(frame(xs[part])), ys[part])
    assert state(model) == state(teach(twin, zip(map(encoder.transform_one, xs), ys)))


@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_a_sparse_frame_may_be_wider_than_a_row_may(fill):
    values = np.where(np.eye(300), 2.0, fill)
    X = pd.DataFrame(values).astype(pd.SparseDtype(float, fill))
    model, twin = forest(max_size=0.25), forest(max_size=0.25)
    model.learn_many(X, range(300))
    assert state(model) == state(teach(twin, [({i: 2.0}, i) for i in range(300)]))
    with pytest.raises(ValueError, match="300 features"):
        model.learn_many(pd.DataFrame(np.ones((1, 300))).astype(X.dtypes[0]), [1])
    with pytest.raises(ValueError, match=r"Row 1.*'a'.*infinite"):
        model.learn_many(pd.DataFrame({"a": [fill, np.inf]}).astype(X.dtypes[0]), [1, 2])


@each_library
def test_zeros_in_a_dense_table_are_values_however_many(frame):
    counts = np.random.default_rng(0).poisson(0.1, (90, 40)).tolist()
    rows = [({f"n_{i}": n for i, n in enumerate(row)}, row[0]) for row in counts]
    model = forest()
    for start in range(0, 90, 30):
        xs, ys = zip(*rows[start : start + 30])
        model.learn_many(frame(list(xs)), ys)
    assert state(model) == state(teach(forest(), rows))


@pytest.mark.parametrize(
    "column",
    [
        lambda: pd.DataFrame({"k": pd.Categorical(["12", "NA", "7"] * 20)}),
        lambda: pd.DataFrame({"k": pd.Categorical([12, 3, 7] * 20)}),
        lambda: pd.DataFrame({"k": pd.cut([1, 5, 9] * 20, 3)}),
        lambda: pl.DataFrame({"k": ["12", "3", "7"] * 20}, {"k": pl.Categorical}),
        lambda: pl.DataFrame({"k": ["12", "3", "7"] * 20}, {"k": pl.Enum(["3", "7", "12"])}),
        lambda: pa.table({"k": pa.array([12, 3, 7] * 20).dictionary_encode()}),
    ],
)
def test_a_categorical_type_declares_a_category_for_rows_too(column):
    X, y, model = column(), [0.0, 9.0, 4.0] * 20, forest()
    cells = X["k"].to_pylist() if isinstance(X, pa.Table) else X["k"].to_list()
    twin = teach(forest(nominal_attributes=["k"]), zip(({"k": cell} for cell in cells), y))
    model.learn_many(X, y)
    assert state(model) == state(twin)
    expected = np.asarray(twin.predict_many(X)).tolist()
    for copied in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert [copied.predict_one({"k": cell}) for cell in cells] == expected


def test_a_file_keeps_clocks_and_what_frames_declared(tmp_path):
    x = {"k": "12", "word": 0, "day": datetime.date(2024, 1, 2)}
    X = pd.DataFrame([x, x | {"k": "7", "word": 1}] * 9)
    model = forest()
    model.learn_many(X.astype({"k": "category", "word": "Sparse[int]"}), [0, 5] * 9)
    lanol.save(model, tmp_path / "model")
    loaded = lanol.load(tmp_path / "model")
    assert state(teach(loaded, [(x, 1)] * 5)) == state(teach(model, [(x, 1)] * 5))
    assert loaded.feature_importances.keys() == x.keys()


def test_a_feature_that_has_held_numbers_stays_numeric_in_a_categorical_column():
    model, X = teach(forest(), [({"k": t % 5}, t % 5) for t in range(50)]), pd.DataFrame({"k": [1]})
    assert model.predict_many(X.astype("category"))[0] == model.predict_one({"k": 1})


@each_library
def test_placeholders_in_a_frame_are_read_as_in_its_rows(frame):
    xs = [{"land": land, "void": "?"} for land in ["NA", "-", "NO", "NA", "3", "SE"] * 5]
    model, twin, expected = forest(), forest(), []
    for t, x in enumerate(xs):
        expected.append(twin.predict_one(x))
        twin.learn_one(x, t % 6)
    given = model.predict_learn_many(frame(xs), [t % 6 for t in range(30)])
    assert np.asarray(given).tolist() == expected
    assert state(model) == state(twin)


@each(REGRESSORS)
@each_library
def test_a_frame_of_strange_columns_is_refused_when_asked_but_can_be_learned(make, frame):
    model, X = teach(make(), smooth(make(), 20)), frame([{"A": 0.5, "B": 0.0}])
    with pytest.raises(ValueError, match=r"none of.*'A', 'B'.*'a', 'b', 'c'"):
        model.predict_many(X)
    model.learn_many(X, [1.0])
    assert np.asarray(model.predict_many(X))[0] == model.predict_one({"A": 0.5, "B": 0.0})


@each_library
def test_a_text_of_new_words_is_answered(frame):
    model, x = teach(words() | forest(), zip(*reviews(40))), {"text": "quite unheard of"}
    assert np.asarray(model.predict_many(frame([x])))[0] == model.predict_one(x)


@pytest.mark.parametrize(
    "wrap", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, lambda y: np.c_[y["y"]]]
)
@pytest.mark.parametrize("make", [forest, lambda: lanol.NetForestClassifier(seed=1)])
def test_a_record_batch_and_a_target_in_one_column(make, wrap):
    model = make()
    model.learn_many(pa.record_batch({"a": [1, 2, 3]}), wrap({"y": [4, 5, 4]}))
    assert state(model) == state(teach(make(), [({"a": 1}, 4), ({"a": 2}, 5), ({"a": 3}, 4)]))
