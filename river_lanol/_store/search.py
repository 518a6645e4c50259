"""The net whose leaves hold the stored rows, and the search for a row's neighbours.

    root ─▶ | entry | entry | ... |      a ball has up to 31 entries, one in each lane
               └─▶ | entry | ... |      an entry is a child's centre, and the newest row under it
                      └─▶ | row | row | ... |     all leaves are at the same depth

An entry is a point: a 16-bit code for each column. A ball keeps one vector for each column, so one
pass of SIMD measures all its entries. The distance is a weighted sum of capped gaps, plus a price
on age, so the more the stream drifts the more a search keeps to the branches with recent rows.
"""

import numpy as np

from river_lanol._inputs.columns import CATEGORY_STEP, holds_categories
from river_lanol._runtime.access import prefetch
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch, scratch_integer, size, table
from river_lanol._runtime.lanes import Vector, above, filled, maximum, minimum, scaled, total
from river_lanol._runtime.sorting import flipped, floats, keyed, place_of, smallest
from river_lanol._store.log import RowLog

FAN = 32
STEPS = 1024  # of a code, in one standard deviation as it was when the column was coded
MIDDLE = 2**14
UNIT = 4096.0  # of a key, in a distance of 1
CAP = 3.0  # the most that one standardised feature adds to a distance
EMPTY = -1.0  # the stamp of a lane without an entry
SPARSE_LEAF = 12  # rows; after a thinning, one with fewer hands them to its neighbours
QUERY, FIRST_CENTRE, SECOND_CENTRE, FIRST_SPARE = range(4)  # the rows of `probes`
_FAR = 1e12
_CATEGORY_REACH = 8191  # codes
_NEGLIGIBLE = 0.03  # of an even share of the weight
_CACHED_BALLS = 512
_FINE = 8  # so that a weight rounds away less of a gap


class Net(RowLog):
    columns = size()
    dims = size()  # the columns in use, but for the constant
    n_balls = integer(at_most="balls")
    root = integer(at_most="n_balls")
    points = table(np.uint16, "balls", "dims", FAN, used="n_balls")
    stamps = table(np.float32, "balls", FAN, used="n_balls")  # the newest row of each entry
    children = table(np.int32, "balls", FAN, used="n_balls")  # balls, or in a leaf rows
    parent = table(np.int32, "balls", used="n_balls", below="n_balls")
    count = table(np.uint8, "balls", used="n_balls")
    level = table(np.uint8, "balls", used="n_balls")  # 0 for a leaf
    # A number's code is z * gain + origin. These follow each change of frame, so codes need not.
    gains = table(np.float64, "columns")
    origins = table(np.float64, "columns")
    weights = table(np.float32, "columns")  # they sum to 1, but for that of a row's age in column 0
    # The same metric in codes. The second of each pair is for inner balls.
    age_price = real()
    n_measured = integer(at_most="dims")
    measured = table(np.int32, "columns", used="n_measured", below="dims")
    reaches = table(np.uint16, "columns", 2, used="n_measured")
    factors = table(np.uint16, "columns", 2, used="n_measured")

    probes = scratch(np.uint16, FIRST_SPARE + SPARSE_LEAF, "dims")
    beam = scratch(np.int64, 2, FAN)  # of two levels in turn
    keys = scratch(np.float32, 1, FAN)  # of those found, nearest first
    found_leaves = scratch(np.int32, FAN)
    found_lanes = scratch(np.int32, FAN)
    gathered = scratch(np.uint16, 1, FAN)
    n_found = scratch_integer()


@kernel
def ball_bytes(dims: int) -> int:
    return FAN * (2 * dims + 8) + 6


@kernel
def apply_weights(s: Net) -> None:
    s.age_price, n = s.weights[0] * UNIT, 0
    for at in range(s.dims):
        weight = min(s.weights[at + 1], 1.0)
        if weight * s.dims > _NEGLIGIBLE:
            gain = min(max(s.gains[at + 1], STEPS / 2), 2.0 * STEPS)
            # Centres are means, so inner balls take a category's code for a number.
            inner = _CATEGORY_REACH if holds_categories(s.inputs, at + 1) else CAP * gain
            for side in range(2):
                reach = s.reaches[n, side] = int(inner if side else CAP * gain)
                s.factors[n, side] = int(weight * CAP * UNIT * 65535.0 / (_FINE * reach))
            s.measured[n], n = at, n + 1
    s.n_measured = n


