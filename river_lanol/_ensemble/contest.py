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
_BEATEN = -16.0
_UPKEEP = 0.02  # for each row, so that a tie ends
_LEAST_PATIENCE, _AMPLE_PATIENCE = 256.0, 2.0**17
_WILD_MEMORY = 16.0  # rows
_MISS_MEMORY = 512.0
_REACH = 1.5  # times the model's widest miss


class Contest(Tables):
    board = link(Board)
    request = integer(at_most=PROMOTE)
    rows_before = integer()  # those that the model's forerunners had learned without it
    promoted_at = integer()  # counting those
    wild_share = real()  # of the last targets
    evidence_needed = real()  # of a collapse, for the next call
    widest_miss = real()
    lead = real()  # the rival's, of late
    score = real()  # and in all
    best_score = real()  # of any rival that was dropped: how long a cycle can be
    patience = real()  # the score at which it is promoted
    rival = scratch_integer()  # the address of its driver, or 0
    is_followed = scratch_integer()  # for the row at hand
    loss = scratch_real()  # on the last row learned, of the model that owns these tables


@kernel
def calls_for_rival(s: Contest) -> bool:
    """Say whether the row just learned shows that the targets have left their scale or law."""
    board = s.board
    if board.inputs.is_classifier == 0:
        s.wild_share += ((board.y != board.given) + 1e-20 - s.wild_share) / _WILD_MEMORY
        evidence = board.inputs.collapse_evidence[TARGET]
        s.evidence_needed = max(s.evidence_needed * (evidence > 0.0), ENOUGH)
        if evidence >= s.evidence_needed:
            s.evidence_needed = 2.0 * evidence
            return True
        if s.wild_share > 0.5 and s.rival == 0:
            s.wild_share = 0.0
            return True
    # Live rows teach the stacker whom to trust after a drift, but history's tests are too few.
    return bool(board.alarm.severity and board.timing.is_history)


@kernel
def note_miss(s: Contest, miss: float) -> None:
    s.loss = min(miss * miss, 1e300)
    kept = 1.0 if s.rival else 1.0 - 1.0 / _MISS_MEMORY
    s.widest_miss = max(s.widest_miss * kept, abs(miss))


@kernel
def follows_rival(s: Contest, rival: Board) -> bool:
    """Say whose answer to give. A rival sleeps where the model is sure of something far else.

    That is a machine's return from standby, which the model sees coming and the rival cannot.
    """
    gap = abs(rival.answer[0] - s.board.answer[0])
    return bool(s.lead > 0.0 and (rival.inputs.is_classifier or gap <= _REACH * s.widest_miss))


@kernel
def score_round(s: Contest, rival_loss: float) -> None:
    """Credit the rival with its share of the difference in loss, whatever the scale of both."""
    gain = (s.loss - rival_loss) / (s.loss + rival_loss + s.board.inputs.is_classifier + 1e-300)
    s.lead, s.score = clamp(s.lead + gain, _LONGEST_LEAD), s.score + gain - _UPKEEP
    s.best_score = max(s.best_score, s.score if s.lead <= 0.0 else 0.0)
    if s.score < _BEATEN:
        s.request = DROP
    elif s.score > s.patience and s.lead > 0.0:
        s.request = PROMOTE


@kernel
def call_rival(s: Contest) -> None:
    if s.rival == 0:
        s.patience = min(max(s.board.inputs.now, _LEAST_PATIENCE), _AMPLE_PATIENCE)
        s.score, s.patience = 0.0, max(s.patience, 2.0 * s.best_score)
    s.request, s.lead, s.score = START, 0.0, max(s.score, 0.0)
