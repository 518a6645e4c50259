"""Which of the notes on equal rows, or under one id, belongs to a label.

Taking the oldest is right only while every prediction gets a label. Otherwise stale notes queue
up, and labels seem ever later. Once some are stale, and while labels come in the order of their
questions, a label takes the first equal note after the last one taken. That can lag behind the
truth, but never pass it.
"""

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import total
from river_lanol._timing.ledger import Ledger, close_note, next_equal, oldest_equal

_MEMORY = 32.0  # labels
_HABIT = 0.9  # of recent labels
_MANY = 8  # equal notes: more than one row that is asked about again would leave
_SLACK = 256  # predictions


@kernel
def _freshest(s: Ledger, key: int) -> int:
    """Return the oldest note under `key` among those with the latest horizon, or -1."""
    first = place = oldest_equal(s, key)
    while place >= 0 and s.horizons[place] > 0.0:
        if s.horizons[place] != s.horizons[first]:
            first = place
        place = next_equal(s, place)
    return first


@kernel
def find_equal(s: Ledger, now: int) -> int:
    """Return the place of a note on a row equal to the current one, or -1."""
    # Labels that keep their order can fall behind only while none come.
    s.longest_pause = max(s.longest_pause, s.n_opened - s.opened_by_last_label)
    s.opened_by_last_label, earliest = s.n_opened, s.n_opened - 3 * s.longest_pause
    oldest = place = _freshest(s, s.key)
    if oldest < 0:
        return -1
    # Some wrappers predict each row again just before they pass its label on.
    second = next_equal(s, oldest)
    is_asked_again = second == s.newest
    s.again_share += (is_asked_again + 1e-20 - s.again_share) / min(now + 1.0, _MEMORY)
    if is_asked_again and s.again_share > 0.5:
        close_note(s, second)
        return oldest
    if second < 0 or s.serials[oldest] > earliest:
        return oldest
    in_turn, n_equal = -1, 0
    while place >= 0 and (in_turn < 0 or n_equal <= _MANY):
        is_next = s.serials[place] > s.last_in_turn
        if in_turn < 0 and is_next and (s.serials[place] > earliest or next_equal(s, place) < 0):
            in_turn = place
        n_equal, place = n_equal + 1, next_equal(s, place)
    s.in_turn_share += ((in_turn >= 0) + 1e-20 - s.in_turn_share) / _MEMORY
    if in_turn >= 0:
        s.last_in_turn = s.serials[in_turn]
    while n_equal > _MANY and oldest != in_turn and s.serials[oldest] < earliest - _SLACK:
        stale, oldest, n_equal = oldest, next_equal(s, oldest), n_equal - 1
        close_note(s, stale)
        s.n_dropped += 1
    return in_turn if in_turn >= 0 and s.in_turn_share > _HABIT else oldest


@kernel
def find_by_id(s: Ledger) -> int:
    """Return the place of the current id's note, or -1, and close any that only repeat it.

    Of the different rows that have had one id, the nearest is taken.
    """
    found = place = _freshest(s, s.id)
    least = 1e300
    while place >= 0:
        gap, later = s.sketches[place] - s.sketch[0], next_equal(s, place)
        if total(gap * gap) < least:
            found, least = place, total(gap * gap)
        elif place != found and total(abs(s.sketches[place] - s.sketches[found])) == 0.0:
            close_note(s, place)
        place = later
    return found


@kernel
def next_horizon(s: Ledger, place: int, judged: float) -> int:
    """Return another note on the same row, whose horizon is not that of `place` nor `judged`."""
    other = oldest_equal(s, s.keys[place]) if s.horizons[place] > 0.0 else -1
    while other >= 0 and (s.horizons[other] == s.horizons[place] or s.horizons[other] == judged):
        other = next_equal(s, other)
    return other
