"""The net as a recipe for a learner, and as a River transformer."""

import hashlib
import itertools
import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from river import base
from river.utils import dataframe

from river_lanol._ensemble import arguments
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.batches import Lesson
from river_lanol._ensemble.estimators import Compiled, Row
from river_lanol._ensemble.member import Task
from river_lanol._explain.mixins import ExplainedNet
from river_lanol._inputs import frames
from river_lanol._inputs.batch import Batch
from river_lanol._inputs.rows import LEARN, PREDICT, Rows
from river_lanol._inputs.values import canonical, label_code, name_code
from river_lanol._net.hosting import Hosting
from river_lanol._net.member import SingleNet
from river_lanol._net.own_parts import Radius, RadiusFunction
from river_lanol._net.recipe import SMALLEST_SIZE, single_recipe
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.saving import public
from river_lanol.radii import MAX_DEPTH, Adaptive, Scheduled

_ADAPTIVE_DEPTH = 12
_ROWS_AT_ONCE = 256

_DEFAULT_SIZE = 32  # MiB; it is part of the keys


def _as_target(y: Any) -> float:
    """Return any target as a number, or NaN for none. The net needs only to tell them apart."""
    if checks.is_missing(y):
        return math.nan
    if isinstance(y, checks.NUMBER_TYPES):
        return checks.read_target(y)
    return label_code(checks.read_label(y))


def _laid_out(batch: Batch, indices: Sequence[int]) -> Rows:
    rows = Rows(height=len(indices), n_entries=len(indices) * batch.widest, n_answers=1)
    batch.copy_into(rows, np.array(indices))
    return rows


def _indicators(paths: list[list[Hashable]], like: frames.Frame, salt: str) -> Any:
    """Return a column of 0 and 1 for each key, in the types that `OneHotEncoder` gives.

    If there is no key, a column of zeros may stand in. `salt` keeps those of a union apart.
    """
    from scipy import sparse  # slow to import

    places: dict[Hashable, int] = {}
    columns = [places.setdefault(key, len(places)) for path in paths for key in path]
    if not places:
        empty = like.drop(like.columns)
        # Old polars forgets the height of a frame without columns, and River cannot read pyarrow's.
        if len(empty) == len(like) and not like.implementation.is_pyarrow():
            return empty.to_native()
        places[f"no_ball_{name_code((*like.columns, salt)):08x}"] = 0
    starts = list(itertools.accumulate(map(len, paths), initial=0))
    ones = np.ones(len(columns), np.int8)
    matrix = sparse.csr_matrix((ones, columns, starts), shape=(len(paths), len(places)))
    return dataframe.sparse_to_native_frame(matrix, columns=places, like=like)


