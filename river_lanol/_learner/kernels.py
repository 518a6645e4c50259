"""One row's way through a single net, its experts and its combiner."""

import numpy as np

from river_lanol._inputs.columns import is_due_rating, observe_row, rate_columns, read_columns
from river_lanol._inputs.rows import INTERVAL, LEARN, PREDICT, Rows, open_rows
from river_lanol._inputs.scales import TARGET, believed, relative_weight
from river_lanol._learner import intervals
from river_lanol._net.balls import clear_nets, per_ball, route, set_metric
from river_lanol._net.growth import grow, plan_growth
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import entry, kernel
from river_lanol._runtime.tables import integer, scratch, size
from river_lanol.combiners import _mixer
from river_lanol.experts import _dispatch
from river_lanol.experts._dispatch import Experts

# With River models as experts, Python asks them between ROUTE and PREDICT.
ROUTE = 16


class Learner(Experts, _mixer.Mixer, intervals.Intervals):
    """Everything that a single net's learner has learned."""

    hosted = size()  # experts in a ball
    weights_are_absolute = integer(at_most=1)
    ledger = per_ball(np.float64, "hosted", _mixer.LEDGER)
    n_awake = scratch(np.int64, 2)  # levels, and experts that answered
    seats = scratch(np.int64, "awake")  # each answering expert's 4 * level + lane

    def verify(self) -> None:
        super().verify()
        if (
            self.nets != 1
            or not 1 <= self.hosted <= 4
            or self.awake < (self.depth + 1) * self.hosted
        ):
            raise ValueError("the combiner does not fit the net")


open_learner = opener(Learner)


@kernel
def _combine(s: Learner, rows: Rows, row: int) -> None:
    """Seat the awake experts, weigh them and write the row's answers."""
    n = 0
    for level in range(s.n_awake[0]):
        for lane in range(s.hosted):
            if s.advice[0, level, 0, lane] == s.advice[0, level, 0, lane]:  # NaN sleeps
                if level < s.path_length[0]:
                    s.hand[n] = s.ledger[s.path[0, level], lane]
                else:
                    _mixer.fresh(s, n, max(n - s.hosted, -1), s.horizon_priors[0, lane])
                s.seats[n] = 4 * level + lane
                n += 1
    s.n_awake[1] = n
    if n:
        _mixer.weigh(s, n)
    for output in range(s.n_outputs):
        answer = 0.0 if n else _dispatch.fallback(s, output)
        for i in range(n):
            answer += s.shares[i] * s.advice[0, s.seats[i] >> 2, output, s.seats[i] & 3]
        rows.answers[row, output] = min(answer, 1.0) if s.is_classifier else answer


@kernel
def _learn_weights(s: Learner, y: float, w: float) -> None:
    """Update the combiner on the path as it was, grow the path, and store the ledger's rows."""
    n, stored = s.n_awake[1], s.path_length[0]
    if n and y == y:
        output = int(y) if s.is_classifier else 0
        for i in range(n):
            s.forecasts[i] = s.advice[0, s.seats[i] >> 2, output, s.seats[i] & 3]
        _mixer.update(s, n, 1.0 if s.is_classifier else y, w)
    for i in range(n):
        if s.seats[i] >> 2 < stored:
            s.ledger[s.path[0, s.seats[i] >> 2], s.seats[i] & 3] = s.hand[i]
    plan_growth(s, 0, y)
    grow(s, 0, y, w)
    for level in range(s.path_kept[0], s.path_length[0]):
        for lane in range(s.hosted):
            if level:
                s.hand[n] = s.ledger[s.path[0, level - 1], lane]
            _mixer.fresh(s, n, n if level else -1, s.horizon_priors[0, lane])
            s.ledger[s.path[0, level], lane] = s.hand[n]
    for i in range(n):
        # The paper's new balls were awake, so they have a round behind them.
        if stored <= s.seats[i] >> 2 < s.path_length[0]:
            s.ledger[s.path[0, s.seats[i] >> 2], s.seats[i] & 3] = s.hand[i]


@entry
def run_learner(address: int, rows_address: int, n_rows: int, mode: int) -> None:
    s, rows = open_learner(address), open_rows(rows_address)
    for row in range(n_rows):
        if mode & ROUTE or (mode & PREDICT and s.expert_rule != _dispatch.RIVER):
            read_columns(s, rows, row)
            route(s, 0)
            s.n_awake[0] = s.depth if s.is_euclidean else s.path_length[0]
            if s.expert_rule == _dispatch.NOBODY:
                s.n_awake[0] = 0
        if mode & PREDICT:
            _dispatch.advise(s, s.n_awake[0])
            _combine(s, rows, row)
        learns = mode & LEARN and rows.weights[row] > 0.0
        if s.now == 0 and learns:
            intervals.begin_intervals(s)
        if not s.is_classifier and (learns or mode & INTERVAL):
            intervals.write_interval(s, rows, row, 0.0)
        if not learns:
            continue

        w, y = rows.weights[row], rows.targets[row]
        if not s.weights_are_absolute:
            w = relative_weight(s, w)
        is_fenced = not s.is_classifier and not s.target_is_bounded
        if is_fenced and y == y:
            y = believed(s, TARGET, y)
        _learn_weights(s, y, w)
        if y == y:
            _dispatch.learn(s, y, w)
            if not s.is_classifier:
                intervals.learn_interval(s, rows, row, y, 0.0, w, mode)
        if observe_row(s, rows, row, y, w) and is_fenced and not s.is_euclidean:
            clear_nets(s)
            intervals.begin_intervals(s)
        if s.n_changes[0]:
            _dispatch.reframe(s)
        if not s.is_euclidean and is_due_rating(s):
            rate_columns(s)
            set_metric(s, 0)
