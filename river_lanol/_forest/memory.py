"""A ring of the latest rows, standardised, for the neighbour search and for replay.

Each row is kept twice: whole, and spread over a block of 32 rows so that one vector holds one
column of the block.
"""

import numpy as np

from river_lanol._core.compiling import kernel
from river_lanol._core.tables import integer, size, table
from river_lanol._forest.members import Members
from river_lanol._inputs.scales import clamp

BLOCK = 32


class Memory(Members):
    blocks = size()
    n_remembered = integer(at_most="ring")
    next_place = integer(at_most="n_remembered")
    past_rows = table(np.float32, "ring", "columns_in_eights", 8, used="n_remembered")
    past_blocks = table(np.float32, "blocks", "columns", BLOCK, used="n_blocks")
    past_targets = table(np.float32, "ring", used="n_remembered")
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
def remember(s: Memory, target: float, w: float) -> None:
    """Store the row in `z`, in place of the oldest."""
    at = s.next_place
    for eight in range(len(s.z)):
        s.past_rows[at, eight] = s.z[eight]
    for column in range(1, s.n_columns):
        s.past_blocks[at >> 5, column, at & 31] = s.z[column >> 3, column & 7]
    s.past_targets[at], s.past_weights[at] = target, w
    s.n_remembered = max(s.n_remembered, at + 1)
    s.next_place = at + 1 if at + 1 < len(s.past_targets) else 0


@kernel
def reframe_memory(s: Memory, column: int, ratio: float, shift: float) -> None:
    for at in range(s.n_remembered):
        if column == 0:
            s.past_targets[at] = clamp(s.past_targets[at] * ratio + shift, 1e4)
        else:
            z = clamp(s.past_blocks[at >> 5, column, at & 31] * ratio + shift, 1e4)
            s.past_blocks[at >> 5, column, at & 31] = s.past_rows[at, column >> 3, column & 7] = z
