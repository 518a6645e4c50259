"""The paper's learner: route a row, ask the experts on its path, and let a combiner weigh them."""

import math

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, PREDICTION
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._net.balls import MASS, clear_nets, per_ball, route, set_metric
from river_lanol._net.growth import grow, plan_growth
from river_lanol._net.hosting import Experts
from river_lanol._runtime.access import four, opener, set_four
from river_lanol._runtime.compiling import call_stage, kernel, stage
from river_lanol._runtime.fields import integer, part, scratch, scratch_integer, size
from river_lanol._runtime.lanes import above, minimum
from river_lanol._runtime.tables import Elastic
from river_lanol._timing.pace import rehearsals
from river_lanol.combiners import _mixer

_LEAST_PROBABILITY = 0.002  # as a member, whose advice is a logit
_BALL_MEMORY = 60.0  # rows, of a ball's error
_BALL_PRIOR_ROWS = 8.0


class Paths(Experts):
    mixer = part(_mixer.Mixer)
    hosted = size()  # experts in a ball
    awake = size()
    notes_advice = integer(at_most=1)  # so that its combiner can judge that as it was given
    standings = per_ball(np.float64, "hosted", _mixer.LEDGER)
    ball_errors = per_ball(np.float64)
    own_address = scratch_integer()
    route_code = scratch_integer()  # 0 to follow the nearest child
    n_experts = scratch_integer()  # the experts that answered, in the net at hand
    experts = scratch(np.int64, "awake")  # each one's 4 * level + lane
    blended = scratch(np.float64, "outputs")
    has_own_answer = scratch_integer()  # from a combiner that runs in Python
    own_answer = scratch(np.float64, "outputs")

    @property
    def elastic(self) -> Elastic:  # type: ignore[override]
        """Stored rows teach more than the same bytes of balls would."""
        if self.has_neighbours and self.is_alone:
            return Elastic("balls", share=0.1, least=16)
        return Elastic("balls", share=None, least=4)  # a River model in each can be large

    def verify(self) -> None:
        super().verify()
        if self.hosted > 4 or not self.mixer.awake == self.awake >= (self.depth + 1) * self.hosted:
            raise ValueError("the combiner does not fit the net")


open_paths = opener(Paths)


@kernel
def _tell_experts(s: Paths, step: int, net: int) -> None:
    s.n_awake = s.depth if s.inputs.is_euclidean else s.path_length[net]
    if s.expert_code:
        call_stage(s.expert_code, s.own_address, step, net)


@kernel
def _gather(s: Paths, net: int) -> None:
    """Hand the awake experts to the combiner, and have it weigh them."""
    # A ball's first expert remembers longest. The others would repeat the last of ordered rows.
    n, n_lanes = 0, min(s.hosted, 1 + s.has_neighbours) if rehearsals(s.timing) else s.hosted
    for level in range(s.depth if s.inputs.is_euclidean else s.path_length[net]):
        for lane in range(n_lanes):
            if s.advice[net, level, 0, lane] == s.advice[net, level, 0, lane]:  # NaN sleeps
                if level < s.path_length[net]:
                    s.mixer.hand[n] = s.standings[s.path[net, level], lane]
                else:
                    _mixer.fresh(s.mixer, n, max(n - s.hosted, -1), s.horizon_priors[0, lane])
                s.experts[n] = 4 * level + lane
                n += 1
    s.n_experts = n
    if n:
        _mixer.weigh(s.mixer, n)


@kernel
def _note_column(s: Paths, net: int, level: int) -> int:
    return s.first_note + (net * s.depth + level) * s.hosted  # type: ignore[no-any-return]


@kernel
def _note_advice(s: Paths, net: int) -> None:
    inputs = s.inputs
    centre, inverse = (0.0, 1.0) if inputs.is_classifier else (inputs.centre[0], inputs.inverse[0])
    for output in range(inputs.n_outputs):
        for level in range(s.depth):
            advice = s.horizons[0]
            if level < s.path_length[net]:
                advice = (s.advice[net, level, output] - centre) * inverse
            else:
                advice = above(advice, -1.0) * ASLEEP
            set_four(s.board.advice, (output, _note_column(s, net, level)), minimum(advice, ASLEEP))


@kernel
def _recall_advice(s: Paths, net: int) -> None:
    """Put the advice as it was given in place of today's, for the label's output."""
    inputs, board = s.inputs, s.board
    centre, spread = (0.0, 1.0) if inputs.is_classifier else (inputs.centre[0], inputs.spread[0])
    output = int(board.y) if inputs.is_classifier else 0
    for level in range(s.path_length[net]):
        issued = four(board.issued, (output, _note_column(s, net, level)))
        for lane in range(s.hosted):
            s.advice[net, level, output, lane] = centre + spread * issued[lane]
            if issued[lane] == ASLEEP:
                s.advice[net, level, 0, lane] = math.nan


@kernel
def _post_local_error(s: Paths, net: int) -> None:
    error = s.board.usual_error
    for level in range(s.path_length[net]):
        ball = s.path[net, level]
        mass = min(s.tally[ball, MASS], _BALL_MEMORY)
        error += (s.ball_errors[ball] - error) * (mass / (mass + _BALL_PRIOR_ROWS))
    s.board.local_error += error
    s.board.n_local_errors += 1


