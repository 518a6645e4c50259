"""The fields that a subclass of `Tables` can declare."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from river_lanol._runtime.tables import Tables

SomeTables = TypeVar("SomeTables", bound="Tables")
_REAL = struct.Struct("d")


class Field:
    name: str
    n_words = 1  # in the header

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class Scalar(Field):
    """One word of the header."""

    def __init__(
        self,
        code: str,
        at_most: str | int | None = None,
        is_size: bool = False,
        is_scratch: bool = False,
    ) -> None:
        self.code, self.at_most, self.is_size, self.is_scratch = code, at_most, is_size, is_scratch

    def __get__(self, tables: Tables, owner: type) -> Any:
        if tables is None:
            return self
        at = tables.offsets[self.name]
        if self.code == "q":
            return tables.header[at]
        return _REAL.unpack_from(tables.header, 8 * at)[0]

    def __set__(self, tables: Tables, value: Any) -> None:
        if self.code == "q":
            tables.header[tables.offsets[self.name]] = value
        else:
            _REAL.pack_into(tables.header, 8 * tables.offsets[self.name], float(value))


class Table(Field):
    """One array. An axis is a constant or the name of an attribute that gives its extent."""

    def __init__(
        self,
        dtype: DTypeLike,
        axes: tuple[str | int, ...],
        used: str | None = None,
        below: str | None = None,
        is_scratch: bool = False,
    ) -> None:
        self.dtype, self.axes, self.n_words = np.dtype(dtype), axes, 1 + len(axes)
        self.used, self.below, self.is_scratch = used, below, is_scratch

    def __get__(self, tables: Tables, owner: type) -> Any:
        if tables is None:
            return self
        arena, padding, place_of = tables.arena_of(self)
        shape, start = place_of(self.name)
        return np.ndarray(shape, self.dtype, arena, padding + start)

    def shape(self, tables: Tables) -> tuple[int, ...]:
        return tuple(getattr(tables, axis) if isinstance(axis, str) else axis for axis in self.axes)

    def used_shape(self, tables: Tables) -> tuple[int, ...]:
        shape = self.shape(tables)
        return (getattr(tables, self.used), *shape[1:]) if self.used else shape


class Link(Field):
    """The address of other tables."""

    def __init__(self, kind: type[Tables], is_owned: bool) -> None:
        self.kind, self.is_owned = kind, is_owned

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.kept_as = name, f"_linked_{name}"

    def __get__(self, tables: Tables, owner: type) -> Any:
        return self if tables is None else getattr(tables, self.kept_as, None)

    def __set__(self, tables: Tables, other: Tables) -> None:
        setattr(tables, self.kept_as, other)
        tables.header[tables.offsets[self.name]] = other.address


def size() -> Any:
    """Declare a number on which the extents of axes depend. Only resizing changes it."""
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


def scratch(dtype: DTypeLike, *axes: str | int, used: str | None = None) -> Any:
    """Declare working space: never saved, and the only thing that a member's advice may write."""
    return Table(dtype, axes, used, is_scratch=True)


def scratch_integer() -> Any:
    return Scalar("q", is_scratch=True)


def scratch_real() -> Any:
    return Scalar("d", is_scratch=True)


def part(kind: type[SomeTables]) -> SomeTables:
    """Declare tables within tables. They are made, sized and saved with their owner."""
    return cast(SomeTables, Link(kind, is_owned=True))


def link(kind: type[SomeTables]) -> SomeTables:
    """Declare a way to reach tables that something else owns."""
    return cast(SomeTables, Link(kind, is_owned=False))
