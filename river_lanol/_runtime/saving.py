"""The saved form of every public estimator. docs/production.md describes it."""

import inspect
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from river import base

FORMAT = 5

Class = TypeVar("Class", bound=type)


def public(module: str) -> Callable[[Class], Class]:
    """Make pickles name a class by its public path, so that its file is free to move."""

    def rename(cls: Class) -> Class:
        cls.__module__ = module
        return cls

    return rename


def checksum(*parts: Mapping[str, Any]) -> int:
    """Sum up named numbers and arrays, so that damage is found before a kernel trusts them."""
    summary: list[Any] = []
    for part in parts:
        for name, value in sorted(part.items()):
            if isinstance(value, np.ndarray):
                flat = np.ascontiguousarray(value).reshape(-1)
                # Floats are the bulk and index nothing, and a sum is far quicker than a CRC.
                if flat.dtype.kind == "f":
                    words = flat.view(f"u{flat.itemsize}")
                    value = int(words.sum(dtype=words.dtype))
                else:
                    value = zlib.crc32(flat.data)
            summary.append((name, value))
    return zlib.crc32(repr(summary).encode())


def _river_loss(name: str, params: dict[str, Any]) -> Any:
    from river.optim import losses

    kind = getattr(losses, name)
    if not issubclass(kind, losses.Loss):  # the name comes from a file
        raise TypeError(f"{name} is not a loss")
    return kind(**params)


class Saved(base.Base):
    """Pickles as its format version, its constructor's arguments and what it has learned."""

    def _save(self) -> Any:
        """Return a snapshot of what is learned, as plain data."""
        return None

    def _load(self, learned: Any) -> None:
        """Take back what `_save` gave, on a newly built object."""

    @classmethod
    def _upgrade(cls, state: dict[str, Any]) -> dict[str, Any]:
        """Return the format-2 form of a format-1 state. Both are plain data."""
        return state

    def _arguments(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names}

    def __getstate__(self) -> dict[str, Any]:
        params = self._arguments()
        if (loss := params.get("loss")) is not None:  # its own pickle is tied to River's version
            params["loss"] = type(loss).__name__, loss._get_params()
        return {"format": FORMAT, "params": params, "learned": self._save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        name, version = type(self).__name__, state.get("format") if type(state) is dict else None
        if version not in range(1, FORMAT + 1):
            raise ValueError(
                f"This {name} was saved in format version {version!r}, and this river_lanol reads "
                f"up to version {FORMAT}. Upgrade river_lanol to open a model from a newer version."
            )
        try:
            if version == 1:
                state = self._upgrade(state)
            params = dict(state["params"])
            if params.get("loss") is not None:
                params["loss"] = _river_loss(*params["loss"])
            type(self).__init__(self, **params)
            self._load(state["learned"])
        except (
            AttributeError,
            LookupError,
            OSError,
            OverflowError,
            TypeError,
            ValueError,
        ) as error:
            raise ValueError(f"This saved {name} is damaged: {error}") from error

    def __repr__(self) -> str:
        # River indents nested estimators only when they come from its own modules.
        lines = [f"{name}={value!r}" for name, value in self._arguments().items()]
        body = "".join("\n  " + line.replace("\n", "\n  ") for line in lines)
        return f"{type(self).__name__} ({body}\n)" if body else f"{type(self).__name__} ()"
