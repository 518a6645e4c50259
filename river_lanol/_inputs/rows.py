"""Rows on their way into a kernel, and its answers on their way out. One row is a batch of one."""

import numpy as np

from river_lanol._runtime.access import opener
from river_lanol._runtime.tables import Tables, scratch, size

# What a kernel is asked to do with each row. LEARN alone goes on from the last PREDICT.
PREDICT, LEARN, INTERVAL, ISSUED = 1, 2, 4, 8
POINT, LOWER, UPPER = range(3)  # a regressor's answers


class Rows(Tables):
    height = size()
    width = size()
    n_answers = size()
    slots = scratch(np.int64, "width")  # -1 for a feature that the model has not learned
    values = scratch(np.float64, "height", "width")  # NaN if missing; a category is its code
    targets = scratch(np.float64, "height")  # a class is its index
    weights = scratch(np.float64, "height")
    issued = scratch(np.float64, 2)  # with ISSUED: the interval given before a late label
    answers = scratch(np.float64, "height", "n_answers")


open_rows = opener(Rows)
