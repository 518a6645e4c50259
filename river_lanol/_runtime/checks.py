"""Checks on constructor arguments, targets and weights, with the messages that users see."""

import decimal
import inspect
import math
import numbers
import reprlib
from typing import Any

import numpy as np

NUMBER_TYPES = (numbers.Real, decimal.Decimal, np.bool_)
_MAY_BE_NAN = (float, np.floating, np.datetime64, np.timedelta64)


def shown(value: object) -> str:
    """Return a short repr for an error message."""
    return reprlib.repr(value.item() if isinstance(value, np.number | np.str_) else value)


def is_missing(value: Any) -> bool:
    """Say whether `value` is None, NaN, NaT, pandas' NA or blank text."""
    if isinstance(value, str):
        return not value.strip()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    if isinstance(value, decimal.Decimal):
        return value.is_nan()
    return isinstance(value, _MAY_BE_NAN) and bool(value != value)


def as_float(value: Any) -> float:
    """Return a number as a float, infinite if it is too large for one."""
    try:
        return float(value)
    except OverflowError:
        return math.inf


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, closed: bool = False
) -> None:
    """Refuse an argument that is not a finite number between `low` and `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {shown(value)}.")
    number = as_float(value)
    if not math.isfinite(number) or not (low <= number <= high if closed else low < number < high):
        left, right = "[]" if closed else "()"
        raise ValueError(f"{name} must be finite and in {left}{low}, {high}{right}, not {value}.")


def check_integer(name: str, value: Any, low: int, high: int) -> None:
    """Refuse an argument that is not a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {shown(value)}.")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}.")


def _finite(what: str, value: Any, way_out: str) -> float:
    if not is_missing(value):
        if not isinstance(value, NUMBER_TYPES):
            raise TypeError(f"{what} is {shown(value)}, which is not a number. {way_out}")
        if math.isfinite(number := as_float(value)):
            return number
    raise ValueError(f"{what} is {shown(value)}, but must be a finite number. {way_out}")


def read_target(y: Any) -> float:
    """Return a regression target as a finite float, or refuse it."""
    if type(y) is float and y - y == 0.0:
        return y
    return _finite("The target y", y, "Convert it (see `converters` in River), or skip this row.")


def read_weight(w: Any) -> float:
    """Return a row's weight as a finite float of at least 0, or refuse it."""
    weight = _finite("The weight w", w, "Leave it out for a weight of 1.")
    if weight < 0:
        raise ValueError(f"The weight w is {shown(w)}, but must be 0 or more.")
    return weight


def last_step(model: Any) -> Any:
    """Return the model, or the one that ends its pipelines and so gives it its kind."""
    while hasattr(model, "_last_step"):
        model = model._last_step
    return model


def takes_weight(model: Any) -> bool:
    """Say whether a River model or pipeline honours `w`. Several take **kwargs and ignore them."""
    return "w" in inspect.signature(last_step(model).learn_one).parameters


def read_label(y: Any) -> Any:
    """Return a class label as given, or refuse it."""
    if is_missing(y) or (isinstance(y, float | np.floating) and math.isinf(y)):
        raise ValueError(f"The target y is {shown(y)}, which is no class label. Skip this row.")
    try:
        hash(y)
    except TypeError:
        raise TypeError(f"The target y is {shown(y)}, but a label must be hashable.") from None
    return y


def read_numbers(name: str, values: Any, low: float, high: float) -> tuple[float, ...]:
    """Return an argument that is 1 to 16 numbers from `low` to `high`, which may be infinite."""
    if isinstance(values, str) or not hasattr(values, "__len__") or not 1 <= len(values) <= 16:
        raise ValueError(f"{name} needs 1 to 16 numbers, not {shown(values)}.")
    for value in values:
        if not value == high == math.inf:
            check_number(f"Each of {name}", value, low, high, closed=True)
    return tuple(values)
