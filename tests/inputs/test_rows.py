"""The entries that kernels get: the same from a frame, and from a dict read in either way."""

import collections
import datetime
import decimal
import math
import pickle
import random
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from river_lanol._ensemble.entries import take_dict
from river_lanol._inputs.batch import Batch
from river_lanol._inputs.reader import RowReader
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.values import RECENT_CODES, Clock, category_code, name_code
from river_lanol._inputs.vocabulary import Vocabulary
from river_lanol._inputs.zeros import Habits

HABITS = Habits(*np.zeros((2, 99), bool))
START = datetime.datetime(2024, 10, 26, 20, tzinfo=datetime.UTC)
each_library = pytest.mark.parametrize("frame", [pa.table, pl.DataFrame, pa.Table.to_pandas])


def new_vocabulary(takes_text=True):
    vocabulary = Vocabulary(["zip"], takes_text)
    vocabulary.widest = 8
    return vocabulary


def admit(vocabulary, unknown):
    for name, is_category in unknown.items():
        vocabulary.add(name, max(vocabulary.slots.values(), default=0) + 1, is_category)


def entries(rows, row=0):
    places = range(rows.starts[row], rows.starts[row + 1])
    found = [(rows.slots[i], rows.values[i]) for i in places]
    return sorted((slot, value) for slot, value in found if not math.isnan(value))


def read(reader, x):
    """Return whether the kernel took the whole row, and the features without a slot."""
    take_dict(reader.reading)(x, 0)
    is_native = reader.starts[1] >= 0 and not reader.reading.has_left_over
    return is_native, reader.finish(x)


def encoded(vocabulary, x):
    return sorted(zip(*vocabulary.encode(x)[:2]))


def table(n):
    rng, xs = random.Random(0), []
    for t in range(n):
        when = (START + datetime.timedelta(hours=t / 7)).astimezone(
            zoneinfo.ZoneInfo("Europe/Oslo")
        )
        x = {"a": rng.random(), "n": t % 3, "zip": t % 4, "when": when, "day": when.date()}
        x |= {"land": rng.choice(["NA", "NO"]) if t > 9 else "NA", "late": t if t > 40 else None}
        xs.append({name: value if rng.random() < 0.9 else None for name, value in x.items()})
    return pa.Table.from_pylist(xs)


@each_library
def test_a_frames_rows_in_any_order_equal_its_dicts_as_features_come_and_go(frame):
    vocabulary, rng = new_vocabulary(), np.random.default_rng(0)
    batch = Batch(frame(table(80)), vocabulary, HABITS, np.ones(80, bool))
    xs, rows = batch.dicts(), Rows(height=50, n_entries=50 * batch.widest, n_answers=1)
    assert batch.count_unknown() == 9
    for turn in range(8):
        indices, reader = rng.integers(0, 10 * turn + 10, 50), RowReader(vocabulary, 16, 1)
        batch.copy_into(rows, indices)
        brought = []
        for at, row in enumerate(indices):
            brought.append(read(reader, xs[row])[1])
            assert entries(rows, at) == entries(reader.rows)
        first = batch.first_novel(indices)
        assert first == next((at for at, unknown in enumerate(brought) if unknown), 50)
        if first < 50:
            assert batch.introduce(indices[first])[0] == brought[first]
            admit(vocabulary, brought[first])
        if turn == 4:
            vocabulary.remove("land")


def test_the_reader_agrees_with_python_on_dates_categories_and_gaps():
    vocabulary, xs = new_vocabulary(), table(80).to_pylist()[41:]
    full = next(x for x in xs if None not in x.values() and x["land"] == "NO")
    admit(vocabulary, vocabulary.encode(full)[2])
    reader = RowReader(vocabulary, 16, 1)
    for x in [*xs, full | {"when": pd.Timestamp(full["when"]), "day": pd.NaT, "a": np.float32(1)}]:
        backwards = {name: x[name] for name in reversed(x) if x[name] is not None}
        for spelt in (x, backwards, collections.OrderedDict(x)):
            assert read(reader, spelt)[1] == {}
            assert entries(reader.rows) == encoded(vocabulary, x)


MOMENTS = st.datetimes(timezones=st.sampled_from([None, datetime.UTC]))


@given(MOMENTS | MOMENTS.map(pd.Timestamp) | st.dates())
@example(pd.Timestamp("2024-01-01 00:00:00.123456789"))
@example(datetime.datetime(1969, 12, 31, 23, 59, 59, 999_999))
@example(datetime.date(2024, 2, 29))
def test_the_kernel_takes_a_date_in_utc_or_no_zone_and_agrees_with_python(when):
    vocabulary, x = new_vocabulary(), {"when": when, "a": 1.0}
    admit(vocabulary, vocabulary.encode(x)[2])
    reader = RowReader(vocabulary, 8, 1)
    assert read(reader, x)[0] or not 1700 < when.year < 2240
    assert entries(reader.rows) == encoded(vocabulary, x)


