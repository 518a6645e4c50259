"""A forest's recipe: its nets, and how its parts share `max_size`."""

import math
import random
from collections.abc import Hashable, Iterable

from river_lanol._engine.capacity import MIB
from river_lanol._engine.engine import Engine
from river_lanol._forest.kernels import Forest, run_forest
from river_lanol._forest.members import RANDOM_MODULUS
from river_lanol._forest.memory import BLOCK
from river_lanol._forest.perceptron import MAX_COLUMNS
from river_lanol._forest.sums import FIRST_BUCKETS

SMALLEST_SIZE = 0.25  # MiB
_WIDTHS = (4, 4, 4, 4, 1, 2, 1, 2, 3, 1, 2, 3)  # how many features each net draws, in turn
_DEPTH_BY_WIDTH = {1: 5, 2: 6, 3: 7, 4: 10, 8: 10}
_MIXED = 4
_MOST_BLOCKS = 128
_MOST_BUCKETS = 2**16
_RATIO = 0.4
_CHILDREN = 4
_SPLIT = 6
_LEAN = 1.0


class ForestEngine(Engine[Forest]):
    run = staticmethod(run_forest)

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
        s = Forest(
            slots=8,
            columns=8,
            outputs=1 if miss_rate else 2,
            is_classifier=miss_rate is None,
            miss_rate=miss_rate or 0.5,
            nets=n_nets,
            n_mixed=min(_MIXED, n_nets),
            fours=-(-max(widths) // 4),
            depth=max(_DEPTH_BY_WIDTH[width] for width in widths),
            radius_ratio=_RATIO,
            max_children=_CHILDREN,
            split_after=_SPLIT,
            lean=_LEAN,
            buckets=FIRST_BUCKETS,
            n_buckets=FIRST_BUCKETS,
            embeddings=251 if max_size >= 1 else 31,
            random_state=random.Random(seed).randrange(1, RANDOM_MODULUS),
        )
        s.net_width[:], s.full_depth[:] = widths, [_DEPTH_BY_WIDTH[width] for width in widths]
        s.horizons[0], s.horizon_priors[0] = (math.inf, 50, 10, 2), (0.8, 0.1, 0.05, 0.05)
        self.start(s)

    def sizes_for(self, slots: int, outputs: int) -> dict[str, int]:
        s = self.tables
        columns = min(slots, MAX_COLUMNS if self.budget >= MIB else MAX_COLUMNS // 2)
        blocks = min(max(self.budget // 3 // (BLOCK * 8 * (columns + 1)), 2), _MOST_BLOCKS)
        room = max(self.budget // 16 // (32 * outputs), FIRST_BUCKETS)
        buckets = min(2 ** int(math.log2(room)), _MOST_BUCKETS)
        return {
            "columns": columns,
            "linear_columns": columns,
            "blocks": blocks,
            "n_remembered": min(s.n_remembered, blocks * BLOCK),
            "next_place": s.next_place if s.next_place < blocks * BLOCK else 0,
            "buckets": buckets,
            "n_buckets": min(s.n_buckets, buckets),
        }
