"""One row's way through any learner: the only loop over rows."""

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble import waiting
from river_lanol._ensemble.board import ASLEEP, FIRST_ADVICE, WILD, Board, is_shuffling, open_member
from river_lanol._ensemble.ledger import (
    CENTRE,
    N_OUTPUTS,
    SPREAD,
    TIME,
    Ledger,
    close_note,
    identify_row,
    open_note,
)
from river_lanol._ensemble.matching import find_note
from river_lanol._inputs import memory, observing, sample
from river_lanol._inputs import rows as modes
from river_lanol._inputs.columns import Inputs, read_columns, read_row
from river_lanol._inputs.copies import is_telling, skips_copy
from river_lanol._inputs.holdout import NEVER, draw_lot, is_fair_test, is_surely_new
from river_lanol._inputs.order import follow_order
from river_lanol._inputs.rows import open_rows
from river_lanol._inputs.scales import TARGET, WINDOW, believed, relative_weight, standardised
from river_lanol._math.errors import measure_errors
from river_lanol._math.outliers import tamed
from river_lanol._math.scalars import uniform
from river_lanol._runtime.access import four, opener, set_four
from river_lanol._runtime.compiling import call_stage, kernel, stage
from river_lanol._runtime.fields import integer, link, real, scratch, scratch_integer, size
from river_lanol._runtime.tables import Tables

_ASKED_MEMORY = 64.0  # rows
_LIVE_SHARE, _HISTORY_SHARE = 0.1, 0.02  # of rows asked about, at which each begins
_DELAY_MEMORY = 50.0
_LONG_DELAY = 32.0  # rows; sorted targets that come later than this are history
_WAITS_TO_MATURE = 5.0
_LEAST_MATURITY = 0.05
_FIRST_HELD = 32  # rows, and
_FIRST_HELD_OF_CLASS = 4.0  # rows of a class, before any is held out
_YOUNG = 1000  # rows
_TEST_EVERY = 3
_TEST_DRAWS = 100
_REHEARSALS = 2


class Driver(Tables):
    board = link(Board)
    inputs = link(Inputs)
    ledger = link(Ledger)
    memory = link(memory.Memory)
    sample = link(sample.Sample)
    waiting = link(waiting.Waiting)
    stages = size()  # the members, then any stacker and quantiles
    n_members = integer(at_most="stages")
    keeps_notes = integer(at_most=1)
    keeps_memory = integer(at_most=1)
    can_test = integer(at_most=1)  # whether all members can advise on a sampled row
    dates_changes = integer(at_most=1)  # whether a member sets `regime_rows` back
    target_is_bounded = integer(at_most=1)  # then no target is wild
    weights_are_absolute = integer(at_most=1)
    started_at = integer()
    asked_share = real()
    errors_end = scratch_integer()  # the members before this column learn from `errors`
    code = scratch_integer()  # its own
    advised_key = scratch_integer()  # 1 more than that of the row whose advice is on the board
    codes = scratch(np.int64, "stages")
    states = scratch(np.int64, "stages")


open_driver = opener(Driver)


@kernel
def _tell(d: Driver, step: int, n_stages: int) -> None:
    for i in range(n_stages):
        if d.board.purpose != steps.REHEARSAL or open_member(d.states[i]).is_rehearsed:
            call_stage(d.codes[i], d.states[i], step, 0)


@kernel
def _advise(d: Driver, purpose: int, n_stages: int) -> None:
    """Ask the members in turn. A broken one counts as 0 for those after it, and then sleeps."""
    board, n_broken = d.board, 0
    board.purpose, board.n_local_errors, board.local_error = purpose, 0, 0.0
    for i in range(d.n_members):
        member = open_member(d.states[i])
        member.is_broken = 0
        if purpose != steps.REHEARSAL or member.is_rehearsed:
            call_stage(d.codes[i], d.states[i], steps.ADVISE, 0)
            for at in range(member.first, member.first + member.n_advice):
                member.is_broken |= not (
                    abs(board.advice[0, at]) < WILD or board.advice[0, at] == ASLEEP
                )
            if member.is_broken:
                n_broken += 1
                _overwrite(d, i, 0.0)
    for i in range(d.n_members if n_broken and n_stages > d.n_members else 0):
        if open_member(d.states[i]).is_broken:
            _overwrite(d, i, ASLEEP)
    for i in range(d.n_members, n_stages):
        call_stage(d.codes[i], d.states[i], steps.ADVISE, 0)
    for i in range(d.n_members if n_broken else 0):
        if open_member(d.states[i]).is_broken:
            _overwrite(d, i, 0.0)


