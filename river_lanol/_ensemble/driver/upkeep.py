"""What follows each lesson: scales, the store, the metric and the alarm."""

from river_lanol._ensemble import alarm, metric
from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import open_member
from river_lanol._ensemble.driver.rounds import tell
from river_lanol._ensemble.driver.state import Driver
from river_lanol._inputs import observing
from river_lanol._inputs.columns import read_columns
from river_lanol._inputs.scales import TARGET, WINDOW, standardised
from river_lanol._runtime.compiling import call_stage, kernel
from river_lanol._store import add_row, follow_frames
from river_lanol._timing.pace import rehearsals


@kernel
def reset_the_broken(d: Driver) -> bool:
    """Begin the members that are new, or whose advice was no number. Say whether any were."""
    n_reset = 0
    for i in range(d.stages):
        member = open_member(d.states[i])
        if member.age == 0:
            call_stage(d.codes[i], d.states[i], steps.RESET, 0)
            member.age, n_reset = 1, n_reset + 1
    return n_reset > 0


@kernel
def _remember(d: Driver) -> None:
    board, store, time = d.board, d.store, d.inputs.now - 1
    store.regime_start, store.held_share = time - board.alarm.regime_rows, board.holdout.share
    store.is_copy, store.is_arriving = store.is_arriving and board.holdout.is_repeat, 0
    board.place = add_row(store, time, board.y, d.weight, board.draw) if store.room else -1
    board.alarm.regime_rows += 1


@kernel
def _observe_scales(d: Driver) -> None:
    """Update the scales, and carry what is learned over to any new frame."""
    board, inputs, timing, y = d.board, d.inputs, d.timing, d.board.given
    inputs.window = max(WINDOW, board.alarm.regime_rows) if timing.is_history else WINDOW
    inputs.is_sorted = timing.is_history and timing.order.is_sorted
    if y == y:
        inputs.lowest, inputs.highest = min(inputs.lowest, y), max(inputs.highest, y)
        if rehearsals(timing) == 0:
            observing.observe_relevance(inputs, board.y, board.w)
    observing.observe_row(inputs, board.y, board.w)
    if inputs.n_changes:
        follow_frames(d.store)
        metric.meet_columns(d.metric)
        tell(d, steps.REFRAME, d.stages)
        read_columns(inputs)
        board.target = y if inputs.is_classifier else standardised(inputs, TARGET, board.y)


@kernel
def observe(d: Driver) -> None:
    board = d.board
    _observe_scales(d)
    _remember(d)
    board.is_rated = observing.rate_columns(d.inputs)
    if board.is_rated and d.store.is_searched:
        metric.set_metric(d.metric)
    if board.alarm.watched and not board.is_held:
        alarm.watch_drift(board.alarm)
    board.alarm.has_returned = 0
    tell(d, steps.REVIEW, d.n_members)
    if board.alarm.has_returned:
        metric.follow_return(d.metric)
    elif board.alarm.severity:
        metric.follow_drift(d.metric, board.alarm.severity)
    for i in range(d.stages):
        member = open_member(d.states[i])
        member.age = 0 if member.is_broken else member.age + 1
