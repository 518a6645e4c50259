"""Kernels read a few of CPython's objects by their layout, which a new Python could change."""

import datetime
import tracemalloc

import numba
from hypothesis import given
from hypothesis import strategies as st

from river_lanol._runtime import objects

START = datetime.datetime(2024, 2, 29, 12)


@numba.njit
def read(number, zoned, later, earlier):
    gap = objects.time_between(later, earlier)
    return objects.value_of_float(number), objects.has_zone(zoned), gap


@given(st.floats(allow_nan=False), st.datetimes(), st.sampled_from([None, datetime.UTC]))
def test_floats_zones_and_gaps_are_read_as_python_has_them(number, moment, zone):
    zoned, gap = moment.replace(tzinfo=zone), moment - START
    assert read(*map(id, (number, zoned, moment, START))) == (
        number,
        zone is not None,
        (gap.days, gap.seconds, gap.microseconds),
    )


def test_reading_a_gap_leaves_nothing_behind():
    later = START + datetime.timedelta(hours=5)
    arguments = id(1.5), id(later), id(later), id(START)
    read(*arguments)
    tracemalloc.start()
    for _ in range(10_000):
        read(*arguments)
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < 10_000