@kernel
def _overwrite(d: Driver, i: int, value: float) -> None:
    member = open_member(d.states[i])
    for output in range(d.inputs.n_outputs):
        for at in range(member.first, member.first + member.n_advice):
            d.board.advice[output, at] = value


@kernel
def _write_note(d: Driver, place: int) -> None:
    ledger, board, inputs = d.ledger, d.board, d.inputs
    ledger.frames[place, N_OUTPUTS], ledger.doubts[place] = inputs.n_outputs, board.doubt[0]
    ledger.frames[place, CENTRE] = inputs.centre[TARGET]
    ledger.frames[place, SPREAD] = inputs.spread[TARGET]
    for output in range(inputs.n_outputs):
        for at in range(FIRST_ADVICE, board.width, 4):
            set_four(ledger.advice, (place, output, at), four(board.advice, (output, at)))


@kernel
def _read_note(d: Driver, place: int) -> None:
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
def _set_label(d: Driver, y: float, w: float, lot: float) -> None:
    board, inputs = d.board, d.inputs
    is_fenced = not inputs.is_classifier and not d.target_is_bounded
    board.y = believed(inputs, TARGET, y) if is_fenced and y == y else y
    board.target = y if inputs.is_classifier else standardised(inputs, TARGET, board.y)
    board.w, board.lot, board.is_late, board.n_issued = w, lot, 0, inputs.n_outputs


@kernel
def _teach(d: Driver, credible: float) -> None:
    n_classes = d.inputs.n_outputs * d.inputs.is_classifier
    for at in range(FIRST_ADVICE, d.errors_end, 4):
        measure_errors(d.board.advice, d.board.errors, at, n_classes, credible)
    _tell(d, steps.LEARN, d.n_members)


@kernel
def _credible_target(d: Driver, prediction: float) -> float:
    """Pull in a regressor's target if its error is wild."""
    board, inputs = d.board, d.inputs
    if inputs.is_classifier:
        return board.target  # type: ignore[no-any-return]
    answer, age = standardised(inputs, TARGET, prediction), float(inputs.now - d.started_at)
    error, peak = tamed(board.target - answer, board.error_peak + 1e-5, age)
    # Between rare events the target stands still, and that is no sign that they have shrunk.
    is_idle = board.y == inputs.previous[TARGET] and inputs.idle[TARGET] > 16.0
    board.error_peak = max(board.error_peak, abs(error)) if is_idle else peak
    return answer + error


@kernel
def _follow_timing(d: Driver, place: int) -> bool:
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
    is_young = inputs.now < _WAITS_TO_MATURE * board.usual_delay
    inputs.is_timeless = is_young and (inputs.is_timeless or inputs.now < _FIRST_HELD)
    is_asked = place >= 0 and inputs.now > board.delay
    d.asked_share += (is_asked + 1e-20 - d.asked_share) / min(inputs.now + 1.0, _ASKED_MEMORY)
    board.is_history = d.asked_share < (_LIVE_SHARE if board.is_history else _HISTORY_SHARE)
    if board.order.is_sorted_by_target and board.usual_delay > _LONG_DELAY:
        board.is_history = 1
    return is_judged


@kernel
def _revisit(d: Driver, holds_out: bool) -> None:
    """Rehearse some sampled rows if the last ones are no fair sample, and test one held out."""
    board, inputs, rows = d.board, d.inputs, d.sample
    first = sample.first_since(rows, inputs.now - board.regime_rows)
    n_rehearsals = _REHEARSALS if is_shuffling(board) else 0
    n_tests = 1 if holds_out and inputs.now % _TEST_EVERY == 0 else 0
    for _ in range(_TEST_DRAWS if first < rows.n_rows else 0):
        if n_rehearsals + n_tests == 0:
            break
        row = first + int(uniform(board) * (rows.n_rows - first))
        lot = float(rows.row_lots[row])
        is_test = n_tests > 0 and is_fair_test(board.holdout, lot)
        if is_test or (n_rehearsals and lot >= board.holdout.share):
            sample.recall_row(rows, row)
            read_columns(inputs)
            _set_label(d, rows.row_targets[row], float(rows.row_weights[row]), lot)
            if is_test:
                n_tests -= 1
                _advise(d, steps.TEST, d.stages)
                _tell(d, steps.JUDGE, d.stages)
                continue
            if n_rehearsals == _REHEARSALS:
                observing.observe_relevance(inputs, board.y, board.w)
            n_rehearsals -= 1
            if d.errors_end:
                _advise(d, steps.REHEARSAL, d.n_members)
                _teach(d, board.target)


@kernel
def _start_anew(d: Driver) -> None:
    d.started_at, d.board.regime_rows, d.board.error_peak = d.inputs.now, 0, 2.0
    d.memory.n_remembered = d.memory.next_place = d.sample.n_rows = d.sample.n_entries = 0
    d.sample.admission = 1.0
    for i in range(d.stages):
        open_member(d.states[i]).age = 0


