"""A user's own radius rule or combiner, between the same kernels as the built-in ones."""

import copy
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from river_lanol._ensemble.member import External
from river_lanol._runtime.checks import check_number
from river_lanol.combiners._hosted import Hosted, save_mix
from river_lanol.radii import Scheduled

Radius = Callable[[int, int], float]


class RadiusFunction(Scheduled):
    """Any function of the level and the round. To the kernels it is a constant, set each round."""

    def __init__(self, function: Radius, depth: int) -> None:
        self.function, self.depth = function, depth

    def _power_laws(self, t: int = 1) -> list[tuple[float, float, float]]:
        radii = [self.function(level, t) for level in range(1, self.depth + 1)]
        for level, radius in enumerate(radii, start=1):
            if radius != math.inf:
                check_number(f"The radius at level {level} in round {t}", radius, closed=True)
        return [(float(radius), 0.0, 1.0) for radius in radii]


class OwnRadius(External):
    model = None

    def __init__(self, rule: RadiusFunction, engine: Any, part: str) -> None:
        self.rule, self.engine, self.net = rule, engine, engine.parts[part]

    def teach(self, x: Any, y: Any, w: float) -> None:
        laws = self.rule._power_laws(self.engine.inputs.now + 1)
        self.net.radius_factor[:] = [radius for radius, _, _ in laws]


class OwnCombiner(External):
    """It gets `{expert: advice}`. An expert is its ball's id, with its place if there are several.

    For classes it mixes each one's probabilities in turn, or of two only the second's.
    """

    needs_route = True

    def __init__(self, combiner: Any, engine: Any, part: str) -> None:
        self.mix, self.engine, self.net = Hosted(combiner.clone()), engine, engine.parts[part]
        self.model = self.mix.regressor
        self.names: dict[Hashable, tuple[int, int]] = {}  # with each one's level and lane

    @property
    def _outputs(self) -> range:
        n_outputs = self.engine.inputs.n_outputs
        return range(n_outputs == 2, n_outputs)

    def _advice(self, output: int) -> dict[Hashable, float]:
        said = self.net.advice[0, :, output]
        return {name: float(said[place]) for name, place in self.names.items()}

    def ask(self, x: Any) -> None:
        s, answers = self.net, self.net.own_answer
        ids = s.ball_id[s.path[0, : s.path_length[0]]].tolist()
        ids += range(s.balls_opened, s.balls_opened + s.n_awake - len(ids))  # as they will be
        self.names = {
            (ball, lane) if s.hosted > 1 else ball: (level, lane)
            for level, ball in enumerate(ids)
            for lane in range(s.hosted)
            if not math.isnan(s.advice[0, level, 0, lane])
        }
        answers[:] = 0.0
        for output in self._outputs:
            answers[output] = self.mix.predict_one(self._advice(output))
        if self.engine.is_classifier:
            answers[:] = answers.clip(0.0, 1.0)
            answers[0] += (1.0 - answers[1]) * (self._outputs.start == 1)
            answers /= answers.sum() or 1.0
        s.has_own_answer = bool(self.names and (answers.any() or not self.engine.is_classifier))
        self.said = [self._advice(output) for output in self._outputs]

    def shares(self) -> Any:
        """Return how far the last answer moves with each expert's advice."""
        advice = self.said[-1]
        step, answer = 1e-6 * max(map(abs, [1.0, *advice.values()])), self.mix.predict_one(advice)
        moved = (self.mix.predict_one(advice | {k: said + step}) for k, said in advice.items())
        return (np.fromiter(moved, float) - answer) / step

    def teach(self, x: Any, y: Any, w: float) -> None:
        engine = self.engine
        if engine.is_classifier:
            for output, advice in zip(self._outputs, self.said):
                self.mix.learn_one(advice, float(engine.classes[y] == output), w)
        else:  # for a late label, the kernel has put back the advice as it was given
            self.mix.learn_one(self._advice(0) if engine.board.is_late else self.said[0], y, w)

    def save(self) -> dict[str, Any]:
        return {"mix": copy.deepcopy(save_mix(self.mix))}

    def load(self, saved: dict[str, Any]) -> None:
        self.mix = Hosted(*saved["mix"])
        self.model = self.mix.regressor
