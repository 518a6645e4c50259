"""Asking the members about the current row, and teaching it to them."""

from river_lanol._ensemble import alarm
from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, FIRST_ADVICE, open_member
from river_lanol._ensemble.driver.state import Driver
from river_lanol._inputs.scales import TARGET, believed, standardised, widest_error
from river_lanol._math.errors import measure_errors
from river_lanol._math.outliers import LULL, WILD, tamed
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import call_stage, kernel

_ROWS_PER_PAUSE, _LONGEST_PAUSE = 1024, 16  # rows between two rises of the error's peak


@kernel
def tell(d: Driver, step: int, n_stages: int) -> None:
    for i in range(n_stages):
        member = open_member(d.states[i])
        is_spared = d.board.is_test and member.is_external
        if not is_spared and (step != steps.REHEARSE or member.is_rehearsed):
            call_stage(d.codes[i], d.states[i], step, 0)


@kernel
def _sits_out(d: Driver, i: int) -> bool:
    """Sorted history misleads a River model, and no test would show how much."""
    member = open_member(d.states[i])
    is_misled = d.can_test and d.timing.is_history and d.timing.order.is_sorted
    return member.is_broken or (member.is_external and (is_misled or d.board.is_test))  # type: ignore[no-any-return]


@kernel
def _overwrite(d: Driver, i: int, value: float) -> None:
    member = open_member(d.states[i])
    for output in range(d.inputs.n_outputs):
        for at in range(member.first, member.first + member.n_advice):
            d.board.advice[output, at] = value


@kernel
def _ask_member(d: Driver, i: int, is_heard: bool) -> bool:
    """Say whether the member sits out. It then counts as 0 for those after it."""
    member, advice = open_member(d.states[i]), d.board.advice
    member.is_broken = 0
    call_stage(d.codes[i], d.states[i], steps.ADVISE, int(is_heard))
    for at in range(member.first, member.first + member.n_advice):
        member.is_broken |= not (abs(advice[0, at]) < WILD or advice[0, at] == ASLEEP)
    if not _sits_out(d, i):
        return False
    _overwrite(d, i, 0.0)
    return True


@kernel
def _overwrite_absent(d: Driver, value: float) -> None:
    for i in range(d.n_members):
        if _sits_out(d, i):
            _overwrite(d, i, value)


@kernel
def advise(d: Driver, n_stages: int, is_heard: bool) -> None:
    """Ask the members in turn, and then any stacker, for which those that sit out sleep."""
    d.board.n_local_errors, d.board.local_error, is_short = 0, 0.0, False
    for i in range(d.n_members):
        is_short |= _ask_member(d, i, is_heard)
    if is_short:
        _overwrite_absent(d, ASLEEP)
    for i in range(d.n_members, n_stages):
        call_stage(d.codes[i], d.states[i], steps.ADVISE, int(is_heard))
    if is_short:
        _overwrite_absent(d, 0.0)


@kernel
def set_label(d: Driver, y: float, w: float, draw: float) -> None:
    """`w` is in the model's own unit."""
    board, inputs = d.board, d.inputs
    is_fenced = not inputs.is_classifier and not d.target_is_bounded
    board.given, board.y = y, believed(inputs, TARGET, y) if is_fenced and y == y else y
    board.target = y if inputs.is_classifier else standardised(inputs, TARGET, board.y)
    d.weight, board.w, board.draw, board.is_held = w, w / inputs.usual_weight, draw, 0
    board.is_late, board.n_issued = 0, inputs.n_outputs


@kernel
def teach(d: Driver, step: int, credible: float) -> None:
    board, n_classes = d.board, d.inputs.n_outputs * d.inputs.is_classifier
    board.credible = credible
    for at in range(FIRST_ADVICE, d.errors_end, 4):
        measure_errors(board.advice, board.errors, at, n_classes, credible)
    if step == steps.LEARN and board.alarm.watched:
        alarm.note_errors(board.alarm, board.errors, int(board.y) if n_classes else 0)
    tell(d, step, d.stages)


@kernel
def rehearse(d: Driver) -> None:
    for i in range(d.n_members):
        if open_member(d.states[i]).is_rehearsed:
            _ask_member(d, i, False)
    teach(d, steps.REHEARSE, d.board.target)


@kernel
def credible_target(d: Driver, prediction: float) -> float:
    """Pull in a regressor's target if its error is wild."""
    board, inputs = d.board, d.inputs
    if inputs.is_classifier:
        return board.target  # type: ignore[no-any-return]
    answer, age = standardised(inputs, TARGET, prediction), float(inputs.now)
    error, peak = tamed(board.target - answer, board.error_peak + 1e-5, age)
    # Between rare events the target stands still, and that is no sign that they have shrunk.
    is_idle = board.y == inputs.previous[TARGET] and inputs.idle[TARGET] > LULL
    # A few bad targets in a row count as one, or each would make the next more credible.
    period = min(inputs.now // _ROWS_PER_PAUSE, _LONGEST_PAUSE)
    if abs(error) < abs(board.target - answer):
        if inputs.now - board.error_peak_rose_at < period:
            return answer + clamp(error, board.error_peak)
        board.error_peak_rose_at = inputs.now
    peak = max(board.error_peak, abs(error)) if is_idle else min(peak, widest_error(inputs))
    board.error_peak = peak
    return answer + error
