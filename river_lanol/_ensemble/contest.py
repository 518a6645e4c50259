"""The contest between a model and its *rival*, a new model that learns from the same rows.

Targets that no longer fit their scale may be a new unit, a night or a fault, and a model cannot
know which. So it keeps what it has learned and calls for a rival. The one that has predicted better
of late answers. A rival that falls behind is dropped, and one that stays ahead for longer than any
cycle seen takes the model's place.
"""

from river_lanol._ensemble.board import Board
from river_lanol._inputs.scales import ENOUGH, TARGET
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, real, scratch_integer, scratch_real
from river_lanol._runtime.tables import Tables

START, DROP, PROMOTE = range(1, 4)  # what Python is asked to do with the rival

# A row is worth from -1 to 1 to the rival.
_LONGEST_LEAD = 8.0
_BEATEN, _SHARE_LOST = 48.0, 0.1  # how far its score falls from its best, before it is dropped
_UPKEEP = 0.05  # for each row, so that a tie ends
_LEAST_PATIENCE, _AMPLE_PATIENCE = 256, 2**17
_WILD_MEMORY = 16.0  # rows
_SAME_SCALE = 3.0  # the most that two spreads differ by, as a factor
_WAKING = 0.1  # of the spread


class Contest(Tables):
    board = link(Board)
    request = integer(at_most=PROMOTE)
    rows_before = integer()  # those that the model's forerunners had learned without it
    promoted_at = integer()  # counting those
    wild_share = real()  # of the last targets
    quiet_rows = integer()  # since the targets' range collapsed
    next_call = integer()  # at so many of those
    cycle_rows = integer()  # the longest such spell that has ended,
    cycle_spread = real()  # while the scale was this
    quiet_level = real()
    has_woken = integer(at_most=1)  # whether a target has left that level in this spell
    foresees_waking = integer(at_most=1)  # as it does if the hour or a flag tells
    lead = real()  # the rival's, of late
    score = real()  # and in all
    best_score = real()
    patience = real()  # the score at which it is promoted
    rival = scratch_integer()  # the address of its driver, or 0
    loss = scratch_real()  # on the last row learned, of the model that owns these tables


@kernel
def _begin_scoring(s: Contest) -> None:
    s.score = s.best_score = 0.0
    age = min(max(s.board.inputs.now, _LEAST_PATIENCE), _AMPLE_PATIENCE)
    s.patience = max(age, 2 * s.cycle_rows)


@kernel
def _watch_waking(s: Contest) -> None:
    step = abs(s.board.given - s.quiet_level)
    if s.quiet_rows == 0:
        s.quiet_level, s.has_woken = s.board.given, 0
    elif not s.has_woken and step > _WAKING * s.board.inputs.spread[TARGET]:
        s.has_woken = 1
        s.foresees_waking |= 2.0 * s.loss < step * step


@kernel
def _outlasts_cycles(s: Contest) -> bool:
    """Follow a spell of quiet targets. Say whether it is more than one that the model knows.

    A rival would answer for the day with what it has seen of the night.
    """
    inputs = s.board.inputs
    spread, evidence = inputs.spread[TARGET], inputs.collapse_evidence[TARGET]
    if not spread / _SAME_SCALE <= s.cycle_spread <= spread * _SAME_SCALE:
        s.cycle_rows, s.cycle_spread, s.foresees_waking = 0, spread, 0
    _watch_waking(s)
    if (evidence == 0.0) != (s.quiet_rows == 0):  # a lead in one spell says nothing of the next
        _begin_scoring(s)
    if evidence == 0.0:
        if s.quiet_rows > s.cycle_rows:
            s.cycle_rows, s.cycle_spread = s.quiet_rows, spread
        s.quiet_rows, s.next_call = 0, 2 * s.cycle_rows * s.foresees_waking
        return False
    s.quiet_rows += 1
    if evidence < ENOUGH or s.quiet_rows < s.next_call:
        return False
    s.next_call = 2 * s.quiet_rows + _LEAST_PATIENCE
    return True


@kernel
def calls_for_rival(s: Contest) -> bool:
    """Say whether the row just learned shows that the targets have left their scale or law."""
    board = s.board
    if board.inputs.is_classifier == 0:
        s.wild_share += ((board.y != board.given) + 1e-20 - s.wild_share) / _WILD_MEMORY
        if _outlasts_cycles(s) or (s.wild_share > 0.5 and s.lead <= 0.0):
            s.wild_share = 0.0
            return True
    # Live rows teach the stacker whom to trust after a drift, but history's tests are too few.
    # In ordered history the contest would go to whoever has seen only the last rows.
    timing = board.timing
    return bool(board.alarm.severity and timing.is_history and not timing.order.is_ordered)


@kernel
def note_miss(s: Contest, miss: float) -> None:
    s.loss = min(miss * miss, 1e300)


@kernel
def score_round(s: Contest, rival_loss: float) -> None:
    """Credit the rival with its share of the difference in loss, whatever the scale of both."""
    gain = (s.loss - rival_loss) / (s.loss + rival_loss + s.board.inputs.is_classifier + 1e-300)
    s.lead, s.score = clamp(s.lead + gain, _LONGEST_LEAD), s.score + gain - _UPKEEP
    s.best_score = max(s.best_score, s.score)
    if s.score < s.best_score * (1.0 - _SHARE_LOST) - _BEATEN:
        s.request = DROP
    elif s.score > s.patience and s.lead > 0.0:
        s.request = PROMOTE


@kernel
def call_rival(s: Contest) -> None:
    if s.rival == 0:
        _begin_scoring(s)
    s.request, s.lead = START, 0.0
