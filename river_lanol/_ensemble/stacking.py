"""The stacker as a forest's last stage: one set of weights for live rows, and one for history."""

from collections.abc import Sequence

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import FIRST_ADVICE, MemberState, open_member
from river_lanol._ensemble.member import Member, Task
from river_lanol._ensemble.small_series import SmallSeries, begin_lean, leaned, learn_lean
from river_lanol._inputs.copies import restore_copies
from river_lanol._inputs.order import has_runs
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math.outliers import FENCE
from river_lanol._math.scalars import clamp, is_skipped
from river_lanol._runtime.access import four, opener, set_four
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part, real
from river_lanol._runtime.lanes import total
from river_lanol.combiners import _stacking
from river_lanol.combiners._stacking import Stack

# Its members err alike for whole spells, so a forest starts with more trust in the cautious mix.
_LIVE_FINALIST_PRIORS = (0.28, 0.44, 0.14, 0.14)
_TEST_WEIGHT = 0.3  # a held row is tested more than once
_LEAST_NOVELTY = 0.6  # where more rows are repeats, those held out are too few kinds to judge by
_INDEPENDENT_WAIT = 6.0  # rows
_PATIENT_WAIT = 200.0
_MOST_REDUNDANCY = 1000.0
_MOST_STALENESS = 40.0
_MOST_DOUBT = 0.3
_MOSTLY_ZERO = 0.8
_GAIN_LEAN, _GAIN_MEMORY = 20.0, 300.0  # targets that are not 0
_SHARE_MEMORY = 20_000.0  # rows
_SETTLED_ROUNDS = 1500  # after which the Kalman step is taken on every other row
_LEAST_AGE = 200  # rows, before a member is found to have failed,
_LEAST_WAITS = 3.0  # and waits, since until then it is judged by what it advised when new


class Stacking(MemberState):
    version = 2

    live = part(Stack)
    history = part(Stack)
    small = part(SmallSeries)
    most_doubt = real()  # see `_doubt`
    zero_share = real()  # of the targets
    true_total = real()  # of late, and what the stack made of it
    mixed_total = real()

    def verify(self) -> None:
        if self.small.first_piece + self.small.n_pieces > self.live.pieces:
            raise ValueError("the stacker leans on advice that it does not have")

    @property
    def in_use(self) -> Stack:
        return self.history if self.board.is_history or not self.live.n_rounds else self.live


_open = opener(Stacking)


@kernel
def _gain(s: Stacking) -> float:
    """Return what makes the predictions of a mostly zero target add up.

    Members guard against wild targets, so on rare claims they all err low.
    """
    if s.zero_share < _MOSTLY_ZERO or s.mixed_total <= 0.0:
        return 1.0
    lean = _GAIN_LEAN * s.inputs.mean[TARGET] / (1.0 - s.zero_share)
    return min(max((s.true_total + lean) / (s.mixed_total + lean), 0.5), 2.0)


@kernel
def _follow_totals(s: Stacking) -> None:
    board = s.board
    kept = 1.0 - (board.y != 0.0) / _GAIN_MEMORY
    mixed = max(board.doubt[0, steps.PREDICTION], 0.0) / _gain(s)
    s.true_total = s.true_total * kept + board.y * board.w
    s.mixed_total = s.mixed_total * kept + mixed * board.w
    s.zero_share += ((board.y == 0.0) - 1e-6 - s.zero_share) / min(s.age + 10.0, _SHARE_MEMORY)


@kernel
def _doubt(s: Stacking, stack: Stack) -> float:
    """Return how far a classifier's answer moves to the class frequencies.

    Until labels come for its own advice, it has been tested only within the rows seen. Where
    classes come in runs, that makes it too sure of a row that lies a long wait ahead.
    """
    board = s.board
    if stack.awake_prior == 0.0:
        return 1.0
    if s.live.n_rounds or not has_runs(board.order):
        return 0.0
    return s.most_doubt * board.usual_delay / (board.usual_delay + s.inputs.now)  # type: ignore[no-any-return]


@kernel
def _advise(s: Stacking, stack: Stack) -> None:
    board, inputs = s.board, s.inputs
    _stacking.mix(stack, board.advice, FIRST_ADVICE, inputs.n_outputs)
    doubt = _doubt(s, stack) if inputs.is_classifier and inputs.all_mass else 0.0
    for output in range(inputs.n_outputs):
        set_four(
            board.advice, (output, s.first_note), four(stack.values, (output, 4 * stack.chunks))
        )
        board.answer[output] = stack.pooled[output]
        if doubt:
            frequency = inputs.class_masses[output] / inputs.all_mass
            board.answer[output] = stack.pooled[output] * (1.0 - doubt) + frequency * doubt
    if inputs.is_classifier:
        restore_copies(board.copies, board.answer)
    else:
        origin, apart = stack.origin, 0.0
        for chunk in range(stack.chunks):
            apart += total(stack.shares[chunk] * abs(four(stack.values, (0, 4 * chunk)) - origin))
        board.disagreement = apart * inputs.spread[TARGET]
        answer = leaned(s.small, stack.values, stack.pooled[0])
        board.answer[0] = inputs.centre[TARGET] + inputs.spread[TARGET] * answer
        if stack.awake_prior == 0.0:
            board.answer[0] = inputs.mean[TARGET]
        if inputs.lowest == 0.0:
            board.answer[0] *= _gain(s)


