"""The arguments of `forecast`."""

from collections.abc import Mapping, Sequence
from typing import Any

from river_lanol._runtime import checks

Row = dict[Any, Any]
LONGEST_HORIZON = 10_000


def read_features(x: Any) -> Row:
    """Return a copy of one step's exogenous features, or refuse them."""
    if x is not None and not isinstance(x, Mapping):
        raise TypeError(f"x must be a dict of features or None, not {checks.shown(x)}.")
    return dict(x or {})


def read_request(horizon: int, xs: Sequence[Row | None] | None) -> list[Row]:
    """Return the features for each step of the horizon, or refuse the request."""
    checks.check_integer("horizon", horizon, 0, LONGEST_HORIZON)
    if xs is not None and len(xs) != horizon:
        raise ValueError(f"xs must have a row for each of the {horizon} steps, not {len(xs)}.")
    return [read_features(x) for x in ([None] * horizon if xs is None else xs)]