@kernel
def _reset_the_broken(d: Driver) -> bool:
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
def _observe(d: Driver, y: float, w: float) -> None:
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
        _tell(d, steps.REFRAME, d.stages)
        read_columns(inputs)
        board.target = y if inputs.is_classifier else standardised(inputs, TARGET, board.y)
    if has_collapsed and not d.target_is_bounded and not inputs.is_euclidean:
        _start_anew(d)
    _reset_the_broken(d)
    _remember(d, board.y, w)
    board.is_rated, board.shock = observing.rate_columns(inputs) or has_collapsed, 0.0
    for i in range(d.n_members - 1, -1, -1):  # the last first, since it may set the metric
        call_stage(d.codes[i], d.states[i], steps.REVIEW, 0)
    for i in range(d.stages):
        member = open_member(d.states[i])
        member.age = 0 if member.is_broken else member.age + 1


@kernel
def _learn(d: Driver, y: float, w: float, place: int, is_advised: bool) -> None:
    """Learn the current row, whose note is at `place`, or -1."""
    board, inputs = d.board, d.inputs
    if inputs.now == 0:
        _start_anew(d)
    is_advised &= not _reset_the_broken(d)
    _set_label(d, y, w, NEVER)
    is_judged, holds_out = True, False
    if d.keeps_notes:
        is_advised &= not board.is_history
        is_judged = _follow_timing(d, place)
        follow_order(board.order, board.y, board.is_history == 1)
        board.is_late = is_judged and (board.delay > 0 or board.is_history)
    if board.is_history:
        holds_out = d.can_test and (d.dates_changes or board.order.is_sorted)
        is_needed = not holds_out or inputs.now - d.started_at < _FIRST_HELD
        is_needed |= inputs.is_classifier and inputs.class_masses[int(y)] < _FIRST_HELD_OF_CLASS
        board.lot = draw_lot(board.holdout, d.ledger.key, y, is_telling(inputs), is_needed)
        # Until there are enough held rows, one in no order is a fair test as it comes.
        is_young = inputs.now - d.started_at < _YOUNG and board.order.is_shuffled
        is_fair = not (board.order.is_sorted or board.holdout.is_repeat)
        is_judged |= is_fair and (is_young or not holds_out)
    board.is_held = board.lot < board.holdout.share

    if board.is_late:
        _advise(d, steps.LESSON, d.n_members)
        _read_note(d, place)
        # What a far younger model advised says less of this one.
        # The usual delay, since its own may depend on its label.
        board.w = w * max(1.0 - board.usual_delay / (inputs.now - d.started_at), _LEAST_MATURITY)
    elif not is_advised or not is_judged or board.is_history:
        _advise(d, steps.QUESTION if is_judged else steps.LESSON, d.stages)
    if place >= 0:
        close_note(d.ledger, place)
    if is_judged and y == y:
        _tell(d, steps.JUDGE, d.stages)
    elif holds_out and not (inputs.is_classifier or board.order.is_sorted):
        # While rows are few, those held out are too few to show the quantiles their tails.
        if is_surely_new(board.holdout) and d.stages > d.n_members:
            call_stage(d.codes[d.stages - 1], d.states[d.stages - 1], steps.JUDGE, 0)
    board.w = w
    if not board.is_held:
        _teach(d, _credible_target(d, board.doubt[0, steps.PREDICTION]))
    _observe(d, y, w)
    if board.is_history:
        _revisit(d, holds_out)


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


@stage
def run_driver(address: int, rows_address: int, mode: int) -> None:
    """Take each row as `mode` says, or as its own mode does if that is 0."""
    d, rows = open_driver(address), open_rows(rows_address)
    for row in range(rows.n_rows):
        _take_row(d, rows_address, row, mode if mode else rows.modes[row])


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
        _advise(d, steps.QUESTION, d.stages)
        for output in range(d.inputs.n_outputs):
            rows.answers[row, output] = board.answer[output]
        place = rows.places[row]
        if d.keeps_notes and mode & modes.NOTE and place >= 0:
            if ledger.serials[place] == rows.serials[row]:
                _write_note(d, place)
    if mode & (modes.QUANTILES | modes.ISSUED):
        board.row = row if mode & modes.QUANTILES else -1
        call_stage(d.codes[d.stages - 1], d.states[d.stages - 1], steps.REPORT, rows_address)
    if mode & modes.LEARN and rows.weights[row] > 0.0:
        _take_label(d, rows.targets[row], rows.weights[row], is_advised or mode & modes.PREDICT > 0)
    elif mode & modes.NOTE:
        d.advised_key = ledger.key + 1
