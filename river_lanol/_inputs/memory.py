"""A ring of standardised rows, for the neighbour search and for replay.

Each row is kept twice: whole, and rounded to 16 bits in a block of 128 rows, where one vector
holds one column.
"""

import numpy as np

from river_lanol._inputs.columns import CATEGORY_STEP, Inputs, holds_categories
from river_lanol._inputs.scales import COLLAPSED_RATIO
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, size, table
from river_lanol._runtime.tables import Elastic, Tables

BLOCK = 128
STEPS = 512  # of a rounded value, in one standard deviation
_WILD_Z = 5.0


class Memory(Tables):
    elastic = Elastic("blocks", share=1 / 3, least=1, most=128, grows=False)

    inputs = link(Inputs)
    columns = size()
    blocks = size()
    n_remembered = integer(at_most="ring")
    next_place = integer(at_most="n_remembered")
    past_rows = table(np.float32, "ring", "eights", 8, used="n_remembered")
    past_blocks = table(np.uint16, "blocks", "columns", BLOCK, used="n_blocks")
    past_targets = table(np.float32, "ring", used="n_remembered")
    past_weights = table(np.float32, "ring", used="n_remembered")
    past_draws = table(np.float32, "ring", used="n_remembered")  # see `Holdout`
    past_errors = table(np.float32, "ring", used="n_remembered")  # as of the last replay

    @property
    def eights(self) -> int:
        return int(self.columns) // 8

    @property
    def ring(self) -> int:
        return int(self.blocks) * BLOCK

    @property
    def n_blocks(self) -> int:
        return -(-int(self.n_remembered) // BLOCK)

    def shrink(self, room: int) -> None:
        self.n_remembered = min(self.n_remembered, room * BLOCK)
        self.next_place = self.next_place if self.next_place < room * BLOCK else 0

    def verify(self) -> None:
        if self.next_place >= max(self.ring, 1):
            raise ValueError("the remembered rows do not fit their ring")


@kernel
def place_of(s: Memory, age: int) -> int:
    """Return the place of the row that came `age` rows before the newest."""
    place = s.next_place - 1 - age
    return place if place >= 0 else place + s.n_remembered  # type: ignore[no-any-return]


@kernel
def rounded(inputs: Inputs, column: int, z: float) -> int:
    """Return `z` in 16 bits. Categories are scattered, so that most pairs are far apart."""
    if holds_categories(inputs, column):
        return int(z / CATEGORY_STEP) * 40503 & 0xFFFF
    return int((clamp(z, 31.0) + 32.0) * STEPS)


@kernel
def take_oldest_place(s: Memory) -> int:
    at = s.next_place
    s.n_remembered = max(s.n_remembered, at + 1)
    s.next_place = at + 1 if at + 1 < len(s.past_targets) else 0
    return at  # type: ignore[no-any-return]


@kernel
def remember(s: Memory, at: int, target: float, w: float, draw: float) -> None:
    """Store the current row."""
    inputs = s.inputs
    for eight in range(len(inputs.z)):
        s.past_rows[at, eight] = inputs.z[eight]
    for column in range(1, inputs.n_columns):
        z = float(inputs.z[column >> 3, column & 7])
        s.past_blocks[at >> 7, column, at & 127] = rounded(inputs, column, z)
    s.past_targets[at], s.past_weights[at], s.past_draws[at], s.past_errors[at] = (
        target,
        w,
        draw,
        0.0,
    )


@kernel
def reframe_memory(s: Memory) -> None:
    inputs = s.inputs
    for i in range(inputs.n_changes):
        column, ratio, shift = inputs.changed[i], inputs.change_ratio[i], inputs.change_shift[i]
        for at in range(s.n_remembered):
            if column == 0:
                s.past_errors[at] *= min(ratio, 2.0)
                s.past_targets[at] = clamp(s.past_targets[at] * ratio + shift, 1e4)
            else:
                z = clamp(s.past_rows[at, column >> 3, column & 7] * ratio + shift, 1e4)
                # Values from before a collapse say nothing beside today's, so they count as gaps.
                z = 0.0 if ratio > COLLAPSED_RATIO and abs(z) > _WILD_Z else z
                s.past_rows[at, column >> 3, column & 7] = z
                s.past_blocks[at >> 7, column, at & 127] = rounded(inputs, column, z)
