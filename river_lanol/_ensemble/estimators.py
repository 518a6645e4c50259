"""What every estimator on an engine shares: saving, cloning, and learning a frame."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from river_lanol._ensemble import migration, records
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.batches import Answers, Lesson
from river_lanol._ensemble.capacity import MIB
from river_lanol._ensemble.engine import Engine, engine_class
from river_lanol._inputs import frames, schedule
from river_lanol._inputs.rows import ASK, LEARN
from river_lanol._inputs.schedule import Delay, Moment
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.locks import check_is_between_rows, new_lock
from river_lanol._runtime.mutating import Mutable
from river_lanol._runtime.saving import FORMAT

Row = dict[Any, Any]
_building = new_lock()


class Compiled(Mutable):
    """An estimator whose learning is all in an engine."""

    _built: Engine | None = None  # calls for one row read this, since a property is slower

    def _recipe(self, budget: int, learned: dict[str, Any] | None = None) -> Recipe:
        """Say what to build within `budget` bytes: a new model, or what saved `learned`."""
        raise NotImplementedError

    @property
    def _size(self) -> float:
        """The most memory that a new model may use, in MiB."""
        raise NotImplementedError

    @property
    def _nominal(self) -> Iterable[Hashable]:
        return ()

    @property
    def _engine(self) -> Engine:
        # Built on first use, since a part that serves as a recipe never needs one.
        if self._built is None:
            recipe = self._recipe(int(self._size * MIB))
            with _building:
                self._built = self._built or engine_class(recipe)(recipe, self._nominal)
        return self._built

    def _save(self) -> Any:
        if self._built is None:
            return None
        if self._engine.externals:
            check_is_between_rows(self._engine.lock)
        with self._engine.lock:
            return records.save(self._engine)

    def _load(self, learned: Any) -> None:
        if learned is None:
            return
        recipe = self._recipe(learned["budget"], learned)
        if learned.get("format") != FORMAT:
            learned = migration.migrated(recipe, learned)
        self._built = records.load(recipe, self._nominal, learned)

    def _read_targets(self, y: Any, n_rows: int) -> Any:
        return frames.read_targets(y, n_rows)

    def _lesson(self, frame: frames.Frame, y: Any, w: Any, levels: Sequence[float] = ()) -> Lesson:
        targets, weights = self._read_targets(y, len(frame)), frames.read_weights(w, len(frame))
        return Lesson(self._engine, frame, targets, weights, levels)

    def _back_test(
        self, lesson: Lesson, delay: Delay, moment: Moment, progress: Progress, ids: Any
    ) -> Answers:
        frame = lesson.batch.frame
        rows, is_label = schedule.events(frame, delay, moment, lesson.targets)
        modes = np.where(is_label, LEARN, ASK)
        # A label that follows its own question needs no second look at the row.
        is_prompt = np.append(False, rows[1:] == rows[:-1])[: len(rows)]
        modes[np.flatnonzero(is_prompt) - 1] |= LEARN
        return lesson.take(rows[~is_prompt], modes[~is_prompt], progress, ids)

    def learn_many(self, X: Any, y: Any, w: Any = None, *, progress: Progress = None) -> None:
        frame = frames.read_frame(X)
        self._lesson(frame, y, w).take(np.arange(len(frame)), np.full(len(frame), LEARN), progress)


class Predictor(Compiled):
    """An estimator that gives answers, and so takes ids and can say how they have fared."""

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, ids: Any = None, progress: Progress = None
    ) -> None:
        """Learn the rows of a frame in order, exactly as `learn_one` would.

        Parameters
        ----------
        X
            A pandas, polars or pyarrow frame. If any row is refused, none is learned.
        y
            The targets, matched to the rows by position.
        w
            One weight, or one for each row.
        ids
            The id under which each row was predicted, matched to the rows by position.
        progress
            True to print progress, or a function of (rows done, rows in all).
        """
        frame = frames.read_frame(X)
        lesson = self._lesson(frame, y, w)
        lesson.take(np.arange(len(frame)), np.full(len(frame), LEARN), progress, ids)

    @property
    def health(self) -> dict[str, Any]:
        """How the model is doing, as plain values for a log. docs/service.md lists the keys."""
        engine = self._engine
        with engine.lock:
            memory = {"memory_used": self._raw_memory_usage / MIB}
            return engine.health() | memory | {"max_size": engine.recipe.task.budget / MIB}
