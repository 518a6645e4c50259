"""Radius rules: how far a row may be from a ball's centre before it gets a ball of its own.

In the paper's three, k is the level and t counts the rows learned, this one included. They
measure plain Euclidean distance, read an absent feature as 0 and take no text.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from river_lanol._runtime.checks import check_integer, check_number, shown
from river_lanol._runtime.saving import Saved, public

__all__ = ["Adaptive", "LocalDimension", "LocalLipschitz", "LocalLoss"]

MAX_DEPTH = 64


class Scheduled(Saved):
    """A radius that is fixed in advance for each level and round."""

    def _power_laws(self) -> list[tuple[float, float, float]]:
        """Return each level's (factor, growth, power), for ρ = (factor * t ** growth) ** power."""
        raise NotImplementedError

    def __call__(self, level: int, t: int) -> float:
        """Return ρ(level, t), with levels counted from 1."""
        check_integer("level", level, 1, len(self._power_laws()))
        check_number("t", t)
        factor, growth, power = self._power_laws()[level - 1]
        return float((factor * t**growth) ** power)


def _levels(
    name: str, values: Sequence[float], order: str, high: float = math.inf
) -> tuple[float, ...]:
    if not isinstance(values, Sequence | np.ndarray) or not 1 <= len(values) <= MAX_DEPTH:
        raise ValueError(f"{name} needs a number for each of 1 to 64 levels, not {shown(values)}.")
    for value in values:
        check_number(f"Each of {name}", value, 0.0, high, closed=high < math.inf)
    rising = values if order == "increasing" else values[::-1]
    if any(a >= b for a, b in itertools.pairwise(rising)):
        raise ValueError(f"{name} must be strictly {order}, not {shown(values)}.")
    return tuple(value if type(value) is int else float(value) for value in values)


@public("river_lanol.radii")
class LocalLipschitz(Scheduled):
    """ρ(k, t) = (L_k t)^(−1/(1+d)): deeper levels suit regions where the target is steeper.

    Parameters
    ----------
    constants
        The Lipschitz constants L_1 < … < L_D, one for each level.
    dim
        The dimension d of the inputs.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> lanol.radii.LocalLipschitz((1, 4), dim=1)(level=2, t=100)
    0.05
    """

    def __init__(self, constants: Sequence[float], dim: float) -> None:
        self.constants = _levels("constants", constants, "increasing")
        check_number("dim", dim)
        self.dim = dim

    def _power_laws(self) -> list[tuple[float, float, float]]:
        return [(constant, 1.0, -1 / (1 + self.dim)) for constant in self.constants]


@public("river_lanol.radii")
class LocalDimension(Scheduled):
    """ρ(k, t) = (L t)^(−1/(1+d_k)): deeper levels suit regions of lower dimension.

    Parameters
    ----------
    dims
        The dimensions d_1 > … > d_D, one for each level.
    lipschitz
        The Lipschitz constant L of the target.
    """

    def __init__(self, dims: Sequence[float], lipschitz: float) -> None:
        self.dims = _levels("dims", dims, "decreasing")
        check_number("lipschitz", lipschitz)
        self.lipschitz = lipschitz

    def _power_laws(self) -> list[tuple[float, float, float]]:
        return [(self.lipschitz, 1.0, -1 / (1 + dim)) for dim in self.dims]


@public("river_lanol.radii")
class LocalLoss(Scheduled):
    """ρ(k, t) = (L t^(a_k))^(−1/(2+d)): level k suits regions whose loss grows like t^(a_k).

    Parameters
    ----------
    exponents
        The exponents a_1 < … < a_D ≤ 1, one for each level.
    lipschitz
        The Lipschitz constant L of the target.
    dim
        The dimension d of the inputs.
    """

    def __init__(self, exponents: Sequence[float], lipschitz: float, dim: float) -> None:
        self.exponents = _levels("exponents", exponents, "increasing", high=1.0)
        check_number("lipschitz", lipschitz)
        check_number("dim", dim)
        self.lipschitz, self.dim = lipschitz, dim

    def _power_laws(self) -> list[tuple[float, float, float]]:
        return [(self.lipschitz, exponent, -1 / (2 + self.dim)) for exponent in self.exponents]


@public("river_lanol.radii")
class Adaptive(Saved):
    """Radii taken from the data, in a learned metric. It needs no scaling, and takes categories.

    There is one root. A ball opens a child when the nearest one is farther than `ratio` times
    the root-mean-square distance of the ball's rows from its centre. A ball whose rows all had
    one target stays whole. A prediction goes on to the nearest child, however far.

    Parameters
    ----------
    ratio
        A child's radius, relative to the scatter of its parent's rows.
    max_children
        The most children that a ball has. It keeps the cost of a row logarithmic.
    split_after
        How many rows a ball sees before it opens its first child.
    beam
        How many balls routing follows on each level. With more than one, a row takes the path to
        the nearest leaf found, even if that lies under another child than the nearest.
    """

    def __init__(
        self, ratio: float = 0.6, max_children: int = 12, split_after: int = 3, beam: int = 1
    ) -> None:
        check_number("ratio", ratio)
        check_integer("max_children", max_children, 2, 1000)
        check_integer("split_after", split_after, 1, 10**9)
        check_integer("beam", beam, 1, 1000)
        self.beam = beam
        self.ratio, self.max_children, self.split_after = ratio, max_children, split_after

    def _scalars(self) -> dict[str, float]:
        """Return the scalars of a net's tables that apply this rule."""
        return {
            "radius_ratio": self.ratio,
            "max_children": self.max_children,
            "split_after": self.split_after,
            "beam": self.beam,
        }
