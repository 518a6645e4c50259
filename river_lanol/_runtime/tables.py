"""Learned state as declared arrays, which kernels reach through one address.

A subclass of `Tables` lists its fields. The declarations drive allocation, resizing, memory
accounting, saving and the checks on loading.

    header  | scalar | link | pointer, extent, extent | pointer, extent | ...     (8-byte words)
    arena   | table .............. | table ...... | ...                           (no gaps)

A large arena is anonymous virtual memory, where a page costs nothing until it is written. So
tables are laid out at full capacity, and a growing model never stops to copy itself.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import math
import mmap
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from river_lanol._runtime.fields import Field, Link, Scalar, Table
from river_lanol._runtime.layout import ALIGNMENT, PlaceOf, aligned, lay_out

_HUGE_PAGE = 2**21
_LEAST_MAPPED = 2**15  # bytes
_LEAST_ALIGNED = 2**9
Arena = tuple[Any, int, PlaceOf]  # with the padding that aligns it
_NO_ARENA: Any = (b"", 0, None)


def _address_of(buffer: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


class Elastic(NamedTuple):
    """A size that takes up a share of the room that a model's fixed tables leave."""

    size: str
    share: float | None  # None for whatever the others leave
    least: int = 1
    most: int = 2**31 - 1
    grows: bool = True  # whether it may rise again once it is set
    is_power_of_two: bool = False
    yields: bool = False  # whether its share falls where room is tight
    sure_share: float = 0.0  # of the whole budget, which it gets once all parts have their least


