"""A forest's recipe: its nets, and how its parts share `max_size`."""

import random
from collections.abc import Hashable, Iterable

from river_lanol._ensemble.capacity import MIB
from river_lanol._ensemble.engine import Engine
from river_lanol._forest.buckets import FIRST_BUCKETS
from river_lanol._forest.kernels import Forest, run_forest
from river_lanol._forest.members import RANDOM_MODULUS
from river_lanol._forest.memory import BLOCK
from river_lanol._runtime.compiling import Direct
from river_lanol.radii import Adaptive

SMALLEST_SIZE = 0.25  # MiB
_WIDTHS = (3, 2, 1, 2, 4, 1)  # how many features each net draws, in turn
_DEPTH_BY_WIDTH = {1: 7, 2: 8, 3: 8, 4: 8}
_NETS_PER_MIXED = 4  # the first quarter have experts and a Hedge; all join the sums
_RADIUS = Adaptive(split_after=12)  # the remembered rows cover the finest scale
_MOST_BLOCKS = 64
_MOST_BUCKETS = 2**18
_FIXED_BYTES = 50_000  # these three roughly, over all tables
_BYTES_PER_SLOT = 600
_BYTES_PER_OUTPUT = 5000


class ForestEngine(Engine[Forest]):
    run = Direct(run_forest)

    def __init__(
        self,
        n_nets: int,
        max_size: float,
        nominal: Iterable[Hashable],
        seed: int | None,
        miss_rate: float | None,
    ) -> None:
        """A `miss_rate` of None makes a classifier."""
        super().__init__(max_size, nominal, is_euclidean=False)
        widths = [_WIDTHS[net % len(_WIDTHS)] for net in range(n_nets)]
        depths = [_DEPTH_BY_WIDTH[width] for width in widths]
        s = Forest(
            slots=8,
            columns=8,
            outputs=1 if miss_rate else 2,
            is_classifier=miss_rate is None,
            miss_rate=miss_rate or 0.5,
            nets=n_nets,
            n_mixed=-(-n_nets // _NETS_PER_MIXED),
            fours=1,
            depth=max(depths),
            **_RADIUS._scalars(),
            centre_memory=3000,  # so that the cells settle, and their weights can be precise
            buckets=FIRST_BUCKETS,
            n_buckets=FIRST_BUCKETS,
            embeddings=min(self.budget // 2**13, 256) if self.budget >= MIB else 8,
            random_state=random.Random(seed).randrange(1, RANDOM_MODULUS),
        )
        s.set_up()
        s.net_width[:], s.full_depth[:] = widths, depths
        self.start(s)

    def sizes_for(self, slots: int, outputs: int) -> dict[str, int]:
        s = self.tables
        columns = min(slots, 64 if self.budget >= 2 * MIB else 32 if self.budget >= MIB else 16)
        room = self.budget - _FIXED_BYTES - _BYTES_PER_SLOT * slots - _BYTES_PER_OUTPUT * outputs
        blocks = min(max(room // 3 // (BLOCK * (6 * columns + 12)), 1), _MOST_BLOCKS)
        n_terms = max(room // 8 // (32 * outputs + 4), FIRST_BUCKETS)
        buckets = min(1 << (n_terms.bit_length() - 1), _MOST_BUCKETS)
        return {
            "columns": columns,
            "linear_columns": columns,
            "blocks": blocks,
            "n_remembered": min(s.n_remembered, blocks * BLOCK),
            "next_place": s.next_place if s.next_place < blocks * BLOCK else 0,
            "buckets": buckets,
            "n_buckets": min(s.n_buckets, buckets),
        }
