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


def aligned(n_bytes: int) -> int:
    return -(-n_bytes // ALIGNMENT) * ALIGNMENT


class Layout(NamedTuple):
    place_of: PlaceOf  # a function, so that River's memory report leaves it out
    n_bytes: int  # without padding
    end: int
    header_at: NDArray[np.int64]  # the header's words that describe these tables
    header_words: NDArray[np.int64]  # as if the arena began at address 0
    is_pointer: NDArray[np.bool_]


@functools.lru_cache(maxsize=4096)
def lay_out(kind: type[Tables], sizes: tuple[int, ...], is_scratch: bool) -> Layout:
    planned = kind.unallocated(dict(zip(kind.sizes, sizes)))
    places, header, n_bytes, end = {}, [], 0, 0
    for name, field in kind.tables.items():
        if field.is_scratch == is_scratch:
            shape = field.shape(planned)
            places[name] = shape, end
            header += [(kind.offsets[name] + i, n, i == 0) for i, n in enumerate((end, *shape))]
            taken = math.prod(shape) * field.dtype.itemsize
            n_bytes, end = n_bytes + taken, end + aligned(taken)
    at, words, is_pointer = np.array(header, np.int64).reshape(-1, 3).T
    return Layout(lambda name: places[name], n_bytes, end, at, words, is_pointer == 1)
