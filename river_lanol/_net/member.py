"""A net, an expert and a combiner as a member: the paper's learner, alone or in a forest."""

from typing import Any

import numpy as np
from river import base

from river_lanol._ensemble.member import External, Member, Task
from river_lanol._net.beam import route_by_beam
from river_lanol._net.hosting import Hosting
from river_lanol._net.own_parts import OwnCombiner, OwnRadius, RadiusFunction
from river_lanol._net.paths import Paths, run_paths
from river_lanol._net.river_experts import RiverExperts
from river_lanol.combiners._compiled import runs_compiled
from river_lanol.radii import Adaptive, Scheduled

_CENTRE_MEMORY = 100  # rows
_HORIZON_PRIORS = (1.0, 0.1, 0.1, 0.1)
_VOTE_PRIOR = 1.0


def hosting_of(expert: Any, is_classifier: bool) -> Hosting:
    """Say what a built-in expert, or any River model, needs in each ball."""
    # A user's subclass of a built-in expert may override its methods, so they must be called.
    if "_hosting" in vars(type(expert)):
        return expert._hosting(is_alone=False)  # type: ignore[no-any-return]
    return Hosting(is_binary=is_classifier and not expert._multiclass, model=expert)


def new_paths(
    kind: type[Paths],
    radius: Adaptive | Scheduled,
    depths: list[int],
    hosting: Hosting,
    task: Task,
    **scalars: float,
) -> Any:
    """Return the empty tables of one net for each depth."""
    depth, hosted = max(depths), len(hosting.horizons)
    s = kind(
        **{"centre_memory": _CENTRE_MEMORY, "n_mixed": 1} | scalars | hosting.scalars,
        **(radius._scalars() if isinstance(radius, Adaptive) else {}),
        nets=len(depths),
        depth=depth,
        hosted=hosted,
        effect_cells=hosting.effect_cells(task.budget),
        awake=max((depth + 1) * hosted, 1),
    )
    s.roots[:], s.net_depth[:] = -1, depths
    s.horizons[0] = (*hosting.horizons, *[np.inf] * (4 - hosted))
    s.horizon_priors[0, :hosted] = _HORIZON_PRIORS[:hosted]
    if s.has_neighbours:
        s.horizon_priors[0, 1] = _VOTE_PRIOR
    if isinstance(radius, Scheduled):
        s.radius_factor[:], s.radius_growth[:], s.radius_power[:] = zip(
            *radius._power_laws()[:depth]
        )
    return s


def wire_paths(s: Paths, hosting: Hosting) -> None:
    s.own_address, s.expert_code = s.address, hosting.code() if hosting.code else 0
    s.route_code = route_by_beam() if s.beam > 1 else 0


class SingleNet(Member):
    """One net over all columns. Alone it gives the model's answer, and in a forest advice."""

    code = run_paths
    builds_on = ((), (), (), ("KNN",))

    def __init__(
        self,
        radius: Adaptive | Scheduled,
        depth: int,
        hosting: Hosting,
        combiner: Any,
        label: str | None = None,
    ) -> None:
        """A member with a `label` is one of a forest's."""
        self.radius, self.depth, self.hosting = radius, depth, hosting
        self.combiner, self.label = combiner, label
        self.rule = combiner if runs_compiled(combiner) else None
        is_exact = combiner is None or (self.rule and self.rule._is_exact)
        self.notes_advice = not (is_exact or isinstance(radius, Scheduled))
        # The driver rehearses only where some member takes errors.
        self.uses_errors = self.is_rehearsed = hosting.linear_columns > 0 and not label

    @property
    def name(self) -> str:
        return self.label or "net"

    @property
    def kind(self) -> str:
        weigher = f" under {type(self.combiner).__name__}" * (self.combiner is not None)
        return f"net of {self.hosting.name}{weigher}"

    @property
    def runs_in_python(self) -> bool:
        has_own_rule = self.combiner is not self.rule or isinstance(self.radius, RadiusFunction)
        return has_own_rule or isinstance(self.hosting.model, base.Estimator)

    def advice(self, task: Task) -> dict[str, float]:
        return {self.name: 0.15} if self.label else {}

    def note_width(self, task: Task) -> int:
        return self.depth * len(self.hosting.horizons) + 3 if self.notes_advice else 0

    def new_state(self, task: Task) -> Paths:
        scalars = self.rule._path_scalars(task.is_classifier) if self.rule else {}
        scalars |= {"is_alone": not self.label, "notes_advice": self.notes_advice}
        return new_paths(Paths, self.radius, [self.depth], self.hosting, task, **scalars)  # type: ignore[no-any-return]

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        return {"fours": shared["columns"] // 4} | self.hosting.sizes(shared)

    def wire(self, state: Paths) -> None:
        wire_paths(state, self.hosting)

    def fit(self, state: Paths) -> None:
        state.net_columns.flat = np.arange(state.columns)
        if isinstance(self.radius, Scheduled):
            state.metric_scale[:] = state.metric_weight[:] = 1.0

    def new_externals(self, engine: Any, part: str) -> dict[str, External]:
        externals: dict[str, External] = {}
        if self.hosting.model is not None:
            externals[self.name] = RiverExperts(self.hosting.model, engine, part)
        if self.combiner is not self.rule:
            externals["combiner"] = OwnCombiner(self.combiner, engine, part)
        if isinstance(self.radius, RadiusFunction):
            externals["radius"] = OwnRadius(self.radius, engine, part)
        return externals
