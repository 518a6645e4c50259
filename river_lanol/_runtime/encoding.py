"""A model's state as JSON and a list of arrays, and back, building only the types listed here.

None, bools, ints, finite floats and text are themselves. Anything else is `[kind, *parts]`.
"""

import datetime as dt
import functools
import importlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from river_lanol._runtime.saving import Saved

_LONGEST_RANGE = 2**16  # a few bytes of a file must not stand for endless numbers


class _Kind(NamedTuple):
    split: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]


def _collection(kind: type) -> _Kind:
    return _Kind(iter, lambda *items: kind(items))


def _as_text(kind: type) -> _Kind:
    return _Kind(lambda value: [str(value)], kind)


def _clock(kind: type[dt.time] | type[dt.datetime]) -> _Kind:
    return _Kind(
        lambda value: (value.replace(tzinfo=None).isoformat(), value.tzinfo, value.fold),
        lambda text, zone, fold: kind.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    )


def _short_range(start: int, stop: int, step: int) -> range:
    if (numbers := range(start, stop, step))[_LONGEST_RANGE:]:
        raise ValueError(f"It is damaged: it holds {numbers}, which is too long.")
    return numbers


def _pandas() -> Any:
    return importlib.import_module("pandas")  # only a model that holds its types needs it


_KINDS = {
    "builtins.list": _collection(list),
    "builtins.tuple": _collection(tuple),
    "builtins.set": _collection(set),
    "builtins.frozenset": _collection(frozenset),
    "builtins.dict": _Kind(
        lambda value: itertools.chain.from_iterable(value.items()),
        lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    ),
    "builtins.float": _as_text(float),
    "builtins.complex": _Kind(attrgetter("real", "imag"), complex),
    "builtins.bytes": _Kind(lambda value: [value.hex()], bytes.fromhex),
    "builtins.range": _Kind(attrgetter("start", "stop", "step"), _short_range),
    "decimal.Decimal": _as_text(Decimal),
    "fractions.Fraction": _Kind(Fraction.as_integer_ratio, lambda top, low: Fraction(top, low)),
    "uuid.UUID": _as_text(UUID),
    "datetime.date": _Kind(attrgetter("year", "month", "day"), dt.date),
    "datetime.time": _clock(dt.time),
    "datetime.datetime": _clock(dt.datetime),
    "datetime.timedelta": _Kind(attrgetter("days", "seconds", "microseconds"), dt.timedelta),
    "datetime.timezone": _Kind(lambda zone: zone.__getinitargs__(), dt.timezone),
    "zoneinfo.ZoneInfo": _Kind(lambda zone: [zone.key], ZoneInfo),
    "numpy.generic": _Kind(
        lambda value: (np.asarray(value).dtype.str, np.asarray(value).tobytes()),
        lambda dtype, data: np.frombuffer(data, dtype)[0],
    ),
    "pandas.Timestamp": _Kind(
        attrgetter("asm8", "tzinfo"),
        lambda utc, zone: _pandas().Timestamp(utc, tz="UTC").tz_convert(zone),
    ),
    "pandas.Timedelta": _Kind(lambda value: [value.asm8], lambda span: _pandas().Timedelta(span)),
    "pandas.Interval": _Kind(
        attrgetter("left", "right", "closed"), lambda *parts: _pandas().Interval(*parts)
    ),
}


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _kind_of(value: Any) -> str | None:
    cls = type(value)
    package = cls.__module__.partition(".")[0]
    if package == "numpy" and isinstance(value, np.generic) and cls is not np.void:
        return "numpy.generic"
    if cls is ZoneInfo and value.key is None:  # read from a file, so it has no name to go by
        return None
    name = f"{package}.{cls.__qualname__}"
    return name if name in _KINDS else None


def _own_classes(cls: type[Saved] = Saved) -> Iterator[type[Saved]]:
    for subclass in cls.__subclasses__():
        if subclass.__module__.partition(".")[0] == "river_lanol":
            yield subclass
            yield from _own_classes(subclass)


def encode(model: Any) -> tuple[Any, list[NDArray[Any]]]:
    """Return what JSON can hold, and the arrays that it refers to by their places."""
    classes = set(_own_classes())
    arrays: list[NDArray[Any]] = []

    def encoded(value: Any) -> Any:
        cls = type(value)
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        if cls is np.ndarray and not value.dtype.hasobject:
            arrays.append(value)
            return ["array", len(arrays) - 1]
        if cls is range and value[_LONGEST_RANGE:]:
            return encoded(list(value))
        if cls in classes:
            return [_path(cls), encoded(value.__getstate__())]
        if kind := _kind_of(value):
            return [kind, *map(encoded, _KINDS[kind].split(value))]
        raise TypeError(
            f"lanol.save cannot store a {_path(cls)}: it takes only river_lanol's own estimators "
            "and plain data, so that loading runs no code. Use pickle for this model."
        )

    return encoded(model), arrays


def _restore(cls: type[Saved], state: Any) -> Saved:
    estimator = cls.__new__(cls)
    estimator.__setstate__(state)
    return estimator


def decode(model: Any, read_array: Callable[[int], NDArray[Any]]) -> Any:
    builders = {name: kind.build for name, kind in _KINDS.items()} | {"array": read_array}
    builders |= {_path(cls): functools.partial(_restore, cls) for cls in _own_classes()}

    def decoded(value: Any) -> Any:
        if type(value) is not list:
            return value
        kind, *parts = value
        if kind not in builders:
            raise ValueError(
                f"It holds a {kind}, which this river_lanol does not know. Upgrade river_lanol to "
                "open a model from a newer version."
            )
        return builders[kind](*map(decoded, parts))

    return decoded(model)
