"""River's regressor and classifier interfaces, on top of an engine."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, Literal, overload

from river import base

from river_lanol._ensemble.engine import Engine
from river_lanol._inputs import frames
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import INTERVAL, LOWER, POINT, PREDICT, UPPER
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.saving import Saved

if TYPE_CHECKING:
    from river.conf import Interval

Row = dict[Any, Any]


class Compiled(Saved):
    """An estimator whose learning is all in an engine."""

    def _new_engine(self) -> Engine[Any]:
        raise NotImplementedError

    @functools.cached_property
    def _engine(self) -> Engine[Any]:
        # Built on first use, since a part that serves as a recipe never needs one.
        return vars(self).setdefault("_engine", self._new_engine())  # type: ignore[no-any-return]

    def _save(self) -> Any:
        if "_engine" not in vars(self):
            return None
        with self._engine.lock:
            return self._engine.save()

    def _load(self, learned: Any) -> None:
        if learned is not None:
            self._engine.load(learned)

    def _read_targets(self, y: Any, n_rows: int) -> Any:
        return frames.read_targets(y, n_rows)

    def _learn_batch(
        self, frame: frames.Frame, y: Any, w: Any, progress: Progress, keeps_answers: bool = True
    ) -> tuple[Floats, list[Any]]:
        targets, weights = self._read_targets(y, len(frame)), frames.read_weights(w, len(frame))
        return self._engine.learn_batch(frame, targets, weights, progress, keeps_answers)

    def learn_many(self, X: Any, y: Any, w: Any = None, *, progress: Progress = None) -> None:
        """Learn the rows of a frame in order, exactly as `learn_one` would.

        Parameters
        ----------
        X
            A pandas, polars or pyarrow frame. If any row is refused, none is learned.
        y
            The targets, matched to the rows by position.
        w
            One weight, or one for each row.
        progress
            True to print progress, or a function of (rows done, rows in all).
        """
        self._learn_batch(frames.read_frame(X), y, w, progress, keeps_answers=False)


class Regressor(Compiled, base.Regressor):
    def _unit_test_skips(self) -> set[str]:
        """Skip River's checks that teach targets around 40, if those would be refused."""
        low, high = self._engine.target_range or (-math.inf, math.inf)
        if low <= 30 and high >= 50:
            return set()
        from river.checks import yield_checks

        return {check.__name__ for check in yield_checks(self) if hasattr(check, "keywords")}

    def learn_one(self, x: Row, y: Any, w: float = 1.0, *, issued: Interval | None = None) -> None:
        """Learn one row, with the weight `w`.

        When labels come late, pass the interval that was `issued` for this row, so that it is
        those intervals whose coverage is held.
        """
        if type(y) is not float or y - y:
            y = checks.read_target(y)
        if type(w) is not float or w != 1.0:
            w = checks.read_weight(w)
        self._engine.learn(x, y, w, None if issued is None else _ends(issued))

    @overload
    def predict_one(self, x: Row, with_interval: Literal[False] = False) -> float: ...

    @overload
    def predict_one(self, x: Row, with_interval: Literal[True]) -> Interval: ...

    def predict_one(self, x: Row, with_interval: bool = False) -> float | Interval:
        """Predict the target, or give an interval for it. This changes nothing."""
        engine = self._engine
        with engine.lock:
            if not with_interval:
                return engine.predict(x)[POINT]  # type: ignore[no-any-return]
            answers = engine.predict(x, PREDICT | INTERVAL)
            lower, upper = answers[LOWER], answers[UPPER]
        from river.conf import Interval  # importing it loads much of SciPy

        if engine.target_range:
            lower, upper = max(lower, engine.target_range[0]), min(upper, engine.target_range[1])
        return Interval(lower, upper)

    def predict_many(self, X: Any) -> Any:
        """Predict each row of a frame, on all cores."""
        frame = frames.read_frame(X)
        return frames.write_numbers(self._engine.predict_batch(frame)[0][:, POINT], frame)

    def predict_learn_many(
        self, X: Any, y: Any, w: Any = None, *, progress: Progress = None
    ) -> Any:
        """Do as `learn_many`, and return each row's prediction from before its label."""
        frame = frames.read_frame(X)
        answers, _ = self._learn_batch(frame, y, w, progress)
        return frames.write_numbers(answers[:, POINT], frame)


def _ends(issued: Any) -> tuple[float, float]:
    try:
        return float(issued.lower), float(issued.upper)
    except (AttributeError, TypeError):
        raise TypeError(f"issued must be a conf.Interval, not {checks.shown(issued)}.") from None


class Classifier(Compiled, base.Classifier):
    @property
    def _multiclass(self) -> bool:
        return not self._engine.is_binary

    def _read_targets(self, y: Any, n_rows: int) -> Any:
        return frames.read_labels(y, n_rows)

    def learn_one(self, x: Row, y: Any, w: float = 1.0) -> None:
        """Learn one row, with the weight `w`."""
        engine = self._engine
        if type(y) not in _PLAIN_LABELS or y not in engine.classes:
            checks.read_label(y)
        if type(w) is not float or w != 1.0:
            w = checks.read_weight(w)
        engine.learn(x, y, w)

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        """Give each class met so far its probability. This changes nothing."""
        engine = self._engine
        with engine.lock:
            return dict(zip(engine.labels, engine.predict(x)))

    def predict_one(self, x: Row, **kwargs: Any) -> Any:
        """Return the likeliest class, or None before any has been met."""
        engine = self._engine
        with engine.lock:
            answers, labels = engine.predict(x), engine.labels
            if len(labels) == 2:
                return labels[answers[1] > answers[0]]
            answers = answers.tolist()
            return labels[answers.index(max(answers))] if labels else None

    def predict_proba_many(self, X: Any) -> Any:
        """Give the probabilities for each row of a frame, on all cores."""
        frame = frames.read_frame(X)
        return frames.write_probabilities(*self._engine.predict_batch(frame), frame)

    def predict_many(self, X: Any) -> Any:
        """Give the likeliest class for each row of a frame, on all cores."""
        frame = frames.read_frame(X)
        return frames.write_labels(_likeliest(*self._engine.predict_batch(frame)), frame)

    def predict_proba_learn_many(
        self, X: Any, y: Any, w: Any = None, *, progress: Progress = None
    ) -> Any:
        """Do as `learn_many`, and return each row's probabilities from before its label.

        A class that had not been met by then has 0.
        """
        frame = frames.read_frame(X)
        return frames.write_probabilities(*self._learn_batch(frame, y, w, progress), frame)

    def predict_learn_many(
        self, X: Any, y: Any, w: Any = None, *, progress: Progress = None
    ) -> Any:
        """Do as `learn_many`, and return each row's likeliest class from before its label."""
        frame = frames.read_frame(X)
        return frames.write_labels(_likeliest(*self._learn_batch(frame, y, w, progress)), frame)


_PLAIN_LABELS = frozenset({str, bool, int})


def _likeliest(probabilities: Floats, classes: list[Any]) -> list[Any]:
    if not classes:
        return [None] * len(probabilities)
    best, is_warm = probabilities.argmax(axis=1).tolist(), (probabilities.max(axis=1) > 0).tolist()
    return [classes[index] if warm else None for index, warm in zip(best, is_warm)]
