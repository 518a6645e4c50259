"""What all combiners share: frames and tables, over any `predict_one` and `learn_one`."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from river import base
from river.utils import pretty

from river_lanol._inputs import frames
from river_lanol._inputs.schedule import Delay, Moment
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.saving import public
from river_lanol._timing import replay
from river_lanol._timing.ids import Id, read_ids
from river_lanol.combiners._forecasts import Allowed, Table, read_table


@public("river_lanol.combiners")
class Combiner(base.Regressor):
    """A regressor whose `x` is `{expert: forecast}`.

    An expert sleeps while it is absent or gives None or NaN, and may join at any time.

    A subclass needs only `predict_one` and `learn_one`. It inherits frames, back-tests and
    `debug_one`, which leave sleepers out of `x`, and pass `w` and `id` only where they are given.

    Examples
    --------
    >>> import statistics
    >>> import pandas as pd
    >>> from river_lanol import combiners
    >>> class Median(combiners.Combiner):
    ...     def predict_one(self, x):
    ...         return statistics.median(x.values())
    ...
    ...     def learn_one(self, x, y):
    ...         pass
    >>> Median().predict_many(pd.DataFrame({"a": [1, 1], "b": [2, 2], "c": [9, None]})).tolist()
    [2.0, 1.5]
    """

    _allowed = Allowed()

    def _explain(self, x: Mapping[Any, Any]) -> tuple[float, Mapping[Any, float]]:
        """Return the prediction, and the weights behind it as far as they are known."""
        return self.predict_one(self._allowed.awake(x)), getattr(self, "weights", {})

    def debug_one(self, x: dict[Any, Any], decimals: int = 5) -> str:
        """Return a table of each expert's forecast, weight and part in the prediction."""
        return self._tabulate(x, decimals, str)

    def _tabulate(self, x: Mapping[Any, Any], decimals: int, label: Callable[[Any], str]) -> str:
        prediction, weights = self._explain(x)
        lines, asleep = [], []
        for name in sorted(x, key=lambda name: (-abs(weights.get(name, 0.0)), repr(name))):
            if np.isnan(forecast := self._allowed.read(name, x[name])):
                asleep.append([label(name), "asleep", "", ""])
            else:
                weight = weights.get(name, math.nan)
                numbers = forecast, weight, forecast * weight
                lines.append([label(name), *(f"{n:,.{decimals}f}" * (n == n) for n in numbers)])
        total = ["Prediction" if lines else "Running mean", "", "", f"{prediction:,.{decimals}f}"]
        columns = [list(column) for column in zip(*lines, *asleep, total)]
        return pretty.print_table(["Expert", "Forecast", "Weight", "Contribution"], columns)

    def _read_targets(self, y: Any, n_rows: int) -> frames.Floats:
        return frames.read_targets(y, n_rows)

    def _play(self, table: Table, lesson: replay.Lesson, ids: list[Id]) -> Any:
        """Go through a checked batch, and return the predictions by row."""
        xs = [self._allowed.awake(dict(zip(table.names, row))) for row in table.rows.tolist()]
        return replay.play(lesson, xs, ids, self.predict_one, self.learn_one)

    def predict_many(self, X: Any, *, ids: Any = None) -> Any:
        """Return the mix for each row of a frame with a column for each expert."""
        frame = frames.read_frame(X)
        table, lesson = read_table(frame, self._allowed), replay.questions(len(frame))
        predictions = self._play(table, lesson, read_ids(ids, len(frame)))
        return frames.write_numbers(np.asarray(predictions, np.float64), frame)

    def learn_many(
        self, X: Any, y: Any, w: Any = None, *, ids: Any = None, progress: Progress = None
    ) -> None:
        """Learn from a frame with a column for each expert, as `learn_one` would row by row."""
        frame = frames.read_frame(X)
        table = read_table(frame, self._allowed)
        lesson = replay.labels(self._read_targets(y, len(frame)), w, progress)
        self._play(table, lesson, read_ids(ids, len(frame)))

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
        """Back-test: predict each row, and learn it when its label would have come.

        `delay` and `moment` are those of River's `progressive_val_score`. A column that either of
        them names is no expert, nor is one of dates or durations.
        """
        frame = frames.read_frame(X)
        timers = [name for name in (delay, moment) if isinstance(name, str)]
        if delay is not None or moment is not None:
            timers += [name for name, dtype in frame.schema.items() if dtype.is_temporal()]
        table = read_table(frame, self._allowed, timers)
        lesson = replay.labels(self._read_targets(y, len(frame)), w, progress)
        predictions = self._play(
            table, lesson.timed(frame, delay, moment), read_ids(ids, len(frame))
        )
        return frames.write_numbers(np.asarray(predictions, np.float64), frame)
