"""A weighted ensemble of regressors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np
from river import base

from river_lanol._inputs import frames
from river_lanol._inputs.schedule import Delay, Moment
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.saving import public
from river_lanol._timing import replay
from river_lanol._timing.ids import Id, named
from river_lanol._upgrade import labels as upgrade
from river_lanol.aggregation._ensemble import Aggregated, Keywords, Row, call
from river_lanol.aggregation._intervals import RecentErrors
from river_lanol.aggregation._members import floor_below, read_forecast

if TYPE_CHECKING:
    from river.conf import Interval

Advice = dict[int, float | None]
Said = tuple[Advice, list[float], tuple[float, ...]]  # the advice, its mixes and the answer


class Answer(NamedTuple):
    prediction: float
    lower: float
    upper: float


def _write(answers: list[Answer], like: frames.Frame, with_interval: bool) -> Any:
    table = np.array(answers, dtype=np.float64).reshape(-1, len(Answer._fields))
    if with_interval:
        return frames.write_probabilities(table, Answer._fields, like)
    return frames.write_numbers(table[:, 0], like)


@public("river_lanol")
class AggregatedRegressor(Aggregated, base.Regressor):
    """A mix of River regressors, weighted by how well each has predicted.

    Members are judged on what they said when a row was predicted, however late its label comes.
    One that predicts None, NaN or infinity sleeps for that row. If all do, the prediction is the
    running mean of the target. No answer is below both 0 and the lowest target so far.

    Parameters
    ----------
    models
        Regressors or pipelines. They learn in place, and get each row as it came.
    combiner
        The rule that weighs them, `combiners.MLPoly()` by default, or any River regressor over
        `{position: forecast}`. It serves as a recipe, and is not itself trained.
    confidence_level
        The share of targets that an interval should hold. `mutate` can change it.

    Examples
    --------
    >>> from river import datasets, evaluate, linear_model, metrics, preprocessing
    >>> import river_lanol as lanol
    >>> model = lanol.AggregatedRegressor(
    ...     [
    ...         preprocessing.StandardScaler() | linear_model.LinearRegression(intercept_lr=0.1),
    ...         preprocessing.StandardScaler() | linear_model.PARegressor(),
    ...     ]
    ... )
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE())
    MAE: 0.5...
    >>> max(model.weights, key=model.weights.get)
    0
    """

    _member_kind = base.Regressor

    def __init__(
        self,
        models: Iterable[base.Regressor],
        combiner: base.Regressor | None = None,
        confidence_level: float = 0.95,
    ) -> None:
        checks.check_number("confidence_level", confidence_level, 0.0, 1.0)
        self.confidence_level = confidence_level
        self._errors = RecentErrors()
        self._lowest = math.inf  # target
        super().__init__(models, combiner)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model, preprocessing

        learners = linear_model.LinearRegression(), linear_model.PARegressor()
        yield {"models": [preprocessing.StandardScaler() | learner for learner in learners]}

    @property
    def weights(self) -> dict[int, float]:
        """The weight of each member that has been awake, by position."""
        return dict(sorted(self._mix.weights.items()))

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"confidence_level"}

    def _ask(self, x: Row, keywords: Keywords) -> Advice:
        forecasts = (call(model, "predict_one", x, keywords=keywords) for model in self)
        return {i: read_forecast(i, forecast) for i, forecast in enumerate(forecasts)}

    def _consult(self, x: Row, keywords: Keywords) -> tuple[Answer, Said]:
        advice, floor = self._ask(x, keywords), floor_below(self._lowest)
        mixes = self._mix._issue(advice)
        prediction = max(mixes[0], floor)
        below, above = self._errors.margins(self.confidence_level)
        answer = Answer(prediction, max(prediction + below, floor), prediction + above)
        return answer, (advice, mixes, tuple(answer))

    def _judge(self, said: Said, y: float, w: float, delay: int) -> None:
        advice, mixes, answer = said
        self._mix._judge(advice, y, w, mixes, delay)
        self._errors.add(y - answer[0])

    def _report(self, said: Said, y: float, w: float) -> None:
        prediction, lower, upper = said[2]
        self._notebook.count_forecast(w, prediction, y, self._mix._mean, lower <= y <= upper)

    def _count(self, y: float, w: float, is_judged: bool) -> None:
        self._lowest = min(self._lowest, y)
        if not is_judged:
            self._mix._judge({}, y, w, None, 0)  # for its running mean and range of the target

    def _is_in_order(self, y: float) -> bool:
        return self._notebook.is_in_order(y)

    def learn_one(self, x: Row, y: Any, w: float = 1.0, *, id: Id = None, **kwargs: Any) -> None:
        """Weigh the members by what they predicted for `x`, and then let them learn the row.

        `id` finds that prediction. It and other keywords go to the members that take them.
        """
        self._teach(x, self._mix._read_target(y), checks.read_weight(w), **kwargs, **named(id))

    @overload
    def predict_one(
        self, x: Row, with_interval: Literal[False] = False, **kwargs: Any
    ) -> float: ...

    @overload
    def predict_one(self, x: Row, with_interval: Literal[True], **kwargs: Any) -> Interval: ...

    def predict_one(
        self, x: Row, with_interval: bool = False, *, id: Id = None, **kwargs: Any
    ) -> float | Interval:
        """Return the mix of the members' predictions, or an interval for the target."""
        answer: Answer = self._answer(x, **kwargs, **named(id))
        if not with_interval:
            return answer.prediction
        from river.conf import Interval  # importing it loads much of SciPy

        return Interval(answer.lower, answer.upper)

    def debug_one(self, x: Row, decimals: int = 5) -> str:
        """Return a table of each member's forecast, weight and part in the prediction."""
        with self._lock:
            advice = self._ask(x, {})
            table = self._mix._tabulate(advice, decimals, self._label)
            if (floor := floor_below(self._lowest)) > self._mix._issue(advice)[0]:
                table += f"\nThe answer is {floor:g}, since no target has been lower."
        return table

    def _read_targets(self, y: Any, n_rows: int) -> list[float]:
        return frames.read_each(self._mix._read_target, frames.read_targets(y, n_rows).tolist())

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, ids: Any = None, progress: Progress = None
    ) -> None:
        """Learn from a frame as `learn_one` would, row by row. A null is passed on as None."""
        frame = frames.read_frame(X)
        self._play(frame, replay.labels(self._read_targets(y, len(frame)), w, progress), ids)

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
        """Predict and learn each row as `progressive_val_score` would, and return the answers."""
        frame = frames.read_frame(X)
        lesson = replay.labels(self._read_targets(y, len(frame)), w, progress)
        answers = self._play(frame, lesson.timed(frame, delay, moment), ids)
        return _write(answers, frame, with_interval)

    def predict_many(self, X: Any, with_interval: bool = False, *, ids: Any = None) -> Any:
        """Return a series of predictions, or a frame of `prediction`, `lower` and `upper`."""
        frame = frames.read_frame(X)
        return _write(self._play(frame, None, ids), frame, with_interval)

    def _save(self) -> Any:
        return super()._save() | {"errors": list(self._errors.arrived), "lowest": self._lowest}

    def _load(self, learned: Any) -> None:
        super()._load(learned := upgrade.ensemble(learned))
        self._errors, self._lowest = RecentErrors(learned["errors"]), float(learned["lowest"])
