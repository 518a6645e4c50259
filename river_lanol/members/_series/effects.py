"""What series share: the effects of the calendar, of offers, prices and weather.

An effect is the logarithm of a factor, and a sum of hashed terms. Each term has two weights: the
one that is being learned, and the one that it had before the period in which it was last taught.
That period's rows get the earlier one. Otherwise a term that names a date would soak up whatever
the date did to all series, and seem to have foreseen it.
"""

import math

import numpy as np

from river_lanol._inputs.calendar import (
    HALF_HOUR,
    HOUR_OF_WEEK,
    MONTH,
    MOVABLE_DAY,
    PLAIN,
    is_slot_of_time,
)
from river_lanol._math import buckets, terms
from river_lanol._math.buckets import Buckets
from river_lanol._math.scalars import clamp
from river_lanol._math.terms import CERTAINTY, WEIGHT, Terms
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import part, scratch, scratch_integer, table
from river_lanol._runtime.lanes import Vector, minimum, scramble
from river_lanol.members._series.key import MOST_KEYS, Key
from river_lanol.members._series.spacing import DAY, WEEK

_TIME_OF_WEEK, _MONTH, _OWN_MONTH, _HOLIDAY, _CATEGORY = range(5)  # the kinds of term
_SLOPE, _OWN_SLOPE, _KNOT, _SLOPE_BY_TIME, _SHOCK = range(5, 10)
# How far each moves the logarithm, in each lane.
PRIORS = (
    (0.1, 0.02, 0.0, 0.0),
    (0.05, 0.04, 0.0, 0.0),
    (0.03, 0.005, 0.0, 0.0),
    (0.02, 0.005, 0.0, 0.0),
    *((prior,) * 4 for prior in (0.05, 0.12, 0.03, 0.06, 0.02)),
    (0.0, 0.02, 0.1, 0.1),
)
MOST_TERMS = 64
_LEARNED, _EARLIER = range(2)  # as outputs; the certainty of the second holds the period
_CLOCK = 2**24 - 1  # a float32 holds a period up to here
_PRIOR_PATIENCE, _LARGEST_PRIOR = 5.0, 0.5
_FEW = 30  # series
_DRIFT = 6e-5  # the share of its certainty that a weight loses in a period
_REDUNDANCY = 6.0  # the rows of one day say less than their errors suggest, being alike


class Effects(Key):
    row = part(Terms)
    hashed = part(Buckets)
    holiday_prior = table(np.float32, 1, 4)  # which is learned
    priors = scratch(np.float32, len(PRIORS), 4)
    holidays = scratch(np.float32, 1, 4)  # their part of the effects
    term_keys = scratch(np.int32, MOST_TERMS)
    n_owners = scratch_integer()
    owners = scratch(np.int64, MOST_KEYS)  # the key's values, as hashes
    effects = scratch(np.float32, 1, 4)


@kernel
def begin_effects(s: Effects) -> None:
    buckets.clear_buckets(s.hashed)
    s.row.noise[0], s.holiday_prior[0] = 1.0, s.priors[_HOLIDAY]


@kernel
def _list_term(s: Effects, kind: int, owner: int, code: float, value: float) -> None:
    i = s.row.n
    if i < MOST_TERMS:
        key = s.term_keys[i] = buckets.term_key(0, scramble(owner, code))
        at = s.row.places[i] = buckets.find_bucket(s.hashed, key)
        s.row.values[i] = (s.holiday_prior[0] if kind == _HOLIDAY else s.priors[kind]) * value
        is_taught = s.hashed.weights[at, _EARLIER, CERTAINTY, 0] == s.period & _CLOCK
        weight = s.hashed.weights[at, _EARLIER if is_taught else _LEARNED, WEIGHT]
        s.effects[0], s.row.n = s.effects[0] + s.row.values[i] * weight, i + 1


@kernel
def _is_key(s: Effects, slot: int) -> bool:
    for k in range(s.n_keys):
        if s.inputs.name_code[slot] == s.key_names[k]:
            return True
    return False


@kernel
def _list_calendar(s: Effects, slot: int, role: int, value: float) -> None:
    if role == MONTH:
        _list_term(s, _MONTH, -slot, value, 1.0)
        if s.n_owners > 1 or s.step <= DAY:  # or else that is the series' own season
            for k in range(s.n_owners):
                _list_term(s, _OWN_MONTH, s.owners[k] - slot, value, 1.0)
    elif role < MONTH:
        if s.step < DAY or (role == HOUR_OF_WEEK and s.step < WEEK):
            _list_term(s, _TIME_OF_WEEK, -slot, value, 1.0)
    elif s.step <= WEEK or role == MOVABLE_DAY:  # which tells a month's weekdays
        before = s.effects[0]
        _list_term(s, _HOLIDAY, -slot, value, 1.0)
        s.holidays[0] += s.effects[0] - before


