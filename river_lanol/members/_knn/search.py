"""The search for a row's near neighbours among those remembered.

Greedy descent through a net often misses the true neighbour, and a flat scan in SIMD is cheap.
The rows are dealt into 32 piles and the nearest of each pile is kept, which needs no branch and
no heap. It finds the nearest row of all, and most of the next few.
"""

import numpy as np

from river_lanol._ensemble.board import MemberState
from river_lanol._ensemble.metric import Metric
from river_lanol._inputs.memory import BLOCK, STEPS, Memory, rounded
from river_lanol._runtime.access import prefetch
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import link, scratch, size, table
from river_lanol._runtime.lanes import above, filled, greatest, maximum, minimum, scaled

FOUND = 32
CAP = 3.0  # the most that one standardised feature adds to a distance
_FAR = 20000  # past every rounded distance


class Search(MemberState):
    memory = link(Memory)
    metric = link(Metric)
    columns = size()
    lane_numbers = table(np.uint16, 1, BLOCK)
    scan_query = scratch(np.uint16, "columns")
    scan_results = scratch(np.uint16, 2, BLOCK)  # each lane's least distance, and its block
    nearest = scratch(np.int64, FOUND)  # -1 for an empty pile


@kernel
def scan(s: Search, newest: int, n_blocks: int, age_weight: float) -> None:
    """Fill `nearest` by the rounded values, from the place `newest` back through some blocks."""
    inputs, memory = s.inputs, s.memory
    for i in range(s.metric.n_scanned):
        column = s.metric.scanned[i]
        s.scan_query[i] = rounded(inputs, column, float(inputs.z[column >> 3, column & 7]))
    block, per_row = newest >> 7, age_weight * STEPS
    # The price of age within a block, from its last row back.
    by_lane = scaled((BLOCK - 1 - s.lane_numbers[0]) * 512, min(int(per_row * BLOCK), _FAR))
    distance = by_lane + above(s.lane_numbers[0], newest & 127) * _FAR  # not there yet
    best, found = filled(distance, _FAR), distance * 0
    for back in range(n_blocks):
        older = block - 1 if block else memory.blocks - 1
        for i in range(s.metric.n_scanned):
            prefetch(memory.past_blocks, (older, s.metric.scanned[i]))
            gap = abs(memory.past_blocks[block, s.metric.scanned[i]] - s.scan_query[i])
            distance += scaled(minimum(gap, CAP * STEPS), s.metric.scan_weights[i])
        found = maximum(found, above(best, distance) * back)
        best = minimum(best, distance)
        price = int((back + 1) * BLOCK * per_row)
        if back & 1 and price >= greatest(best):
            break
        block, distance = older, by_lane + min(price, _FAR)
    s.scan_results[0], s.scan_results[1] = best, found
    for pile in range(FOUND):
        choice = 1 << 30
        for lane in range(pile, BLOCK, FOUND):
            choice = min(choice, int(s.scan_results[0, lane]) * BLOCK + lane)
        at = ((newest >> 7) - int(s.scan_results[1, choice & 127])) * BLOCK + (choice & 127)
        at = at if at >= 0 else at + len(memory.past_targets)
        s.nearest[pile] = at if choice < _FAR * BLOCK else -1
        prefetch(memory.past_rows, (at, 0))
