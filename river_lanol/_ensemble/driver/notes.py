"""Advice as it was given, and how long its label took."""

from river_lanol._ensemble.board import ASLEEP, FIRST_ADVICE
from river_lanol._ensemble.driver.state import FIRST_HELD, Driver
from river_lanol._ensemble.ledger import CENTRE, N_OUTPUTS, SPREAD, TIME
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._runtime.access import four, set_four
from river_lanol._runtime.compiling import kernel

_ASKED_MEMORY = 64.0  # rows
_LIVE_SHARE, _HISTORY_SHARE = 0.1, 0.02  # of rows asked about, at which each begins
_THINNING = 4.0
_DELAY_MEMORY = 50.0
_LONG_DELAY = 32.0  # rows; sorted targets that come later than this are history
_WAITS_TO_MATURE, _WAITS_FOR_CLASSES = 5.0, 20.0  # a class tells less than a number


@kernel
def write_note(d: Driver, place: int) -> None:
    ledger, board, inputs = d.ledger, d.board, d.inputs
    ledger.frames[place, N_OUTPUTS], ledger.doubts[place] = inputs.n_outputs, board.doubt[0]
    ledger.frames[place, CENTRE] = inputs.centre[TARGET]
    ledger.frames[place, SPREAD] = inputs.spread[TARGET]
    for output in range(inputs.n_outputs):
        for at in range(FIRST_ADVICE, board.width, 4):
            set_four(ledger.advice, (place, output, at), four(board.advice, (output, at)))


@kernel
def read_note(d: Driver, place: int) -> None:
    """Fill `issued`, in today's frame."""
    ledger, board, inputs = d.ledger, d.board, d.inputs
    board.n_issued, board.doubt[0] = int(ledger.frames[place, N_OUTPUTS]), ledger.doubts[place]
    for output in range(board.n_issued):
        for at in range(FIRST_ADVICE, board.width, 4):
            set_four(board.issued, (output, at), four(ledger.advice, (place, output, at)))
    centre, spread = ledger.frames[place, CENTRE], ledger.frames[place, SPREAD]
    if centre != inputs.centre[TARGET] or spread != inputs.spread[TARGET]:
        for at in range(FIRST_ADVICE, board.width):
            if board.issued[0, at] != ASLEEP:
                board.issued[0, at] = standardised(
                    inputs, TARGET, centre + spread * board.issued[0, at]
                )


@kernel
def follow_timing(d: Driver, place: int) -> bool:
    """Learn how late labels come, and whether anyone asks. Say whether the note can be judged."""
    board, inputs, is_judged = d.board, d.inputs, False
    board.delay = int(board.usual_delay + 0.5)
    if place >= 0:
        board.delay = inputs.now - int(d.ledger.frames[place, TIME])
        is_judged = inputs.now - board.delay > d.started_at
        is_judged &= not inputs.is_classifier or board.y < d.ledger.frames[place, N_OUTPUTS]
        rate = 1.0 / min(inputs.now + 1.0, _DELAY_MEMORY)
        # Before it had learned anything, only the predictions since then can tell the delay.
        delay = (
            board.delay if inputs.now > board.delay else d.ledger.n_opened - d.ledger.serials[place]
        )
        board.usual_delay += (delay + 1e-20 - board.usual_delay) * rate
    # A date that is asked about lies far from any learned, until the model is several waits old.
    n_waits = _WAITS_FOR_CLASSES if inputs.is_classifier else _WAITS_TO_MATURE
    is_young = inputs.now < n_waits * board.usual_delay
    inputs.is_timeless = is_young and (inputs.is_timeless or inputs.now < FIRST_HELD)
    is_asked = place >= 0 and inputs.now > board.delay
    # A full ledger keeps few notes for long, so each that is found stands for several.
    is_full = d.ledger.n_notes == d.ledger.notes
    worth = max(_THINNING * is_full * max(board.usual_delay, board.delay) / d.ledger.notes, 1.0)
    change = is_asked + 1e-20 - d.asked_share / worth
    d.asked_share = min(d.asked_share + change / min(inputs.now + 1.0, _ASKED_MEMORY), 1.0)
    board.is_history = d.asked_share < (_LIVE_SHARE if board.is_history else _HISTORY_SHARE)
    # Where one class comes early, its first labels only look sorted.
    is_sorted = board.order.is_sorted_by_target and d.waiting.queue.n_rows == 0
    if is_sorted and board.usual_delay > _LONG_DELAY:
        board.is_history = 1
    return is_judged
