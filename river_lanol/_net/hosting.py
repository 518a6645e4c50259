"""How a net calls the experts in its balls: as a stage, so that only the rule in use compiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from river_lanol._ensemble.board import (
    ADVISE,
    ASLEEP,
    LEARN,
    NO_BASE,
    REFRAME,
    REHEARSE,
    RESET,
    REVIEW,
)
from river_lanol._inputs.scales import TARGET
from river_lanol._net import corrections, fits, means, self_confident
from river_lanol._net.knn.vote import PLANE, least_vote
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import integer, scratch_integer
from river_lanol._timing.pace import rehearsals

VOTES = 3  # which of a net's bases is KNN
_UNFLOORED = 0.95  # KNN's floor suits a logit; a mix of shares needs far less
_BUDGET_PER_EFFECT = 2048  # bytes
_AMPLE_BUDGET = 2**25  # past it they take half that share, since all are written at the start


class Experts(fits.LocalFits):
    is_alone = integer(at_most=1)  # then it gives the model's answer, and not advice
    has_neighbours = integer(at_most=1)  # then a ball's second expert is a vote of stored rows
    expert_code = scratch_integer()  # 0 if Python fills in the advice, or there is none
    n_awake = scratch_integer()  # levels of the net at hand


_open = opener(Experts)


@kernel
def _advise_votes(s: Experts, net: int) -> None:
    """Give each level one of KNN's pieces of advice in turn, in place of its longest mean."""
    inputs, advice = s.inputs, s.board.advice
    for level in range(s.n_awake):
        at, mass = s.bases[VOTES] + level % 3, 1e-30
        if not inputs.is_classifier and level & 1 == 0:
            at = s.bases[VOTES] + PLANE
        for output in range(inputs.n_outputs):
            said = inputs.centre[TARGET] + inputs.spread[TARGET] * advice[output, at]
            if inputs.is_classifier:
                said = math.exp(min(advice[output, at], 1.0)) - _UNFLOORED * least_vote(inputs)
            s.advice[net, level, output, 1], mass = said, mass + said
        for output in range(inputs.n_outputs * inputs.is_classifier):
            s.advice[net, level, output, 1] /= mass
        if advice[0, at] == ASLEEP:
            s.advice[net, level, 0, 1] = math.nan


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
        if s.has_neighbours and s.bases[VOTES] != NO_BASE:
            _advise_votes(s, net)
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
