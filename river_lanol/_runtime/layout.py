"""Where each table lies in its arena. Models of the same sizes share the answer."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from river_lanol._runtime.tables import Tables

ALIGNMENT = 64
PlaceOf = Callable[[str], tuple[tuple[int, ...], int]]  # gives a table's shape and first byte


def aligned(n_bytes: int, alignment: int = ALIGNMENT) -> int:
    return -(-n_bytes // alignment) * alignment


class Layout(NamedTuple):
    place_of: PlaceOf  # a function, so that River's memory report leaves it out
    n_bytes: int
    header_at: NDArray[np.int64]  # the header's words that describe these tables
    header_words: NDArray[np.int64]  # as if the arena began at address 0
    is_pointer: NDArray[np.bool_]


@functools.lru_cache(maxsize=4096)
def lay_out(kind: type[Tables], sizes: tuple[int, ...], is_scratch: bool) -> Layout:
    planned = kind.unallocated(dict(zip(kind.sizes, sizes)))
    shapes = {k: t.shape(planned) for k, t in kind.tables.items() if t.is_scratch == is_scratch}
    taken = {k: math.prod(shape) * kind.tables[k].dtype.itemsize for k, shape in shapes.items()}
    places, header, end = {}, [], 0
    # The roundest sizes come first, so each table is aligned as its rows need, with no padding.
    for name in sorted(shapes, key=lambda name: -math.gcd(taken[name], ALIGNMENT)):
        places[name] = shapes[name], end
        header += [(kind.offsets[name] + i, n, i == 0) for i, n in enumerate((end, *shapes[name]))]
        end += taken[name]
    at, words, is_pointer = np.array(header, np.int64).reshape(-1, 3).T
    return Layout(lambda name: places[name], end, at, words, is_pointer == 1)