@kernel
def _fallback(s: Paths, output: int) -> float:
    """Answer when no expert does: the running mean, or a class's frequency."""
    inputs = s.inputs
    if not inputs.is_classifier:
        return float(inputs.mean[TARGET] if inputs.all_mass else s.prior_mean)
    if inputs.all_mass == 0.0:
        return float(1.0 / inputs.n_outputs)
    return float(inputs.class_masses[output] / inputs.all_mass)


@kernel
def advise_paths(s: Paths, is_heard: bool) -> None:
    """Route the row, and answer with the mean of the nets that have experts."""
    inputs, board, n_answering = s.inputs, s.board, 0
    for net in range(s.nets):
        if s.route_code:
            call_stage(s.route_code, s.own_address, net, 0)
        else:
            route(s, net)
        if not inputs.is_classifier:
            _post_local_error(s, net)
    for output in range(inputs.n_outputs):
        s.blended[output] = 0.0
    for net in range(s.n_mixed):
        _tell_experts(s, steps.ADVISE, net)
        _gather(s, net)
        n_answering += s.n_experts > 0
        for output in range(inputs.n_outputs):
            answer = 0.0
            for i in range(s.n_experts):
                answer += (
                    s.mixer.shares[i] * s.advice[net, s.experts[i] >> 2, output, s.experts[i] & 3]
                )
            s.blended[output] += answer
        if s.notes_advice and is_heard:
            _note_advice(s, net)
    for output in range(inputs.n_outputs):
        answer = s.blended[output] / n_answering if n_answering else _fallback(s, output)
        answer = s.own_answer[output] if s.has_own_answer else answer
        if s.is_alone:
            board.answer[output] = min(answer, 1.0) if inputs.is_classifier else answer
        elif inputs.is_classifier:
            board.advice[output, s.first] = math.log(answer + _LEAST_PROBABILITY)
        else:
            board.advice[0, s.first] = standardised(inputs, TARGET, answer)


@kernel
def judge_paths(s: Paths) -> None:
    """Update the combiner of each net on its path as it is."""
    inputs, board = s.inputs, s.board
    output = int(board.y) if inputs.is_classifier else 0
    for net in range(s.n_mixed):
        is_recalled = board.is_late and s.notes_advice
        if is_recalled:
            _recall_advice(s, net)
        if is_recalled or s.n_mixed > 1:
            _gather(s, net)
        for i in range(s.n_experts):
            s.mixer.forecasts[i] = s.advice[net, s.experts[i] >> 2, output, s.experts[i] & 3]
        if s.n_experts:
            _mixer.update(s.mixer, s.n_experts, 1.0 if inputs.is_classifier else board.y, board.w)
        _store_standings(s, net, 0)


@kernel
def _store_standings(s: Paths, net: int, first_level: int) -> None:
    for i in range(s.n_experts):
        if first_level <= s.experts[i] >> 2 < s.path_length[net]:
            s.standings[s.path[net, s.experts[i] >> 2], s.experts[i] & 3] = s.mixer.hand[i]


@kernel
def _open_standings(s: Paths, net: int) -> None:
    mixer, spare = s.mixer, s.awake - 1
    for level in range(s.path_kept[net], s.path_length[net]):
        for lane in range(s.hosted):
            if level:
                mixer.hand[spare] = s.standings[s.path[net, level - 1], lane]
            _mixer.fresh(mixer, spare, spare if level else -1, s.horizon_priors[0, lane])
            s.standings[s.path[net, level], lane] = mixer.hand[spare]
    if s.inputs.is_euclidean:  # the paper's new balls were awake, so they have a round behind them
        _store_standings(s, net, s.path_kept[net])


@kernel
def learn_paths(s: Paths) -> None:
    """Grow the nets, and teach the experts on the grown paths."""
    board, y, w = s.board, s.board.y, s.board.w
    error = abs(y - board.forecast[0, PREDICTION]) if s.inputs.now and y == y else 0.0
    for net in range(s.nets):
        plan_growth(s, net, y, s.is_alone * s.hosted > 0 and not s.inputs.is_classifier)
    for net in range(s.nets):
        grow(s, net, y, w)
        for level in range(0 if s.inputs.is_classifier else s.path_length[net]):
            ball = s.path[net, level]
            rate = w / min(s.tally[ball, MASS], _BALL_MEMORY + w)
            s.ball_errors[ball] = s.ball_errors[ball] * (1.0 - rate) + error * rate
        if net < s.n_mixed:
            _open_standings(s, net)
            _tell_experts(s, steps.LEARN, net)


@kernel
def take_step(s: Paths, step: int, is_heard: int) -> None:
    if step == steps.ADVISE:
        advise_paths(s, is_heard == 1)
    elif step == steps.JUDGE:
        judge_paths(s)
    elif step == steps.REHEARSE:
        s.path_kept[0] = s.path_length[0]  # an old row opens no ball, and counts in none
        _tell_experts(s, step, 0)
    elif step == steps.LEARN:
        learn_paths(s)
    elif step == steps.REFRAME:
        _tell_experts(s, steps.REFRAME, 0)
    elif step == steps.RESET:
        clear_nets(s)
        _tell_experts(s, steps.RESET, 0)
        s.mixer.mix_scale = s.mixer.mix_recurring = s.mixer.mix_record = 0.0
        s.mixer.mix_updates = 0
    elif step == steps.REVIEW and s.board.is_rated:
        _tell_experts(s, steps.REVIEW, 0)
        for net in range(0 if s.inputs.is_euclidean else s.nets):
            set_metric(s, net)


@stage
def run_paths(address: int, step: int, is_heard: int) -> None:
    take_step(open_paths(address), step, is_heard)
