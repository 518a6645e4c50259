"""A single net's recipe: the tables that its three parts ask for."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from river_lanol._ensemble.capacity import MIB
from river_lanol._ensemble.engine import Engine
from river_lanol._learner.kernels import Learner, run_learner
from river_lanol._runtime.compiling import Direct
from river_lanol.experts._dispatch import Hosting
from river_lanol.radii import Adaptive, Scheduled

SMALLEST_SIZE = 0.1  # MiB
_MOST_COLUMNS = 32
_CENTRE_MEMORY = 100  # rows


class LearnerEngine(Engine[Learner]):
    run = Direct(run_learner)
    recipe = (*Engine.recipe, "expert_rule", "target_is_bounded")

    def __init__(
        self,
        radius: Adaptive | Scheduled,
        depth: int,
        hosting: Hosting,
        scalars: dict[str, Any],
        max_size: float,
        nominal: Iterable[Hashable],
    ) -> None:
        """`scalars` sets the task, the intervals and the combiner."""
        is_euclidean, hosted = isinstance(radius, Scheduled), len(hosting.horizons)
        super().__init__(max_size, nominal, is_euclidean)
        self.target_range, self.is_binary = hosting.target_range, hosting.is_binary
        self.most_linear_columns = hosting.linear_columns
        if self.is_binary:
            self.set_classes([False, True])
        s = Learner(
            **{"miss_rate": 0.5, "weights_are_absolute": is_euclidean or depth == 1} | scalars,
            **hosting.scalars,
            **(radius._scalars() if isinstance(radius, Adaptive) else {}),
            centre_memory=_CENTRE_MEMORY,
            slots=8,
            columns=8,
            outputs=2 if scalars.get("is_classifier") else 1,
            is_euclidean=is_euclidean,
            nets=1,
            n_mixed=1,
            depth=depth,
            expert_rule=hosting.rule,
            target_is_bounded=hosting.target_range is not None,
            hosted=hosted,
            awake=(depth + 1) * hosted,
        )
        s.net_depth[0] = depth
        s.horizons[0] = (*hosting.horizons, *[np.inf] * (4 - hosted))
        s.horizon_priors[0, :hosted] = (1.0, 0.1, 0.1, 0.1)[:hosted]
        if isinstance(radius, Scheduled):
            s.radius_factor[:], s.radius_growth[:], s.radius_power[:] = zip(
                *radius._power_laws()[:depth]
            )
        self.start(s)

    def sizes_for(self, slots: int, outputs: int) -> dict[str, int]:
        s = self.tables
        most_columns = _MOST_COLUMNS * (2 if s.depth == 1 and self.budget >= MIB else 1)
        columns = slots if s.is_euclidean else min(slots, most_columns)
        linear_columns = min(columns, self.most_linear_columns)
        return {"columns": columns, "fours": columns // 4, "linear_columns": linear_columns}

    def refitted(self) -> None:
        super().refitted()
        s = self.tables
        s.net_columns.flat = np.arange(s.columns)
        if s.is_euclidean:
            s.metric_scale[:] = s.metric_weight[:] = 1.0