class Tables:
    """A set of declared fields. Keyword arguments give the scalars, also those of its parts."""

    elastic: ClassVar[Elastic | None] = None
    scalars: ClassVar[dict[str, Scalar]]
    sizes: ClassVar[list[str]]
    tables: ClassVar[dict[str, Table]]
    link_fields: ClassVar[dict[str, Link]]
    part_names: ClassVar[list[str]]
    offsets: ClassVar[dict[str, int]]
    n_words: ClassVar[int]
    header: array.array[int]
    address: int
    learned_arena: Arena = _NO_ARENA
    scratch_arena: Arena = _NO_ARENA

    def __init_subclass__(cls) -> None:
        fields: dict[str, Field] = {}
        for parent in reversed(cls.__mro__):
            for name, field in vars(parent).items():
                if isinstance(field, Field) and fields.setdefault(name, field) is not field:
                    # Sizes are set by name, so two of one name are the same by design.
                    if not all(getattr(each, "is_size", False) for each in (field, fields[name])):
                        raise TypeError(f"{cls.__name__} declares {name!r} twice.")
        if taken := fields.keys() & {*vars(Tables), *Tables.__annotations__}:
            raise TypeError(f"{cls.__name__} cannot call a field {min(taken)!r}: Tables uses it.")
        cls.scalars = {k: field for k, field in fields.items() if isinstance(field, Scalar)}
        cls.sizes = [name for name, scalar in cls.scalars.items() if scalar.is_size]
        cls.tables = {k: field for k, field in fields.items() if isinstance(field, Table)}
        cls.link_fields = {k: field for k, field in fields.items() if isinstance(field, Link)}
        cls.part_names = [name for name, link in cls.link_fields.items() if link.is_owned]
        cls.offsets, cls.n_words = {}, 0
        for name, field in fields.items():
            cls.offsets[name] = cls.n_words
            cls.n_words += field.n_words

    def __init__(self, **scalars: float) -> None:
        self._set_header(bytes(8 * self.n_words), scalars)
        self._allocate()
        for name in self.part_names:
            setattr(self, name, self.link_fields[name].kind(**scalars))
        self.restore()

    @classmethod
    def unallocated(cls, scalars: Mapping[str, float]) -> Self:
        tables = cls.__new__(cls)
        tables._set_header(bytes(8 * cls.n_words), scalars)
        return tables

    def _set_header(self, content: bytes, scalars: Mapping[str, float]) -> None:
        # A forest has some thirty of these, and a small one no room for heavier objects.
        self.header = array.array("q", content)[:]  # a slice has no spare capacity
        self.address = self.header.buffer_info()[0]
        self._set_scalars(scalars)

    def _set_scalars(self, scalars: Mapping[str, float]) -> None:
        for name in scalars.keys() & self.scalars.keys():
            self.scalars[name].__set__(self, scalars[name])
        self.size_values = tuple(getattr(self, name) for name in self.sizes)

    def _allocate(self, kinds: tuple[bool, ...] = (False, True)) -> None:
        header = np.frombuffer(self.header, np.int64)
        for is_scratch in kinds:
            layout = lay_out(type(self), self.size_values, is_scratch)  # type: ignore[arg-type]
            if not len(layout.header_at):
                continue
            alignment = ALIGNMENT if layout.n_bytes >= _LEAST_ALIGNED else 8
            n_bytes = layout.n_bytes + alignment
            arena: Any = (
                bytearray(n_bytes)
                if n_bytes < _LEAST_MAPPED
                # Copy-on-write, so that a forked process does not learn into its parent's model.
                else mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY)
            )
            base = aligned(start := _address_of(arena), alignment)
            name = "scratch_arena" if is_scratch else "learned_arena"
            setattr(self, name, (arena, base - start, layout.place_of))
            header[layout.header_at] = layout.header_words + base * layout.is_pointer

    def arena_of(self, field: Table) -> Arena:
        return self.scratch_arena if field.is_scratch else self.learned_arena

    @property
    def linked(self) -> dict[str, Tables]:
        """Its own parts, by name."""
        return {name: getattr(self, name) for name in self.part_names}

    def with_parts(self) -> list[Tables]:
        return [self, *(each for part in self.linked.values() for each in part.with_parts())]

    def nbytes(self, sizes: Mapping[str, int]) -> int:
        """Return the bytes that these tables would take when full, with some sizes changed."""
        values = tuple(map(sizes.get, self.sizes, self.size_values))
        kind: Any = type(self)
        own = lay_out(kind, values, False).n_bytes + lay_out(kind, values, True).n_bytes
        return own + sum(part.nbytes(sizes) for part in self.linked.values())

    def has_sizes(self, sizes: Mapping[str, int]) -> bool:
        own = tuple(map(sizes.get, self.sizes, self.size_values)) == self.size_values
        return own and all(part.has_sizes(sizes) for part in self.linked.values())

    def __sizeof__(self) -> int:
        # River's memory report cannot see into a mapping.
        return sum(
            math.prod(field.used_shape(self)) * field.dtype.itemsize
            for field in self.tables.values()
            if isinstance(self.arena_of(field)[0], mmap.mmap)
        )

    def _learned(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)[: getattr(self, field.used) if field.used else None]
            for name, field in self.tables.items()
            if not field.is_scratch
        }

    def _fill(self, learned: Mapping[str, Any]) -> None:
        for name, old in learned.items():
            if old.size:
                new = getattr(self, name)
                corner = tuple(map(slice, map(min, old.shape, new.shape)))
                new[corner] = old[corner]
        self.restore()

    def resize(self, sizes: Mapping[str, int]) -> None:
        """Take other sizes, at the same address. Each table keeps the corner that still fits."""
        for part in self.linked.values():
            part.resize(sizes)
        if tuple(map(sizes.get, self.sizes, self.size_values)) != self.size_values:
            learned = self._learned()
            self._set_scalars(sizes)
            self._allocate()
            self._fill(learned)

    def shrink(self, room: int) -> None:
        """Let go of what would not fit, were the elastic size `room`."""

    def forget_slots(self, slots: list[int]) -> None:
        """Drop what is known of some features."""
        for name, field in self.tables.items():
            if field.axes[0] == "slots":
                getattr(self, name)[slots] = 0

    def _twin(self, scalars: Mapping[str, int]) -> Self:
        other = object.__new__(type(self))
        other._set_header(self.header.tobytes(), scalars)
        for name in self.link_fields:
            if (target := getattr(self, name)) is not None:
                setattr(other, name, target)
        return other

    def resized(self, **sizes: int) -> Self:
        """Return a copy with other sizes. Its links lead where these do."""
        other = self._twin(sizes)
        for name, part in self.linked.items():
            setattr(other, name, part.resized(**sizes))
        other._allocate()
        other._fill(self._learned())
        return other

    def reader(self) -> Self:
        """Return tables that share what is learned but not the scratch, for another thread."""
        other = self._twin({})
        for name, part in self.linked.items():
            setattr(other, name, part.reader())
        other.learned_arena = self.learned_arena
        other._allocate((True,))
        return other

    def save(self) -> dict[str, Any]:
        """Return a snapshot of what is learned as numbers and arrays, without spare capacity."""
        saved = {k: getattr(self, k) for k, scalar in self.scalars.items() if not scalar.is_scratch}
        learned = self._learned()
        # One large block gets huge pages from NumPy, and page faults are most of the cost.
        block, start = np.empty(sum(aligned(a.nbytes) for a in learned.values()), np.uint8), 0
        for name, rows in learned.items():
            saved[name] = np.ndarray(rows.shape, rows.dtype, block, start)
            saved[name][...] = rows
            start += aligned(rows.nbytes)
        for name, part in self.linked.items():
            saved |= {f"{name}.{k}": value for k, value in part.save().items()}
        return saved

    def _expect_writes(self, name: str, n_bytes: int) -> None:
        """Ask for huge pages under the start of a table, which is about to be written in full."""
        if n_bytes > _HUGE_PAGE and (advice := getattr(mmap, "MADV_HUGEPAGE", None)):
            start = self.learned_arena[2](name)[1]
            with contextlib.suppress(OSError):  # the kernel has none
                self.learned_arena[0].madvise(advice, start - start % mmap.PAGESIZE, n_bytes)

    @classmethod
    def _check(cls, saved: Mapping[str, Any]) -> Self:
        """Return unallocated tables of the saved sizes, if the saved arrays fit them."""
        scalars = {name: field for name, field in cls.scalars.items() if not field.is_scratch}
        learned = {name: field for name, field in cls.tables.items() if not field.is_scratch}
        own = {name for name in saved if name.partition(".")[0] not in cls.part_names}
        if odd := own ^ {*scalars, *learned}:
            raise ValueError(f"missing or unknown fields {sorted(odd)}")
        planned = cls.unallocated({name: saved[name] for name in scalars})
        for name, scalar in scalars.items():
            bound = scalar.at_most
            limit = getattr(planned, bound) if isinstance(bound, str) else bound
            if scalar.code == "q" and not 0 <= saved[name] <= (2**63 if limit is None else limit):
                raise ValueError(f"{name} is {saved[name]}, which is out of range")
        for name, field in learned.items():
            rows, wanted = saved[name], (field.dtype, field.used_shape(planned))
            if not isinstance(rows, np.ndarray) or (rows.dtype, rows.shape) != wanted:
                raise ValueError(f"{name} is not a {wanted[0]} array of shape {wanted[1]}")
            if field.below and rows.size:
                if rows.min() < -1 or rows.max() >= getattr(planned, field.below):
                    raise ValueError(f"{name} points outside its table")
        return planned

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        """Rebuild what `save` gave. Raise ValueError if a kernel could not safely run on it."""
        tables = cls._check(saved)
        tables._allocate()
        for name in cls.part_names:
            start = f"{name}."
            inner = {k.removeprefix(start): v for k, v in saved.items() if k.startswith(start)}
            setattr(tables, name, cls.link_fields[name].kind.load(inner))
        for name in cls.tables.keys() & saved.keys():
            tables._expect_writes(name, saved[name].nbytes)
            getattr(tables, name)[: len(saved[name])] = saved[name]
        tables.verify()
        tables.restore()
        return tables

    def verify(self) -> None:
        """Raise ValueError if loaded fields disagree in a way that the declarations cannot say."""

    def restore(self) -> None:
        """Rebuild any index that is kept in scratch, after loading or resizing."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.resized()
