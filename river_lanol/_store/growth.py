"""How the net takes in a row.

A full ball splits in two and hands both centres to its parent, as in a B-tree. The net grows only
at its root, so no order of the rows can unbalance it.
"""

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer
from river_lanol._runtime.lanes import (
    Vector,
    above,
    filled,
    greatest,
    least,
    lowest_bit,
    positive_bits,
    total,
)
from river_lanol._runtime.sorting import ascending, floats, keyed, place_of
from river_lanol._store.search import (
    EMPTY,
    FAN,
    FIRST_CENTRE,
    QUERY,
    SECOND_CENTRE,
    Net,
    measure,
    price_of_age,
)

FREE = 255  # the level of a ball that is not in the net
_FEWEST = 10  # entries on each side of a split
_ROUNDS = 3  # of 2-means


class Growth(Net):
    n_free = integer(at_most="n_balls")
    last_freed = integer(at_most="n_balls")  # the parent of each is the one freed before


@kernel
def _open_ball(s: Growth, level: int) -> int:
    if s.n_free:
        ball, s.last_freed, s.n_free = s.last_freed, s.parent[s.last_freed], s.n_free - 1
    else:
        ball, s.n_balls = s.n_balls, s.n_balls + 1
    s.level[ball], s.count[ball], s.parent[ball], s.stamps[ball] = level, 0, -1, EMPTY
    return ball  # type: ignore[no-any-return]


@kernel
def count_needed(s: Growth) -> int:
    """Return how many balls there may be after one more row, which can split one on every level."""
    return max(s.n_balls - s.n_free + s.level[s.root] + 2, s.n_balls) if s.n_balls else 3


@kernel
def clear_net(s: Growth) -> None:
    s.n_balls = s.n_free = s.last_freed = 0
    s.root = _open_ball(s, 0)


@kernel
def _lane_of(s: Growth, ball: int) -> int:
    return lowest_bit(positive_bits(above(1, abs(s.children[s.parent[ball]] - ball))))  # type: ignore[no-any-return]


@kernel
def _add_entry(s: Growth, ball: int, child: int, stamp: float) -> int:
    lane = int(s.count[ball])
    s.children[ball, lane], s.stamps[ball, lane], s.count[ball] = child, stamp, lane + 1
    if s.level[ball]:
        s.parent[child] = ball
    return lane


@kernel
def copy_point(s: Growth, ball: int, lane: int, probe: int) -> None:
    for at in range(s.dims):
        s.probes[probe, at] = s.points[ball, at, lane]


@kernel
def set_point(s: Growth, ball: int, lane: int, probe: int) -> None:
    for at in range(s.dims):
        s.points[ball, at, lane] = s.probes[probe, at]


@kernel
def remove_entry(s: Growth, ball: int, lane: int) -> None:
    """Take an entry out. The last one moves into its lane."""
    last = s.count[ball] = s.count[ball] - 1
    for at in range(s.dims):
        s.points[ball, at, lane] = s.points[ball, at, last]
    s.children[ball, lane], s.stamps[ball, lane] = s.children[ball, last], s.stamps[ball, last]
    s.stamps[ball, last] = EMPTY


@kernel
def close_ball(s: Growth, ball: int) -> None:
    """Take a ball out of the net, and with it each ancestor that has no other child."""
    while ball != s.root:
        parent = s.parent[ball]
        remove_entry(s, parent, _lane_of(s, ball))
        s.level[ball], s.parent[ball] = FREE, s.last_freed
        s.last_freed, s.n_free = ball, s.n_free + 1
        if s.count[parent]:
            return
        ball = parent
    s.level[ball] = 0


@kernel
def _find_centre(s: Growth, ball: int, chosen: Vector, probe: int) -> float:
    """Make the mean of some entries a probe, and return their mean stamp."""
    share = chosen * (1.0 / total(chosen))
    for at in range(s.dims):
        s.probes[probe, at] = int(total(floats(s.points[ball, at]) * share) + 0.5)
    return total(s.stamps[ball] * share)  # type: ignore[no-any-return]


@kernel
def describe(s: Growth, ball: int) -> None:
    """Renew the entry that stands for a ball in its parent."""
    if ball != s.root:
        _find_centre(s, ball, above(s.stamps[ball], EMPTY), FIRST_CENTRE)
        parent, lane = s.parent[ball], _lane_of(s, ball)
        set_point(s, parent, lane, FIRST_CENTRE)
        s.stamps[parent, lane] = greatest(s.stamps[ball])


@kernel
def _distances(s: Growth, ball: int, probe: int, stamp: float) -> Vector:
    return measure(s, ball, probe) + abs(s.stamps[ball] - stamp) * s.age_price


@kernel
def _halve(s: Growth, ball: int) -> int:
    """Return a bit for each entry on one side of a full ball, by 2-means from a far pair."""
    lane, first, second = FAN - 1, 0.0, 0.0
    for turn in range(3):
        probe = FIRST_CENTRE + (turn & 1)
        copy_point(s, ball, lane, probe)
        first, second = float(s.stamps[ball, lane]), first
        lane = place_of(greatest(keyed(_distances(s, ball, probe, first) + 1.0, 0)))
    for _ in range(_ROUNDS):
        nearer = _distances(s, ball, FIRST_CENTRE, first)
        lead = nearer - _distances(s, ball, SECOND_CENTRE, second)
        keys = keyed(lead + greatest(abs(lead)) + 1.0, 0)
        cut = total(above(0.0, lead)) + total(1.0 - above(abs(lead), 0.0)) / 2.0
        chosen = above(ascending(keys)[min(max(int(cut), _FEWEST), FAN - _FEWEST)], keys)
        first = _find_centre(s, ball, chosen, FIRST_CENTRE)
        second = _find_centre(s, ball, filled(chosen, 1.0) - chosen, SECOND_CENTRE)
    return positive_bits(chosen)  # type: ignore[no-any-return]


@kernel
def _split(s: Growth, ball: int) -> None:
    moving, twin = _halve(s, ball), _open_ball(s, s.level[ball])
    for lane in range(FAN - 1, -1, -1):
        if moving >> lane & 1:
            copy_point(s, ball, lane, FIRST_CENTRE)
            to = _add_entry(s, twin, s.children[ball, lane], s.stamps[ball, lane])
            set_point(s, twin, to, FIRST_CENTRE)
            remove_entry(s, ball, lane)
    if ball == s.root:
        s.root = _open_ball(s, s.level[ball] + 1)
        _add_entry(s, s.root, ball, 0.0)
    _add_entry(s, s.parent[ball], twin, 0.0)
    describe(s, ball)
    describe(s, twin)


@kernel
def insert(s: Growth, row: int) -> None:
    """Put the query, which is that of `row`, in a leaf: by the nearest child on each level."""
    leaf = s.root
    while s.level[leaf]:
        lane = place_of(least(keyed(measure(s, leaf, QUERY) + price_of_age(s, leaf, row), 0)))
        s.stamps[leaf, lane], leaf = max(s.stamps[leaf, lane], row), s.children[leaf, lane]
    set_point(s, leaf, _add_entry(s, leaf, row, row), QUERY)
    ball = leaf if s.count[leaf] == FAN else -1
    while ball >= 0:
        if s.count[ball] == FAN:
            _split(s, ball)
        else:  # in sorted rows, a ball soon moves away from its old centre
            describe(s, ball)
        ball = s.parent[ball]
