"""A ring of the latest rows, standardised, for the neighbour search and for replay.

Each row is kept twice: whole, and rounded to 16 bits in a block of 128 rows, where one vector
holds one column.
"""

import numpy as np

from river_lanol._forest.members import Members
from river_lanol._inputs.columns import CATEGORY_STEP
from river_lanol._inputs.scales import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import integer, size, table

BLOCK = 128
STEPS = 512  # of a rounded value, in one standard deviation


class Memory(Members):
    blocks = size()
    n_remembered = integer(at_most="ring")
    next_place = integer(at_most="n_remembered")
    past_rows = table(np.float32, "ring", "columns_in_eights", 8, used="n_remembered")
    past_blocks = table(np.uint16, "blocks", "columns", BLOCK, used="n_blocks")
    past_targets = table(np.float32, "ring", used="n_remembered")
    past_errors = table(np.float32, "ring", used="n_remembered")  # the perceptron's latest
    past_weights = table(np.float32, "ring", used="n_remembered")

    @property
    def ring(self) -> int:
        return int(self.blocks) * BLOCK

    @property
    def n_blocks(self) -> int:
        return -(-int(self.n_remembered) // BLOCK)

    def verify(self) -> None:
        super().verify()
        labels = self.past_targets[: self.n_remembered if self.is_classifier else 0]
        if self.next_place >= self.ring or not ((labels >= 0) & (labels < self.n_outputs)).all():
            raise ValueError("the remembered rows do not fit their ring or the classes")


@kernel
def newest_place(s: Memory) -> int:
    return (s.next_place if s.next_place else s.n_remembered) - 1  # type: ignore[no-any-return]


@kernel
def rounded(s: Memory, column: int, z: float) -> int:
    """Return `z` in 16 bits. Categories are scattered, so that most pairs are far apart."""
    if s.is_category[s.slot_of[column]]:
        return int(z / CATEGORY_STEP) * 40503 & 0xFFFF
    return int((clamp(z, 31.0) + 32.0) * STEPS)


@kernel
def remember(s: Memory, target: float, w: float) -> None:
    """Store the row in `z`, in place of the oldest."""
    at = s.next_place
    for eight in range(len(s.z)):
        s.past_rows[at, eight] = s.z[eight]
    for column in range(1, s.n_columns):
        s.past_blocks[at >> 7, column, at & 127] = rounded(
            s, column, float(s.z[column >> 3, column & 7])
        )
    s.past_targets[at], s.past_weights[at] = target, w
    s.n_remembered = max(s.n_remembered, at + 1)
    s.next_place = at + 1 if at + 1 < len(s.past_targets) else 0


@kernel
def reframe_memory(s: Memory, column: int, ratio: float, shift: float) -> None:
    for at in range(s.n_remembered):
        if column == 0:
            s.past_errors[at] *= min(ratio, 2.0)
            s.past_targets[at] = clamp(s.past_targets[at] * ratio + shift, 1e4)
        else:
            z = clamp(s.past_rows[at, column >> 3, column & 7] * ratio + shift, 1e4)
            s.past_rows[at, column >> 3, column & 7] = z
            s.past_blocks[at >> 7, column, at & 127] = rounded(s, column, z)
