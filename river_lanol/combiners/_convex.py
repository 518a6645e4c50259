"""The combiners that a `Mixer` runs: their weights are positive and sum to 1."""

from typing import Any, ClassVar, Self

import numpy as np

from river_lanol._inputs import frames
from river_lanol._runtime import checks
from river_lanol._runtime.chunks import Progress
from river_lanol._timing import replay
from river_lanol.combiners._compiled import CompiledCombiner, Priors, runs_compiled
from river_lanol.combiners._forecasts import PROBABILITIES, Allowed, Table, read_table
from river_lanol.combiners._losses import LOG, read_loss
from river_lanol.combiners._mixer_panel import MixerPanel
from river_lanol.combiners._panel import NO_TARGET
from river_lanol.combiners._rounds import LEARN


class ConvexCombiner(CompiledCombiner):
    """A combiner that can also work along a net's path, or learn from bare losses."""

    _rule: ClassVar[int]
    _linearises: ClassVar[bool] = False  # whether the gradient trick is the standalone default
    _default_loss_rate: ClassVar[float] = 1.0  # under `learn_losses`
    _share = 0.0
    _loss_limit = 1.0

    def __init__(
        self,
        loss_range: float | None = None,
        loss: Any = None,
        gradient: bool | None = None,
        priors: Priors = None,
    ) -> None:
        if loss_range is not None:
            checks.check_number("loss_range", loss_range, 1e-100, 1e100, closed=True)
            self._rate, self._loss_limit = 1 / float(loss_range), float(loss_range)
        self.loss_range = loss_range
        self._set_up(loss, gradient, priors)

    def _set_up(self, loss: Any, gradient: bool | None, priors: Priors) -> None:
        if gradient is not None and not isinstance(gradient, bool):
            raise TypeError(f"gradient must be True, False or None, not {checks.shown(gradient)}.")
        self.loss, self.gradient = loss, gradient
        scalars = self._scalars(False, self._linearises and not self._is_exact)
        if scalars["mix_loss"] == LOG:
            self._allowed = PROBABILITIES
        scalars |= {"loss": scalars["mix_loss"], "level": scalars["mix_level"]}
        rate = self._rate or self._default_loss_rate
        CompiledCombiner.__init__(
            self, MixerPanel(awake=1, notes=1, loss_rate=rate, **scalars), priors
        )

    def _scalars(self, classifying: bool, gradient: bool) -> dict[str, float]:
        loss = read_loss(self.loss, classifying)
        return {
            "mix_rule": self._rule,
            "mix_loss": loss.kind,
            "mix_level": loss.level,
            "mix_gradient": int(gradient if self.gradient is None else self.gradient),
            "mix_rate": self._rate * loss.factor,
            "mix_share": float(self._share),
        }

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"eta", "loss_range", "share", "gradient"} & self._arguments().keys()

    def _adopt(self, twin: Self) -> None:
        if twin._is_exact != self._is_exact:
            raise ValueError(
                f"{self} cannot change between a given scale and a learned one, since its weights "
                "are counted in that scale. Use clone() for an untrained combiner."
            )
        with self._roster.lock:
            super()._adopt(twin)
            self._rate, self._share, self._loss_limit = twin._rate, twin._share, twin._loss_limit
            for name in "loss_rate", "mix_rate", "mix_share", "mix_gradient":
                setattr(self._roster.panel, name, getattr(twin._roster.panel, name))

    def _path_scalars(self, classifying: bool) -> dict[str, float]:
        if self.priors:
            raise ValueError("The balls on a net's path have no names. Leave `priors` out.")
        return self._scalars(classifying, False)

    @property
    def _allowed_losses(self) -> Allowed:
        return Allowed(
            "loss", 0.0, self._loss_limit, f"must be scaled into [0, {self._loss_limit}]"
        )

    def learn_losses(self, losses: dict[Any, Any], w: float = 1.0) -> None:
        """Learn from `{expert: loss}` by the paper's rule, with no running scale.

        Losses lie in [0, 1], or in [0, `loss_range`] if that is given.
        """
        weight = checks.read_weight(w)
        with self._roster.lock:
            self._roster.play(losses, LEARN, NO_TARGET, weight, self._allowed_losses)

    def _play_losses(self, table: Table, lesson: replay.Lesson) -> frames.Floats:
        """Call a subclass's own `learn_losses` for each row."""
        played = np.zeros(table.rows.shape)

        def learn(losses: dict[Any, float], row: int, **w: float) -> None:
            weights = self._mix_of(dict.fromkeys(losses, 0.0))[1]
            played[row] = [weights.get(name, 0.0) for name in table.names]
            self.learn_losses(losses, **w)

        xs = [
            self._allowed_losses.awake(dict(zip(table.names, row))) for row in table.rows.tolist()
        ]
        replay.play(lesson._replace(targets=lesson.rows), xs, [None] * len(xs), dict, learn)
        return played

    def learn_losses_many(self, losses: Any, w: Any = None, *, progress: Progress = None) -> Any:
        """Do as `learn_losses` for each row, and return the weights played in each round.

        `losses` is a frame with a column for each expert, or a 2-D array whose experts are named
        0, 1, 2 and so on. The result is of the same kind, with 0 where an expert slept.
        """
        allowed, frame = self._allowed_losses, None
        if isinstance(losses, np.ndarray | list):
            rows = np.asarray(losses)
            if rows.ndim != 2 or rows.dtype.kind not in "biuf":
                raise ValueError(
                    "losses must be numbers of shape (rounds, experts), NaN if asleep."
                )
            rows, names = rows.astype(np.float64, copy=False), list[Any](range(rows.shape[1]))
            for name in names:
                allowed.read_column(name, rows[:, name])
        else:
            frame = frames.read_frame(losses)
            names, rows = read_table(frame, allowed)
        self._roster.check_width(len(names))
        lesson = replay.labels(np.full(len(rows), NO_TARGET), w, progress)
        if runs_compiled(self):
            played = self._roster.play_many(Table(names, rows), lesson)[1]
        else:
            played = self._play_losses(Table(names, rows), lesson)
        return played if frame is None else frames.write_probabilities(played, names, frame)
