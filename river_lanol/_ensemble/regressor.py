"""River's regressor interface, with intervals and quantiles, on top of an engine."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from river import base

from river_lanol._ensemble.batches import predict_batch
from river_lanol._ensemble.estimators import Predictor, Row
from river_lanol._inputs import frames
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import ASK, LEARN
from river_lanol._inputs.schedule import Delay, Moment
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._timing.ids import Id, id_code

if TYPE_CHECKING:
    from river.conf import Interval


def _read_levels(levels: Any) -> list[float]:
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise TypeError(f"levels must be a list such as [0.1, 0.9], not {checks.shown(levels)}.")
    levels = list(levels)
    for level in levels:
        checks.check_number("Each of levels", level, 0.0, 1.0)
    return list(dict.fromkeys(map(float, levels)))


class Regressor(Predictor, base.Regressor):
    _confidence_level = 0.95

    @property
    def confidence_level(self) -> float:
        """How often an interval should hold the target. It can be changed at any time."""
        return self._confidence_level

    @confidence_level.setter
    def confidence_level(self, level: float) -> None:
        checks.check_number("confidence_level", level, 0.0, 1.0)
        self._confidence_level = level

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"confidence_level"} & self._arguments().keys()

    @property
    def _ends(self) -> tuple[float, float]:
        miss_rate = max((1.0 - self._confidence_level) / 2.0, 1e-15)
        return miss_rate, 1.0 - miss_rate

    def _unit_test_skips(self) -> set[str]:
        """Skip River's checks that teach targets around 40, if those would be refused."""
        low, high = self._engine.recipe.target_range or (-math.inf, math.inf)
        if low <= 30 and high >= 50:
            return set()
        from river.checks import yield_checks

        return {check.__name__ for check in yield_checks(self) if hasattr(check, "keywords")}

    def learn_one(
        self, x: Row, y: Any, w: float = 1.0, *, issued: Interval | None = None, id: Id = None
    ) -> None:
        """Learn one row, with the weight `w`. An `id` finds the prediction made under it.

        If another process gave out an interval for this row, hand it back as `issued`, so that
        the coverage of those intervals is held.
        """
        if id is not None:
            self._engine.with_id(id_code(id), Regressor.learn_one, self, x, y, w, issued=issued)
            return None
        if type(y) is not float or y - y:
            y = checks.read_target(y)
        if type(w) is not float or w != 1.0:
            w = checks.read_weight(w)
        if issued is None:
            engine = self._built or self._engine
            with engine.lock:
                request = engine.take(x, LEARN, y, w)
                return None if request == 0 else engine.finish(request, x, y, w)
        try:
            ends = float(issued.lower), float(issued.upper)
        except (AttributeError, TypeError):
            raise TypeError(
                f"issued must be a conf.Interval, not {checks.shown(issued)}."
            ) from None
        return self._engine.learn(x, y, w, (*ends, self._ends[0]))

    @overload
    def predict_one(
        self, x: Row, with_interval: Literal[False] = False, *, id: Id = None
    ) -> float: ...

    @overload
    def predict_one(self, x: Row, with_interval: Literal[True], *, id: Id = None) -> Interval: ...

    def predict_one(
        self, x: Row, with_interval: bool = False, *, id: Id = None
    ) -> float | Interval:
        """Predict the target, or give an interval that holds it and the prediction.

        An `id`, which is text or a whole number, lets the label find this prediction whatever
        becomes of the row's features.
        """
        engine = self._built or self._engine
        if id is not None:
            return engine.with_id(id_code(id), Regressor.predict_one, self, x, with_interval)  # type: ignore[no-any-return]
        with engine.lock:
            if not with_interval and (taken := engine.take(x, ASK)) is not None:
                return taken  # type: ignore[no-any-return]
            prediction: float = engine.predict(x)[0]
            if not with_interval:
                return prediction
            lower, upper = engine.quantiles(self._ends)
        from river.conf import Interval  # importing it loads much of SciPy

        return Interval(min(lower, prediction), max(upper, prediction))

    def predict_quantiles_one(
        self, x: Row, levels: Iterable[float], *, id: Id = None
    ) -> dict[float, float]:
        """Return `{level: value}`: the target should be at most each value at that rate."""
        engine, wanted = self._engine, _read_levels(levels)
        with engine.lock:
            engine.with_id(id_code(id), engine.predict, x)
            return dict(zip(wanted, engine.quantiles(wanted)))

    def predict_quantiles_many(self, X: Any, levels: Iterable[float], *, ids: Any = None) -> Any:
        """Return a frame with a column for each level, named by text outside pandas."""
        frame, wanted = frames.read_frame(X), _read_levels(levels)
        answers, _ = predict_batch(self._engine, frame, wanted, ids=ids)
        return frames.write_probabilities(answers[:, 1:], wanted, frame)

    def predict_many(self, X: Any, with_interval: bool = False, *, ids: Any = None) -> Any:
        """Predict each row of a frame, on all cores.

        `with_interval` gives a frame with the columns `prediction`, `lower` and `upper`.
        """
        frame = frames.read_frame(X)
        answers, _ = predict_batch(self._engine, frame, self._levels(with_interval), ids=ids)
        return _write(answers, frame)

    def predict_learn_many(
        self,
        X: Any,
        y: Any,
        w: Any = None,
        *,
        delay: Delay = None,
        moment: Moment = None,
        ids: Any = None,
        with_interval: bool = False,
        progress: Progress = None,
    ) -> Any:
        """Back-test: predict each row, and learn it when its label would have come.

        `delay` and `moment` are those of River's `progressive_val_score`, and the result equals
        that loop's. Rows are taken in the order of `moment`, and answered in the frame's. All have
        been learned at the end.
        """
        frame = frames.read_frame(X)
        lesson = self._lesson(frame, y, w, self._levels(with_interval))
        return _write(self._back_test(lesson, delay, moment, progress, ids)[0], frame)

    def _levels(self, with_interval: bool) -> Sequence[float]:
        return self._ends if with_interval else ()


def _write(answers: Floats, like: frames.Frame) -> Any:
    if answers.shape[1] < 3:
        return frames.write_numbers(answers.reshape(-1), like)
    prediction, lower, upper = answers.T
    columns = prediction, np.minimum(lower, prediction), np.maximum(upper, prediction)
    return frames.write_probabilities(np.stack(columns, 1), ["prediction", "lower", "upper"], like)
