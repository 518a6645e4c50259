"""How late labels come and whether anyone asks, and what that means for a member."""

import math

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, part, real, scratch_integer
from river_lanol._runtime.tables import Tables
from river_lanol._timing.absence import Absence
from river_lanol._timing.health import Health
from river_lanol._timing.ledger import Ledger
from river_lanol._timing.order import Order

_ASKED_MEMORY = 64.0  # rows
_LIVE_SHARE, _HISTORY_SHARE = 0.1, 0.02  # of rows asked about, at which each begins
_DELAY_MEMORY = 50.0
_LEAST_PACE = 0.01
_REHEARSALS = 2


class Timing(Tables):
    order = link(Order)
    health = part(Health)
    absence = part(Absence)
    watched = scratch_integer()  # the class whose rate `health` follows
    id = scratch_integer()  # the code of a dict's
    is_history = integer(at_most=1)  # whether rows have been coming with nobody asking
    asked_share = real()
    usual_delay = real()  # rows learned between a prediction and its label
    delay = scratch_integer()  # the current row's


@kernel
def follow_timing(s: Timing, ledger: Ledger, place: int, now: int) -> None:
    """Take in a label that comes after `now` others, and whose note is at `place`, or -1."""
    s.delay = int(s.usual_delay + 0.5)
    if place >= 0:
        s.delay = now - ledger.times[place]
        # Before it had learned anything, only the predictions since then can tell the delay.
        delay = s.delay if now > s.delay else ledger.n_opened - ledger.serials[place]
        s.usual_delay += (delay + 1e-20 - s.usual_delay) / min(now + 1.0, _DELAY_MEMORY)
    was_asked = place >= 0 and now > s.delay
    s.asked_share += (was_asked + 1e-20 - s.asked_share) / min(now + 1.0, _ASKED_MEMORY)
    s.is_history = s.asked_share < (_LIVE_SHARE if s.is_history else _HISTORY_SHARE)


@kernel
def horizon(s: Timing) -> float:
    """Return how many rows past the last label a question lies. In history it may lie anywhere."""
    return math.inf if s.is_history else float(s.usual_delay)


@kernel
def pace(s: Timing) -> float:
    """Return how fast to forget: 1 with prompt labels, and less the less the last rows tell."""
    return max(1.0 / math.sqrt(1.0 + horizon(s)), _LEAST_PACE)


@kernel
def rehearsals(s: Timing) -> int:
    """Return how many old rows to learn again for each new one, since those are no fair sample."""
    return _REHEARSALS if s.is_history and s.order.is_ordered else 0
