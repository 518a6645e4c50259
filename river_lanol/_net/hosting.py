"""How a net calls the experts in its balls: as a stage, so that only the rule in use compiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from river_lanol._ensemble.board import ADVISE, LEARN, REFRAME
from river_lanol._net import fits, means, self_confident
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import stage
from river_lanol._runtime.fields import scratch_integer


class Experts(fits.LocalFits):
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
        fits.learn_fits(s, net, s.board.y, s.board.w)
    elif step == REFRAME:
        fits.reframe_fits(s)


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
