"""Each group's running means of its labels, in one hashed bucket.

    NOW     | time of its last label | time of BEFORE | two means      |
    BEFORE  | its mass, from 0 to 1  |                | the same, then |

A late label is set against means that were there when its row was asked about. A full table drops
the group with the least mass.
"""

import numpy as np

from river_lanol._math.buckets import FIRST_BUCKETS, Buckets
from river_lanol._math.terms import CERTAINTY, WEIGHT
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import part, table
from river_lanol._runtime.lanes import Vector, above, maximum
from river_lanol._runtime.tables import Elastic
from river_lanol.members._groups.groupings import FIRST_MEAN, Groupings

NOW, BEFORE = WEIGHT, CERTAINTY
_NOTED, _TAKEN = range(2)
MOST_MASS = 128.0
_CLOCK = 2**24 - 1  # a float32 holds the time up to here


class Labels(Groupings):
    elastic = Elastic("buckets", 0.06, FIRST_BUCKETS, 2**22, is_power_of_two=True, yields=True)

    hashed = part(Buckets)
    rates = table(np.float32, 1, 4)
    prior_masses = table(np.float32, 1, 4)

    def shrink(self, room: int) -> None:
        self.hashed.shrink(room)


@kernel
def gaps(s: Labels, bucket: int, when: int, base: float) -> Vector:
    """Return how far a group's means lie from the base: 0 for bucket 0, which has no mass."""
    mass = s.hashed.weights[bucket, 0, BEFORE, 0] * MOST_MASS
    trust = above(s.rates[0], 0.0) * mass / (s.prior_masses[0] + (mass + 1e-20))
    return (s.hashed.weights[bucket, 0, when] - base) * trust


@kernel
def _age(s: Labels, bucket: int, lane: int) -> int:
    return (s.inputs.now - int(s.hashed.weights[bucket, 0, NOW, lane])) & _CLOCK  # type: ignore[no-any-return]


@kernel
def _take_copy(s: Labels, bucket: int, age: int) -> None:
    cells = s.hashed.weights
    cells[bucket, 0, NOW, _TAKEN] = (s.inputs.now - age) & _CLOCK
    for lane in range(FIRST_MEAN, 4):
        cells[bucket, 0, BEFORE, lane] = cells[bucket, 0, NOW, lane]


@kernel
def recall_means(s: Labels, bucket: int) -> bool:
    """Say whether BEFORE was there when the row was asked about. It serves so for one wait."""
    wait, idle = s.timing.delay + 1, _age(s, bucket, _NOTED)
    if bucket and (idle >= wait or _age(s, bucket, _TAKEN) >= 2 * wait):
        _take_copy(s, bucket, min(idle, wait))
    return bucket == 0 or _age(s, bucket, _TAKEN) >= wait


@kernel
def note(s: Labels, bucket: int) -> None:
    cells, w = s.hashed.weights, s.board.w
    mass, means = cells[bucket, 0, BEFORE, 0] * MOST_MASS, cells[bucket, 0, NOW]
    rates = maximum(s.rates[0] * min(w, 1.0), w / (mass + w)) * above(s.rates[0], 0.0)
    cells[bucket, 0, NOW] = means + (s.board.target + 1e-20 - means) * rates
    cells[bucket, 0, NOW, _NOTED] = s.inputs.now & _CLOCK
    cells[bucket, 0, BEFORE, 0] = min((mass + w) / MOST_MASS, 1.0)
    if mass == 0.0:
        _take_copy(s, bucket, 0)


@kernel
def reframe(s: Labels) -> None:
    inputs, cells, is_mean = s.inputs, s.hashed.weights, above(s.rates[0], 0.0)
    ratio = is_mean * inputs.change_ratio[0] + (1.0 - is_mean)
    shift = is_mean * inputs.change_shift[0]
    for bucket in range(1, s.hashed.n_buckets if inputs.changed[0] == 0 else 0):
        for when in range(2):
            cells[bucket, 0, when] = cells[bucket, 0, when] * ratio + shift
