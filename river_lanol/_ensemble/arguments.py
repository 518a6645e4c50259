"""The constructor arguments that every learner with a net takes."""

from collections.abc import Collection, Hashable
from typing import Any

from river_lanol._ensemble.capacity import LARGEST_SIZE
from river_lanol._runtime.checks import check_number, shown

DEFAULT_SIZE = 64  # MiB


def check_max_size(max_size: float, smallest: float) -> float:
    check_number("max_size (in MiB)", max_size, smallest, LARGEST_SIZE, closed=True)
    return max_size


def read_names(argument: str, names: Any) -> list[Hashable] | None:
    """Return feature names as a list, since River's `clone` fails on an empty tuple."""
    if names is None:
        return None
    if isinstance(names, str | bytes) or not isinstance(names, Collection):
        raise TypeError(f"{argument} must be a list of feature names, not {shown(names)}.")
    if not all(isinstance(name, Hashable) for name in names):
        raise TypeError(f"{argument} must hold hashable names, not {shown(names)}.")
    return sorted(names, key=repr) if isinstance(names, set | frozenset) else list(names)
