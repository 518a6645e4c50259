"""A member's recipe: what the engine needs to know to run it."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from river_lanol._ensemble.board import MemberState
from river_lanol._runtime.checks import is_missing
from river_lanol._runtime.saving import Saved, public


class Task(NamedTuple):
    """What a member is built for."""

    is_classifier: bool
    budget: int  # the whole model's, in bytes

    @property
    def most_columns(self) -> int:
        """How many features, with the constant, a forest's dense members may get."""
        return 64 if self.budget >> 21 else 32 if self.budget >> 20 else 16


class External:
    """A user's own parts inside an engine. Python asks and teaches them."""

    needs_route: ClassVar[bool] = False  # whether the row must have been through the nets
    model: Any
    engine: Any

    def ask(self, x: Any) -> None:
        """Put its advice on `x` where the kernels will look for it."""

    def teach(self, x: Any, y: Any, w: float) -> None:
        raise NotImplementedError

    def save(self) -> dict[str, Any]:
        return {}

    def load(self, saved: dict[str, Any]) -> None:
        """Take back what `save` gave."""


def forecast_of(model: Any, x: Any, engine: Any) -> list[float]:
    """Return a River model's prediction or its share for each class, or nothing if it sleeps."""
    if not engine.is_classifier:
        forecast = model.predict_one(x)
        return [] if is_missing(forecast) or not math.isfinite(forecast) else [forecast]
    try:
        proba = model.predict_proba_one(x) or {}
    except NotImplementedError:
        proba = {model.predict_one(x): 1.0}
    shares = [proba.get(label) or 0.0 for label in engine.labels]
    mass = sum(shares)
    return [share / mass for share in shares] if 0.0 < mass < math.inf else []


@public("river_lanol.members")
class Member(Saved):
    """One member of a forest. Its constructor's arguments are its recipe; it learns nothing itself.

    A subclass sets `code` to a `stage` that takes the steps in `board`, and says what advice it
    gives and what tables it has.
    """

    code: ClassVar[Callable[[], int]]
    # For each of up to four bases: the advice to build on, or the first of these that is there.
    builds_on: ClassVar[Sequence[Sequence[str]]] = ()
    completes_base: ClassVar[bool] = False  # whether its first base is fitted jointly with it
    uses_errors: bool = False  # `board.errors`, at LEARN
    uses_memory: ClassVar[bool] = False
    is_rehearsed: bool = False
    follows_series: ClassVar[bool] = False  # whether it takes FOLLOW, and posts `board.outlook`
    is_watched: ClassVar[bool] = False  # whether the drift alarm prefers its errors

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def kind(self) -> str:
        """What its saved record is marked as."""
        return type(self).__name__

    @property
    def runs_in_python(self) -> bool:
        """Whether it has `new_externals`, which see each row as a dict."""
        return False

    def written_out(self, task: Task) -> "Member":
        """Return the same member with no argument left to a default that depends on the task."""
        return self.clone()

    def advice(self, task: Task) -> dict[str, float]:
        """Name each piece of advice, with its weight in the stacker's prior mix."""
        raise NotImplementedError

    def new_state(self, task: Task) -> MemberState:
        """Return empty tables. The engine sets `slots`, `columns` and `outputs` where declared."""
        raise NotImplementedError

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        """Return any sizes of its own that follow from those three."""
        return {}

    def note_width(self, task: Task) -> int:
        """Return how many columns it posts besides its advice, to get them back with the label."""
        return 0

    def fit(self, state: Any) -> None:
        """Fill what follows from the sizes, which have just been set."""

    def wire(self, state: Any) -> None:
        """Fill any scratch that kernels take as given. The tables are new, moved or resized."""

    def new_externals(self, engine: Any, part: str) -> dict[str, External]:
        raise NotImplementedError

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = {k: v for k, v in self._arguments().items() if v != defaults[k].default}
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in changed.items())})"
