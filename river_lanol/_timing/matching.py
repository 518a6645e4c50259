"""Finding a row's note by its id, by its features, or after a scaler or rounding has changed them.

A near row alone proves nothing, since some other row is often near. A note is taken only while,
row after row, the near note is the next in turn or is far nearer than any other.
"""

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import above, minimum, total
from river_lanol._timing.ledger import Ledger
from river_lanol._timing.repeats import find_by_id, find_equal

_MEAN, _VARIANCE = range(2)
_NEAR = 0.1  # a squared distance, over that of two rows at random
_NEAR_ON_A_LINE = 0.004  # with few features, much is near by chance
_UNRIVALLED = 0.03  # of the second nearest note's
_IN_TURN = 0.25  # the discount on the distance of the note that is next in turn
_CONVINCED = 0.6
_MEMORY = 16.0  # rows
_SCALE_MEMORY = 500.0
_CREDIT = 16.0  # notes that may be searched for each row
_CREDIT_WHEN_CONVINCED = 512.0
_MOST_CREDIT = 2.0**18
_UNUSUAL = 25.0  # times the usual gap between a row and its note
_SEARCH_EVERY = 64  # rows, in case the turns have slipped


@kernel
def _distance(s: Ledger, place: int) -> float:
    if place >= s.n_notes or s.serials[place] == 0:
        return 1e30
    gap, variance = s.sketches[place] - s.sketch[0], s.sketch_moments[_VARIANCE]
    n_varying = total(above(variance, 1e-18))
    return total(minimum(gap * gap / (variance + 1e-18), 1e6)) / (2.0 * n_varying + 1e-9)  # type: ignore[no-any-return]


@kernel
def _find_near(s: Ledger, now: int) -> int:
    """Return the place of a note that is near and stands out, or -1."""
    deviation = s.sketch[0] - s.sketch_moments[_MEAN]
    rate = 1.0 / min(now + 1.0, _SCALE_MEMORY)
    s.sketch_moments[_MEAN] += deviation * rate
    s.sketch_moments[_VARIANCE] += (
        deviation * deviation + 1e-20 - s.sketch_moments[_VARIANCE]
    ) * rate
    n_varying = total(above(s.sketch_moments[_VARIANCE], 1e-18))
    near = min(_NEAR_ON_A_LINE * n_varying * n_varying * n_varying, _NEAR)
    in_turn = _distance(s, s.cursor)
    place, gap = (s.cursor, in_turn * _IN_TURN) if in_turn < near else (-1, near)
    if _distance(s, s.newest) < gap:
        place, gap = s.newest, _distance(s, s.newest)
    credit = _CREDIT_WHEN_CONVINCED if s.near_share > 0.1 else _CREDIT
    s.search_credit = min(s.search_credit + credit, _MOST_CREDIT)
    is_plain = place >= 0 and gap <= _UNUSUAL * s.near_gap
    if (is_plain and now % _SEARCH_EVERY) or s.search_credit < 0.0:
        return place
    s.search_credit -= s.n_notes
    nearest, least, second = -1, near, 1e30
    for other in range(s.n_notes):
        distance = _distance(s, other)
        second = min(second, max(distance, least) if nearest >= 0 or distance >= least else second)
        if distance < least:
            nearest, least = other, distance
    if nearest >= 0 and least < _UNRIVALLED * second:
        s.search_credit += s.n_notes  # a search that finds is free
        return nearest
    if nearest >= 0 and least < gap * _IN_TURN:
        s.cursor = s.successors[nearest]  # the next row will tell whether this was the one
        return -1
    return place


@kernel
def find_note(s: Ledger, now: int) -> int:
    """Return the place of the current row's note, or -1."""
    if s.id:
        place = find_by_id(s)
        return place if place >= 0 else find_equal(s, now)  # it may have been asked without one
    place = find_equal(s, now)
    s.exact_share += ((place >= 0) + 1e-20 - s.exact_share) / _MEMORY
    if place < 0 and s.exact_share < 0.5 and s.n_vacant < s.n_notes:
        near = _find_near(s, now)
        s.near_share += ((near >= 0) + 1e-20 - s.near_share) / _MEMORY
        if near >= 0:
            s.cursor = s.successors[near]
            s.near_gap += (_distance(s, near) + 1e-20 - s.near_gap) / _MEMORY
        return near if s.near_share > _CONVINCED else -1
    return place
