"""Changing the arguments of a model that has learned, so that what it shows is what it uses."""

import copy
from collections.abc import Iterable
from typing import Any, Self

from river_lanol._runtime.saving import Saved


class Mutable(Saved):
    """River's `mutate` and `clone`, for the arguments that `_mutable_attributes` names."""

    def _untrained(self, new_params: dict[str, Any]) -> Self:
        return super().clone(new_params)

    def _adopt(self, twin: Self) -> None:
        """Take the mutable arguments of an untrained twin."""
        for name in self._mutable_attributes:
            setattr(self, name, getattr(twin, name))

    def _check_mutable(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._mutable_attributes:
                raise ValueError(
                    f"{name!r} is not a mutable attribute of {type(self).__name__}. Those that "
                    f"are: {sorted(self._mutable_attributes)}. Use clone() for an untrained model."
                )

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change arguments in place, and keep what is learned."""
        self._check_mutable(new_attrs)
        self._adopt(self._untrained(new_attrs))  # the constructor checks the values

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return an untrained model, or with `include_attributes` a mutated copy."""
        twin = self._untrained(dict(new_params or {}))
        if not include_attributes:
            return twin
        self._check_mutable(new_params or ())
        trained = copy.deepcopy(self)
        trained._adopt(twin)
        return trained
