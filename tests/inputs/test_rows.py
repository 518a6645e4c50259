"""The entries that kernels get: the same from a dict, a shortcut and a frame."""

import datetime
import math
import random
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from river_lanol._inputs.batch import Batch
from river_lanol._inputs.reader import RowReader
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.values import WORD_CODES, Clock, name_code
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
    return [(rows.slots[i], rows.values[i]) for i in places if not math.isnan(rows.values[i])]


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
        indices, reader = rng.integers(0, 10 * turn + 10, 50), RowReader(vocabulary, 1, 1)
        batch.copy_into(rows, indices)
        brought = []
        for at, row in enumerate(indices):
            brought.append({} if reader.shortcut(xs[row], reader.values) else reader.read(xs[row]))
            assert entries(rows, at) == entries(reader.rows)
        first = batch.first_novel(indices)
        assert first == next((at for at, unknown in enumerate(brought) if unknown), 50)
        if first < 50:
            assert batch.introduce(indices[first])[0] == brought[first]
            admit(vocabulary, brought[first])
        if turn == 4:
            vocabulary.remove("land")


def test_a_shortcut_takes_dates_categories_and_gaps():
    vocabulary, xs = new_vocabulary(), table(80).to_pylist()[41:]
    full = next(x for x in xs if None not in x.values() and x["land"] == "NO")
    reader = RowReader(vocabulary, 1, 1)
    admit(vocabulary, reader.read(full))
    for _ in range(3):
        reader.read(full)
    reader.read(full)
    for x in [*xs, full | {"when": pd.Timestamp(full["when"]), "day": pd.NaT, "a": np.float32(1)}]:
        expected = list(zip(*vocabulary.encode(x)[:2]))
        for spelt in (x, {name: x[name] for name in reversed(x) if x[name] is not None}):
            assert reader.shortcut(spelt, reader.values)
            assert entries(reader.rows) == expected
    assert not reader.shortcut({"a": 1.0, "n": 1, "zip": 1, "day": None, "new": 1}, reader.values)


def test_a_row_keeps_its_order_when_its_names_get_slots():
    vocabulary, x = new_vocabulary(), {"word": "w", 2.0: 2.0, ("a", 1): 3.0, "when": START}
    reader = RowReader(vocabulary, 1, 1)
    unknown = reader.read(x)
    before = entries(reader.rows)
    assert [slot for slot, _ in before] == [-1 - name_code(name) for name in unknown]
    admit(vocabulary, unknown)
    reader.resolve(unknown)
    assert entries(reader.rows) == list(zip(*vocabulary.encode(x)[:2]))
    assert entries(reader.rows) == [(i + 1, value) for i, (_, value) in enumerate(before)]
    assert name_code(2) == name_code(2.0) != name_code("2")


def test_clocks_are_beyond_the_limit_on_width_and_absent_from_the_papers_space():
    x = dict.fromkeys("abcdefgh", START)
    assert new_vocabulary().encode(x)[2].keys() == {*x, *map(Clock, x)}
    assert Batch(pl.DataFrame([x]), new_vocabulary(), HABITS).widest == 16
    assert new_vocabulary(takes_text=False).encode(x)[2].keys() == x.keys()
    assert Batch(pl.DataFrame([x]), new_vocabulary(takes_text=False), HABITS).widest == 8


def test_the_memo_of_codes_stays_small_and_changes_no_code():
    first = WORD_CODES["Oslo"]
    assert first == 269596899196435  # saved models hold codes
    assert (
        len({WORD_CODES[f"id {i}"] for i in range(40_000)}) == 40_000 > 2 * len(WORD_CODES.recent)
    )
    assert WORD_CODES["Oslo"] == first
