"""An additive model: a weight for each category, whole number and sparse feature.

Four models share the terms, and differ in what they build on and in how fast they forget. Each
feature's prior is learned, so that one which explains nothing comes to add nothing.
"""

import math

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import MemberState
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.scales import believed, standardised
from river_lanol._math import buckets, terms
from river_lanol._math.buckets import FIRST_BUCKETS, Buckets
from river_lanol._math.scalars import clamp
from river_lanol._math.terms import Terms
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_number
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import part, real, scratch, size, table
from river_lanol._runtime.lanes import Vector
from river_lanol._runtime.saving import public
from river_lanol._runtime.tables import Elastic
from river_lanol._timing.pace import pace

LANES = ("", " on fast Linear", " on slow Linear", " on MLP")
DRIFTS = (3e-4, 0.03, 1e-4, 2e-3)
_TARGET_PRIORS = (0.6, 0.3, 0.04)  # of a category, a presence and a slope
_LOGIT_PRIORS = (1.0, 0.35, 0.06)
_WHOLE_NUMBER_SHARE = 0.3  # of a category's prior
_LARGEST_WHOLE = 10**6
_PRESENCE, _SLOPE = _LARGEST_WHOLE, _LARGEST_WHOLE + 1  # codes that no whole number takes
_MIDDLE_BIN, _FARTHEST_BIN, _BINS_PER_SPREAD = _LARGEST_WHOLE + 100, 3.0, 2.0
_MOST_BINNED = 32  # columns
_PRESENCES, _SLOPES = range(2)
_SHARED_RATE = 0.1


class AdditiveState(MemberState):
    elastic = Elastic("buckets", 0.125, 4, 2**18, is_power_of_two=True, sure_share=0.05)

    row = part(Terms)
    hashed = part(Buckets)
    slots = size()
    terms = size()
    category_prior = real()
    first_priors = table(np.float32, 2, 4)
    shared_priors = table(np.float32, 2, 4)  # of every presence, and of every slope
    slot_priors = table(np.float32, "slots", 4)  # 0 until the feature has had a term
    term_slots = scratch(np.int32, "terms")  # whose prior a term teaches: a slot, or -1 - shared
    term_keys = scratch(np.int32, "terms")

    def shrink(self, room: int) -> None:
        self.hashed.shrink(room)


_open = opener(AdditiveState)


@kernel
def _list_term(s: AdditiveState, slot: int, code: int, value: Vector, owner: int) -> None:
    i = s.row.n
    key = s.term_keys[i] = buckets.term_key(slot, code)
    s.row.places[i], s.row.values[i] = buckets.find_bucket(s.hashed, key), value
    s.term_slots[i], s.row.n = owner, i + 1


@kernel
def _advise(s: AdditiveState) -> None:
    inputs, advice = s.inputs, s.board.advice
    # With late labels, the errors on like values stand in for the last error, which is not known.
    has_bins = s.timing.usual_delay >= 1.0 and inputs.n_columns <= _MOST_BINNED
    s.row.n = 0
    for i in range(inputs.n_values):
        slot, value = int(inputs.row_slots[i]), inputs.row_values[i]
        column = inputs.column_of[slot]
        # A whole number may be an id, an hour or a grade, so it is a category as well.
        is_whole = abs(value) < _LARGEST_WHOLE and value == math.floor(value)
        if inputs.is_category[slot] or (is_whole and column):
            _list_term(s, slot, int(value), s.slot_priors[slot], slot)
        elif column and has_bins and not inputs.beyond[column]:
            z = clamp(float(inputs.z[column >> 3, column & 7]), _FARTHEST_BIN)
            code = _MIDDLE_BIN + math.floor(z * _BINS_PER_SPREAD)
            _list_term(s, slot, code, s.slot_priors[slot], slot)
        elif column == 0:  # the columns have least squares
            z = clamp(standardised(inputs, slot, believed(inputs, slot, value)), 4.0)
            if z:
                _list_term(s, slot, _SLOPE, s.shared_priors[_SLOPES] * z, -1 - _SLOPES)
        if inputs.rows_between[slot] > 1.02 and not inputs.is_category[slot]:
            absence = 1.0 - 1.0 / inputs.rows_between[slot]
            _list_term(s, slot, _PRESENCE, s.shared_priors[_PRESENCES] * absence, -1 - _PRESENCES)
    for output in range(inputs.n_outputs):
        for lane in range(4):
            advice[output, s.first + lane] = advice[output, s.bases[lane]]
    terms.add_terms(s.row, s.hashed.weights, advice, s.first, inputs.n_outputs)


