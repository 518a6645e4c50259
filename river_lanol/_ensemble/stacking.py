"""The stacker as a forest's last stage: one set of weights for live rows, and one for history."""

from collections.abc import Sequence

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.blending import Blend, blended, learn_blend
from river_lanol._ensemble.board import FIRST_ADVICE, HORIZON, PREDICTION, STACKED, MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math.outliers import FENCE
from river_lanol._math.scalars import clamp, is_skipped
from river_lanol._runtime.access import four, opener, set_four
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part, real
from river_lanol._runtime.lanes import total
from river_lanol._timing.copies import restore_copies
from river_lanol.combiners import _stacking
from river_lanol.combiners._stacking import Stack

# Its members err alike for whole spells, so a forest starts with more trust in the cautious mix.
_LIVE_CANDIDATE_PRIORS = (0.28, 0.44, 0.14, 0.14)
_TEST_WEIGHT = 0.3  # a held row is tested more than once
_INDEPENDENT_WAIT = 6.0  # rows
_MOST_REDUNDANCY = 1000.0
_MOSTLY_ZERO = 0.8
_GAIN_PRIOR, _GAIN_MEMORY = 20.0, 300.0  # targets that are not 0
_SHARE_MEMORY = 20_000.0  # rows
_SETTLED_ROUNDS = 1500  # after which the Kalman step is taken on every other row


class Stacking(MemberState):
    live = part(Stack)
    history = part(Stack)
    blend = part(Blend)
    zero_share = real()  # of the targets
    true_total = real()  # of late, and what the stack made of it
    mixed_total = real()

    @property
    def in_use(self) -> Stack:
        return self.history if self.timing.is_history or not self.live.n_rounds else self.live


_open = opener(Stacking)


@kernel
def _gain(s: Stacking) -> float:
    """Return what makes the predictions of a mostly zero target add up.

    Members guard against wild targets, so on rare claims they all err low.
    """
    prior = _GAIN_PRIOR * s.inputs.mean[TARGET] / (1.0 - s.zero_share)
    if s.zero_share < _MOSTLY_ZERO or min(s.mixed_total, prior) <= 0.0:
        return 1.0
    return min(max((s.true_total + prior) / (s.mixed_total + prior), 0.5), 2.0)


@kernel
def _follow_totals(s: Stacking) -> None:
    board, y, w = s.board, s.board.y, s.board.w
    said = board.outlook[0, STACKED] if board.outlook[0, HORIZON] else board.forecast[0, PREDICTION]
    mixed, n_events = max(said, 0.0) / _gain(s), 1.0 * (y != 0.0)
    s.zero_share += ((y == 0.0) - 1e-6 - s.zero_share) / min(s.age + 10.0, _SHARE_MEMORY)
    if s.timing.is_history and (s.timing.order.is_shuffled or board.is_test):
        # Each row is a fair sample, so the last answers should have the mean of all targets.
        y, w, n_events = s.inputs.mean[TARGET], w / (1.0 - s.zero_share), 1.0
    s.true_total = s.true_total * (1.0 - n_events / _GAIN_MEMORY) + y * w
    s.mixed_total = s.mixed_total * (1.0 - n_events / _GAIN_MEMORY) + mixed * w


@kernel
def _advise(s: Stacking, stack: Stack) -> None:
    board, inputs = s.board, s.inputs
    _stacking.mix(stack, board.advice, FIRST_ADVICE, inputs.n_outputs)
    for output in range(inputs.n_outputs):
        set_four(
            board.advice, (output, s.first_note), four(stack.values, (output, 4 * stack.chunks))
        )
        board.answer[output] = stack.pooled[output]
        if inputs.is_classifier and stack.awake_prior == 0.0 and inputs.all_mass:
            board.answer[output] = inputs.class_masses[output] / inputs.all_mass
    if inputs.is_classifier:
        restore_copies(board.copies, board.answer)
    else:
        origin, apart = stack.origin, 0.0
        for chunk in range(stack.chunks):
            apart += total(stack.shares[chunk] * abs(four(stack.values, (0, 4 * chunk)) - origin))
        board.disagreement = apart * inputs.spread[TARGET]
        board.answer[0] = inputs.centre[TARGET] + inputs.spread[TARGET] * stack.pooled[0]
        if stack.awake_prior == 0.0:
            board.answer[0] = inputs.mean[TARGET]
        board.answer[0] *= _gain(s)
        if board.outlook[0, HORIZON]:
            board.answer[0] = blended(s.blend, board.answer[0])


