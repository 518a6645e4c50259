"""The best pruning of a preset's net in hindsight, and Theorem 5's bound on the regret to it."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from river_lanol import presets
from river_lanol._explain.balls import nets_of
from river_lanol._explain.path import follow
from river_lanol.radii import Scheduled


@dataclass(frozen=True)
class Pruning:
    """A set of balls that meets every path of a net once, and how a learner fared against it.

    Attributes
    ----------
    levels
        The level of each of its balls, counted from 1, by the ball's id.
    loss
        The total loss of its balls' experts, each on its own rows.
    learner_loss
        The learner's total loss.
    n_balls
        The number of balls in the whole net, M.
    bound
        Theorem 5's (|E|/η) ln(M/|E|) for this pruning E, which `regret` never exceeds. It is None
        for `local_loss`, whose combiner the theorem does not cover.
    """

    levels: dict[int, int]
    loss: float
    learner_loss: float
    n_balls: int
    bound: float | None

    @property
    def regret(self) -> float:
        """The learner's loss less the pruning's."""
        return self.learner_loss - self.loss


def _is_preset(model: Any) -> bool:
    return any(
        type(model) is type(preset)
        and isinstance(model.net._rule, Scheduled)
        and repr((model.expert, model.combiner)) == repr((preset.expert, preset.combiner))
        for preset in (presets.local_lipschitz([1], 1), presets.local_loss([1], 1, 1))
    )


def _replay(learner: Any, rows: Iterable[tuple[Any, Any]]) -> tuple[float, dict[int, float]]:
    """Test, then train. Return the learner's loss, and each ball's by its row in the tables."""
    engine, learner_loss, ball_losses = learner._engine, 0.0, defaultdict[int, float](float)
    for t, (x, y) in enumerate(rows, start=1):
        path = follow(engine, x)
        learner.learn_one(x, y)
        (s,) = nets_of(engine)
        if s.balls_opened > s.n_balls or s.path_length[0] < s.depth:
            raise ValueError(
                f"The net reached max_size at row {t:,}, and prunings need all of its balls. "
                "Raise the preset's `max_size`."
            )
        # The last output is the target, or P(True).
        misses = [f - float(y) for f in (path.answers[-1], *path.advice[:, -1].tolist())]
        own, *losses = (abs(miss) if engine.is_classifier else miss**2 / 2 for miss in misses)
        learner_loss += own
        for row, loss in zip(s.path[0].tolist(), losses):
            ball_losses[row] += loss
    return learner_loss, ball_losses


def best_pruning(preset: Any, rows: Iterable[tuple[Any, Any]]) -> Pruning:
    """Run an untrained copy of a preset over `rows`, and find the pruning of least loss.

    The loss is the preset's own: ½(ŷ−y)², or |ŷ−y| for `local_loss`. On a tie, a ball is kept in
    place of its descendants.

    Parameters
    ----------
    preset
        A model from `presets`. It is left as it is.
    rows
        Pairs of features and target.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> rows = [({"x": i % 10 / 10}, float(i % 10 > 6)) for i in range(200)]
    >>> best = lanol.analysis.best_pruning(lanol.presets.local_lipschitz((0.01, 1), dim=1), rows)
    >>> best.regret <= best.bound
    True

    References
    ----------
    Kuzborskij and Cesa-Bianchi, Locally-Adaptive Nonparametric Online Learning, NeurIPS 2020.
    """
    if not _is_preset(preset):
        raise TypeError(
            f"best_pruning takes a model from lanol.presets, and this {type(preset).__name__} is "
            "not one: prunings need a fixed depth and one exact expert in each ball."
        )
    learner = preset.clone()
    learner_loss, ball_losses = _replay(learner, rows)
    (s,) = nets_of(learner._engine)
    parents, ids = s.parent[: s.n_balls].tolist(), s.ball_id[: s.n_balls].tolist()

    # A child comes after its parent, so one pass up finds the best loss below each ball.
    below: dict[int, float] = {}
    for row in reversed(range(s.n_balls)):
        least = min(ball_losses[row], below.get(row, math.inf))
        below[parents[row]] = below.get(parents[row], 0.0) + least
    passed, levels = {-1: 0}, {}  # the levels of the balls above the pruning, and in it
    for row, parent in enumerate(parents):
        if parent in passed and below.get(row, math.inf) < ball_losses[row]:
            passed[row] = passed[parent] + 1
        elif parent in passed:
            levels[ids[row]] = passed[parent] + 1

    bound, size = None, len(levels)
    if not s.inputs.is_classifier:
        bound = size / learner.combiner.eta * math.log(s.n_balls / size) if size else 0.0
    return Pruning(levels, below.get(-1, 0.0), learner_loss, s.n_balls, bound)
