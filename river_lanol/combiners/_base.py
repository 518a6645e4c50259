"""What all combiners share: River's regressor interface over a row of forecasts."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from river import base
from river.utils import pretty

from river_lanol._inputs import frames
from river_lanol._inputs.frames import Floats
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._runtime.mutating import Mutable
from river_lanol._runtime.saving import public
from river_lanol.combiners._panel import Panel
from river_lanol.combiners._review import blank_review
from river_lanol.combiners._roster import Allowed, Roster

Priors = Mapping[Any, float] | None
PROBABILITIES = Allowed(low=0.0, high=1.0, advice="must be a probability under the log loss")


@public("river_lanol.combiners")
class Combiner(Mutable, base.Regressor):
    """A regressor whose `x` is `{expert: forecast}`.

    An expert sleeps while it is absent or gives None or NaN, and may join at any time. If all
    sleep, the prediction is the running mean of the target. Unless the scale is given, an expert
    that is far worse than another is left out for as long as that lasts.
    """

    _rate = 0.0  # what the rule multiplies losses by; 0 where that is learned
    _allowed = Allowed()

    def __init__(self, panel: Panel, priors: Priors) -> None:
        if priors is not None and not isinstance(priors, Mapping):
            raise TypeError(f"priors must be a dict of weights, not {checks.shown(priors)}.")
        for name, prior in (priors or {}).items():
            checks.check_number(f"priors[{checks.shown(name)}]", prior, 1e-50, 1e50, closed=True)
        self.priors = None if priors is None else dict(priors)
        self._roster = Roster(panel, dict(priors or {}))

    @property
    def _is_exact(self) -> bool:
        """Whether the scale of the losses was given, which makes this the paper's rule."""
        return self._rate > 0

    def _path_scalars(self, classifying: bool) -> dict[str, float]:
        """Return the scalars of a `Mixer` that applies this rule along a net's path."""
        raise ValueError(
            f"{type(self).__name__} cannot weigh sleeping experts, so it cannot mix the balls on "
            "a net's path. Use FixedShare() or any other combiner."
        )

    def _read_target(self, y: Any) -> float:
        target = checks.read_target(y)
        if self._allowed is PROBABILITIES and target not in (0.0, 1.0):
            raise ValueError(
                f"The target y is {checks.shown(y)}, but must be 0 or 1 under the log loss. For "
                "more classes, use AggregatedClassifier."
            )
        return target

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn from the experts' forecasts `x` of the target `y`, with weight `w`."""
        if type(y) is not float or y - y != 0.0 or self._allowed is PROBABILITIES:
            y = self._read_target(y)
        if type(w) is not float or w != 1.0:
            w = checks.read_weight(w)
        with self._roster.lock:
            self._roster.play(x, y, w, self._allowed)

    def predict_one(self, x: dict[Any, Any]) -> float:
        """Return the mix of the forecasts `x`."""
        with self._roster.lock:
            return self._roster.play(x, 0.0, 0.0, self._allowed)

    def _explain(self, x: Mapping[Any, Any] | None) -> tuple[float, dict[Any, float]]:
        """Return the prediction and the weights behind it. With None, all experts are awake."""
        roster = self._roster
        with roster.lock:
            x = dict.fromkeys(roster.slots, 0.0) if x is None else x
            return roster.play(x, 0.0, 0.0, self._allowed), roster.played()

    @property
    def weights(self) -> dict[Any, float]:
        """The weight of every expert met, as if all were awake."""
        return self._explain(None)[1]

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
                numbers = forecast, weights[name], forecast * weights[name]
                lines.append([label(name), *(f"{number:,.{decimals}f}" for number in numbers)])
        total = ["Prediction" if lines else "Running mean", "", "", f"{prediction:,.{decimals}f}"]
        columns = [list(column) for column in zip(*lines, *asleep, total)]
        return pretty.print_table(["Expert", "Forecast", "Weight", "Contribution"], columns)

    def _read_rows(self, frame: frames.Frame, allowed: Allowed) -> Floats:
        self._roster.check_width(len(frame.columns))
        rows = np.empty(frame.shape)
        for i, column in enumerate(frame.iter_columns()):
            rows[:, i] = allowed.read_column(column.name, frames.read_column(column))
        return rows

    def learn_many(self, X: Any, y: Any, w: Any = None, *, progress: Progress = None) -> None:
        """Learn from a frame with a column for each expert, as `learn_one` would row by row."""
        self.predict_learn_many(X, y, w, progress=progress)

    def predict_learn_many(
        self, X: Any, y: Any, w: Any = None, *, progress: Progress = None
    ) -> Any:
        """Do as `learn_many`, and return each row's prediction from before its target."""
        frame = frames.read_frame(X)
        rows = self._read_rows(frame, self._allowed)
        targets, weights = frames.read_targets(y, len(rows)), frames.read_weights(w, len(rows))
        if self._allowed is PROBABILITIES:
            frames.read_each(self._read_target, targets.tolist())
        predictions, _ = self._roster.learn_many(frame.columns, rows, targets, weights, progress)
        return frames.write_numbers(predictions, frame)

    def predict_many(self, X: Any) -> Any:
        """Return the mix for each row of a frame with a column for each expert."""
        frame = frames.read_frame(X)
        rows, zeros = self._read_rows(frame, self._allowed), np.zeros(len(frame))
        with self._roster.lock:
            predictions, _ = self._roster.play_many(frame.columns, rows, zeros, zeros)
        return frames.write_numbers(predictions, frame)

    def _save(self) -> Any:
        with self._roster.lock:
            names = list(self._roster.slots)
            # A signal handler may have interrupted the seating of experts that are not yet named.
            snug = self._roster.panel.resized(awake=max(len(names), 1), n_experts=len(names))
        return {"experts": names, "tables": snug.save()}

    @classmethod
    def _upgrade(cls, state: dict[str, Any]) -> dict[str, Any]:
        learned = state["learned"]
        tables = blank_review(len(learned["experts"])) | learned["tables"]
        return state | {"learned": learned | {"tables": tables}}

    def _load(self, learned: Any) -> None:
        tables = {k: v for k, v in learned["tables"].items() if k != "stack.patience"}  # format 4
        panel = type(self._roster.panel).load(tables)
        self._roster = Roster(panel, self._roster.priors, learned["experts"])
