"""A back-test's events, against River's own simulation."""

import datetime
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import stream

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
    return pa.table(columns | {"day": pa.array(when.dt.date, pa.date32())})


@pytest.mark.parametrize("library", [pa.table, pl.DataFrame, pa.Table.to_pandas])
@pytest.mark.parametrize(
    ("moment", "delay"),
    [
        *((None, delay) for delay in (None, 0, 1, 7, 2.5, 10**30, "wait")),
        *((name, delay) for name in ("step", "shuffled", "huge") for delay in (None, 0, 3, "wait")),
        ("tenths", 0.3),
        *((name, n * HOUR) for name in ("when", "oslo", "fine", "day") for n in (0, 5, 30)),
        (lambda x: x["step"] // 2, 2),
        ("when", lambda x, y: (x["wait"] + y) * HOUR),
    ],
)
def test_events_come_in_rivers_order(library, moment, delay):
    for n in (0, 1, 60):
        frame, y = frames.read_frame(library(table(n))), [t % 5 for t in range(n)]
        session = stream.simulate_qa(zip(frame.rows(named=True), y), moment, delay, copy=False)
        rows, is_label = schedule.events(frame, delay, moment, y)
        assert list(zip(rows, is_label)) == [(i, label is not None) for i, _, label in session]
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
    ],
)
def test_bad_arguments_are_refused(moment, delay, message):
    X = pl.DataFrame({"when": [datetime.datetime(2024, 1, 1)] * 2, "gaps": [1, None]})
    with pytest.raises((TypeError, ValueError), match=message):
        schedule.events(frames.read_frame(X), delay, moment)
