"""A label's way: as a live row, a late row, or a row of history.

Each first lets the stacker and the quantiles judge advice that was given without the label. Then
the members learn the row.
"""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble import contest
from river_lanol._ensemble.board import HORIZON, PREDICTION
from river_lanol._ensemble.driver import history
from river_lanol._ensemble.driver.rounds import advise, credible_target, set_label, teach, tell
from river_lanol._ensemble.driver.state import Driver
from river_lanol._ensemble.driver.upkeep import observe, reset_the_broken
from river_lanol._ensemble.notes import N_OUTPUTS, read_note
from river_lanol._inputs.scales import TARGET, move_fence
from river_lanol._runtime.compiling import call_stage, kernel
from river_lanol._timing.copies import counts_copy
from river_lanol._timing.holdout import NEVER
from river_lanol._timing.ledger import close_note
from river_lanol._timing.order import follow_order
from river_lanol._timing.pace import follow_timing
from river_lanol._timing.repeats import next_horizon


@kernel
def _follow_series(d: Driver) -> None:
    if d.follower:
        call_stage(d.codes[d.follower - 1], d.states[d.follower - 1], steps.FOLLOW, 0)


@kernel
def _calibrate(d: Driver) -> None:
    for i in range(d.n_members, d.stages):
        call_stage(d.codes[i], d.states[i], steps.CALIBRATE, 0)


@kernel
def _judge_earlier_forecasts(d: Driver, place: int) -> None:
    """A row may have been asked about at several horizons. Its freshest note is at `place`."""
    other = next_horizon(d.ledger, place, -1.0)
    while other >= 0:
        read_note(d.ledger, d.board, other)
        d.board.is_late, d.is_advised, horizon = 1, 0, d.ledger.horizons[other]
        if horizon:
            d.board.farthest = max(d.board.farthest, horizon)
            _calibrate(d)
        close_note(d.ledger, other)
        other, d.board.is_late = next_horizon(d.ledger, place, horizon), 0


@kernel
def _learn_row(d: Driver, is_judged: bool) -> None:
    board = d.board
    if is_judged and board.y == board.y:
        tell(d, steps.JUDGE, d.stages)
    _follow_series(d)
    contest.note_miss(d.contest, board.given - board.forecast[0, PREDICTION])
    if not board.is_held:
        teach(d, steps.LEARN, credible_target(d, board.forecast[0, PREDICTION]))
    observe(d)


@kernel
def _learn_live(d: Driver, was_asked: bool) -> None:
    """Nothing has been learned since the question, so today's advice is what was said."""
    if not (d.is_advised and was_asked):
        advise(d, d.stages, was_asked)
    _learn_row(d, was_asked)


@kernel
def _learn_late(d: Driver, place: int) -> None:
    advise(d, d.n_members, False)
    d.board.is_late = 1
    read_note(d.ledger, d.board, place)
    _learn_row(d, True)


@kernel
def _learn_history(d: Driver) -> None:
    holds_out = history.hold_out(d)
    is_judged = history.is_fair_as_it_comes(d, holds_out)
    advise(d, d.stages, is_judged or d.board.has_series == 1)
    if d.board.outlook[0, HORIZON] and not is_judged:  # a series' next period is always a fair test
        _calibrate(d)
    _learn_row(d, is_judged)
    history.revisit(d, holds_out)


@kernel
def _leave_to_rival(d: Driver) -> None:
    """A target beyond the fence would teach only where the fence is. The rival learns it."""
    inputs, board = d.inputs, d.board
    contest.note_miss(d.contest, board.given - inputs.mean[TARGET])
    board.outlook[0, HORIZON] = 0.0
    _follow_series(d)
    move_fence(inputs, board.y)
    inputs.now += 1


@kernel
def _is_judged(d: Driver, place: int) -> bool:
    """Say whether the row has a note, from a model that had learned something and its class."""
    if place < 0 or d.ledger.times[place] == 0:
        return False
    return bool(not d.inputs.is_classifier or d.board.y < d.ledger.frames[place, N_OUTPUTS])


@kernel
def learn(d: Driver, y: float, w: float, place: int) -> bool:
    """Learn the current row, whose note is at `place`, or -1. Say whether it calls for a rival."""
    board, timing = d.board, d.timing
    if place < 0 and d.inputs.is_classifier and d.stages > d.n_members:
        if counts_copy(board.copies, d.ledger.key, y):
            return False
    d.is_advised &= not (reset_the_broken(d) or timing.is_history)
    set_label(d, y, w, NEVER)
    board.alarm.severity = 0.0
    if d.keeps_notes:
        follow_timing(timing, d.ledger, place, d.inputs.now)
    if d.keeps_notes and d.ledger.key != board.holdout.last_key:  # a run of copies is no order
        follow_order(timing.order, board.y, timing.is_history == 1)
    is_judged, board.farthest = _is_judged(d, place), 0.0
    if is_judged:
        _judge_earlier_forecasts(d, place)
    if d.contest.rival and board.y != y:
        _leave_to_rival(d)
    elif is_judged and (timing.delay > 0 or timing.is_history):
        _learn_late(d, place)
    elif timing.is_history:
        _learn_history(d)
    else:
        _learn_live(d, is_judged or not d.keeps_notes)
    if place >= 0:
        close_note(d.ledger, place)
    return d.has_rivals == 1 and contest.calls_for_rival(d.contest)
