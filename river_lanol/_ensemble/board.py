"""What the driver and the members of a model share, and the steps that a member takes.

A member posts *advice* in its own columns of `advice`: a standardised target, or a logit for each
class. It may read the advice of earlier members that it has declared, and nothing else of theirs.
Of how labels come, it knows a row's weight, and the pace, horizon and rehearsals in `_timing.pace`.
"""

import numpy as np

from river_lanol._ensemble.alarm import Alarm
from river_lanol._inputs.columns import Inputs
from river_lanol._math.scalars import RANDOM_MODULUS
from river_lanol._runtime.access import opener
from river_lanol._runtime.fields import (
    integer,
    link,
    real,
    scratch,
    scratch_integer,
    scratch_real,
    size,
    table,
)
from river_lanol._runtime.tables import Tables
from river_lanol._timing.copies import Copies
from river_lanol._timing.holdout import Holdout
from river_lanol._timing.pace import Timing

RESET = 0  # start anew; it comes before the first row, and when the member is found broken
# With ADVISE, a stage's last argument is 0 if the row is only to be learned, and nobody listens.
ADVISE = 1  # post advice on the current row, and write nothing but scratch
JUDGE = 2  # learn how far to trust things, from advice that was given before the label was known
LEARN = 3  # learn the current row, just advised on
REFRAME = 4  # follow the inputs' changes of scale
REVIEW = 5  # the row is now counted and remembered
REPORT = 6  # write more answers than the prediction
REHEARSE = 7  # learn an old row again, just advised on
FOLLOW = 8  # take in a series' label as it came, even if the row is held out or wild
CALIBRATE = 9  # as JUDGE, but only for what depends on the horizon

ASLEEP = 1e6  # advice that is none
NO_BASE = 0  # a column that is always 0
FIRST_ADVICE = 4
PREDICTION = 4  # its lane in `forecast`
# The lanes of `outlook`. The horizon is in periods past the series' last label, or 0 for none.
OWN_FORECAST, EXPECTED_ERROR, HORIZON, STACKED = range(4)


class Board(Tables):
    inputs = link(Inputs)
    timing = link(Timing)
    alarm = link(Alarm)
    holdout = link(Holdout)
    copies = link(Copies)
    outputs = size()
    width = size()  # of `advice`, a multiple of 4
    random_state = integer(at_most=RANDOM_MODULUS - 1)
    error_peak = real()  # a regressor's largest recent error, standardised
    error_peak_rose_at = integer()
    usual_error = real()  # its mean absolute error
    has_series = integer(at_most=1)  # whether rows are those of evenly spaced series
    trust = table(np.float32, 1, "width")  # the stacker's weight on each piece of advice

    is_test = scratch_integer()  # whether the current row is an old one that was held out
    row = scratch_integer()  # of the batch
    advice = scratch(np.float32, "outputs", "width")
    answer = scratch(np.float64, "outputs")  # the prediction, or each class's probability
    forecast = scratch(np.float64, 1, 8)  # what is known of its error; see `Quantiles`
    outlook = scratch(np.float64, 1, 4)  # of the row's series
    is_new_date = scratch_integer()  # whether the last label was of another date
    unfloored = scratch_real()  # the prediction, were it free to fall below 0
    local_error = scratch_real()  # summed over the nets
    n_local_errors = scratch_integer()
    disagreement = scratch_real()

    # These hold from JUDGE on.
    given = scratch_real()  # the target as it came
    y = scratch_real()  # believed; a class is its index
    target = scratch_real()  # standardised
    credible = scratch_real()  # the same at LEARN, but pulled in if its error is wild
    w = scratch_real()  # over the usual weight
    draw = scratch_real()  # see `Holdout`
    farthest = scratch_real()  # of the horizons at which the row was asked about before its last
    is_held = scratch_integer()
    is_late = scratch_integer()  # then `issued` holds the advice as it was given
    issued = scratch(np.float32, "outputs", "width")
    n_issued = scratch_integer()  # the classes that were known then
    errors = scratch(np.float32, "outputs", "width")  # of `advice`
    is_rated = scratch_integer()  # at REVIEW: whether the columns have new merits
    place = scratch_integer()  # from REVIEW on: the row's number in the store, or -1


class MemberState(Tables):
    """What every member has. Its own tables follow in a subclass."""

    board = link(Board)
    timing = link(Timing)
    inputs = link(Inputs)
    age = integer()  # rows since RESET; 0 asks for one
    first = scratch_integer()  # the column of its first advice
    n_advice = scratch_integer()
    first_note = scratch_integer()  # of the columns that it gets back in `issued`
    completion = scratch_integer()  # the advice that adds terms to its first, or else that one
    is_rehearsed = scratch_integer()
    is_external = scratch_integer()
    is_broken = scratch_integer()
    bases = scratch(np.int64, 4)  # the columns of the advice that it builds on


open_member = opener(MemberState)
