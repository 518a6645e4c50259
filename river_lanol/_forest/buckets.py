"""A hash table of additive terms, for categories and sparse features.

A key has a group of four buckets to choose from. The table doubles as it fills, and at its cap
a new term takes the place of the least certain in its group. Bucket 0 stays empty, and stands
for every term that has none.
"""

import numpy as np

from river_lanol._forest.members import Members
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import integer, size, table

WEIGHT, CERTAINTY = range(2)
FIRST_BUCKETS = 16
_PRIME = 2**31 - 1


class Buckets(Members):
    buckets = size()  # a power of two
    n_buckets = integer(at_most="buckets")
    n_filled = integer()
    term_keys = table(np.int32, "buckets", used="n_buckets")  # 0 where free
    hashed_terms = table(np.float32, "buckets", "outputs", 2, 4, used="n_buckets")

    def verify(self) -> None:
        super().verify()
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
        found = group + place if s.term_keys[group + place] == key else found
    return found


@kernel
def claim_bucket(s: Buckets, key: int) -> int:
    group, chosen, least = _group(s, key), 0, 2.0
    for bucket in range(max(group, 1), group + 4):
        certainty = s.hashed_terms[bucket, 0, CERTAINTY, 0] if s.term_keys[bucket] else -1.0
        if certainty < least:
            chosen, least = bucket, certainty
    s.n_filled += s.term_keys[chosen] == 0
    s.term_keys[chosen] = key
    for output in range(s.outputs):
        s.hashed_terms[chosen, output, WEIGHT] = s.hashed_terms[chosen, output, CERTAINTY] = 0.0
    return chosen


@kernel
def make_room(s: Buckets, n_more: int) -> None:
    """Keep the table at most a third full, as far as its cap allows."""
    while 3 * (s.n_filled + n_more) > s.n_buckets < s.buckets:
        half, s.n_buckets = s.n_buckets, 2 * s.n_buckets
        for bucket in range(half):
            key, twin = s.term_keys[bucket], half + bucket
            s.term_keys[twin] = 0
            if (key >> 3) & half:
                s.term_keys[twin], s.term_keys[bucket] = key, 0
                for output in range(s.outputs):
                    for part in range(2):
                        s.hashed_terms[twin, output, part] = s.hashed_terms[bucket, output, part]
