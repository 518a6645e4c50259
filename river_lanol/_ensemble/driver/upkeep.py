"""What follows each lesson: scales, memory, and starting anew."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import is_shuffling, open_member
from river_lanol._ensemble.driver.rounds import tell
from river_lanol._ensemble.driver.state import Driver
from river_lanol._inputs import memory, observing, sample
from river_lanol._inputs.columns import read_columns
from river_lanol._inputs.scales import TARGET, WINDOW, standardised
from river_lanol._math.scalars import uniform
from river_lanol._runtime.compiling import call_stage, kernel


@kernel
def start_anew(d: Driver) -> None:
    d.started_at, d.board.regime_rows, d.board.error_peak = d.inputs.now, 0, 2.0
    d.memory.n_remembered = d.memory.next_place = d.sample.n_rows = d.sample.n_entries = 0
    d.sample.admission = 1.0
    for i in range(d.stages):
        open_member(d.states[i]).age = 0


@kernel
def reset_the_broken(d: Driver) -> bool:
    n_reset = 0
    for i in range(d.stages):
        member = open_member(d.states[i])
        if member.age == 0:
            call_stage(d.codes[i], d.states[i], steps.RESET, 0)
            member.age, n_reset = 1, n_reset + 1
    return n_reset > 0


@kernel
def _remember(d: Driver, y: float, w: float) -> None:
    """Keep the row. In a long history the memory becomes a uniform sample."""
    board, ring = d.board, d.memory
    board.place = -1
    if d.keeps_notes:
        sample.offer_row(d.sample, y, w, board.lot, d.inputs.now - board.regime_rows)
    if d.keeps_memory:
        size = len(ring.past_targets)
        if board.is_history and board.regime_rows > size == ring.n_remembered:
            place = int(uniform(board) * board.regime_rows)
            board.place = place if place < size else -1
        else:
            board.place = memory.take_oldest_place(ring)
        if board.place >= 0:
            memory.remember(ring, board.place, board.target, w, board.lot)
    board.regime_rows += 1


@kernel
def observe(d: Driver, y: float, w: float) -> None:
    """Update the scales, carry what is learned over to any new frame, and remember the row."""
    board, inputs = d.board, d.inputs
    inputs.window = max(WINDOW, board.regime_rows) if board.is_history else WINDOW
    inputs.is_sorted = board.is_history and board.order.is_sorted
    if y == y:
        inputs.lowest, inputs.highest = min(inputs.lowest, y), max(inputs.highest, y)
        if not is_shuffling(board):
            observing.observe_relevance(inputs, board.y, w)
    has_collapsed = observing.observe_row(inputs, board.y, w)
    if inputs.n_changes:
        memory.reframe_memory(d.memory)
        tell(d, steps.REFRAME, d.stages)
        read_columns(inputs)
        board.target = y if inputs.is_classifier else standardised(inputs, TARGET, board.y)
    if has_collapsed and not d.target_is_bounded and not inputs.is_euclidean:
        start_anew(d)
    reset_the_broken(d)
    _remember(d, board.y, w)
    board.is_rated, board.shock = observing.rate_columns(inputs) or has_collapsed, 0.0
    call_stage(d.codes[d.watcher], d.states[d.watcher], steps.REVIEW, 0)  # it posts the shock
    for i in range(d.n_members - 1, -1, -1):  # the last first, since it may set the metric
        if i != d.watcher:
            call_stage(d.codes[i], d.states[i], steps.REVIEW, 0)
    for i in range(d.stages):
        member = open_member(d.states[i])
        member.age = 0 if member.is_broken else member.age + 1