@kernel
def _judge(s: Stacking, stack: Stack) -> None:
    board, inputs, w, target = s.board, s.inputs, s.board.w, s.board.target
    if board.is_history and board.holdout.novelty < _LEAST_NOVELTY:
        return
    if inputs.lowest == 0.0 and not inputs.is_classifier:
        _follow_totals(s)
    if not inputs.is_classifier:
        answer = standardised(inputs, TARGET, board.doubt[0, steps.PREDICTION])
        target = answer + clamp(target - answer, FENCE * board.error_peak + 1e-5)
    if board.purpose == steps.TEST:
        w *= _TEST_WEIGHT
    elif board.is_late:
        # The rows of one wait have errors in common, so each says less.
        w /= min(1.0 + board.usual_delay / _INDEPENDENT_WAIT, _MOST_REDUNDANCY) ** 0.6
        _stacking.mix(stack, board.issued, FIRST_ADVICE, board.n_issued)
    learn_lean(s.small, stack.values, stack.pooled[0], target, w)
    stack.patience = 1.0 + board.usual_delay / _PATIENT_WAIT
    said = board.issued if board.is_late else board.advice
    # A finalist that led in the last wait says little of the next, where a level wanders.
    staleness = (
        0.0 if inputs.is_classifier else min(board.usual_delay, _MOST_STALENESS) * board.is_late
    )
    _stacking.judge_finalists(
        stack, said, s.first_note, board.n_issued, target, w / (1.0 + staleness), board.error_peak
    )
    is_settled = stack.n_rounds >= _SETTLED_ROUNDS and not board.is_history
    if is_settled and is_skipped(inputs.now) and not _stacking.is_telling(stack):
        return
    _stacking.learn(stack, board.n_issued, target, w, board.error_peak)
    if stack.n_rounds % 4 == 1:
        least_age = _LEAST_AGE + _LEAST_WAITS * board.usual_delay
        for piece in range(4 * stack.chunks):
            at, chunk, lane = FIRST_ADVICE + piece, piece >> 2, piece & 3
            board.trust[0, at] = stack.shares[chunk, lane] + stack.departures[0, 0, chunk, lane]
            if board.owners[at] and _stacking.has_failed(stack, chunk, lane):
                member = open_member(board.owners[at])
                member.age = 0 if member.age > least_age else member.age


@stage
def run_stacking(address: int, step: int, unused: int) -> None:
    s = _open(address)
    stack = s.history if s.board.is_history else s.live
    if step == steps.ADVISE:
        _advise(s, stack if stack.n_rounds else s.history)
    elif step == steps.JUDGE:
        if stack.n_rounds == 0 and not s.board.is_history:
            # Until labels have come for its own advice, a live stack starts from history's.
            stack.finalist_trust[0] = s.history.finalist_trust[0]
            for chunk in range(stack.chunks):
                stack.departures[0, 0, chunk] = s.history.departures[0, 0, chunk]
            _stacking.mix(stack, s.board.advice, FIRST_ADVICE, s.inputs.n_outputs)
        _judge(s, stack)
    elif step == steps.RESET:
        s.zero_share = s.true_total = s.mixed_total = 0.0
        begin_lean(s.small)
        _stacking.begin(s.live)
        _stacking.begin(s.history)


class StackerStage(Member):
    """The stacker over some members, as the engine seats it."""

    code = run_stacking
    name = kind = "stacker"

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members

    def advice(self, task: Task) -> dict[str, float]:
        return {}

    def note_width(self, task: Task) -> int:
        return len(_stacking.FINALIST_PRIORS)

    def new_state(self, task: Task) -> Stacking:
        priors = [prior for member in self.members for prior in member.advice(task).values()]
        s = Stacking(chunks=-(-len(priors) // 4), **_stacking.settings(task.is_classifier))
        s.most_doubt = _MOST_DOUBT
        s.live.set_up(priors)
        s.history.set_up(priors)
        s.live.finalist_priors[0] = s.live.finalist_trust[0] = _LIVE_FINALIST_PRIORS
        first = 0
        for member in self.members:
            if member.errs_relatively:
                s.small.first_piece, s.small.n_pieces = first, len(member.advice(task))
            first += len(member.advice(task))
        return s
