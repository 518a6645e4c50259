"""Any River model or pipeline as a member. Python asks it, and a stage posts what it said."""

import copy
import math
from typing import Any

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, MemberState
from river_lanol._ensemble.member import External, Member, Task, forecast_of
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import stage
from river_lanol._runtime.fields import scratch, size

_LEAST_PROBABILITY = 0.002
_REACH = 4.0  # in the target's largest deviation; a forecast further out sleeps


class Forecast(MemberState):
    outputs = size()
    said = scratch(np.float64, "outputs")  # NaN for nothing


_open = opener(Forecast)


@stage
def run_forecast(address: int, step: int, unused: int) -> None:
    s = _open(address)
    inputs = s.inputs
    if step != steps.ADVISE:
        return
    for output in range(inputs.n_outputs):
        said, advice = s.said[output], ASLEEP
        if inputs.is_classifier and said == said:
            advice = math.log(said + _LEAST_PROBABILITY)
        elif abs(said - inputs.mean[TARGET]) <= _REACH * inputs.peak[TARGET]:
            advice = standardised(inputs, TARGET, said)
        s.board.advice[output, s.first] = advice


class _Asked(External):
    def __init__(self, model: Any, engine: Any, part: str) -> None:
        self.model, self.engine, self.state = copy.deepcopy(model), engine, engine.parts[part]

    def ask(self, x: Any) -> None:
        self.state.said[: self.engine.inputs.n_outputs] = (
            forecast_of(self.model, x, self.engine) or math.nan
        )

    def teach(self, x: Any, y: Any, w: float) -> None:
        self.model.learn_one(x, y, **({} if w == 1.0 else {"w": w}))

    def save(self) -> dict[str, Any]:
        return {"model": copy.deepcopy(self.model)}

    def load(self, saved: dict[str, Any]) -> None:
        self.model = saved["model"]


class RiverMember(Member):
    """A copy of `model`, with whatever that has learned."""

    code = run_forecast
    runs_in_python = True

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def name(self) -> str:
        return str(self.model)

    @property
    def kind(self) -> str:
        return "River model"

    def advice(self, task: Task) -> dict[str, float]:
        return {self.name: 0.15}

    def new_state(self, task: Task) -> Forecast:
        return Forecast()

    def new_externals(self, engine: Any, part: str) -> dict[str, External]:
        return {part.removeprefix("member "): _Asked(self.model, engine, part)}
