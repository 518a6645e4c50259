"""Many series at once: each one's level, times effects of the calendar that they share.

It is an additive model of the target's logarithm, so series whose sizes differ a thousandfold
teach each other. A series is a value of the most relevant category, or a pair of the best two.
"""

import math

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.calendar import (
    DAY_OF_YEAR,
    HALF_HOUR,
    PLAIN,
    WEEKDAY,
    is_slot_of_time,
)
from river_lanol._inputs.columns import RARELY, holds_categories
from river_lanol._inputs.relevance import relevance
from river_lanol._inputs.scales import TARGET
from river_lanol._math import buckets, terms
from river_lanol._math.buckets import FIRST_BUCKETS, Buckets
from river_lanol._math.scalars import clamp, followed_noise
from river_lanol._math.terms import Terms
from river_lanol._runtime.access import four, opener, set_four
from river_lanol._runtime.checks import read_numbers
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part, real, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import exp, minimum, scramble
from river_lanol._runtime.saving import public
from river_lanol._runtime.tables import Elastic
from river_lanol._timing.pace import horizon

# The kinds of term. The calendar's have one for each part of it: shared, then by series.
_LEVEL, _COMMON, _PAIR, _SLOPE, _KNOT, _SLOPE_BY_TIME, _CALENDAR = range(7)
_BY_SERIES = _CALENDAR + DAY_OF_YEAR + 1 - HALF_HOUR
# How far each is expected to move the logarithm. From `_SLOPE` on, this is then learned.
_PRIORS = (2.0, 0.1, 0.5, 0.06, 0.3, 0.04, *(0.04, 0.04, 0.04, 0.02), *(0.04, 0.04, 0.04, 0.04))
_N_KINDS = len(_PRIORS)
_PRIOR_RATE = 0.05
_MOST_TERMS = 48
_NOISE_PLACES = 128
_HISTORY_PACE = 0.01
_KEY_MARGIN = 2.0  # how much more relevant a category must be to take over
_LARGEST_FACTOR = 12.0  # in logarithms


class Levels(MemberState):
    elastic = Elastic("buckets", 0.04, FIRST_BUCKETS, 2**16, is_power_of_two=True, yields=True)

    row = part(Terms)
    hashed = part(Buckets)
    origin = real()  # the first target, in logarithms
    least_positive = real()  # added to each target if some are 0
    keys = table(np.int32, 2)  # the columns that name a series, or 0
    series_noises = table(np.float32, _NOISE_PLACES)  # over the usual noise, less 1
    totals = table(np.float32, 2, 4)  # of late: the target's over each model's, and their weight
    first_priors = table(np.float32, _N_KINDS)
    priors = table(np.float32, _N_KINDS, 4)
    term_kinds = scratch(np.int32, _MOST_TERMS)
    term_keys = scratch(np.int32, _MOST_TERMS)
    series = scratch_integer()  # a hash of the row's; -1 while asleep
    logarithms = scratch(np.float32, 1, "lanes")
    lanes = size()

    def shrink(self, room: int) -> None:
        self.hashed.shrink(room)


_open = opener(Levels)


@kernel
def _list_term(s: Levels, kind: int, owner: int, code: float, value: float) -> None:
    i = s.row.n
    if i < _MOST_TERMS:
        key = s.term_keys[i] = buckets.term_key(0, scramble(owner, code))
        s.row.places[i], s.term_kinds[i] = buckets.find_bucket(s.hashed, key), kind
        s.row.values[i], s.row.n = s.priors[kind] * value, i + 1


@kernel
def _list_curve(s: Levels, column: int, z: float, half_hour: float) -> None:
    """Add a piecewise linear effect, as of temperature on demand, and a slope by time of day."""
    knot = math.floor(z)
    _list_term(s, _KNOT, column, knot - 10.0, knot + 1.0 - z)
    _list_term(s, _KNOT, column, knot - 9.0, z - knot)
    _list_term(s, _SLOPE_BY_TIME, column, half_hour + 0.5, z)


@kernel
def _list_terms(s: Levels) -> None:
    inputs, s.row.n = s.inputs, 0
    first, second = min(s.keys[0], inputs.n_columns - 1), min(s.keys[1], inputs.n_columns - 1)
    series = s.series = scramble(first, inputs.raw[first])
    _list_term(s, _LEVEL, series, 0.0, 1.0)
    if first:
        _list_term(s, _COMMON, 0, -1.0, 1.0)
    if second:
        _list_term(s, _PAIR, second, inputs.raw[second], 1.0)
        _list_term(s, _PAIR, series + second, inputs.raw[second], 1.0)
    n_keyed, half_hour = s.row.n, -1.0
    for i in range(inputs.n_values):
        slot, value = int(inputs.row_slots[i]), inputs.row_values[i]
        role = int(inputs.role[slot])
        part = min(role, DAY_OF_YEAR) - HALF_HOUR  # all names of a day share a prior
        if is_slot_of_time(role):
            _list_term(s, _CALENDAR + part, -slot, value, 1.0)
            half_hour = value if role == HALF_HOUR else half_hour
        # A series seldom has rows enough for each day of the year, but does for each weekday.
        if first and (HALF_HOUR <= role < DAY_OF_YEAR or role == WEEKDAY):
            _list_term(s, _BY_SERIES + part, series - slot, value, 1.0)
    if s.row.n == n_keyed and not first:
        s.series = -1
    for column in range(1, inputs.n_columns if s.series >= 0 else 0):
        if inputs.role[inputs.slot_of[column]] == PLAIN and not holds_categories(inputs, column):
            z = clamp(float(inputs.z[column >> 3, column & 7]), 4.0)
            _list_term(s, _SLOPE, column, -1.0, z)
            if half_hour >= 0.0:
                _list_curve(s, column, z, half_hour)


