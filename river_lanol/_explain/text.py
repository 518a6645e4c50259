"""Numbers, centres and tables as `debug_one` shows them."""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from river_lanol._ensemble.engine import Engine
from river_lanol._explain.balls import Axis
from river_lanol._inputs.columns import absent_z
from river_lanol._runtime.checks import shown

MOST_FEATURES = 3  # of a centre
_GAPPY = 1.1  # rows from one value of a feature to the next


def number(value: float, digits: int = 6) -> str:
    return f"{value + 0.0:.{digits}g}"


def share(value: float) -> str:
    return f"{value + 0.0:.2%}"


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[str]) -> str:
    """Align columns to the right, but for those named in `left`. Short rows are padded."""
    lines = [[*row, *[""] * (len(headers) - len(row))] for row in (headers, *rows)]
    formats = [
        f"{'<' if column[0] in left else '>'}{max(map(len, column))}" for column in zip(*lines)
    ]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)


def _quantity(value: float, reach: float | None, like: Any) -> str:
    """Write a coordinate as the same kind of thing as the row's value, `like`."""
    has_reach = reach is not None and 0.0 < reach < np.inf
    if isinstance(like, datetime.date | np.datetime64) and abs(value) < 5e10:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(value))
        days = f" ± {number(reach / 86400, 3)} days" if reach and has_reach else ""
        zone = " UTC" if getattr(like, "tzinfo", None) else ""
        return f"{moment.date() if type(like) is datetime.date else moment}{zone}{days}"
    if not reach or not has_reach:
        return number(value)
    # Enough digits to tell two centres apart that lie a tenth of the reach from each other.
    digits = int(np.clip(np.log10(max(abs(value), reach) / reach) + 3, 4, 15))
    return f"{number(value, digits)} ± {number(float(number(reach, 2)))}"


def _without_gaps(engine: Engine, name: Hashable, value: float) -> float | None:
    """Return a centre's value, or None if it lies where the rows that lack the feature are put."""
    inputs, slot = engine.inputs, engine.vocabulary.slots.get(name)
    if slot is None or inputs.is_euclidean:
        return value
    usual, gap = inputs.centre[slot], absent_z(inputs, slot)
    if not inputs.inverse[slot]:  # it has one value, as a word has
        return float(usual) if value > usual + gap / 2 else None
    if inputs.rows_between[slot] < _GAPPY:
        return value
    is_below_counts = value < 0.0 <= min(inputs.low[slot], usual)
    is_gap = gap < -1.0 and value < usual + gap / 2 * inputs.spread[slot]
    return None if is_gap or is_below_counts else value


def coordinate(
    engine: Engine, x: Mapping[Any, Any], axis: Axis, value: float, reach: float | None = None
) -> str:
    """Write one feature of a centre. A category is stored as a hash, so only the row's is named."""
    own = x.get(axis.name)
    if not axis.is_category:
        if (present := _without_gaps(engine, axis.name, value)) is None:
            return f"{axis.name} absent"
        return f"{axis.name} = {_quantity(present, reach, own)}"
    code = engine.vocabulary.read(axis.name, own, True)[0]
    if code != code:
        return f"{axis.name} = ?"
    return f"{axis.name} {'=' if code == value else '≠'} {shown(own)}"


def probabilities(proba: Mapping[Any, float], most: int = 5) -> str:
    ranked = sorted(proba, key=lambda label: -proba[label])
    listed = [f"P({shown(label)}) = {number(proba[label])}" for label in ranked[:most]]
    return ", ".join(listed + [f"and {len(ranked) - most} more"] * (len(ranked) > most))
