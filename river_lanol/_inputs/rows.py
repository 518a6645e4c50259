"""Rows on their way into a kernel, and its answers on their way out. One row is a batch of one."""

import numpy as np

from river_lanol._runtime.access import opener
from river_lanol._runtime.tables import Tables, scratch, size

# What a kernel is asked to do with each row. LEARN alone goes on from the last PREDICT.
PREDICT, LEARN, INTERVAL, ISSUED = 1, 2, 4, 8
POINT, LOWER, UPPER = range(3)  # a regressor's answers


class Rows(Tables):
    height = size()
    n_entries = size()  # room for the features of all rows together
    n_answers = size()
    # Row r has the entries from starts[r] up to starts[r + 1], sorted by `values.name_rank`.
    starts = scratch(np.int64, "n_starts")
    slots = scratch(np.int64, "n_entries")  # -1 - name_code(name) for a feature without a slot
    values = scratch(np.float64, "n_entries")  # NaN if missing; a category is its code
    targets = scratch(np.float64, "height")  # a class is its index
    weights = scratch(np.float64, "height")
    issued = scratch(np.float64, 2)  # with ISSUED: the interval given before a late label
    answers = scratch(np.float64, "height", "n_answers")

    @property
    def n_starts(self) -> int:
        return int(self.height) + 1


open_rows = opener(Rows)
