"""Known features that have stopped coming, in questions or with labels."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from river_lanol._inputs.calendar import HALF_HOUR
from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.rows import Rows
from river_lanol._runtime.checks import shown
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, size, table
from river_lanol._runtime.tables import Tables
from river_lanol._timing.health import logger

_LONG = 32  # times a feature's usual gap
_SPARSE = 4.0  # rows from one value to the next; a word that does not come is no news
_REVIEW_EVERY = 8  # questions
_LEAST_ROWS = 100  # learned, before anything is relied on
_LEAST_RELIANCE = 0.01  # of the target's variance, over the rows that `explained` remembers


class Absence(Tables):
    inputs = link(Inputs)
    slots = size()
    n_questions = integer()
    last_asked = table(np.int64, "slots")
    has_warned = integer(at_most=1)
    must_warn = integer(at_most=1)

    def meet(self, slots: Iterable[int]) -> None:
        """Take in new features, which earlier questions may have had without a slot."""
        last_asked, now = self.last_asked.data, self.n_questions
        for slot in slots:
            last_asked[slot] = now

    def names(self, slots: Mapping[Hashable, int]) -> list[str]:
        """Return the features that have long been absent from the questions or the labels."""
        inputs = self.inputs
        gaps = np.maximum(self.n_questions - self.last_asked, inputs.now - inputs.last_seen)
        usual = np.maximum(inputs.rows_between, 1.0)
        is_absent = (gaps >= _LONG * usual) & (usual < _SPARSE) & (inputs.role < HALF_HOUR)
        return sorted(str(name) for name, slot in slots.items() if is_absent[slot])

    def warn(self, slots: Mapping[Hashable, int]) -> None:
        """Log the warning that a kernel has asked for, if any."""
        if self.must_warn:
            self.must_warn = 0
            logger.warning(
                "Most of what the model relies on has been absent from the rows that it is asked "
                "about: %s. If these features were renamed, give them their old names again. If "
                "their source has failed, mend it. Until then its answers are little better than "
                "a constant.",
                shown(self.names(slots)),
            )


@kernel
def _review(s: Absence) -> None:
    inputs, relied, lost = s.inputs, 0.0, 0.0
    for column in range(1, inputs.n_columns):
        slot = inputs.slot_of[column]
        worth, usual = max(inputs.explained[slot], 0.0), max(inputs.rows_between[slot], 1.0)
        if inputs.role[slot] < HALF_HOUR and inputs.now - inputs.last_seen[slot] < _LONG * _SPARSE:
            relied += worth
            if usual < _SPARSE and s.n_questions - s.last_asked[slot] >= _LONG * usual:
                lost += worth
    if lost > max(0.5 * relied, _LEAST_RELIANCE * min(inputs.now, 2000)):
        s.must_warn |= not s.has_warned
        s.has_warned = 1
    elif lost <= 0.25 * relied:
        s.has_warned = 0


@kernel
def note_question(s: Absence, rows: Rows, row: int) -> None:
    s.n_questions += 1
    for i in range(rows.starts[row], rows.starts[row + 1]):
        if rows.slots[i] >= 0 and rows.values[i] == rows.values[i]:
            s.last_asked[rows.slots[i]] = s.n_questions
    if s.n_questions % _REVIEW_EVERY == 0 and s.inputs.now >= _LEAST_ROWS:
        _review(s)
