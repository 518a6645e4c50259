"""The order in which a back-test asks about a frame's rows and reveals their labels."""

import datetime
import itertools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from river import stream

from river_lanol._inputs import frames
from river_lanol._runtime.checks import NUMBER_TYPES, is_missing, shown

Delay = float | datetime.timedelta | str | Callable[[Any, Any], Any] | None
Moment = str | Callable[[Any], Any] | None
Events = tuple[NDArray[np.int64], NDArray[np.bool_]]

_DURATIONS = (datetime.timedelta, np.timedelta64)
_MICROSECOND = datetime.timedelta(microseconds=1)
_EXACT = 2**52  # two whole numbers below this add up exactly as floats


def events(frame: frames.Frame, delay: Delay, moment: Moment, y: Any = None) -> Events:
    """Return each event's row, and whether it is the label, in the order of `stream.simulate_qa`.

    Each row comes twice. `y` holds the targets, which only a callable `delay` needs.
    """
    _check_arguments(frame, delay, moment)
    if delay is None:
        return _interleaved(np.arange(1, len(frame) + 1))
    if (axis := _time_axis(frame, delay, moment)) is not None:
        times, wait = axis
        # Labels queue in row order, so each waits for the latest moment so far.
        latest = np.maximum.accumulate(times)
        due, following = np.searchsorted(latest, latest + wait), np.arange(1, len(frame) + 1)
        if (due >= following).all() or (latest == times).all():
            return _interleaved(np.maximum(due, following))
    return _simulated(frame, delay, moment, y)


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


def _has_steady_clock(dtype: Any) -> bool:
    # Across a change of the clocks, each library's values add a duration in their own way.
    return dtype == nw.Datetime and dtype.time_zone in (None, "UTC")


def _time_axis(frame: frames.Frame, delay: Any, moment: Any) -> tuple[frames.Floats, float] | None:
    """Return the moments and a constant delay as floats, where these add up as the originals do."""
    is_number = isinstance(delay, float | numbers.Integral) and not isinstance(delay, _DURATIONS)
    if moment is None and is_number:
        return np.arange(float(len(frame))), float(min(delay, len(frame)))
    if not isinstance(moment, str):
        return None
    column = frame.get_column(moment)
    dtype: Any = column.dtype
    if is_number and frames.is_numeric(dtype):
        times, wait = np.asarray(frames.read_column(column)), delay
    elif isinstance(delay, datetime.timedelta) and dtype == nw.Date:
        times = frames.microseconds(column)
        wait = datetime.timedelta(delay.days) / _MICROSECOND
    elif isinstance(delay, datetime.timedelta) and _has_steady_clock(dtype):
        if dtype.time_unit == "ns" and (column.dt.nanosecond() % 1000 != 0).any():
            return None
        times, wait = frames.microseconds(column), delay / _MICROSECOND
    else:
        return None
    return (times, wait) if wait < _EXACT and (np.abs(times) < _EXACT).all() else None


def _interleaved(due: NDArray[np.integer[Any]]) -> Events:
    """Put each row's label just before the question whose number `due` gives. It never falls."""
    order = np.arange(len(due))
    rows, is_label = np.empty(2 * len(due), np.int64), np.zeros(2 * len(due), bool)
    is_label[due + order] = True
    rows[is_label] = rows[~is_label] = order
    return rows, is_label


def _simulated(frame: frames.Frame, delay: Any, moment: Any, y: Any) -> Events:
    named = list(dict.fromkeys(name for name in (moment, delay) if isinstance(name, str)))
    columns = [frame.get_column(name).to_list() for name in named]
    for name, values in zip(named, columns):
        if any(gaps := list(map(is_missing, values))):
            refusal = f"The column {shown(name)} has no value, but times the labels. Drop the row."
            raise frames.in_row(ValueError(refusal), gaps.index(True))
    xs: Iterable[dict[Any, Any]] = itertools.repeat({}, len(frame))
    if (callable(delay) or callable(moment)) and frame.columns:
        xs = frame.iter_rows(named=True)
    elif named:
        xs = (dict(zip(named, values)) for values in zip(*columns))
    targets = itertools.repeat(None) if y is None else frames.read_values(y)
    rows: list[int] = []
    try:
        session = stream.simulate_qa(zip(xs, targets), moment, delay, copy=False)
        rows.extend(event[0] for event in session)
    except TypeError as error:
        raise TypeError(
            f"moment={shown(moment)} and delay={shown(delay)} give no time for a label: {error}. "
            "Use numbers for both, or datetimes with a timedelta."
        ) from error
    order = np.array(rows, dtype=np.int64)
    # Questions come in row order, so only they raise the highest row so far.
    return order, np.diff(np.maximum.accumulate(order), prepend=-1) == 0
