"""A hash table of additive terms, for categories and sparse features.

A key has a group of four buckets to choose from. The table doubles as it fills, and at its cap
a new term takes the place of the least certain in its group. Bucket 0 stays empty, and stands
for every term that has none.
"""

import numpy as np

from river_lanol._math.terms import CERTAINTY, WEIGHT
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, size, table
from river_lanol._runtime.tables import Tables

FIRST_BUCKETS = 16
_PRIME = 2**31 - 1


class Buckets(Tables):
    outputs = size()
    buckets = size()  # a power of two
    n_buckets = integer(at_most="buckets")
    n_filled = integer()
    keys = table(np.int32, "buckets", used="n_buckets")  # 0 where free
    weights = table(np.float32, "buckets", "outputs", 2, 4, used="n_buckets")

    def shrink(self, room: int) -> None:
        self.n_buckets = min(self.n_buckets, room)

    def verify(self) -> None:
        if self.n_buckets < 4 or self.buckets % self.n_buckets or self.buckets.bit_count() != 1:
            raise ValueError("the counts of buckets are not powers of two")


@kernel
def term_key(slot: int, code: int) -> int:
    return ((code % _PRIME) * 1583458089 + slot * 784588716) % _PRIME + 1


@kernel
def _group(s: Buckets, key: int) -> int:
    return (key >> 3) & (s.n_buckets - 4)  # type: ignore[no-any-return]


@kernel
def find_bucket(s: Buckets, key: int) -> int:
    group, found = _group(s, key), 0
    for place in range(4):
        found = group + place if s.keys[group + place] == key else found
    return found


@kernel
def claim_bucket(s: Buckets, key: int) -> int:
    group, chosen, least = _group(s, key), 0, 2.0
    for bucket in range(max(group, 1), group + 4):
        certainty = s.weights[bucket, 0, CERTAINTY, 0] if s.keys[bucket] else -1.0
        if certainty < least:
            chosen, least = bucket, certainty
    s.n_filled += s.keys[chosen] == 0
    s.keys[chosen] = key
    for output in range(s.outputs):
        s.weights[chosen, output, WEIGHT] = s.weights[chosen, output, CERTAINTY] = 0.0
    return chosen


@kernel
def make_room(s: Buckets, n_more: int) -> None:
    """Keep the table at most a third full, as far as its cap allows."""
    while 3 * (s.n_filled + n_more) > s.n_buckets < s.buckets:
        half, s.n_buckets = s.n_buckets, 2 * s.n_buckets
        for bucket in range(half):
            key, twin = s.keys[bucket], half + bucket
            s.keys[twin] = 0
            if (key >> 3) & half:
                s.keys[twin], s.keys[bucket] = key, 0
                for output in range(s.outputs):
                    for part in range(2):
                        s.weights[twin, output, part] = s.weights[bucket, output, part]


@kernel
def clear_buckets(s: Buckets) -> None:
    s.n_filled, s.n_buckets = 0, min(FIRST_BUCKETS, s.buckets)
    for bucket in range(s.n_buckets):
        s.keys[bucket] = 0
    for output in range(s.outputs):
        s.weights[0, output, WEIGHT] = s.weights[0, output, CERTAINTY] = 0.0