@kernel
def _shift(s: Levels) -> float:
    return s.least_positive if s.inputs.lowest <= 0.0 else 0.0


@kernel
def _advise(s: Levels) -> None:
    inputs, advice, s.series = s.inputs, s.board.advice, -1
    if (
        inputs.negative_share < RARELY
        and s.least_positive
        and not s.timing.order.is_sorted_by_target
    ):
        _list_terms(s)
    if s.series < 0:
        set_four(advice, (0, s.first), ASLEEP)
        return
    set_four(s.logarithms, (0, 0), 0.0)
    terms.add_terms(s.row, s.hashed.weights, s.logarithms, 0, 1)
    # The mean of a target is above what the mean of its logarithm gives.
    factors = exp(minimum(four(s.logarithms, (0, 0)), _LARGEST_FACTOR)) * s.totals[0] / s.totals[1]
    scale = math.exp(s.origin) * inputs.inverse[TARGET]
    origin = (inputs.centre[TARGET] + _shift(s)) * inputs.inverse[TARGET]
    set_four(advice, (0, s.first), minimum(factors * scale - origin, 100.0))


@kernel
def _learn(s: Levels) -> None:
    board, row, y = s.board, s.row, s.board.y
    if y > 0.0 and s.least_positive == 0.0:
        s.least_positive, s.origin = y, math.log(y)
    s.least_positive = min(s.least_positive, y) if y > 0.0 else s.least_positive
    if s.series < 0 or y < 0.0:
        return
    target = clamp(math.log(y + (_shift(s) if y else s.least_positive)) - s.origin, _LARGEST_FACTOR)
    is_known = row.places[0] > 0
    for i in range(row.n):
        row.pulls[i] = 0.0
        if row.places[i] == 0:
            row.places[i] = buckets.claim_bucket(s.hashed, s.term_keys[i])
    said, place = four(s.logarithms, (0, 0)), s.series % _NOISE_PLACES
    error, noise = target - said, row.noise[0] * (1.0 + s.series_noises[place])
    pace = _HISTORY_PACE if horizon(s.timing) == math.inf else 1.0
    kept = 1.0 - minimum(row.drift[0] * noise * (pace / s.first_priors[_LEVEL] ** 2.0), 0.5)
    terms.step_terms(row, s.hashed.weights, 0, error / noise, 1.0 / noise, board.w, kept)
    if is_known:
        for i in range(row.n):
            kind = s.term_kinds[i]
            if kind >= _SLOPE:
                pull = row.pulls[i] * row.values[i] * _PRIOR_RATE
                s.priors[kind] = terms.nudged(s.priors[kind], pull, s.age)
        excess = min(error[0] * error[0] / row.noise[0, 0], 30.0) - 0.98
        s.series_noises[place] += (excess - s.series_noises[place]) * 0.05
        row.noise[0] = followed_noise(row.noise[0], error + 1e-3, board.w, float(s.age))
        s.totals[0] += (math.exp(target) - s.totals[0]) * 0.002
        s.totals[1] += (exp(minimum(said, target + 1.0)) - s.totals[1]) * 0.002
    buckets.make_room(s.hashed, row.n)


@kernel
def _choose_keys(s: Levels) -> None:
    inputs = s.inputs
    for rank in range(2):
        best, chosen = -math.inf, 0
        for column in range(1, inputs.n_columns):
            if holds_categories(inputs, column) and (rank == 0 or column != s.keys[0]):
                worth = max(relevance(inputs, inputs.slot_of[column]), 1e-9)
                worth *= _KEY_MARGIN if column == s.keys[rank] else 1.0
                if worth > best:
                    best, chosen = worth, column
        s.keys[rank] = chosen


@stage
def run_levels(address: int, step: int, unused: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        _advise(s)
    elif step == steps.LEARN:
        _learn(s)
    elif step == steps.REVIEW and s.board.is_rated:
        _choose_keys(s)
    elif step == steps.RESET:
        buckets.clear_buckets(s.hashed)
        s.least_positive, s.row.noise[0] = 0.0, 0.05
        s.totals[0] = s.totals[1] = 1.0
        for kind in range(_N_KINDS):
            s.priors[kind] = s.first_priors[kind]
        for place in range(_NOISE_PLACES):
            s.series_noises[place] = 0.0


@public("river_lanol.members")
class Series(Member):
    """For a regressor: each series' level, times effects of the calendar and of numeric features.

    It speaks where the target has never been negative, and rows have a date or a category.

    Parameters
    ----------
    drifts
        Up to four models, one for each: how far a level moves from one of its rows to the next, as
        a variance over that of the noise.
    """

    code = run_levels

    def __init__(self, drifts: tuple[float, ...] = (0.001, 0.08)) -> None:
        self.drifts = read_numbers("drifts", drifts, 0.0, 100.0)
        if len(drifts) > 4:
            raise ValueError(f"drifts takes up to four numbers, not {len(drifts)}.")

    def advice(self, task: Task) -> dict[str, float]:
        return {} if task.is_classifier else {f"Series {i}": 0.04 for i in range(len(self.drifts))}

    def new_state(self, task: Task) -> Levels:
        s = Levels(buckets=FIRST_BUCKETS, n_buckets=FIRST_BUCKETS, terms=_MOST_TERMS, lanes=4)
        s.row.drift[0], s.first_priors[:] = np.resize(self.drifts, 4), _PRIORS
        return s
