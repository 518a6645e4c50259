"""The Nets member: the paper's nets, each on a few features."""

from typing import Any

import numpy as np
from river import base

from river_lanol._ensemble.member import Member, Task
from river_lanol._net.hosting import Hosting
from river_lanol._net.member import new_paths, wire_paths
from river_lanol._runtime.checks import check_integer, shown
from river_lanol._runtime.saving import public
from river_lanol._transformer import HierarchicalNet
from river_lanol.combiners import FixedShare
from river_lanol.combiners._compiled import CompiledCombiner, runs_compiled
from river_lanol.experts import Frequency, Mean
from river_lanol.members._additive import DRIFTS, LANES
from river_lanol.members._nets.kernels import NetsState, run_nets
from river_lanol.radii import Adaptive

_WIDTHS = (2, 1, 3, 2, 4, 1)  # how many features each net draws, in turn
_NETS_PER_MIXED = 4  # the first quarter have experts and a combiner
_CENTRE_MEMORY = 3000  # rows, so that the cells settle and their weights can be precise
_TARGET_PRIOR, _LOGIT_PRIOR = 0.1, 0.4  # of a root's weight
_LANE_PRIORS = (0.0, 0.7, 1.0, 0.5)


@public("river_lanol.members")
class Nets(Member):
    """Nets of balls, each on one to four features that are drawn by importance.

    Every fourth net is the paper's learner, with an expert in each ball and a combiner along the
    path. Each ball of every net also learns a correction to what `Additive` advises, by the
    same step. They are not in the default forest, whose net of rows sees all features.

    Parameters
    ----------
    n_nets
        How many nets there are.
    net
        Gives the radius rule, which must be `radii.Adaptive`, and the depth. By default it has 8
        levels, and a ball splits after 12 rows.
    expert
        One from `experts`, but not `SelfConfident`. By default it is the ball's mean or class
        frequencies.
    combiner
        `combiners.FixedShare()` by default. Any that can weigh a path will do.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestClassifier(members=[lanol.members.Nets()], seed=1)
    >>> evaluate.progressive_val_score(datasets.Bananas(), model, metrics.Accuracy())
    Accuracy: 8...%

    References
    ----------
    Kuzborskij and Cesa-Bianchi, Locally-Adaptive Nonparametric Online Learning, NeurIPS 2020.
    """

    code = run_nets
    builds_on = (
        ("Additive on fast Linear", "Linear fast", "Linear slow"),
        ("Additive on slow Linear", "Linear slow"),
        ("Additive on MLP", "MLP"),
    )
    uses_errors = is_rehearsed = True

    def __init__(
        self,
        n_nets: int = 2,
        net: HierarchicalNet | None = None,
        expert: Any = None,
        combiner: CompiledCombiner | None = None,
    ) -> None:
        check_integer("n_nets", n_nets, 1, 1000)
        if net is not None and not (
            isinstance(net, HierarchicalNet) and isinstance(net._rule, Adaptive)
        ):
            raise TypeError(f"net must be a HierarchicalNet with radii.Adaptive, not {shown(net)}.")
        if net is not None:
            net._check_is_recipe()
        if expert is not None and (
            "_hosting" not in vars(type(expert)) or expert._hosting(False).is_binary
        ):
            raise TypeError(
                f"expert must be experts.Mean, Frequency, Linear or Logistic, not {shown(expert)}. "
                "For any other, list a LocallyAdaptiveRegressor or LocallyAdaptiveClassifier as a "
                "member."
            )
        if combiner is not None and not runs_compiled(combiner):
            raise TypeError(
                f"combiner must be one of lanol.combiners as it is, not {shown(combiner)}. For any "
                "other, list a LocallyAdaptiveRegressor or LocallyAdaptiveClassifier as a member."
            )
        self.n_nets, self.net, self.expert, self.combiner = n_nets, net, expert, combiner

    def written_out(self, task: Task) -> "Nets":
        usual = Frequency if task.is_classifier else Mean
        if (
            self.expert is not None
            and isinstance(self.expert, base.Classifier) != task.is_classifier
        ):
            raise TypeError(f"Nets has the expert {self.expert}, but this task needs {usual()}.")
        (combiner := self.combiner or FixedShare())._path_scalars(task.is_classifier)
        return Nets(
            self.n_nets,
            self.net or HierarchicalNet(Adaptive(max_children=8, split_after=12), depth=8),
            self.expert or usual(lean=1.0, horizons=(np.inf,)),
            combiner,
        )

    @property
    def _hosting(self) -> Hosting:
        return self.expert._hosting(is_alone=False)  # type: ignore[no-any-return]

    @property
    def _depths(self) -> list[int]:
        assert self.net is not None
        widths = np.resize(_WIDTHS, self.n_nets)
        return [max(self.net._depth - (width == 1), 1) for width in widths.tolist()]

    @property
    def _n_mixed(self) -> int:
        return -(-self.n_nets // _NETS_PER_MIXED)

    def advice(self, task: Task) -> dict[str, float]:
        return {f"Nets{lane}": 0.08 for lane in LANES}

    def note_width(self, task: Task) -> int:
        # With one horizon, the combiner has no time scale to choose.
        hosted = len(self._hosting.horizons)
        return self._n_mixed * max(self._depths) * hosted + 3 if hosted > 1 else 0

    def new_state(self, task: Task) -> NetsState:
        assert self.net is not None and self.combiner is not None
        s: NetsState = new_paths(
            NetsState,
            self.net._rule,
            self._depths,
            self._hosting,
            task,
            **self.combiner._path_scalars(task.is_classifier),
            n_mixed=self._n_mixed,
            fours=1,
            terms=self.n_nets * max(self._depths),
            centre_memory=_CENTRE_MEMORY,
            notes_advice=self.note_width(task) > 0,
        )
        s.full_depth[:], s.net_depth[:] = self._depths, 0
        s.net_width[:] = np.resize(_WIDTHS, self.n_nets)
        s.top_priors[0] = np.multiply(
            _LANE_PRIORS, _LOGIT_PRIOR if task.is_classifier else _TARGET_PRIOR
        )
        s.row.drift[0] = 0.0, *DRIFTS[1:]
        return s

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        return self._hosting.sizes(shared)

    def wire(self, state: NetsState) -> None:
        wire_paths(state, self._hosting)
