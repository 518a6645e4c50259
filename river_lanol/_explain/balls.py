"""The stored balls of any model's nets, in the user's feature names and units."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from river_lanol._ensemble.engine import Engine
from river_lanol._inputs.calendar import ROLE_NAMES
from river_lanol._inputs.values import Clock
from river_lanol._net.balls import MASS, SCATTER, Balls
from river_lanol._net.rules import scheduled_radius


class Axis(NamedTuple):
    """A feature that a net measures distances along."""

    name: Hashable
    place: int  # in a flattened centre
    is_category: bool


class Place(NamedTuple):
    """Where a ball stands. `row` is its row in the tables, and levels count from 1."""

    row: int
    net: int
    level: int


def nets_of(engine: Engine) -> list[Any]:
    """Return the tables of each member that has balls."""
    return [s for s in map(engine.state_of, engine.spans) if isinstance(s, Balls)]


def shown_name(name: Hashable) -> Hashable:
    """Return a feature's name, or words for a part of a date's calendar."""
    if isinstance(name, Clock):
        return f"{name.feature} ({ROLE_NAMES.get(name.part, 'calendar')})"
    return name


def net_axes(engine: Engine, s: Any) -> list[list[Axis]]:
    """Return the features of each net, the most important first."""
    inputs, categories = engine.inputs, engine.vocabulary.categories
    by_slot = {slot: name for name, slot in engine.vocabulary.slots.items()}
    slots, importance = inputs.slot_of.tolist(), inputs.importance.tolist()
    names = {column: by_slot[slots[column]] for column in range(1, inputs.n_columns)}
    nets = []
    for columns in s.net_columns:
        used = [(column, place) for place, column in enumerate(columns.flat) if column in names]
        used.sort(key=lambda pair: -importance[pair[0]])
        nets.append(
            [Axis(shown_name(names[c]), place, names[c] in categories) for c, place in used]
        )
    return nets


def live_balls(s: Any) -> Iterator[Place]:
    """Walk every net from the top. A regrown net's old balls are in the pool, but not met here."""
    first_child = s.first_child[: s.n_balls].tolist()
    next_sibling = s.next_sibling[: s.n_balls].tolist()
    for net, root in enumerate(s.roots.tolist()):
        waiting = [(root, 1)]
        while waiting:
            row, level = waiting.pop()
            if row >= 0:
                yield Place(row, net, level)
                waiting += (next_sibling[row], level), (first_child[row], level + 1)


def mass(s: Any, row: int) -> float:
    """Return the number of rows that a ball has seen, by their weights."""
    return float(s.tally[row, MASS])


def radius(s: Any, row: int, level: int) -> float:
    """Return the paper's radius for the next row, or the RMS distance of the ball's rows."""
    if s.inputs.is_euclidean:
        return float(scheduled_radius(s, level - 1, s.inputs.now + 1))
    return math.sqrt(max(s.tally[row, SCATTER], 0.0))


def reach(s: Any, length: float, axis: Axis) -> float:
    """Return how far a distance in a lone net's metric goes along one feature, in its unit."""
    stretch = s.metric_scale[0].flat[axis.place] * math.sqrt(s.metric_weight[0].flat[axis.place])
    return float(length / stretch) if stretch else math.inf


def centre(s: Any, row: int, axes: list[Axis]) -> dict[Hashable, float]:
    """Return a ball's centre along `axes`. A category is its hash."""
    values = s.centres[row].ravel().tolist()
    return {axis.name: values[axis.place] for axis in axes}
