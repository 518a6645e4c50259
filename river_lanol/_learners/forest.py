"""The forests, as users meet them."""

import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from river import base

from river_lanol import experts
from river_lanol import members as public_members
from river_lanol._ensemble import arguments
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.capacity import MIB
from river_lanol._ensemble.classifier import Classifier
from river_lanol._ensemble.member import Member, Task
from river_lanol._ensemble.quantiles import QuantileStage
from river_lanol._ensemble.regressor import Regressor
from river_lanol._ensemble.stacking import StackerStage
from river_lanol._explain.mixins import ExplainedForest
from river_lanol._learners.single import LocallyAdaptive
from river_lanol._runtime.checks import check_integer, last_step, shown
from river_lanol._runtime.saving import FORMAT, public
from river_lanol._transformer import HierarchicalNet
from river_lanol.members import Series
from river_lanol.members._river import RiverMember
from river_lanol.members._series.replay import replay_series
from river_lanol.radii import Adaptive

N_NETS = 0
_FORMER_N_NETS = 2  # the default until 0.4, which saved forests hold beside their own members
SMALLEST_SIZE = 0.25  # MiB
_MOST_MEMBERS = 64


def _runner(member: Any) -> Member:
    """Return what runs a listed member: itself, its net, or Python."""
    if isinstance(member, Member):
        return member
    if isinstance(member, LocallyAdaptive) and type(member).__module__ == "river_lanol":
        net = member._as_member(type(member).__name__)
        is_plain = not (net.hosting.is_binary or net.hosting.target_range or member._nominal)
        is_new = member._built is None or member._built.inputs.now == 0
        if is_plain and is_new and isinstance(net.radius, Adaptive) and not net.runs_in_python:
            return net
    return RiverMember(member)


def _first_members(learned: dict[str, Any], task: Task) -> list[Member]:
    """Return what a forest of format 1 was made of."""
    kind = experts.Frequency if task.is_classifier else experts.Mean
    net, expert = HierarchicalNet(Adaptive(0.6, 12, 12), depth=8), kind(1.0, (math.inf, 50, 10, 2))
    members = [
        public_members.Linear(drifts=(1e-6, 1e-3)),
        public_members.MLP(replays=2, learning_rate=1.0),
        public_members.Additive(strength=1.0, forgetting=1.0),
        public_members.Nets(learned["tables"]["nets"], net, expert),
        public_members.KNN(sharpness=1.0, effort=1.6),
        public_members.Recent(horizons=(1, 2, 1 / 0.15, 50), error_horizons=(1, 2, 10)),
    ]
    return [member.written_out(task) for member in members]