@given(st.lists(st.lists(st.sampled_from(["aa", "bb", "cc", 1000, "new"]), unique=True)))
def test_the_names_of_the_last_row_never_mislead_the_reader(layouts):
    vocabulary = new_vocabulary()
    admit(vocabulary, dict.fromkeys(["aa", "bb", "cc", 1000], False))
    reader = RowReader(vocabulary, 8, 1)
    for names in layouts:
        x = {name: float(i) for i, name in enumerate(names)}
        for spelt in (x, pickle.loads(pickle.dumps(x))):  # the same objects, then equal ones
            read(reader, spelt)
            assert entries(reader.rows) == encoded(vocabulary, x)


NUMBERS = [0, 1, -1, -1.0, 2.5, 2**62, 2**70, True, np.float64(3), np.float32(0.1), np.int64(-1)]
NUMBERS += [np.int32(4), math.nan, None]
OTHERS = [np.uint8(3), decimal.Decimal("1.5"), "NO", "NA", "", "2.5", pd.NA, START]
OTHERS += [math.inf, -math.inf, 10**400, [1]]


@pytest.mark.parametrize("name", ["number", 7, 7.0, "sparse", "word", "zip", "new", ("a", 1)])
def test_the_kernel_takes_plain_values_and_agrees_with_python_on_all(name):
    vocabulary = new_vocabulary()
    admit(vocabulary, dict.fromkeys(["a", "number", 7, "sparse", ("a", 1)], False))
    admit(vocabulary, {"word": True, "zip": True})
    vocabulary.sparse.add("sparse")
    reader = RowReader(vocabulary, 8, 1)
    for i, value in enumerate(NUMBERS + OTHERS):
        x = {name: value, "a": 0.5}
        try:
            expected = encoded(vocabulary, x)  # which also puts a category in the memo
        except (TypeError, ValueError) as refusal:
            with pytest.raises(type(refusal)) as caught:
                read(reader, x)
            assert str(caught.value) == str(refusal)
            continue
        is_native, unknown = read(reader, x)
        assert (entries(reader.rows), unknown) == (expected, vocabulary.encode(x)[2])
        is_word = type(value) is str and value == "NO"
        if name in ("number", "sparse", "new"):
            assert is_native == (i < len(NUMBERS) or is_word)
        elif name in ("word", "zip") and is_word:
            assert is_native


@given(st.text(st.characters()), st.sampled_from([1.5, 0, "Oslo"]))
@example("\ud800", 1.5)
@example("", 0)
def test_the_kernel_names_a_feature_without_a_slot_as_python_does(name, value):
    vocabulary, x = new_vocabulary(), {name: value}
    reader, expected = RowReader(vocabulary, 8, 1), encoded(vocabulary, x)
    is_native, unknown = read(reader, x)
    assert (entries(reader.rows), unknown) == (expected, vocabulary.encode(x)[2])
    assert is_native == (name != "zip" and not any("\ud800" <= c <= "\udfff" for c in name))


@pytest.mark.parametrize("x", [{"zip": 7}, {"new": "Oslo"}])
def test_a_word_or_a_nominal_feature_without_a_slot_is_not_taken_for_a_number(x):
    new_vocabulary().encode(x)  # another model has met it
    assert read(RowReader(new_vocabulary(), 8, 1), x)[1] == dict.fromkeys(x, True)
    with pytest.raises(TypeError, match="numbers only"):
        read(RowReader(new_vocabulary(takes_text=False), 8, 1), x | {"new": "Oslo"})


def test_a_row_with_more_new_features_than_the_reader_has_room_for_is_read_whole():
    vocabulary, x = new_vocabulary(), dict.fromkeys("abcdefgh", 1.0)
    reader = RowReader(vocabulary, 2, 1)
    for is_native in (False, True):
        assert read(reader, x) == (is_native, dict.fromkeys(x, False))
        assert entries(reader.rows) == encoded(vocabulary, x)


def test_a_row_keeps_its_values_when_its_names_get_slots():
    vocabulary, x = new_vocabulary(), {"word": "w", 2.0: 2.0, ("a", 1): 3.0, "when": START}
    reader = RowReader(vocabulary, 8, 1)
    _, unknown = read(reader, x)
    before = dict(entries(reader.rows))
    assert before.keys() == {-1 - name_code(name) for name in unknown}
    admit(vocabulary, unknown)
    reader.meet(unknown)
    assert read(reader, x)[1] == {}
    assert entries(reader.rows) == [
        (i, before[-1 - name_code(k)]) for i, k in enumerate(unknown, 1)
    ]
    assert name_code(2) == name_code(2.0) != name_code("2")


def test_clocks_are_beyond_the_limit_on_width_and_absent_from_the_papers_space():
    x = dict.fromkeys("abcdefgh", START)
    assert new_vocabulary().encode(x)[2].keys() == {*x, *map(Clock, x)}
    assert Batch(pl.DataFrame([x]), new_vocabulary(), HABITS).widest == 16
    assert new_vocabulary(takes_text=False).encode(x)[2].keys() == x.keys()
    assert Batch(pl.DataFrame([x]), new_vocabulary(takes_text=False), HABITS).widest == 8


def test_the_memo_of_codes_stays_small_and_changes_no_code():
    first = category_code("Oslo")
    assert first == 269596899196435  # saved models hold codes
    assert len({category_code(f"id {i}") for i in range(40_000)}) == 40_000 > 2 * len(RECENT_CODES)
    assert category_code("Oslo") == first