@kernel
def encode(s: Net) -> None:
    """Make the current row's columns the query."""
    for column in range(1, s.dims + 1):
        z = s.inputs.z[column >> 3, column & 7]
        if holds_categories(s.inputs, column):
            code = int(z * (1.0 / CATEGORY_STEP)) * 20251 & 0x7FFF
        else:
            code = int(min(max(z * s.gains[column] + s.origins[column] + 0.5, 0.0), 32767.0))
        s.probes[QUERY, column - 1] = code


@kernel
def measure(s: Net, ball: int, probe: int) -> Vector:
    """Return the distance from a probe to each of a ball's entries, age aside."""
    side, distance = int(s.level[ball] > 0), scaled(s.points[ball, 0], 0)
    for i in range(s.n_measured):
        at = s.measured[i]
        gap = minimum(abs(s.points[ball, at] - s.probes[probe, at]), s.reaches[i, side])
        distance += scaled(gap * _FINE, s.factors[i, side])
    return floats(distance)


@kernel
def price_of_age(s: Net, ball: int, newest: int) -> Vector:
    """Return what each entry's age adds to its key, or a vast price for an empty lane."""
    stamps = s.stamps[ball]
    return maximum(newest - stamps, 0.0) * s.age_price + above(0.0, stamps) * _FAR + 1.0


@kernel
def _fetch(s: Net, ball: int) -> None:
    """In a large net, most of a search is waiting for memory. So ask for all its balls at once."""
    if s.n_balls > _CACHED_BALLS:
        prefetch(s.stamps, (ball,))
        prefetch(s.children, (ball,))
        for i in range(s.n_measured):
            prefetch(s.points, (ball, s.measured[i]))


@kernel
def search(s: Net, n_followed: int, oldest: int, newest: int, least: float) -> None:
    """Fill `keys` with the rows nearest to the query.

    On each level it follows the `n_followed` nearest balls. It looks only at the rows from `oldest`
    to `newest` that are at the distance `least` or more. Of the entries that share a lane, the
    nearest two are kept.
    """
    n, s.beam[s.level[s.root] & 1, 0] = 1, s.root
    for level in range(int(s.level[s.root]), -1, -1):
        best = second = filled(s.keys[0], _FAR)
        for i in range(n):
            ball = s.beam[level & 1, i]
            stamps, distances = s.stamps[ball], measure(s, ball, QUERY)
            is_out = above(filled(stamps, oldest), stamps) + above(least, distances)
            is_out += above(stamps, _FAR if level else newest)
            keys = keyed(distances + price_of_age(s, ball, newest) + is_out * _FAR, i)
            keys = flipped(keys) if i & 1 else keys  # the first lanes are the fullest
            best, second = minimum(best, keys), minimum(second, maximum(best, keys))
        keys = s.keys[0] = smallest(best, second)
        s.n_found = int(total(above(_FAR / 2.0, keys)))
        n = min(s.n_found, n_followed) if level else s.n_found
        for i in range(n):
            place = place_of(s.keys[0, i])
            ball, lane = s.beam[level & 1, place >> 5], place & 31
            child = s.beam[(level - 1) & 1, i] = s.children[ball, lane]
            if level:
                _fetch(s, child)
            else:
                s.found_leaves[i], s.found_lanes[i] = ball, lane


@kernel
def found_row(s: Net, i: int) -> int:
    return s.beam[1, i]  # type: ignore[no-any-return]


@kernel
def offsets_of(s: Net, column: int) -> Vector:
    """Return how far each row found lies past the query, standardised."""
    for i in range(s.n_found):
        s.gathered[0, i] = s.points[s.found_leaves[i], column - 1, s.found_lanes[i]]
    offset = (floats(s.gathered[0]) - s.probes[QUERY, column - 1]) * (1.0 / s.gains[column])
    return minimum(maximum(offset, -CAP), CAP)
