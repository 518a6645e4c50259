"""Write a compiled member for the forests: Holt's linear trend. See docs/members.md.

python examples/new_member.py
"""

import math

from river import evaluate, metrics

import river_lanol as lanol
from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import ASLEEP, MemberState
from river_lanol._ensemble.member import Task
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_number
from river_lanol._runtime.compiling import stage
from river_lanol._runtime.fields import real
from river_lanol._timing.pace import horizon


class Line(MemberState):
    rate = real()
    level = real()  # in the target's own unit, so a change of frame does not affect it
    slope = real()


open_line = opener(Line)


@stage
def run_trend(address: int, step: int, unused: int) -> None:
    s = open_line(address)
    board, forecast = s.board, s.level + s.slope
    if step == steps.ADVISE:
        advice = standardised(s.inputs, TARGET, forecast)
        board.advice[0, s.first] = ASLEEP if horizon(s.timing) == math.inf or s.age <= 1 else advice
    elif step == steps.LEARN and s.age == 1:
        s.level = board.y
    elif step == steps.LEARN:
        correction = min(s.rate * board.w, 1.0) * (board.y - forecast)
        s.level = forecast + correction
        s.slope += s.rate * correction
    elif step == steps.RESET:
        s.level = s.slope = 0.0


class Trend(lanol.members.Member):
    """For a regressor: the level of the last targets, carried one row on by their slope."""

    code = run_trend

    def __init__(self, rate: float = 0.5) -> None:
        check_number("rate", rate, 0.0, 1.0)
        self.rate = rate

    def advice(self, task: Task) -> dict[str, float]:
        return {} if task.is_classifier else {"Trend": 0.1}

    def new_state(self, task: Task) -> Line:
        return Line(rate=self.rate)


def main() -> None:
    rows = [({"parity": t % 2}, 100 * math.sin(t / 30)) for t in range(2000)]
    for members in ([lanol.members.Linear()], [lanol.members.Linear(), Trend()]):
        model = lanol.NetForestRegressor(members=members, seed=1)
        error = evaluate.progressive_val_score(rows, model, metrics.MAE())
        print(error, {name: round(weight, 2) for name, weight in model.weights.items()})


if __name__ == "__main__":
    main()
