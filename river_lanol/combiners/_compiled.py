"""The package's own rules as River regressors, on compiled tables."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

from river_lanol._inputs import frames
from river_lanol._runtime import checks
from river_lanol._runtime.mutating import Mutable
from river_lanol._timing import replay
from river_lanol._timing.ids import Id, id_code
from river_lanol._upgrade import labels as upgrade
from river_lanol.combiners._base import Combiner
from river_lanol.combiners._forecasts import PROBABILITIES, Table
from river_lanol.combiners._panel import Panel
from river_lanol.combiners._roster import Roster
from river_lanol.combiners._rounds import FIND, ISSUED, LEARN, NOTE

Priors = Mapping[Any, float] | None
_METHODS = "predict_one", "learn_one", "learn_losses", "weights", "debug_one"


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "river_lanol"


@functools.cache
def _overrides_nothing(kind: type) -> bool:
    ours = next(filter(_is_ours, kind.__mro__))
    return all(getattr(kind, name, None) is getattr(ours, name, None) for name in _METHODS)


def runs_compiled(combiner: Any) -> TypeGuard["CompiledCombiner"]:
    """Say whether kernels may stand in for a combiner's methods, since it overrides none."""
    kind: type = type(combiner)
    return isinstance(combiner, CompiledCombiner) and _overrides_nothing(kind)


class CompiledCombiner(Mutable, Combiner):
    """If all experts sleep, it predicts the running mean of the target."""

    _rate = 0.0  # what the rule multiplies losses by; 0 where that is learned

    def __init__(self, panel: Panel, priors: Priors) -> None:
        if priors is not None and not isinstance(priors, Mapping):
            raise TypeError(f"priors must be a dict of weights, not {checks.shown(priors)}.")
        for name, prior in (priors or {}).items():
            checks.check_number(f"priors[{checks.shown(name)}]", prior, 1e-50, 1e50, closed=True)
        self.priors = None if priors is None else dict(priors)
        panel.is_exact = self._is_exact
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

    def _read_targets(self, y: Any, n_rows: int) -> frames.Floats:
        targets = frames.read_targets(y, n_rows)
        if self._allowed is PROBABILITIES:
            frames.read_each(self._read_target, targets.tolist())
        return targets

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0, *, id: Id = None) -> None:
        """Learn from the experts' forecasts `x` of the target `y`, with weight `w`.

        If a prediction was made under this `id`, the forecasts given then take the place of `x`.
        """
        if type(y) is not float or y - y != 0.0 or self._allowed is PROBABILITIES:
            y = self._read_target(y)
        if type(w) is not float or w != 1.0:
            w = checks.read_weight(w)
        with self._roster.lock:
            if id is None:
                self._roster.play(x, FIND | LEARN, y, w, self._allowed)
            else:
                self._roster.learn_by_id(x, id_code(id), y, w, self._allowed)

    def predict_one(self, x: dict[Any, Any], *, id: Id = None) -> float:
        """Return the mix of the forecasts `x`. An `id` lets its label find this prediction."""
        with self._roster.lock:
            if id is None:
                return self._roster.play(x, NOTE, 0.0, 0.0, self._allowed)
            return self._roster.ask_by_id(x, id_code(id), self._allowed)

    @property
    def _mean(self) -> float:
        return float(self._roster.panel.mean)

    def _issue(self, x: Mapping[Any, Any]) -> list[float]:
        """Return the prediction, then its parts, to an owner that keeps its own notes."""
        with self._roster.lock:
            self._roster.play(x, 0, 0.0, 0.0, self._allowed)
            return self._roster.panel.mixes[0].tolist()  # type: ignore[no-any-return]

    def _judge(
        self, x: Mapping[Any, Any], y: float, w: float, issued: Sequence[float] | None, delay: int
    ) -> None:
        """Learn a row to which `_issue` gave `issued`, `delay` labels ago."""
        with self._roster.lock:
            is_late = issued is not None and delay > 0
            if is_late:
                self._roster.panel.issued[0], self._roster.panel.delay = issued, delay
            self._roster.play(x, LEARN | ISSUED * is_late, y, w, self._allowed)

    def _mix_of(self, x: Mapping[Any, Any]) -> tuple[float, dict[Any, float]]:
        with self._roster.lock:
            return self._roster.play(x, 0, 0.0, 0.0, self._allowed), self._roster.played()

    def _explain(self, x: Mapping[Any, Any]) -> tuple[float, Mapping[Any, float]]:
        return self._mix_of(x) if runs_compiled(self) else super()._explain(x)

    @property
    def weights(self) -> dict[Any, float]:
        """The weight of every expert met, as if all were awake."""
        with self._roster.lock:
            return self._mix_of(dict.fromkeys(self._roster.slots, 0.0))[1]

    @property
    def health(self) -> dict[str, Any]:
        """How labels are finding their predictions, and how those fared. See docs/service.md."""
        with self._roster.lock:
            panel = self._roster.panel
            return panel.health.summary(panel.ledger, False) | {"rows_learned": panel.clock}

    def _play(self, table: Table, lesson: replay.Lesson, ids: list[Id]) -> Any:
        self._roster.check_width(len(table.names))
        if ids.count(None) < len(ids) or not runs_compiled(self):
            return super()._play(table, lesson, ids)
        return self._roster.play_many(table, lesson)[0]

    def _save(self) -> Any:
        with self._roster.lock:
            learned = self._roster.save()
        if not _is_ours(type(self)):  # a subclass may keep more
            learned["attributes"] = {k: v for k, v in vars(self).items() if k != "_roster"}
        return learned

    def _load(self, learned: Any) -> None:
        vars(self).update({} if _is_ours(type(self)) else learned.get("attributes", {}))
        if "given" not in learned:
            n = len(learned["experts"])
            blank = self._roster.panel.resized(awake=learned["tables"]["awake"], n_experts=n)
            learned = upgrade.combiner(learned, blank.save())
        panel = type(self._roster.panel).load(learned["tables"])
        panel.is_exact = self._is_exact
        self._roster = Roster(panel, self._roster.priors, learned["experts"], learned["given"])
