"""The stacker as a forest's last stage: one set of weights for live rows, and one for history."""

import math
from collections.abc import Sequence

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import FIRST_ADVICE, MemberState, open_member
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._math.scalars import clamp
from river_lanol._runtime.access import four, opener, set_four
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part
from river_lanol._runtime.lanes import total
from river_lanol.combiners import _stacking
from river_lanol.combiners._stacking import Stack

_TEST_WEIGHT = 0.5  # a held row is tested more than once
_LEAST_NOVELTY = 0.6  # where more rows are repeats, those held out are too few kinds to judge by
_LEAST_AGE = 200  # rows, before a member is found to have failed


class Stacking(MemberState):
    live = part(Stack)
    history = part(Stack)

    @property
    def in_use(self) -> Stack:
        return self.history if self.board.is_history or not self.live.n_rounds else self.live


_open = opener(Stacking)


@kernel
def _advise(s: Stacking, stack: Stack) -> None:
    board, inputs = s.board, s.inputs
    _stacking.mix(stack, board.advice, FIRST_ADVICE, inputs.n_outputs)
    for output in range(inputs.n_outputs):
        set_four(
            board.advice, (output, s.first_note), four(stack.values, (output, 4 * stack.chunks))
        )
        board.answer[output] = stack.pooled[output]
        if stack.awake_prior == 0.0 and inputs.is_classifier and inputs.all_mass:
            board.answer[output] = inputs.class_masses[output] / inputs.all_mass
    if not inputs.is_classifier:
        origin, apart = 0.0, 0.0
        for chunk in range(stack.chunks):
            origin += total(stack.shares[chunk] * four(stack.values, (0, 4 * chunk)))
        for chunk in range(stack.chunks):
            apart += total(stack.shares[chunk] * abs(four(stack.values, (0, 4 * chunk)) - origin))
        board.disagreement = apart * inputs.spread[TARGET]
        board.answer[0] = inputs.centre[TARGET] + inputs.spread[TARGET] * stack.pooled[0]
        if stack.awake_prior == 0.0:
            board.answer[0] = inputs.mean[TARGET]


@kernel
def _judge(s: Stacking, stack: Stack) -> None:
    board, inputs, w, target = s.board, s.inputs, s.board.w, s.board.target
    if board.is_history and board.holdout.novelty < _LEAST_NOVELTY:
        return
    if not inputs.is_classifier:
        answer = standardised(inputs, TARGET, board.doubt[0, steps.PREDICTION])
        target = answer + clamp(target - answer, 1.7 * board.error_peak + 1e-5)
    if board.purpose == steps.TEST:
        w *= _TEST_WEIGHT
    elif board.is_late:
        # The rows of one wait have errors in common, so each says less.
        w /= math.sqrt(1.0 + board.delay / 8.0)
        _stacking.mix(stack, board.issued, FIRST_ADVICE, board.n_issued)
    said = board.issued if board.is_late else board.advice
    _stacking.judge_finalists(
        stack, said, s.first_note, board.n_issued, target, w, board.error_peak
    )
    _stacking.learn(stack, board.n_issued, target, w, board.error_peak)
    if stack.n_rounds % 4 == 1:
        for piece in range(4 * stack.chunks):
            at, chunk, lane = FIRST_ADVICE + piece, piece >> 2, piece & 3
            board.trust[0, at] = stack.shares[chunk, lane] + stack.departures[0, 0, chunk, lane]
            if board.owners[at] and not stack.is_sound[chunk, lane]:
                member = open_member(board.owners[at])
                member.age = 0 if member.age > _LEAST_AGE else member.age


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
        s = Stacking(
            chunks=-(-len(priors) // 4),
            is_classifier=task.is_classifier,
            prior_variance=0.03 if task.is_classifier else 0.045,
            drift=3e-6 if task.is_classifier else 4e-6,
        )
        s.live.set_up(priors)
        s.history.set_up(priors)
        return s
