"""Asking the members about the current row, and teaching it to them."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, FIRST_ADVICE, open_member
from river_lanol._ensemble.driver.state import Driver
from river_lanol._inputs.scales import TARGET, believed, standardised, widest_error
from river_lanol._math.errors import measure_errors
from river_lanol._math.outliers import LULL, WILD, tamed
from river_lanol._runtime.compiling import call_stage, kernel


@kernel
def tell(d: Driver, step: int, n_stages: int) -> None:
    for i in range(n_stages):
        member, purpose = open_member(d.states[i]), d.board.purpose
        is_spared = purpose == steps.TEST and member.is_guest
        if not is_spared and (purpose != steps.REHEARSAL or member.is_rehearsed):
            call_stage(d.codes[i], d.states[i], step, 0)


@kernel
def _sits_out(d: Driver, i: int) -> bool:
    """Sorted history misleads a River model, and no test would show how much."""
    member, board = open_member(d.states[i]), d.board
    is_misled = d.can_test and board.is_history and board.order.is_sorted
    is_untold = board.purpose == steps.TEST
    return member.is_broken or (member.is_guest and (is_misled or is_untold))  # type: ignore[no-any-return]


@kernel
def advise(d: Driver, purpose: int, n_stages: int) -> None:
    """Ask the members in turn. One that sits out counts as 0 for those after it, then sleeps."""
    board, n_out = d.board, 0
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
            if _sits_out(d, i):
                n_out += 1
                _overwrite(d, i, 0.0)
    for i in range(d.n_members if n_out and n_stages > d.n_members else 0):
        if _sits_out(d, i):
            _overwrite(d, i, ASLEEP)
    for i in range(d.n_members, n_stages):
        call_stage(d.codes[i], d.states[i], steps.ADVISE, 0)
    for i in range(d.n_members if n_out else 0):
        if _sits_out(d, i):
            _overwrite(d, i, 0.0)


@kernel
def _overwrite(d: Driver, i: int, value: float) -> None:
    member = open_member(d.states[i])
    for output in range(d.inputs.n_outputs):
        for at in range(member.first, member.first + member.n_advice):
            d.board.advice[output, at] = value


@kernel
def set_label(d: Driver, y: float, w: float, lot: float) -> None:
    board, inputs = d.board, d.inputs
    is_fenced = not inputs.is_classifier and not d.target_is_bounded
    board.y = believed(inputs, TARGET, y) if is_fenced and y == y else y
    board.target = y if inputs.is_classifier else standardised(inputs, TARGET, board.y)
    board.w, board.lot, board.is_late, board.n_issued = w, lot, 0, inputs.n_outputs


@kernel
def teach(d: Driver, credible: float) -> None:
    n_classes = d.inputs.n_outputs * d.inputs.is_classifier
    for at in range(FIRST_ADVICE, d.errors_end, 4):
        measure_errors(d.board.advice, d.board.errors, at, n_classes, credible)
    tell(d, steps.LEARN, d.n_members)


@kernel
def credible_target(d: Driver, prediction: float) -> float:
    """Pull in a regressor's target if its error is wild."""
    board, inputs = d.board, d.inputs
    if inputs.is_classifier:
        return board.target  # type: ignore[no-any-return]
    answer, age = standardised(inputs, TARGET, prediction), float(inputs.now - d.started_at)
    error, peak = tamed(board.target - answer, board.error_peak + 1e-5, age)
    # Between rare events the target stands still, and that is no sign that they have shrunk.
    is_idle = board.y == inputs.previous[TARGET] and inputs.idle[TARGET] > LULL
    board.error_peak = (
        max(board.error_peak, abs(error)) if is_idle else min(peak, widest_error(inputs))
    )
    return answer + error
