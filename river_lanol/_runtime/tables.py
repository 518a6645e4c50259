"""Learned state as declared arrays, which kernels reach through one address.

A subclass of `Tables` lists its fields, and a model's state inherits from the `Tables` of each
of its parts. The declarations drive allocation, resizing, memory accounting, saving and the
checks on loading.

    header  | scalar | scalar | pointer, extent, extent | pointer, extent | ...   (8-byte words)
    arena   | table .............. | table ...... | ...                           (64-byte aligned)

An arena is anonymous virtual memory. A page costs nothing until it is written, so tables are
laid out at full capacity and a growing model never stops to copy itself.
"""

from __future__ import annotations

import contextlib
import math
import mmap
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from river_lanol._runtime.layout import ALIGNMENT, Layout, aligned, lay_out

_HUGE_PAGE = 2**21


class Scalar:
    """One word of the header."""

    name: str

    def __init__(self, code: str, at_most: str | int | None = None, is_size: bool = False) -> None:
        self.code, self.at_most, self.is_size = code, at_most, is_size

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, tables: Tables, owner: type) -> Any:
        return self if tables is None else tables.words[self.code][tables.offsets[self.name]]

    def __set__(self, tables: Tables, value: Any) -> None:
        tables.words[self.code][tables.offsets[self.name]] = value


class Table:
    """One array. An axis is a constant or the name of an attribute that gives its extent."""

    name: str

    def __init__(
        self,
        dtype: DTypeLike,
        axes: tuple[str | int, ...],
        used: str | None = None,
        below: str | None = None,
        is_scratch: bool = False,
    ) -> None:
        self.dtype, self.axes = np.dtype(dtype), axes
        self.used, self.below, self.is_scratch = used, below, is_scratch

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, tables: Tables, owner: type) -> Any:
        if tables is None:
            return self
        shape, start = tables.layout(self.is_scratch).places[self.name]
        return np.ndarray(shape, self.dtype, tables.arenas[self.is_scratch], start)

    def shape(self, tables: Tables) -> tuple[int, ...]:
        return tuple(getattr(tables, axis) if isinstance(axis, str) else axis for axis in self.axes)

    def used_shape(self, tables: Tables) -> tuple[int, ...]:
        shape = self.shape(tables)
        return (getattr(tables, self.used), *shape[1:]) if self.used else shape


def size() -> Any:
    """Declare a number on which the extents of axes depend. Only `resized` changes it."""
    return Scalar("q", is_size=True)


def integer(at_most: str | int | None = None) -> Any:
    """Declare a non-negative integer. One that kernels index with must give its bound."""
    return Scalar("q", at_most)


def real() -> Any:
    """Declare a float."""
    return Scalar("d")


def table(
    dtype: DTypeLike, *axes: str | int, used: str | None = None, below: str | None = None
) -> Any:
    """Declare a learned array, zero at first.

    `used` names the count of leading rows in use, which are all that is saved. A table of indices
    names its bound in `below`; -1 stands for none.
    """
    return Table(dtype, axes, used, below)


def scratch(dtype: DTypeLike, *axes: str | int) -> Any:
    """Declare working space: never saved, and the only thing that a prediction may write."""
    return Table(dtype, axes, is_scratch=True)


