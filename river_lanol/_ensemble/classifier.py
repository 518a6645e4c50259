"""River's classifier interface, on top of an engine."""

from typing import Any

import numpy as np
from river import base

from river_lanol._ensemble.batches import predict_batch
from river_lanol._ensemble.estimators import Predictor, Row
from river_lanol._inputs import frames
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import ASK, LEARN, SHARES
from river_lanol._inputs.schedule import Delay, Moment
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._timing.ids import Id, id_code

_PLAIN_LABELS = frozenset({str, bool, int})


class Classifier(Predictor, base.Classifier):
    @property
    def _multiclass(self) -> bool:
        return not self._engine.recipe.is_binary

    def _read_targets(self, y: Any, n_rows: int) -> Any:
        return frames.read_labels(y, n_rows)

    def learn_one(self, x: Row, y: Any, w: float = 1.0, *, id: Id = None) -> None:
        """Learn one row, with the weight `w`. An `id` finds the prediction made under it."""
        engine = self._built or self._engine
        if id is not None:
            engine.with_id(id_code(id), Classifier.learn_one, self, x, y, w)
            return
        if type(y) not in _PLAIN_LABELS or y not in engine.classes:
            checks.read_label(y)
        if type(w) is not float or w != 1.0:
            w = checks.read_weight(w)
        target = engine.classes.get(y)
        with engine.lock:
            request = None if target is None else engine.take(x, LEARN, target, w)
            if request != 0:
                engine.finish(request, x, y, w)

    def predict_proba_one(self, x: Row, *, id: Id = None, **kwargs: Any) -> dict[Any, float]:
        """Give each class met so far its probability.

        An `id`, which is text or a whole number, lets the label find this prediction whatever
        becomes of the row's features.
        """
        engine = self._built or self._engine
        if id is not None:
            return engine.with_id(id_code(id), Classifier.predict_proba_one, self, x)  # type: ignore[no-any-return]
        shares: list[float] = []
        with engine.lock:
            if engine.take(x, ASK | SHARES, shares) is not None:
                return dict(zip(engine.labels, shares))
            return dict(zip(engine.labels, engine.predict(x)))

    def predict_one(self, x: Row, *, id: Id = None, **kwargs: Any) -> Any:
        """Return the likeliest class, or None before any has been met."""
        engine = self._built or self._engine
        if id is not None:
            return engine.with_id(id_code(id), Classifier.predict_one, self, x)
        with engine.lock:
            if engine.labels and (best := engine.take(x, ASK)) is not None:
                return engine.labels[best]
        shares = Classifier.predict_proba_one(self, x)
        return max(shares, key=shares.__getitem__, default=None)

    def predict_proba_many(self, X: Any, *, ids: Any = None) -> Any:
        """Give the probabilities for each row of a frame, on all cores."""
        frame = frames.read_frame(X)
        return frames.write_probabilities(*predict_batch(self._engine, frame, ids=ids), frame)

    def predict_many(self, X: Any, *, ids: Any = None) -> Any:
        """Give the likeliest class for each row of a frame, on all cores."""
        frame = frames.read_frame(X)
        return frames.write_labels(_likeliest(*predict_batch(self._engine, frame, ids=ids)), frame)

    def predict_proba_learn_many(
        self,
        X: Any,
        y: Any,
        w: Any = None,
        *,
        delay: Delay = None,
        moment: Moment = None,
        ids: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Back-test: give each row's probabilities, and learn it when its label would have come.

        `delay` and `moment` are those of River's `progressive_val_score`, and the result equals
        that loop's. Rows are taken in the order of `moment`, and answered in the frame's. A class
        that had not been met by then has 0.
        """
        frame = frames.read_frame(X)
        answers = self._back_test(self._lesson(frame, y, w), delay, moment, progress, ids)
        return frames.write_probabilities(*answers, frame)

    def predict_learn_many(
        self,
        X: Any,
        y: Any,
        w: Any = None,
        *,
        delay: Delay = None,
        moment: Moment = None,
        ids: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Do as `predict_proba_learn_many`, and return each row's likeliest class."""
        frame = frames.read_frame(X)
        answers = self._back_test(self._lesson(frame, y, w), delay, moment, progress, ids)
        return frames.write_labels(_likeliest(*answers), frame)


def _likeliest(probabilities: Floats, classes: list[Any]) -> list[Any]:
    if not classes:
        return [None] * len(probabilities)
    best = probabilities.argmax(axis=1)
    best[probabilities[np.arange(len(best)), best] == 0.0] = -1
    return list(map([*classes, None].__getitem__, best.tolist()))
