"""The saved form of every public estimator. docs/production.md describes it."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from river import base

FORMAT = 1

Class = TypeVar("Class", bound=type)


def public(module: str) -> Callable[[Class], Class]:
    """Make pickles name a class by its public path, so that its file is free to move."""

    def rename(cls: Class) -> Class:
        cls.__module__ = module
        return cls

    return rename


class Saved(base.Base):
    """Pickles as its format version, its constructor's arguments and what it has learned."""

    def _save(self) -> Any:
        """Return a snapshot of what is learned, as plain data."""
        return None

    def _load(self, learned: Any) -> None:
        """Take back what `_save` gave, on a newly built object."""

    def _arguments(self) -> dict[str, Any]:
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names}

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT, "params": self._arguments(), "learned": self._save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        name, version = type(self).__name__, state.get("format")
        if version != FORMAT:
            raise ValueError(
                f"This {name} was saved in format version {version!r}, and this river_lanol reads "
                f"version {FORMAT}. Upgrade river_lanol to open a model from a newer version."
            )
        try:
            type(self).__init__(self, **state["params"])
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
