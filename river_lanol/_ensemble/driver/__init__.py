"""One row's way through any learner: the only loop over rows."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble import waiting
from river_lanol._ensemble.driver.history import count_held, revisit
from river_lanol._ensemble.driver.notes import follow_timing, read_note, write_note
from river_lanol._ensemble.driver.rounds import advise, credible_target, set_label, teach, tell
from river_lanol._ensemble.driver.state import FIRST_HELD, Driver, open_driver
from river_lanol._ensemble.driver.upkeep import observe, reset_the_broken, start_anew
from river_lanol._ensemble.ledger import close_note, identify_row, open_note
from river_lanol._ensemble.matching import find_note
from river_lanol._inputs import rows as modes
from river_lanol._inputs import sample
from river_lanol._inputs.columns import read_columns, read_row
from river_lanol._inputs.copies import is_telling, skips_copy
from river_lanol._inputs.holdout import NEVER, draw_lot, is_surely_new
from river_lanol._inputs.order import follow_order
from river_lanol._inputs.rows import open_rows
from river_lanol._inputs.scales import relative_weight
from river_lanol._runtime.compiling import call_stage, kernel, stage

_LEAST_MATURITY = 0.05
_FIRST_HELD_OF_CLASS = 4.0  # rows of a class, before any is held out
_ENOUGH_HELD = 100.0
_YOUNG = 1000  # rows


@kernel
def _learn(d: Driver, y: float, w: float, place: int, is_advised: bool) -> None:
    """Learn the current row, whose note is at `place`, or -1."""
    board, inputs = d.board, d.inputs
    if inputs.now == 0:
        start_anew(d)
    is_advised &= not reset_the_broken(d)
    set_label(d, y, w, NEVER)
    is_judged, holds_out = True, False
    if d.keeps_notes:
        is_advised &= not board.is_history
        is_judged = follow_timing(d, place)
        follow_order(board.order, board.y, board.is_history == 1)
        board.is_late = is_judged and (board.delay > 0 or board.is_history)
    if board.is_history:
        # While only one class has come, the rows may yet turn out to be sorted.
        may_be_sorted = board.order.is_sorted or not (
            board.order.is_ordered or board.order.is_shuffled
        )
        holds_out = d.can_test and (may_be_sorted or (d.dates_changes and not d.has_guests))
        is_needed = not holds_out or inputs.now - d.started_at < FIRST_HELD
        is_needed |= inputs.is_classifier and inputs.class_masses[int(y)] < _FIRST_HELD_OF_CLASS
        board.lot = draw_lot(board.holdout, d.ledger.key, y, is_telling(inputs), is_needed)
        # Until there are enough held rows, one in no order is a fair test as it comes.
        has_few = inputs.now - d.started_at < _YOUNG
        has_few |= d.sample.admission < 1.0 and count_held(d) < _ENOUGH_HELD
        # River's models cannot be tested on held rows, so for them a repeat must do.
        is_fair = not (board.order.is_sorted or (board.holdout.is_repeat and not d.has_guests))
        is_judged |= is_fair and ((has_few and board.order.is_shuffled) or not holds_out)
    board.is_held = board.lot < board.holdout.share

    if board.is_late:
        advise(d, steps.LESSON, d.n_members)
        read_note(d, place)
        # What a far younger model advised says less of this one.
        # The usual delay, since its own may depend on its label.
        board.w = w * max(1.0 - board.usual_delay / (inputs.now - d.started_at), _LEAST_MATURITY)
    elif not is_advised or not is_judged or board.is_history:
        advise(d, steps.QUESTION if is_judged else steps.LESSON, d.stages)
    if place >= 0:
        close_note(d.ledger, place)
    if is_judged and y == y:
        tell(d, steps.JUDGE, d.stages)
    elif holds_out and not (inputs.is_classifier or board.order.is_sorted):
        # While rows are few, those held out are too few to show the quantiles their tails.
        if is_surely_new(board.holdout) and d.stages > d.n_members:
            call_stage(d.codes[d.stages - 1], d.states[d.stages - 1], steps.JUDGE, 0)
    board.w = w
    if not board.is_held:
        teach(d, credible_target(d, board.doubt[0, steps.PREDICTION]))
    observe(d, y, w)
    if board.is_history:
        revisit(d, holds_out)


@kernel
def _take_label(d: Driver, y: float, w: float, is_advised: bool) -> None:
    """Learn the current row, unless it is a copy or must wait. Then learn those that are due."""
    inputs, ledger, queue = d.inputs, d.ledger, d.waiting.queue
    w = w if d.weights_are_absolute else relative_weight(inputs, w)
    place, is_taken = find_note(ledger) if d.keeps_notes else -1, True
    if inputs.is_classifier and d.keeps_notes:
        is_copy = d.stages > d.n_members and skips_copy(d.board.copies, ledger.key, y, place >= 0)
        is_taken = not is_copy and not waiting.defers(d.waiting, place, y, w)
    while True:
        if is_taken:
            _learn(d, y, w, place, is_advised)
        row = waiting.next_due(d.waiting)
        if row < 0:
            return
        sample.recall_row(queue, row)
        read_columns(inputs)
        y, w, place = (
            queue.row_targets[row],
            float(queue.row_weights[row]),
            int(queue.row_lots[row]),
        )
        is_taken, is_advised = True, False
        if place >= ledger.n_notes or ledger.serials[place] != queue.row_times[row]:
            place = -1


@kernel
def _take_row(d: Driver, rows_address: int, row: int, mode: int) -> None:
    board, ledger, rows, is_advised = d.board, d.ledger, open_rows(rows_address), False
    if mode & (modes.PREDICT | modes.OPEN | modes.LEARN):
        identify_row(ledger, rows, row)
        is_advised = d.advised_key == ledger.key + 1 and not mode & modes.PREDICT
        d.advised_key = 0
    if mode & (modes.PREDICT | modes.LEARN) and not is_advised:
        read_row(d.inputs, rows, row)
        read_columns(d.inputs)
    if d.keeps_notes and mode & modes.OPEN:
        rows.places[row], rows.serials[row] = open_note(ledger), ledger.n_opened
    if mode & modes.PREDICT:
        advise(d, steps.QUESTION, d.stages)
        for output in range(d.inputs.n_outputs):
            rows.answers[row, output] = board.answer[output]
        place = rows.places[row]
        if d.keeps_notes and mode & modes.NOTE and place >= 0:
            if ledger.serials[place] == rows.serials[row]:
                write_note(d, place)
    if mode & (modes.QUANTILES | modes.ISSUED):
        board.row = row if mode & modes.QUANTILES else -1
        call_stage(d.codes[d.stages - 1], d.states[d.stages - 1], steps.REPORT, rows_address)
    if mode & modes.LEARN and rows.weights[row] > 0.0:
        _take_label(d, rows.targets[row], rows.weights[row], is_advised or mode & modes.PREDICT > 0)
    elif mode & modes.NOTE:
        d.advised_key = ledger.key + 1


@stage
def run_driver(address: int, rows_address: int, mode: int) -> None:
    """Take each row as `mode` says, or as its own mode does if that is 0."""
    d, rows = open_driver(address), open_rows(rows_address)
    for row in range(rows.n_rows):
        _take_row(d, rows_address, row, mode if mode else rows.modes[row])
