"""Clamping, the softmax, running noise and random numbers."""

import math
from typing import Any

from river_lanol._runtime.compiling import kernel

RANDOM_MODULUS = 2**31 - 1
_NOISE_MEMORY = 300.0  # rows
_LEAST_ODDS = math.exp(-30.0)


@kernel
def clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def softmax(values: Any, n: int, cutoff: float) -> None:
    """Turn `n` logits into probabilities. One more than `cutoff` below the top gets next to 0."""
    top, mass = values[0], 0.0
    for i in range(1, n):
        top = max(top, values[i])
    for i in range(n):
        values[i] = math.exp(values[i] - top) if values[i] - top > -cutoff else _LEAST_ODDS
        mass += values[i]
    for i in range(n):
        values[i] /= mass


@kernel
def followed_noise(noise: Any, error: Any, w: float, age: float) -> Any:
    """Return a running squared error after one more row, as a float or a vector."""
    return noise + (error * error + 1e-12 - noise) * (min(w, 1.0) / min(age + 2.0, _NOISE_MEMORY))


@kernel
def uniform(s: Any) -> float:
    """Draw from (0, 1) by Lehmer's generator, whose state is `s.random_state`."""
    s.random_state = s.random_state * 48271 % RANDOM_MODULUS
    return s.random_state * (1.0 / RANDOM_MODULUS)  # type: ignore[no-any-return]


@kernel
def turn_of(count: int, n_turns: int) -> int:
    """Deal counts evenly among some turns, in a pattern that keeps step with no stream's."""
    return (count * 2654435761 & 0xFFFFFFFF) * n_turns >> 32


@kernel
def is_skipped(count: int) -> bool:
    """Pick every other count on average."""
    return turn_of(count, 2) == 1
