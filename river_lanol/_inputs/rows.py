"""Rows on their way into a kernel, and its answers on their way out. One row is a batch of one."""

import numpy as np

from river_lanol._runtime.access import opener
from river_lanol._runtime.fields import scratch, scratch_integer, size
from river_lanol._runtime.tables import Tables

# What is to be done with a row.
PREDICT = 1
OPEN = 2  # a place in the ledger
NOTE = 4  # the advice, in that place
LEARN = 8
QUANTILES = 16  # at `levels`, written after the prediction
ISSUED = 32  # learn from the interval in `issued`
SHARES = 64  # put the probabilities for a dict in a list
ASK = PREDICT | OPEN | NOTE


class Rows(Tables):
    height = size()
    n_entries = size()  # room for the features of all rows together
    n_answers = size()
    n_rows = scratch_integer()
    n_levels = scratch_integer()
    # Row r has the entries from starts[r] up to starts[r + 1], in any order.
    starts = scratch(np.int64, "n_starts")
    slots = scratch(np.int64, "n_entries")  # -1 - name_code(name) for a feature without a slot
    values = scratch(np.float64, "n_entries")  # NaN if missing; a category is its code
    modes = scratch(np.int64, "height")
    targets = scratch(np.float64, "height")  # a class is its index
    weights = scratch(np.float64, "height")
    ids = scratch(np.int64, "height")  # the code of each row's id, or 0
    places = scratch(np.int64, 2, "height")  # of each row's note, and of the rival's, while
    serials = scratch(np.int64, 2, "height")  # the ledger has this serial number there
    levels = scratch(np.float64, "n_answers")
    issued = scratch(np.float64, 3)  # an interval's ends, and how often each should be passed
    answers = scratch(np.float64, "height", "n_answers")

    @property
    def n_starts(self) -> int:
        return int(self.height) + 1


open_rows = opener(Rows)
