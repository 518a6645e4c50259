"""The net as a recipe for a learner, and as a River transformer."""

import math
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
from river import base

from river_lanol._ensemble import arguments
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.estimators import Row
from river_lanol._ensemble.member import Task
from river_lanol._explain.mixins import ExplainedNet
from river_lanol._inputs import frames
from river_lanol._inputs.values import label_code
from river_lanol._net.estimators import OneNet
from river_lanol._net.hosting import Hosting
from river_lanol._net.member import SingleNet
from river_lanol._net.recipe import SMALLEST_SIZE, single_recipe
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.saving import public
from river_lanol.radii import MAX_DEPTH, Adaptive, Scheduled

_ADAPTIVE_DEPTH = 12


def _as_target(y: Any) -> float:
    """Return any target as a number, or NaN for none. The net needs only to tell them apart."""
    if checks.is_missing(y):
        return math.nan
    if isinstance(y, checks.NUMBER_TYPES):
        return checks.read_target(y)
    return label_code(checks.read_label(y))


@public("river_lanol")
class HierarchicalNet(ExplainedNet, OneNet, base.Transformer):
    """A hierarchy of balls that grows over the inputs.

    At each level a row goes to the nearest child of the ball that it is in, and the radius rule
    says when it gets a new ball instead. Alone, the net turns a row into `{ball: 1}` for the
    stored balls on its path. A ball's id is never reused.

    Parameters
    ----------
    radius
        A rule from `radii`; `Adaptive()` by default.
    depth
        The number of levels. By default it is 12, or as many as one of the paper's rules defines.
    max_size
        The most memory that the net may use, in MiB. There it recycles its least used balls.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> net = lanol.HierarchicalNet(lanol.radii.LocalLipschitz((1, 4), dim=1))
    >>> for x in (0.0, 0.1, 0.45, 0.9):
    ...     net.learn_one({"x": x})
    >>> net.transform_one({"x": 0.42})
    {0: 1, 2: 1}

    References
    ----------
    Kuzborskij and Cesa-Bianchi, Locally-Adaptive Nonparametric Online Learning, NeurIPS 2020.
    """

    def __init__(
        self,
        radius: Adaptive | Scheduled | None = None,
        depth: int | None = None,
        max_size: float = arguments.DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
    ) -> None:
        self.radius = Adaptive() if radius is None else radius
        if not isinstance(self.radius, Adaptive | Scheduled):
            raise TypeError(f"radius must be a rule from lanol.radii, not {checks.shown(radius)}.")
        if depth is not None:
            checks.check_integer("depth", depth, 1, self._levels(MAX_DEPTH))
        self.depth = depth
        self.max_size = arguments.check_max_size(max_size, SMALLEST_SIZE)
        self.nominal_attributes = arguments.read_nominal(nominal_attributes)
        self._check_nominal(self.nominal_attributes)

    @property
    def _supervised(self) -> bool:
        return True

    def _levels(self, if_adaptive: int) -> int:
        return len(self.radius._power_laws()) if isinstance(self.radius, Scheduled) else if_adaptive

    @property
    def _depth(self) -> int:
        return self.depth or self._levels(_ADAPTIVE_DEPTH)

    def _check_nominal(self, names: list[Hashable] | None) -> None:
        if names and isinstance(self.radius, Scheduled):
            raise ValueError("The paper's radius rules take no nominal_attributes. Use Adaptive().")

    @property
    def _size(self) -> float:
        return self.max_size

    @property
    def _nominal(self) -> list[Hashable]:
        return self.nominal_attributes or []

    def _recipe(self, budget: int, learned: dict[str, Any] | None = None) -> Recipe:
        net = SingleNet(self.radius, self._depth, Hosting("no experts", horizons=()), None)
        return single_recipe(net, Task(False, budget))

    def _read_targets(self, y: Any, n_rows: int) -> Any:
        if y is None:
            return np.full(n_rows, math.nan)
        frames.check_length("y", y, n_rows)
        return np.array(frames.read_each(_as_target, frames.read_values(y)))

    def learn_one(self, x: Row, y: Any = None, w: float = 1.0) -> None:
        """Grow the net by one row. With `Adaptive`, a target or label teaches it the metric."""
        self._engine.learn(x, _as_target(y), checks.read_weight(w))

    def learn_many(
        self, X: Any, y: Any = None, w: Any = None, *, progress: Progress = None
    ) -> None:
        """Grow the net by the rows of a frame, exactly as `learn_one` would."""
        super().learn_many(X, y, w, progress=progress)

    def transform_one(self, x: Row) -> dict[Any, Any]:
        """Return `{ball: 1}` for the stored balls that are awake, from the top down."""
        engine = self._engine
        with engine.lock:
            engine.predict(x)
            s = engine.state_of(engine.seats[0])
            return dict.fromkeys(s.ball_id[s.path[0, : s.path_length[0]]].tolist(), 1)