@public("river_lanol")
class HierarchicalNet(ExplainedNet, Compiled, base.Transformer):
    """A hierarchy of balls that grows over the inputs.

    At each level a row goes to the nearest child of the ball that it is in, and the radius rule
    says when it gets a new ball instead. Alone, the net turns a row into `{key: 1}` for the
    stored balls on its path. A key is `net<tag>_<level>_<ball>`, and a ball's id is never reused.
    The tag is a hash of the parameters and of the first row learned, which keeps the nets of a
    union apart.

    Parameters
    ----------
    radius
        A rule from `radii`, `Adaptive()` by default, or any function of the level and the round,
        both from 1. A function needs `depth`, and measures as the paper's rules do.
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
    {'net..._1_0': 1, 'net..._2_2': 1}

    References
    ----------
    Kuzborskij and Cesa-Bianchi, Locally-Adaptive Nonparametric Online Learning, NeurIPS 2020.
    """

    _prefix: str | None = None  # of its keys; empty if they are the bare ids, as in format 1

    def __init__(
        self,
        radius: Adaptive | Radius | None = None,
        depth: int | None = None,
        max_size: float = _DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
    ) -> None:
        self.radius = Adaptive() if radius is None else radius
        if not (isinstance(self.radius, Adaptive) or callable(self.radius)) or isinstance(
            radius, type
        ):
            raise TypeError(
                "radius must be a rule from lanol.radii, or a function of the level and the round, "
                f"not {checks.shown(radius)}."
            )
        if depth is not None:
            checks.check_integer("depth", depth, 1, self._levels(MAX_DEPTH))
        elif not isinstance(self.radius, Adaptive | Scheduled):
            raise ValueError("With a function as the radius, give the number of levels as `depth`.")
        self.depth = depth
        self.max_size = arguments.check_max_size(max_size, SMALLEST_SIZE)
        self.nominal_attributes = arguments.read_names("nominal_attributes", nominal_attributes)
        self._check_nominal(self.nominal_attributes)
        if isinstance(self._rule, RadiusFunction):
            self._rule._power_laws()

    @property
    def _supervised(self) -> bool:
        return True

    def _levels(self, if_adaptive: int) -> int:
        return len(self.radius._power_laws()) if isinstance(self.radius, Scheduled) else if_adaptive

    @property
    def _depth(self) -> int:
        return self.depth or self._levels(_ADAPTIVE_DEPTH)

    @property
    def _rule(self) -> Adaptive | Scheduled:
        """The radius rule. A subclass that has its own `__call__` is a function like any other."""
        radius: Any = self.radius
        is_built_in = not callable(radius) or type(radius).__call__ is Scheduled.__call__
        return radius if is_built_in else RadiusFunction(radius, self._depth)

    def _check_is_recipe(self) -> None:
        """Refuse to serve a learner, which would never call a subclass's own methods."""
        for name in "learn_one", "learn_many", "transform_one", "transform_many":
            if getattr(type(self), name) is not getattr(HierarchicalNet, name):
                raise TypeError(
                    f"{type(self).__name__} has its own {name}, but a learner takes only a net's "
                    "parameters. Give it a radius function, or put the net before it in a pipeline."
                )

    def _check_nominal(self, names: list[Hashable] | None) -> None:
        if names and isinstance(self._rule, Scheduled):
            raise ValueError("The paper's radius rules take no nominal_attributes. Use Adaptive().")

    @property
    def _size(self) -> float:
        return self.max_size

    @property
    def _nominal(self) -> list[Hashable]:
        return self.nominal_attributes or []

    def _recipe(self, budget: int, learned: dict[str, Any] | None = None) -> Recipe:
        net = SingleNet(self._rule, self._depth, Hosting("no experts", horizons=()), None)
        return single_recipe(net, Task(False, budget))

    def _read_targets(self, y: Any, n_rows: int) -> Any:
        if y is None:
            return np.full(n_rows, math.nan)
        frames.check_length("y", y, n_rows)
        return np.array(frames.read_each(_as_target, frames.read_values(y)))

    def _save(self) -> Any:
        if self._built is None:
            return None
        with self._engine.lock:
            return super()._save() | {"prefix": self._prefix}

    def _load(self, learned: Any) -> None:
        super()._load(learned)
        if learned is not None:
            self._prefix = learned.get("prefix", "")

    def _new_prefix(self, slots: Iterable[int], values: Iterable[float]) -> str:
        """Hash the parameters and the first row. A slot is still the code of its feature's name."""
        rule = self._rule
        params = rule._power_laws() if isinstance(rule, RadiusFunction) else rule._get_params()
        recipe = type(self.radius).__name__, params, self._depth, self.max_size
        entries = {slot: value for slot, value in zip(slots, values) if value == value}
        spelling = canonical((recipe, set(self._nominal), entries)).encode(errors="replace")
        return f"net{hashlib.blake2b(spelling, digest_size=4).hexdigest()}"

    def _lesson(self, frame: frames.Frame, y: Any, w: Any, levels: Sequence[float] = ()) -> Lesson:
        with self._engine.lock:
            lesson = super()._lesson(frame, y, w, levels)
            if self._prefix is None and lesson.weights.any():
                first = _laid_out(lesson.batch, [int((lesson.weights > 0).argmax())])
                self._prefix = self._new_prefix(first.slots[: first.starts[1]], first.values)
            return lesson

    def learn_one(self, x: Row, y: Any = None, w: float = 1.0) -> None:
        """Grow the net by one row. With `Adaptive`, a target or label teaches it the metric."""
        engine, target, w = self._engine, _as_target(y), checks.read_weight(w)
        with engine.lock:
            prefix = self._prefix
            if prefix is None and w:
                prefix = self._new_prefix(*engine.vocabulary.encode(x)[:2])
            if engine.take(x, LEARN, target, w) is None:
                engine.learn(x, target, w)
            self._prefix = prefix

    def learn_many(
        self, X: Any, y: Any = None, w: Any = None, *, progress: Progress = None
    ) -> None:
        """Grow the net by the rows of a frame, exactly as `learn_one` would."""
        super().learn_many(X, y, w, progress=progress)

    def _keys(self, ids: list[int]) -> list[Any]:
        if not (prefix := self._prefix):
            return ids
        return [f"{prefix}_{level}_{ball}" for level, ball in enumerate(ids, start=1)]

    def transform_one(self, x: Row) -> dict[Any, Any]:
        """Return `{key: 1}` for the stored balls that are awake, from the top down."""
        engine = self._engine
        with engine.lock:
            engine.predict(x)
            s = engine.state_of(engine.spans[0])
            ids = s.ball_id[s.path[0, : s.path_length[0]]].tolist()
            return dict.fromkeys(self._keys(ids), 1)

    def _paths(self, batch: Batch) -> Iterator[list[Any]]:
        engine = self._engine
        s = engine.state_of(engine.spans[0])
        ids, path, length = s.ball_id, s.path[0], s.path_length
        for start in range(0, batch.n_rows, _ROWS_AT_ONCE):
            rows = _laid_out(batch, range(batch.n_rows)[start : start + _ROWS_AT_ONCE])
            # A path lasts only until the next row is routed, so each row is made the first in turn.
            starts = rows.starts.data
            for span in itertools.pairwise(rows.starts.tolist()):
                starts[0], starts[1] = span
                engine.run(engine.address, rows.address, 1, PREDICT)
                yield self._keys(ids[path[: length[0]]].tolist())

    def transform_many(self, X: Any) -> Any:
        """Return the same kind of frame, with a column for each ball that a row of `X` wakes.

        It holds 1 where `transform_one` has the key, and 0 elsewhere. In pandas it is sparse.
        """
        engine, frame = self._engine, frames.read_frame(X)
        with engine.lock:
            paths = list(self._paths(Batch(frame, engine.vocabulary, engine.habits())))
        return _indicators(paths, frame, self._prefix or self._new_prefix((), ()))