@kernel
def _list_number(s: Effects, slot: int, z: float, half_hour: float) -> None:
    """Add a slope, a piecewise linear curve, and slopes by the key and by the time of day."""
    knot = math.floor(z)
    _list_term(s, _SLOPE, slot, -1.0, z)
    _list_term(s, _KNOT, slot, knot - 10.0, knot + 1.0 - z)
    _list_term(s, _KNOT, slot, knot - 9.0, z - knot)
    if half_hour >= 0.0:
        _list_term(s, _SLOPE_BY_TIME, slot, half_hour + 0.5, z)
    for k in range(s.n_owners):
        _list_term(s, _OWN_SLOPE, s.owners[k] + slot, -1.0, z)


@kernel
def read_effects(s: Effects) -> None:
    inputs, s.row.n, s.n_owners, half_hour = s.inputs, 0, 0, -1.0
    s.effects[0] = s.holidays[0] = 0.0
    for i in range(inputs.n_values):
        slot, value = int(inputs.row_slots[i]), inputs.row_values[i]
        if _is_key(s, slot) and s.n_owners < MOST_KEYS:
            s.owners[s.n_owners], s.n_owners = scramble(slot, value), s.n_owners + 1
        elif inputs.role[slot] == HALF_HOUR and s.step < DAY:
            half_hour = value
    for i in range(inputs.n_values):  # first, since a wide row's terms do not all fit
        slot = int(inputs.row_slots[i])
        if is_slot_of_time(inputs.role[slot]):
            _list_calendar(s, slot, int(inputs.role[slot]), inputs.row_values[i])
    for i in range(inputs.n_values):
        slot, value = int(inputs.row_slots[i]), inputs.row_values[i]
        role, column = int(inputs.role[slot]), int(inputs.column_of[slot])
        if role != PLAIN or _is_key(s, slot) or inputs.name_code[slot] == s.time_names[0]:
            continue
        if inputs.is_category[slot]:
            _list_term(s, _CATEGORY, slot, value, 1.0)
        elif column:
            _list_number(s, slot, clamp(float(inputs.z[column >> 3, column & 7]), 4.0), half_hour)


@kernel
def _list_shock(s: Effects) -> None:
    """Add a term that lasts one period, or a feature's would take up what it did to all series."""
    _list_term(s, _SHOCK, 0, 0.0, 1.0)
    at, weights = s.row.places[s.row.n - 1], s.hashed.weights
    if weights[at, _EARLIER, CERTAINTY, 0] != s.period & _CLOCK and s.row.n < MOST_TERMS:
        weights[at, _LEARNED, WEIGHT] = weights[at, _LEARNED, CERTAINTY] = 0.0


@kernel
def learn_effects(s: Effects, miss: Vector, slope: Vector, w: float) -> None:
    """Take a Kalman step. `slope` is how far `miss` falls as the effect rises."""
    row, weights = s.row, s.hashed.weights
    # The holidays' prior rises if what was known of this date fell short.
    pull = s.holidays[0] * slope * miss / (row.noise[0] * (_PRIOR_PATIENCE * s.n_series))
    s.holiday_prior[0] = minimum(terms.nudged(s.holiday_prior[0], pull, 0), _LARGEST_PRIOR)
    if s.step < DAY:  # a day's first hours tell of its others, which no forecast from before knows
        s.holiday_prior[0] = minimum(s.holiday_prior[0], s.priors[_HOLIDAY])
    miss += slope * s.effects[0]
    if s.n_series > _FEW:
        _list_shock(s)
    for i in range(row.n):
        at = row.places[i] = row.places[i] or buckets.claim_bucket(s.hashed, s.term_keys[i])
        miss -= slope * row.values[i] * weights[at, _LEARNED, WEIGHT]
        if weights[at, _EARLIER, CERTAINTY, 0] != s.period & _CLOCK:
            weights[at, _EARLIER, CERTAINTY, 0] = s.period & _CLOCK
            weights[at, _EARLIER, WEIGHT] = weights[at, _LEARNED, WEIGHT]
    row.noise[0] += (miss * miss + 1e-3 - row.noise[0]) * 0.01
    gain = slope / (row.noise[0] * min(s.n_series * DAY / min(s.step, DAY), _REDUNDANCY))
    kept = 1.0 - _DRIFT / s.n_series
    terms.step_terms(row, weights, _LEARNED, miss * gain, slope * gain, w, kept)
    buckets.make_room(s.hashed, row.n)
