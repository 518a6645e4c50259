"""What the driver and the members of a model share, and the steps that a member takes.

A member posts *advice* in its own columns of `advice`: a standardised target, or a logit for each
class. It may read the advice of earlier members that it has declared, and nothing else of theirs.
"""

import math

import numpy as np

from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.copies import Copies
from river_lanol._inputs.holdout import Holdout
from river_lanol._inputs.order import Order
from river_lanol._math.scalars import RANDOM_MODULUS
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel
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

RESET = 0  # start anew; it comes before the first row, and when the member is found broken
ADVISE = 1  # post advice on the current row, and write nothing but scratch
JUDGE = 2  # learn how far to trust things, from advice that was given before the label was known
LEARN = 3  # learn the current row, just advised on
REFRAME = 4  # follow the inputs' changes of scale
REVIEW = 5  # the row is now counted and remembered
REPORT = 6  # write more answers than the prediction

# Why the current row is being advised on.
QUESTION = 0  # someone asked, or did just before the label came
LESSON = 1  # only to learn from it
REHEARSAL = 2  # it is an old row, learned again because the last ones are no fair sample
TEST = 3  # it is an old row that was held out

ASLEEP = 1e6  # advice that is none
NO_BASE = 0  # a column that is always 0
FIRST_ADVICE = 4
_LEAST_FORGETFULNESS = 0.01
PREDICTION = 4  # its lane in `doubt`


class Board(Tables):
    inputs = link(Inputs)
    order = link(Order)
    holdout = link(Holdout)
    copies = link(Copies)
    outputs = size()
    width = size()  # of `advice`, a multiple of 4
    random_state = integer(at_most=RANDOM_MODULUS - 1)
    is_history = integer(at_most=1)  # whether rows have been coming with nobody asking
    usual_delay = real()  # rows learned between a prediction and its label
    regime_rows = integer()  # rows since the law last changed
    error_peak = real()  # a regressor's largest recent error, standardised
    usual_error = real()  # its mean absolute error
    trust = table(np.float32, 1, "width")  # the stacker's weight on each piece of advice

    owners = scratch(np.int64, "width")  # at each member's first column, the address of its state
    purpose = scratch_integer()
    row = scratch_integer()  # of the batch
    advice = scratch(np.float32, "outputs", "width")
    answer = scratch(np.float64, "outputs")  # the prediction, or each class's probability
    doubt = scratch(np.float64, 1, 8)  # what is known of its error; see `Quantiles`
    local_error = scratch_real()  # summed over the nets
    n_local_errors = scratch_integer()
    disagreement = scratch_real()

    # These hold from JUDGE on.
    y = scratch_real()  # believed; a class is its index
    target = scratch_real()  # standardised
    w = scratch_real()
    lot = scratch_real()  # see `Holdout`
    is_held = scratch_integer()
    delay = scratch_integer()
    is_late = scratch_integer()  # then `issued` holds the advice as it was given
    issued = scratch(np.float32, "outputs", "width")
    n_issued = scratch_integer()  # the classes that were known then
    errors = scratch(np.float32, "outputs", "width")  # of `advice`
    is_rated = scratch_integer()  # at REVIEW: whether the columns have new merits
    place = scratch_integer()  # at REVIEW: the row's place in the memory, or -1
    shock = scratch_real()  # at REVIEW: from 0 to 1, how much the law changed with the last row


class MemberState(Tables):
    """What every member has. Its own tables follow in a subclass."""

    board = link(Board)
    inputs = link(Inputs)
    age = integer()  # rows since RESET; 0 asks for one
    first = scratch_integer()  # the column of its first advice
    n_advice = scratch_integer()
    first_note = scratch_integer()  # of the columns that it gets back in `issued`
    completion = scratch_integer()  # the advice that adds terms to its first, or else that one
    is_rehearsed = scratch_integer()
    is_guest = scratch_integer()
    is_broken = scratch_integer()
    bases = scratch(np.int64, 4)  # the columns of the advice that it builds on


open_member = opener(MemberState)


@kernel
def forgetfulness(board: Board) -> float:
    """Return how fast to forget: 1 with prompt labels, and less the less the last rows tell."""
    return (
        _LEAST_FORGETFULNESS
        if board.is_history
        else max(1.0 / math.sqrt(1.0 + board.usual_delay), _LEAST_FORGETFULNESS)
    )


@kernel
def is_shuffling(board: Board) -> bool:
    """Say whether the rows are ordered history, which is learned as if it were shuffled."""
    return board.is_history and board.order.is_ordered  # type: ignore[no-any-return]
