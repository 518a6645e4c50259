"""What the driver knows of a learner."""

import numpy as np

from river_lanol._ensemble.board import Board
from river_lanol._ensemble.contest import Contest
from river_lanol._ensemble.metric import Metric
from river_lanol._ensemble.notes import Notes
from river_lanol._inputs.columns import Inputs
from river_lanol._runtime.access import opener
from river_lanol._runtime.fields import integer, link, scratch, scratch_integer, scratch_real, size
from river_lanol._runtime.tables import Tables
from river_lanol._store import Store
from river_lanol._timing import waiting
from river_lanol._timing.pace import Timing


class Driver(Tables):
    board = link(Board)
    inputs = link(Inputs)
    ledger = link(Notes)
    timing = link(Timing)
    contest = link(Contest)
    metric = link(Metric)
    store = link(Store)
    waiting = link(waiting.Waiting)
    stages = size()  # the members, then any stacker and quantiles
    n_members = integer(at_most="stages")
    keeps_notes = integer(at_most=1)
    can_test = integer(at_most=1)  # whether any member can advise on a stored row
    has_rivals = integer(at_most=1)
    target_is_bounded = integer(at_most=1)  # then no target is wild
    weights_are_absolute = integer(at_most=1)
    has_externals = scratch_integer()  # members that run in Python, and cannot be tested
    errors_end = scratch_integer()  # the members before this column learn from `errors`
    follower = scratch_integer()  # 1 more than the stage that follows series, or 0
    is_advised = scratch_integer()  # whether the board holds the advice on the current row
    weight = scratch_real()  # its own, in the model's unit
    code = scratch_integer()  # its own
    advised_key = scratch_integer()  # 1 more than that of the row whose advice is on the board
    codes = scratch(np.int64, "stages")
    states = scratch(np.int64, "stages")


open_driver = opener(Driver)
