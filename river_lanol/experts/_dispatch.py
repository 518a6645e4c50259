"""The built-in experts' rules behind one tag, since Numba cannot cache a rule passed as a value."""

from dataclasses import dataclass, field

import numpy as np

from river_lanol._inputs.scales import TARGET
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.tables import integer, table
from river_lanol.experts._linear import LocalFits, advise_linear, learn_linear, reframe_linear
from river_lanol.experts._means import advise_means, learn_means
from river_lanol.experts._self_confident import advise_self_confident, learn_self_confident

# RIVER's advice is filled in by Python. NOBODY is for a net that is used alone.
MEANS, SELF_CONFIDENT, LINEAR, RIVER, NOBODY = range(5)


@dataclass(frozen=True)
class Hosting:
    """What an expert needs in each ball."""

    rule: int
    horizons: tuple[float, ...] = (np.inf,)
    scalars: dict[str, float] = field(default_factory=dict)
    target_range: tuple[float, float] | None = None
    is_binary: bool = False
    linear_columns: int = 0


class Experts(LocalFits):
    expert_rule = integer(at_most=NOBODY)
    target_is_bounded = integer(at_most=1)  # then no target is wild
    class_masses = table(np.float64, "outputs")
    all_mass = table(np.float64, 1)

    def verify(self) -> None:
        super().verify()
        if (self.expert_rule == LINEAR and self.linear_columns == 0) or (
            self.expert_rule == SELF_CONFIDENT and self.outputs < 2
        ):
            raise ValueError("the experts do not fit their tables")


@kernel
def advise(s: Experts, n_awake: int) -> None:
    if s.expert_rule == MEANS:
        advise_means(s, 0, n_awake)
    elif s.expert_rule == SELF_CONFIDENT:
        advise_self_confident(s, n_awake)
    elif s.expert_rule == LINEAR:
        advise_linear(s, n_awake)


@kernel
def fallback(s: Experts, output: int) -> float:
    """Answer when no expert does: the running mean, or a class's frequency."""
    if s.all_mass[0] == 0.0:
        return 1.0 / s.n_outputs if s.is_classifier else s.prior_mean  # type: ignore[no-any-return]
    return s.class_masses[output] / s.all_mass[0] if s.is_classifier else s.mean[TARGET]  # type: ignore[no-any-return]


@kernel
def learn(s: Experts, y: float, w: float) -> None:
    s.all_mass[0] += w
    s.class_masses[int(y) if s.is_classifier else 0] += w
    if s.expert_rule == MEANS:
        learn_means(s, 0, y, w)
    elif s.expert_rule == SELF_CONFIDENT:
        learn_self_confident(s, y, w)
    elif s.expert_rule == LINEAR:
        learn_linear(s, y, w)


@kernel
def reframe(s: Experts) -> None:
    if s.expert_rule == LINEAR:
        reframe_linear(s)
