"""A back-test's events, against River's own simulation."""

import datetime
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import stream

import river_lanol as lanol
from river_lanol._inputs import frames, schedule

HOUR = datetime.timedelta(hours=1)


def table(n):
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 3, n).cumsum()
    shuffled = steps + rng.integers(-4, 4, n)
    when = pd.Series(pd.Timestamp("2024-10-26 12:00") + pd.to_timedelta(steps, "h"))
    columns = {"step": steps, "shuffled": shuffled, "tenths": shuffled / 10, "when": when}
    columns |= {"wait": rng.integers(0, 9, n), "huge": steps + 2**60}
    columns |= {"oslo": when.dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo")}
    columns |= {"fine": when.dt.as_unit("ns") + pd.to_timedelta(rng.integers(0, 9, n), "ns")}
    columns |= {"day": pa.array(when.dt.date, pa.date32()), "text": when.astype(str)}
    return pa.table(columns).take(rng.permutation(n))


@pytest.mark.parametrize("library", [pa.table, pl.DataFrame, pa.Table.to_pandas])
@pytest.mark.parametrize(
    ("moment", "delay"),
    [
        *((None, delay) for delay in (None, 0, 1, 7, 2.5, 10**30, "wait")),
        *((name, delay) for name in ("step", "shuffled", "huge") for delay in (None, 0, 3, "wait")),
        ("tenths", 0.3),
        *((name, n * HOUR) for name in ("when", "oslo", "fine", "day", "text") for n in (0, 5, 30)),
        *((name, None) for name in ("when", "oslo", "day", "text")),
        ("text", lambda x, y: x["wait"] * HOUR),
        (lambda x: x["step"] // 2, 2),
        ("when", lambda x, y: (x["wait"] + y) * HOUR),
    ],
)
def test_events_come_in_rivers_order(library, moment, delay):
    for n in (0, 1, 60):
        frame, y = frames.read_frame(library(table(n))), [t % 5 for t in range(n)]
        xs = frame.rows(named=True)
        for x in xs:
            x["text"] = datetime.datetime.fromisoformat(x["text"])
        time_of = moment if callable(moment) else lambda x: x.get(moment, 0)
        keys = [x["when"] if moment == "oslo" else time_of(x) for x in xs]
        order = sorted(range(n), key=keys.__getitem__)
        session = stream.simulate_qa(((xs[i], y[i]) for i in order), moment, delay, copy=False)
        expected = [(order[i], label is not None) for i, _, label in session]
        rows, is_label = schedule.events(frame, delay, moment, y)
        assert list(zip(rows, is_label)) == expected
        assert (rows.dtype, is_label.dtype) == (np.int64, bool)


@pytest.mark.parametrize(
    ("moment", "delay", "message"),
    [
        (3, 1, "moment must be"),
        (None, [1], "delay must be None"),
        *(("when", delay, "0 or more") for delay in (-1, math.nan, -HOUR)),
        (None, HOUR, "rows have no time"),
        ("then", 1, "'then'.*no such column.*when"),
        (None, "lag", "'lag'.*no such column"),
        ("when", 3, "datetimes with a timedelta"),
        ("gaps", 1, "Row 1.*'gaps'"),
        ("text", HOUR, "Row 1.*'02/01/2024'.*Parse it first"),
    ],
)
def test_bad_arguments_are_refused(moment, delay, message):
    X = pl.DataFrame({"when": [datetime.datetime(2024, 1, 1)] * 2, "gaps": [1, None]})
    X = X.with_columns(text=pl.Series(["2024-01-01", "02/01/2024"]))
    with pytest.raises((TypeError, ValueError), match=message):
        schedule.events(frames.read_frame(X), delay, moment)


@pytest.mark.parametrize(
    "make",
    [
        lambda: lanol.NetForestRegressor(seed=1),
        lambda: lanol.AggregatedRegressor([lanol.experts.Mean(), lanol.experts.Linear()]),
    ],
)
def test_a_back_test_of_the_newest_row_first_answers_as_in_order_of_time(make):
    rng, when = np.random.default_rng(0), pd.date_range("2024-01-01", periods=100, freq="h")
    X = pd.DataFrame({"when": when.astype(str), "a": rng.normal(size=100)})
    y, timing = 5 + 2 * X["a"], {"moment": "when", "delay": 3 * HOUR}
    expected = make().predict_learn_many(X, y, **timing)
    assert make().predict_learn_many(X[::-1], y[::-1], **timing).equals(expected[::-1])
    assert (expected - y)[50:].abs().mean() < 0.5