@kernel
def _judge(s: Stacking, stack: Stack) -> None:
    board, inputs, w, target = s.board, s.inputs, s.board.w, s.board.target
    delay = s.timing.usual_delay
    if not inputs.is_classifier:
        answer = standardised(inputs, TARGET, board.forecast[0, PREDICTION])
        target = answer + clamp(target - answer, FENCE * board.error_peak + 1e-5)
    if board.is_test:
        w *= _TEST_WEIGHT
    elif board.is_late:
        # The rows of one wait have errors in common, so each says less.
        w /= min(1.0 + delay / _INDEPENDENT_WAIT, _MOST_REDUNDANCY) ** 0.6
        _stacking.mix(stack, board.issued, FIRST_ADVICE, board.n_issued)
    said = board.issued if board.is_late else board.advice
    _stacking.judge_candidates(
        stack, said, s.first_note, board.n_issued, target, w, board.error_peak
    )
    is_settled = stack.n_rounds >= _SETTLED_ROUNDS and not s.timing.is_history
    if is_settled and is_skipped(inputs.now):
        return
    _stacking.learn(stack, board.n_issued, target, w, board.error_peak)
    if stack.n_rounds % 4 == 1:
        for chunk in range(stack.chunks):
            trust = stack.shares[chunk] + stack.departures[0, 0, chunk]
            set_four(board.trust, (0, FIRST_ADVICE + 4 * chunk), trust)


@stage
def run_stacking(address: int, step: int, unused: int) -> None:
    s = _open(address)
    stack = s.history if s.timing.is_history else s.live
    if (step == steps.JUDGE or step == steps.CALIBRATE) and s.board.outlook[0, HORIZON]:
        learn_blend(s.blend, s.board.given, s.board.w)
    # Held rows have too few events for the totals, so they serve only where no other row is fair.
    if step == (steps.JUDGE if s.inputs.is_sorted else steps.LEARN) and not s.inputs.is_classifier:
        _follow_totals(s)
    if step == steps.ADVISE:
        _advise(s, stack if stack.n_rounds else s.history)
    elif step == steps.JUDGE:
        if stack.n_rounds == 0 and not s.timing.is_history:
            # Until labels have come for its own advice, a live stack starts from history's.
            stack.candidate_trust[0] = s.history.candidate_trust[0]
            for chunk in range(stack.chunks):
                stack.departures[0, 0, chunk] = s.history.departures[0, 0, chunk]
            _stacking.mix(stack, s.board.advice, FIRST_ADVICE, s.inputs.n_outputs)
        _judge(s, stack)
    elif step == steps.RESET:
        s.zero_share = s.true_total = s.mixed_total = 0.0
        _stacking.begin(s.live)
        _stacking.begin(s.history)


class StackerStage(Member):
    """The stacker over some members, as the engine runs it."""

    code = run_stacking
    name = kind = "stacker"

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members

    def advice(self, task: Task) -> dict[str, float]:
        return {}

    def note_width(self, task: Task) -> int:
        return len(_stacking.CANDIDATE_PRIORS)

    def new_state(self, task: Task) -> Stacking:
        priors = [prior for member in self.members for prior in member.advice(task).values()]
        s = Stacking(chunks=-(-len(priors) // 4), **_stacking.settings(task.is_classifier))
        s.live.set_up(priors)
        s.history.set_up(priors)
        s.live.candidate_priors[0] = s.live.candidate_trust[0] = _LIVE_CANDIDATE_PRIORS
        return s
