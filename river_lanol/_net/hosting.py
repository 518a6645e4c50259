"""How a net calls the experts in its balls: as a stage, so that only the rule in use compiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from river_lanol._ensemble.board import ADVISE, LEARN, REFRAME, REHEARSE, RESET, REVIEW
from river_lanol._net import corrections, fits, means, self_confident
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import stage
from river_lanol._runtime.fields import integer, scratch_integer
from river_lanol._timing.pace import rehearsals

_BUDGET_PER_EFFECT = 2048  # bytes
_AMPLE_BUDGET = 2**25  # past it they take half that share, since all are written at the start


class Experts(fits.LocalFits):
    is_alone = integer(at_most=1)  # then it gives the model's answer, and not advice
    expert_code = scratch_integer()  # 0 if Python fills in the advice, or there is none
    n_awake = scratch_integer()  # levels of the net at hand


_open = opener(Experts)


@stage
def run_means(address: int, step: int, net: int) -> None:
    s = _open(address)
    if step == ADVISE:
        means.advise_means(s, net, s.n_awake)
    elif step == LEARN:
        means.learn_means(s, net, s.board.y, s.board.w)


@stage
def run_self_confident(address: int, step: int, net: int) -> None:
    s = _open(address)
    if step == ADVISE:
        self_confident.advise_self_confident(s, net, s.n_awake)
    elif step == LEARN:
        self_confident.learn_self_confident(s, net, s.board.y, s.board.w)


@stage
def run_fits(address: int, step: int, net: int) -> None:
    s = _open(address)
    if step == ADVISE:
        fits.advise_fits(s, net, s.n_awake)
    elif step == LEARN:
        means.learn_means(s, net, s.board.y, s.board.w)
        fits.learn_fits(s, net, s.board.w / (1.0 + rehearsals(s.timing)))
    elif step == REHEARSE:
        fits.learn_fits(s, net, s.board.w)
    elif step == REFRAME:
        fits.reframe_fits(s)
    elif step == RESET:
        fits.clear_fits(s)
    elif step == REVIEW and s.is_alone:  # a forest has its own metric
        corrections.rate_slopes(s)


@dataclass(frozen=True)
class Hosting:
    """What an expert needs in each ball. Without `code`, Python asks copies of `model`."""

    name: str = "River models"
    code: Callable[[], int] | None = None
    horizons: tuple[float, ...] = (math.inf,)  # none for a net without experts
    scalars: dict[str, float] = field(default_factory=dict)
    target_range: tuple[float, float] | None = None
    is_binary: bool = False
    linear_columns: int = 0
    model: Any = None

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        """Return the sizes of the linear fits, which are 0 where there are none."""
        has_fits = self.linear_columns > 0
        return {
            "linear_fours": min(shared["columns"], self.linear_columns) // 4,
            "fitted_outputs": shared["outputs"] * has_fits,
            "most_effects": shared["slots"] * has_fits,
        }

    def effect_cells(self, budget: int) -> int:
        """Return how many effects of categories there is room for: a power of two."""
        budget = max(min(budget, _AMPLE_BUDGET), budget // 2)
        return 1 << (budget // _BUDGET_PER_EFFECT).bit_length() - 1 if self.linear_columns else 0