class _NetForest(ExplainedForest):
    series: list[Hashable] | None = None

    def _set_up(
        self, n_nets: int, max_size: float, nominal: Any, seed: int | None, members: Any
    ) -> None:
        self.max_size = arguments.check_max_size(max_size, SMALLEST_SIZE)
        check_integer("n_nets", n_nets, 0, min(int(64 * max_size), 1000))
        if seed is not None:
            check_integer("seed", seed, -(2**128), 2**128)
        self.n_nets, self.seed = n_nets, seed
        self.nominal_attributes = arguments.read_names("nominal_attributes", nominal)
        self.members = None if members is None else self._read_members(members)
        self._written_out = self._write_out()

    def _read_members(self, members: Any) -> list[Any]:
        if not isinstance(members, list | tuple) or not 1 <= len(members) <= _MOST_MEMBERS:
            raise TypeError(
                f"members must be a list of 1 to {_MOST_MEMBERS} members, not {shown(members)}."
            )
        if self.n_nets not in (N_NETS, _FORMER_N_NETS):
            raise ValueError("n_nets applies to the default members. List members.Nets(n_nets).")
        kind = base.Classifier if isinstance(self, Classifier) else base.Regressor
        for i, member in enumerate(members):
            if not isinstance(last_step(member), Member | kind):
                raise TypeError(
                    f"members[{i}] is {shown(member)}, but must be one of lanol.members, such as "
                    f"members.KNN(), or a River {kind.__name__.lower()}."
                )
        return list(members)

    def _write_out(self) -> list[Any]:
        task = Task(isinstance(self, Classifier), int(self.max_size * MIB))
        listed = self.members or public_members.default(self.n_nets)
        if self.series is not None:
            if not any(isinstance(each, Series) for each in listed):
                raise ValueError("series names the key of members.Series(), which is not listed.")
            named = {"key": self.series}
            listed = [each.clone(named) if isinstance(each, Series) else each for each in listed]
        written = [each.written_out(task) if isinstance(each, Member) else each for each in listed]
        # A member that serves only the other task is left out, so that one list serves both.
        written = [each for each in written if not isinstance(each, Member) or each.advice(task)]
        if not written:
            raise ValueError(f"None of the members {listed} serves a {type(self).__name__}.")
        return written

    @property
    def _size(self) -> float:
        return self.max_size

    @property
    def _nominal(self) -> list[Hashable]:
        return [*(self.nominal_attributes or ()), *(self.series or ())]

    def _recipe(self, budget: int, learned: dict[str, Any] | None = None) -> Recipe:
        task = Task(isinstance(self, Classifier), budget)
        if learned is not None:  # so that a new default changes only new models
            self._written_out = list(learned.get("members") or _first_members(learned, task))
        members = list(map(_runner, self._written_out))
        return Recipe(
            task,
            members,
            [StackerStage(members), *([] if task.is_classifier else [QuantileStage()])],
            most_columns=task.most_columns,
            seed=self.seed and int(self.seed),
        )

    def _load(self, learned: Any) -> None:
        super()._load(learned)
        if learned and learned.get("format") != FORMAT:
            engine = self._engine
            is_dated = any(getattr(part, "has_time", False) for part in engine.parts.values())
            if is_dated and engine.parts["store"].n_rows == engine.inputs.now:  # or they have gaps
                engine.refit(engine.inputs.slots, engine.inputs.outputs)
                replay_series(engine.address)

    def _save(self) -> Any:
        learned = super()._save()
        return learned and learned | {"members": list(self._written_out)}


@public("river_lanol")
class NetForestRegressor(_NetForest, Regressor):
    """The regressor to try first.

    A net of all rows, an MLP, and linear and additive models each predict, and a
    stacker learns how far to trust each, however late the labels come. It needs no tuning and no
    preprocessing: it takes unscaled numbers, text, dates, missing values and late features.

    Parameters
    ----------
    n_nets
        How many further nets, each on one to four features, join the one that holds the rows.
    max_size
        The most memory that the model may use, in MiB.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.
    seed
        Fixes the random draws.
    confidence_level
        How often an interval should hold the target.
    members
        What it is made of: any of `lanol.members`, and River regressors. `members.default()` if
        not given.
    series
        The features that together name a row's series, such as `["shop", "product"]`. They are
        found if not given. An empty list makes all dated rows one series.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestRegressor(seed=1)
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE()).get() < 0.25
    True
    """

    def __init__(
        self,
        n_nets: int = N_NETS,
        max_size: float = arguments.DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
        seed: int | None = None,
        confidence_level: float = 0.95,
        members: Sequence[Any] | None = None,
        series: Collection[Hashable] | None = None,
    ) -> None:
        self.confidence_level = confidence_level
        self.series = arguments.read_names("series", series)
        self._set_up(n_nets, max_size, nominal_attributes, seed, members)


@public("river_lanol")
class NetForestClassifier(_NetForest, Classifier):
    """The classifier to try first, for any number of classes.

    A net of all rows, an MLP, and linear and additive models each predict, and a
    stacker learns how far to trust each, however late the labels come. It needs no tuning and no
    preprocessing: it takes unscaled numbers, text, dates, missing values and late features.

    Parameters
    ----------
    n_nets
        How many further nets, each on one to four features, join the one that holds the rows.
    max_size
        The most memory that the model may use, in MiB.
    nominal_attributes
        Features whose values are categories even if they are numbers. Text always is one.
    seed
        Fixes the random draws.
    members
        What it is made of: any of `lanol.members`, and River classifiers. `members.default()` if
        not given.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestClassifier(seed=1)
    >>> evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy())
    Accuracy: 9...%
    """

    def __init__(
        self,
        n_nets: int = N_NETS,
        max_size: float = arguments.DEFAULT_SIZE,
        nominal_attributes: Collection[Hashable] | None = None,
        seed: int | None = None,
        members: Sequence[Any] | None = None,
    ) -> None:
        self._set_up(n_nets, max_size, nominal_attributes, seed, members)
