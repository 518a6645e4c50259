import datetime
import tracemalloc
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import river_lanol as lanol
from river_lanol._inputs.values import Clock
from tests.learners import REGRESSORS, answers, each, state, teach

OSLO = ZoneInfo("Europe/Oslo")
TIMES = [datetime.datetime(2024, 3, 29) + datetime.timedelta(hours=5 * t) for t in range(60)]
FORMS = {
    "space": (str, lambda t: t),
    "minutes": (lambda t: f" {t:%Y-%m-%dT%H:%M} ", lambda t: t),
    "day": (lambda t: f"{t:%Y-%m-%d}", datetime.datetime.date),
    "month": (lambda t: f"{t:%Y-%m}", lambda t: t.date().replace(day=1)),
    "utc": (lambda t: f"{t:%Y-%m-%dT%H:%M:%S}.000Z", lambda t: t.replace(tzinfo=datetime.UTC)),
    "offset": (lambda t: t.replace(tzinfo=OSLO).isoformat(), lambda t: t.replace(tzinfo=OSLO)),
}


def rows(spell, gap=None):
    return [({"when": spell(t) if t.day != 2 else gap}, float(t.hour)) for t in TIMES]


@each(REGRESSORS)
@pytest.mark.parametrize("gap", [None, "n/a"])
@pytest.mark.parametrize("form", FORMS)
def test_iso_text_is_the_date_that_it_spells_in_dicts_and_frames(make, form, gap):
    as_text, as_date = FORMS[form]
    expected, (xs, ys) = answers(make(), rows(as_date)), zip(*rows(as_text, gap))
    assert answers(make(), zip(xs, ys)) == expected
    for frame in (pd.DataFrame, pl.DataFrame, pa.Table.from_pylist):
        assert pa.array(make().predict_learn_many(frame(list(xs)), ys)).to_pylist() == expected


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_an_arrow_column_in_pandas_keeps_the_calendar_of_its_zone(unit):
    xs, ys = zip(*rows(lambda t: t.replace(tzinfo=datetime.UTC).astimezone(OSLO)))
    table = pa.Table.from_pylist(list(xs), pa.schema({"when": pa.timestamp(unit, OSLO.key)}))
    model, twin = lanol.NetForestRegressor(seed=1), lanol.NetForestRegressor(seed=1)
    model.learn_many(table.to_pandas(types_mapper=pd.ArrowDtype), ys)
    assert state(model) == state(teach(twin, zip(xs, ys)))


@pytest.mark.parametrize(
    "text",
    [
        *("01/02/2024", "1/2/24", "01.02.2024", "01-02-2024", "2024/02/01", "2024-2-1", "02/2024"),
        *("1 Feb 2024", "01-FEB-24", "February 1st, 2024", "Feb 2024", "2024-Q1", "2024年2月1日"),
        *("01/02/2024 10:00", "2/1/2024 1:05 PM", "Thu, 01 Feb 2024 10:00:00 GMT", "01.02.24"),
        *("2024-02-30", "2024-02-01 10:00 CET", "20240201T100000", "Thu Feb  1 10:00:00 2024"),
    ],
)
def test_any_other_spelling_of_a_date_is_refused_unless_it_is_a_category(text):
    with pytest.raises(ValueError, match=r"'when'.*looks like a date.*Parse it first"):
        lanol.NetForestRegressor().learn_one({"when": text}, 1.0)
    with pytest.raises(ValueError, match=r"Row 1.*looks like a date"):
        lanol.NetForestRegressor().learn_many(pd.DataFrame({"when": ["2024-01-01", text]}), [1, 2])
    teach(lanol.NetForestRegressor(nominal_attributes=["when"]), [({"when": text}, 1.0)])
    teach(lanol.NetForestRegressor(), [({"when": "never"}, 1.0), ({"when": text}, 1.0)])


@pytest.mark.parametrize(
    "text", ["$6.46", "USD 6.46", "6,46 €", "12 kr", "R$ 1.200,50", "₹99", "($5.00)", "CHF 1'200.-"]
)
def test_a_price_is_refused(text):
    with pytest.raises(ValueError, match="looks like a number"):
        lanol.NetForestRegressor().learn_one({"price": text}, 1.0)


@pytest.mark.parametrize(
    "text", ["May", "Monday", "March 3", "KR123", "RS4", "10-20", "1/2", "A-1"]
)
def test_words_that_are_near_a_date_or_a_price_are_categories(text):
    model = teach(
        lanol.NetForestRegressor(), [({"kind": text}, 1.0), ({"kind": "2024-02-01"}, 1.0)]
    )
    assert model._engine.vocabulary.categories == {"kind"}


@given(
    st.datetimes(datetime.datetime(2, 1, 1), datetime.datetime(9998, 1, 1)),
    st.sampled_from([None, datetime.UTC, OSLO, datetime.timezone(datetime.timedelta(hours=-3.5))]),
    st.booleans(),
)
def test_the_kernel_reads_a_date_as_python_does(naive, zone, as_text):
    moment, engine = (
        naive.replace(tzinfo=zone),
        teach(lanol.NetForestRegressor(), rows(str)[:1])._engine,
    )
    engine.read({"when": moment.isoformat() if as_text else moment})
    assert not engine.reader.reading.has_left_over
    read = dict(zip(engine.reader.present_slots(), engine.reader.values))
    instant, clock = (read[engine.vocabulary.slots[name]] for name in ("when", Clock("when")))
    assert instant == (moment if zone else naive.replace(tzinfo=datetime.UTC)).timestamp()
    assert clock == pytest.approx(naive.replace(tzinfo=datetime.UTC).timestamp(), abs=1e-4)


def test_reading_dates_and_words_leaves_nothing_behind():
    x = {"a": TIMES[0], "b": TIMES[1].replace(tzinfo=OSLO), "c": "2024-02-01T10:00+01:00", "d": "w"}
    engine = teach(lanol.NetForestRegressor(), [(x, 1.0)])._engine
    tracemalloc.start()
    for _ in range(5000):
        engine.read(x)
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < 10_000