@kernel
def _learn(s: AdditiveState) -> None:
    row = s.row
    for i in range(row.n):
        if row.places[i] == 0:
            row.places[i] = buckets.claim_bucket(s.hashed, s.term_keys[i])
    terms.learn_terms(row, s.hashed.weights, s, pace(s.timing))


@kernel
def _learn_priors(s: AdditiveState) -> None:
    row = s.row
    for i in range(row.n):
        slot = s.term_slots[i]
        if slot < 0:
            pull = row.pulls[i] * row.values[i] * _SHARED_RATE
            s.shared_priors[-1 - slot] = terms.nudged(s.shared_priors[-1 - slot], pull, s.age)
        elif row.values[i, 0]:
            s.slot_priors[slot] = terms.nudged(row.values[i], row.pulls[i] * row.values[i], s.age)
        else:
            share = 1.0 if s.inputs.is_category[slot] else _WHOLE_NUMBER_SHARE
            s.slot_priors[slot] = s.category_prior * share / math.sqrt(1.0 + row.n / 8.0)


@stage
def run_additive(address: int, step: int, unused: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        _advise(s)
    elif step == steps.LEARN or step == steps.REHEARSE:
        _learn(s)
        if step == steps.LEARN:
            _learn_priors(s)
        buckets.make_room(s.hashed, s.row.n)
    elif step == steps.REFRAME and s.inputs.changed[0] == 0:
        terms.rescale_terms(s.row, s.hashed.weights, s.hashed.n_buckets, s.inputs.change_ratio[0])
    elif step == steps.RESET:
        buckets.clear_buckets(s.hashed)
        s.row.noise[0] = 1.0
        s.shared_priors[0], s.shared_priors[1] = s.first_priors[0], s.first_priors[1]
        for slot in range(s.slots):
            s.slot_priors[slot] = 0.0


@public("river_lanol.members")
class Additive(Member):
    """A weight for each category, id, word and calendar slot, added to `Linear` and `MLP`.

    It takes any number of features, at a cost that follows those present in the row. While labels
    come late, each range of a number has a weight too, if there are at most 31 features.

    Each weight has a variance v. With the error e and the noise r, it moves by e · v / (r + Σv),
    where the sum is over the row's terms, and v shrinks as in a Kalman filter.

    Parameters
    ----------
    strength
        Scales how far a new term is expected to move the answer.
    forgetting
        Scales how fast the terms follow a change. 1 gives models that remember about 30, 500,
        3,000 and 10,000 rows of each term.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestClassifier(members=[lanol.members.Additive()], seed=1)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    Accuracy: ...%

    References
    ----------
    Graepel, Quiñonero Candela, Borchert and Herbrich, Web-Scale Bayesian Click-Through Rate
    Prediction, ICML 2010.
    """

    code = run_additive
    builds_on = (("Linear slow",), ("Linear fast", "Linear slow"), ("Linear slow",), ("MLP",))
    completes_base = uses_errors = is_rehearsed = True

    def __init__(self, strength: float = 1.0, forgetting: float = 1.0) -> None:
        check_number("strength", strength, 0.01, 3.0, closed=True)
        check_number("forgetting", forgetting, 1e-6, 10.0, closed=True)
        self.strength, self.forgetting = strength, forgetting

    def advice(self, task: Task) -> dict[str, float]:
        return {f"Additive{lane}": prior for lane, prior in zip(LANES, (0.1, 0.03, 0.03, 0.05))}

    def new_state(self, task: Task) -> AdditiveState:
        priors = _LOGIT_PRIORS if task.is_classifier else _TARGET_PRIORS
        category, *shared = np.multiply(priors, self.strength)
        s = AdditiveState(buckets=FIRST_BUCKETS, n_buckets=FIRST_BUCKETS, category_prior=category)
        s.first_priors[:] = np.c_[shared]
        s.row.drift[0] = np.multiply(DRIFTS, self.forgetting)
        return s

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        return {"terms": 2 * shared["slots"]}
