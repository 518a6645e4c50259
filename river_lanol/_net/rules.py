"""When a row is too far from every ball on offer, so that it gets one of its own."""

import numpy as np

from river_lanol._ensemble.board import MemberState
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, size, table


class Radii(MemberState):
    depth = size()
    # Each of the paper's radii is a power law: (factor * t ** growth) ** power. Multiplied out, it
    # would round differently, and a row exactly on the boundary could fall outside.
    radius_factor = table(np.float64, "depth")
    radius_growth = table(np.float64, "depth")
    radius_power = table(np.float64, "depth")
    # The adaptive rule.
    radius_ratio = real()
    max_children = integer()
    split_after = real()
    centre_memory = real()  # a centre follows the mean of about this many rows


@kernel
def scheduled_radius(s: Radii, level: int, t: int) -> float:
    """Return the paper's ρ(level + 1, t)."""
    base = s.radius_factor[level] * float(t) ** s.radius_growth[level]
    return base ** s.radius_power[level]  # type: ignore[no-any-return]


@kernel
def opens_child(s: Radii, mass: float, scatter: float, n_children: int, nearest: float) -> bool:
    """Say whether a ball opens a child under the adaptive rule. Distances are squared."""
    if n_children == 0:
        return bool(mass >= s.split_after and scatter > 0.0)
    return bool(n_children < s.max_children and nearest > s.radius_ratio**2.0 * scatter > 0.0)
