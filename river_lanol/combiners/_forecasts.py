"""Reading experts' forecasts from a dict or a frame."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from river_lanol._inputs import frames
from river_lanol._inputs.frames import Floats, read_each
from river_lanol._runtime import checks
from river_lanol.combiners._losses import LARGEST


@dataclass(frozen=True, slots=True)
class Allowed:
    """The values that a row may hold."""

    what: str = "forecast"
    low: float = -LARGEST
    high: float = LARGEST
    advice: str = "must be finite"

    def read(self, name: Hashable, value: Any) -> float:
        """Return an expert's value as a float, NaN if it sleeps, or refuse it."""
        if type(value) is float and self.low <= value <= self.high:
            return value
        if checks.is_missing(value) or (isinstance(value, dict) and not value):
            return math.nan
        start = f"The {self.what} of expert {checks.shown(name)} is {checks.shown(value)}"
        if not isinstance(value, checks.NUMBER_TYPES):
            raise TypeError(
                f"{start}, which is not a number. Convert it (see `converters` in River), or give "
                "None to let the expert sleep."
            )
        if not self.low <= (number := checks.as_float(value)) <= self.high:
            raise ValueError(f"{start}, but {self.advice}. Give None to let the expert sleep.")
        return number

    def read_column(self, name: Hashable, values: Floats | list[Any]) -> Floats | list[float]:
        """Do as `read` for an expert's values in a batch."""
        if isinstance(values, list) or ((values < self.low) | (values > self.high)).any():
            return read_each(lambda value: self.read(name, value), list(values))
        return values

    def awake(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """Return the values of those awake, or refuse the row."""
        if not isinstance(x, Mapping):
            raise TypeError(f"Expected a dict of {{expert: {self.what}}}, not {checks.shown(x)}.")
        values = {name: self.read(name, value) for name, value in x.items()}
        return {name: value for name, value in values.items() if value == value}


PROBABILITIES = Allowed(low=0.0, high=1.0, advice="must be a probability under the log loss")


class Table(NamedTuple):
    names: list[Any]
    rows: Floats  # NaN for a sleeper


def read_table(frame: frames.Frame, allowed: Allowed, left_out: Collection[Any] = ()) -> Table:
    """Return a frame's columns as experts, or refuse them."""
    columns = [column for column in frame.iter_columns() if column.name not in left_out]
    rows = np.empty((len(frame), len(columns)))
    for i, column in enumerate(columns):
        rows[:, i] = allowed.read_column(column.name, frames.read_column(column))
    return Table([column.name for column in columns], rows)
