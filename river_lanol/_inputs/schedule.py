"""The order in which a back-test asks about a frame's rows and reveals their labels."""

import datetime
import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from river import stream

from river_lanol._inputs import frames
from river_lanol._inputs.values import instant_and_clock, iso_date, text_times
from river_lanol._runtime.checks import NUMBER_TYPES, is_missing, shown

Delay = float | datetime.timedelta | str | Callable[[Any, Any], Any] | None
Moment = str | Callable[[Any], Any] | None
Events = tuple[NDArray[np.int64], NDArray[np.bool_]]

_DURATIONS = (datetime.timedelta, np.timedelta64)
_MICROSECOND = datetime.timedelta(microseconds=1)
_EXACT = 2**52  # two whole numbers below this add up exactly as floats


def events(frame: frames.Frame, delay: Delay, moment: Moment, y: Any = None) -> Events:
    """Return each event's row, and whether it is the label.

    Each row comes twice, as from `stream.simulate_qa` on the rows sorted by their moments. Rows of
    one moment keep the frame's order. `y` holds the targets, which only a callable `delay` needs.
    """
    _check_arguments(frame, delay, moment)
    if (axis := _time_axis(frame, delay, moment)) is None:
        return _simulated(frame, delay, moment, y)
    order = np.argsort(axis[0], kind="stable")
    times, places = axis[0][order], np.arange(len(frame))
    due = np.maximum(np.searchsorted(times, times + axis[1]), places + 1)
    rows, is_label = np.empty(2 * len(frame), np.int64), np.zeros(2 * len(frame), bool)
    is_label[due + places] = True  # just before the question that `due` numbers
    rows[is_label] = rows[~is_label] = order
    return rows, is_label


def _check_arguments(frame: frames.Frame, delay: Any, moment: Any) -> None:
    if not (moment is None or isinstance(moment, str) or callable(moment)):
        raise TypeError(
            f"moment must be None, a column's name or a function of x, not {shown(moment)}."
        )
    if not (delay is None or isinstance(delay, str) or callable(delay)):
        if not isinstance(delay, NUMBER_TYPES + _DURATIONS):
            raise TypeError(
                "delay must be None, a number, a timedelta, a column's name or a function of x "
                f"and y, not {shown(delay)}."
            )
        if is_missing(delay) or delay < type(delay)(0):  # type: ignore[operator, call-arg]
            raise ValueError(f"delay must be 0 or more, not {shown(delay)}.")
        if moment is None and isinstance(delay, _DURATIONS):
            raise TypeError(
                f"delay is the duration {delay}, but rows have no time. Name their column of "
                "datetimes in `moment`, or give `delay` as a number of rows."
            )
    for argument, name in (("delay", delay), ("moment", moment)):
        if isinstance(name, str) and name not in frame.columns:
            raise ValueError(
                f"{argument} is {shown(name)}, but X has no such column. Its columns are "
                f"{shown(frame.columns)}."
            )


def _time_axis(frame: frames.Frame, delay: Any, moment: Any) -> tuple[frames.Floats, float] | None:
    """Return the moments and a constant delay as floats, where these add up as the originals do."""
    is_number = isinstance(delay, float | numbers.Integral) and not isinstance(delay, _DURATIONS)
    if moment is None and (is_number or delay is None):
        return np.arange(float(len(frame))), float(min(delay or 0, len(frame)))
    if not isinstance(moment, str):
        return None
    column = frame.get_column(moment)
    dtype: Any = column.dtype
    if frames.is_numeric(dtype) and (is_number or delay is None):
        times, wait = np.asarray(frames.read_column(column)), delay or 0
    elif not isinstance(delay, datetime.timedelta | None):
        return None
    elif dtype == nw.Date:
        times, wait = frames.microseconds(column), (delay.days if delay else 0) * 86_400e6
    # Across a change of the clocks, only pandas' values add a duration to the instant.
    elif dtype == nw.Datetime and (
        dtype.time_zone in (None, "UTC") or frame.implementation.is_pandas()
    ):
        if dtype.time_unit == "ns" and (column.dt.nanosecond() % 1000 != 0).any():
            return None
        times, wait = frames.microseconds(column), delay / _MICROSECOND if delay else 0
    elif dtype == nw.String and (parsed := text_times(column.to_list())):
        times, wait = np.round(parsed[0] * 1e6), delay / _MICROSECOND if delay else 0
    else:
        return None
    return (times, wait) if wait < _EXACT and (np.abs(times) < _EXACT).all() else None


def _read_time(name: Any, value: Any) -> Any:
    if is_missing(value):
        raise ValueError(f"{shown(name)} has no value, but times the labels. Drop the row.")
    if isinstance(value, str) and (value := iso_date(text := value)) is None:
        raise ValueError(
            f"{shown(name)} times the labels, but has the text {shown(text)}, which is no date in "
            "ISO 8601, such as '2024-02-01 10:00'. Parse it first, as a date or a number."
        )
    return value


def _each_row(frame: frames.Frame, given: Any, *more: Iterable[Any]) -> list[Any]:
    """Return the values of the column that `given` names, or of `given` on each row."""
    if isinstance(given, str):
        values = frame.get_column(given).to_list()
    else:
        xs = frame.iter_rows(named=True) if frame.columns else [{}] * len(frame)
        values = list(map(given, xs, *more))
    return frames.read_each(functools.partial(_read_time, given), values)


def _simulated(frame: frames.Frame, delay: Any, moment: Any, y: Any) -> Events:
    times = list(range(len(frame))) if moment is None else _each_row(frame, moment)
    waits = [delay] * len(frame)
    if is_varying := isinstance(delay, str) or callable(delay):
        waits = _each_row(frame, delay, [None] * len(frame) if y is None else frames.read_values(y))
    # Python compares two times of one zone by their wall clocks, which go back an hour each year.
    keys = [(instant_and_clock(t)[0], t) if getattr(t, "tzinfo", None) else t for t in times]
    try:
        order = np.array(sorted(range(len(frame)), key=keys.__getitem__), np.int64)
        pairs = (({"time": times[row], "wait": waits[row]}, None) for row in order.tolist())
        session = stream.simulate_qa(pairs, "time", "wait" if is_varying else delay, copy=False)
        places = np.array([event[0] for event in session], np.int64)
    except TypeError as error:
        raise TypeError(
            f"moment={shown(moment)} and delay={shown(delay)} give no time for a label: {error}. "
            "Use numbers for both, or datetimes with a timedelta."
        ) from error
    # Questions come in order, so only they raise the highest place so far.
    return order[places], np.diff(np.maximum.accumulate(places), prepend=-1) == 0