class Tables:
    """A set of declared fields. Keyword arguments give the sizes and the other scalars."""

    scalars: ClassVar[dict[str, Scalar]]
    sizes: ClassVar[list[str]]
    tables: ClassVar[dict[str, Table]]
    offsets: ClassVar[dict[str, int]]
    n_words: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields: dict[str, Scalar | Table] = {}
        for parent in reversed(cls.__mro__):
            for name, field in vars(parent).items():
                if isinstance(field, Scalar | Table) and getattr(cls, name) is field:
                    fields[name] = field
                elif isinstance(field, Table):
                    raise TypeError(f"Two parts of {cls.__name__} declare {name!r}.")
        cls.scalars = {k: field for k, field in fields.items() if isinstance(field, Scalar)}
        cls.sizes = [name for name, scalar in cls.scalars.items() if scalar.is_size]
        cls.tables = {k: field for k, field in fields.items() if isinstance(field, Table)}
        cls.offsets, cls.n_words = {}, 0
        for name, field in fields.items():
            cls.offsets[name] = cls.n_words
            cls.n_words += 1 + (len(field.axes) if isinstance(field, Table) else 0)

    def __init__(self, **scalars: float) -> None:
        self._set_header(bytes(8 * self.n_words), scalars)
        self._allocate(is_scratch=False)
        self._allocate(is_scratch=True)

    @classmethod
    def unallocated(cls, scalars: Mapping[str, float]) -> Self:
        tables = cls.__new__(cls)
        tables._set_header(bytes(8 * cls.n_words), scalars)
        return tables

    def _set_header(self, content: bytes, scalars: Mapping[str, float]) -> None:
        header = bytearray(content)
        self.words: dict[str, Any] = {
            "q": memoryview(header).cast("q"),
            "d": memoryview(header).cast("d"),
        }
        self.address: int = np.frombuffer(header).ctypes.data
        self.arenas: dict[bool, mmap.mmap] = {}
        for name, value in scalars.items():
            self.scalars[name].__set__(self, value)
        self.size_values = tuple(getattr(self, name) for name in self.sizes)

    def _allocate(self, is_scratch: bool) -> None:
        layout = self.layout(is_scratch)
        # Copy-on-write, so that a forked process does not learn into its parent's model.
        arena = mmap.mmap(-1, layout.end + ALIGNMENT, access=mmap.ACCESS_COPY)
        self.arenas[is_scratch], base = arena, np.frombuffer(arena).ctypes.data
        header = np.frombuffer(self.words["q"], np.int64)
        header[layout.header_at] = layout.header_words + base * layout.is_pointer

    def layout(self, is_scratch: bool) -> Layout:
        return lay_out(type(self), self.size_values, is_scratch)  # type: ignore[arg-type]

    def scalar_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.scalars}

    def nbytes(self, **scalars: int) -> int:
        """Return the bytes that these tables would take when full, with some sizes changed."""
        planned = self.unallocated(dict(zip(self.sizes, self.size_values)) | scalars)
        return planned.layout(False).n_bytes + planned.layout(True).n_bytes

    def __sizeof__(self) -> int:
        # River's memory report cannot see into an arena.
        return sum(math.prod(f.used_shape(self)) * f.dtype.itemsize for f in self.tables.values())

    def _learned(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)[: getattr(self, field.used) if field.used else None]
            for name, field in self.tables.items()
            if not field.is_scratch
        }

    def resized(self, **scalars: int) -> Self:
        """Return a copy with other sizes. Each table keeps the corner that still fits."""
        other = type(self)(**(self.scalar_values() | scalars))
        for name, old in self._learned().items():
            if old.size:
                new = getattr(other, name)
                corner = tuple(map(slice, map(min, old.shape, new.shape)))
                new[corner] = old[corner]
        return other

    def reader(self) -> Self:
        """Return tables that share what is learned but not the scratch, for another thread."""
        other = object.__new__(type(self))
        other._set_header(self.words["q"].tobytes(), {})
        other.arenas = dict(self.arenas)
        other._allocate(is_scratch=True)
        return other

    def save(self) -> dict[str, Any]:
        """Return a snapshot of what is learned as numbers and arrays, without spare capacity."""
        saved, learned = self.scalar_values(), self._learned()
        # One large block gets huge pages from NumPy, and page faults are most of the cost.
        block, start = np.empty(sum(aligned(a.nbytes) for a in learned.values()), np.uint8), 0
        for name, array in learned.items():
            saved[name] = np.ndarray(array.shape, array.dtype, block, start)
            saved[name][...] = array
            start += aligned(array.nbytes)
        return saved

    def _expect_writes(self, name: str, n_bytes: int) -> None:
        """Ask for huge pages under the start of a table, which is about to be written in full."""
        if n_bytes > _HUGE_PAGE and (advice := getattr(mmap, "MADV_HUGEPAGE", None)):
            start = self.layout(False).places[name][1]
            with contextlib.suppress(OSError):  # the kernel has none
                self.arenas[False].madvise(advice, start - start % mmap.PAGESIZE, n_bytes)

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        """Rebuild what `save` gave. Raise ValueError if a kernel could not safely run on it."""
        learned = {name: field for name, field in cls.tables.items() if not field.is_scratch}
        if odd := set(saved) ^ {*cls.scalars, *learned}:
            raise ValueError(f"missing or unknown fields {sorted(odd)}")
        scalars = {name: saved[name] for name in cls.scalars}
        planned = cls.unallocated(scalars)
        for name, scalar in cls.scalars.items():
            bound = scalar.at_most
            limit = getattr(planned, bound) if isinstance(bound, str) else bound
            if scalar.code == "q" and not 0 <= saved[name] <= (2**63 if limit is None else limit):
                raise ValueError(f"{name} is {saved[name]}, which is out of range")
        for name, field in learned.items():
            array, shape = saved[name], field.used_shape(planned)
            if not isinstance(array, np.ndarray) or (array.dtype, array.shape) != (
                field.dtype,
                shape,
            ):
                raise ValueError(f"{name} is not a {field.dtype} array of shape {shape}")
            if field.below and array.size:
                if array.min() < -1 or array.max() >= getattr(planned, field.below):
                    raise ValueError(f"{name} points outside its table")
        tables = cls(**scalars)
        for name in learned:
            tables._expect_writes(name, saved[name].nbytes)
            getattr(tables, name)[: len(saved[name])] = saved[name]
        tables.verify()
        return tables

    def verify(self) -> None:
        """Raise ValueError if loaded fields disagree in a way that the declarations cannot say."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.resized()
