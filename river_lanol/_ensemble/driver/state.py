"""What the driver knows of a learner."""

import numpy as np

from river_lanol._ensemble import waiting
from river_lanol._ensemble.board import Board
from river_lanol._ensemble.ledger import Ledger
from river_lanol._inputs import memory, sample
from river_lanol._inputs.columns import Inputs
from river_lanol._runtime.access import opener
from river_lanol._runtime.fields import integer, link, real, scratch, scratch_integer, size
from river_lanol._runtime.tables import Tables

FIRST_HELD = 32  # rows, before any is held out


class Driver(Tables):
    board = link(Board)
    inputs = link(Inputs)
    ledger = link(Ledger)
    memory = link(memory.Memory)
    sample = link(sample.Sample)
    waiting = link(waiting.Waiting)
    stages = size()  # the members, then any stacker and quantiles
    n_members = integer(at_most="stages")
    keeps_notes = integer(at_most=1)
    keeps_memory = integer(at_most=1)
    can_test = integer(at_most=1)  # whether any member can advise on a sampled row
    dates_changes = integer(at_most=1)  # whether a member sets `regime_rows` back
    target_is_bounded = integer(at_most=1)  # then no target is wild
    weights_are_absolute = integer(at_most=1)
    started_at = integer()
    asked_share = real()
    has_guests = scratch_integer()  # members that run in Python, and cannot be tested
    errors_end = scratch_integer()  # the members before this column learn from `errors`
    watcher = scratch_integer()  # the first member that dates changes, or else the last member
    code = scratch_integer()  # its own
    advised_key = scratch_integer()  # 1 more than that of the row whose advice is on the board
    codes = scratch(np.int64, "stages")
    states = scratch(np.int64, "stages")


open_driver = opener(Driver)
