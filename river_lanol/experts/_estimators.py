"""The built-in experts: recipes for each ball of a net, and River models by themselves."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.classifier import Classifier
from river_lanol._ensemble.estimators import Compiled
from river_lanol._ensemble.member import Task
from river_lanol._ensemble.regressor import Regressor
from river_lanol._net import hosting
from river_lanol._net.hosting import Hosting
from river_lanol._net.member import SingleNet
from river_lanol._net.recipe import single_recipe
from river_lanol._runtime.checks import check_number, shown
from river_lanol._runtime.saving import public
from river_lanol.combiners import FixedShare
from river_lanol.radii import Adaptive

_HORIZONS = (math.inf, 10.0, 1.5)
_HORIZONS_BESIDE_FIT = (30.0, 8.0, 1.5)
_LEAN_BESIDE_FIT = 0.3
_SIZE_ALONE = 32  # MiB; it sets the limits on features and classes


class BuiltIn(Compiled):
    """An expert with a compiled rule. Alone, it is a net of one ball."""

    def _hosting(self, is_alone: bool) -> Hosting:
        raise NotImplementedError

    _size = _SIZE_ALONE

    def _recipe(self, budget: int, learned: dict[str, Any] | None = None) -> Recipe:
        net = SingleNet(Adaptive(), 1, self._hosting(is_alone=True), None)
        return single_recipe(net, Task(isinstance(self, Classifier), budget))


def _read_horizons(horizons: Sequence[float], most: int = 4) -> tuple[float, ...]:
    if not hasattr(horizons, "__len__") or not 1 <= len(horizons) <= most:
        raise ValueError(f"horizons needs 1 to {most} numbers of rows, not {shown(horizons)}.")
    for horizon in horizons:
        if horizon != math.inf:
            check_number("Each of horizons", horizon, 1.0, closed=True)
    return tuple(horizons)


@public("river_lanol.experts")
class Mean(BuiltIn, Regressor):
    """The mean of the targets in a ball.

    With n rows, a ball advises (n · mean + lean · parent's advice) / (n + lean). The paper's
    expert, follow the leader, is `Mean(lean=0, horizons=[math.inf], target_range=(0, 1))`.

    Parameters
    ----------
    lean
        How many rows' worth of its parent's advice a ball starts with.
    horizons
        A ball hosts one mean for each of these, with n capped there, so that the combiner picks
        the time scale as well as the radius. All but the first start with a tenth of the weight.
        Alone, the expert uses the first.
    target_range
        If given, other targets are refused and a fresh ball advises the middle. Otherwise a
        wild target is pulled in to three times the largest deviation so far.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.experts.Mean()
    >>> for y in (1, 2, 6):
    ...     model.learn_one({}, y)
    >>> model.predict_one({})
    3.0
    """

    def __init__(
        self,
        lean: float = 1.0,
        horizons: Sequence[float] = _HORIZONS,
        target_range: tuple[float, float] | None = None,
    ) -> None:
        check_number("lean", lean, closed=True)
        if target_range is not None:
            if not hasattr(target_range, "__len__") or len(target_range) != 2:
                raise ValueError(f"target_range must be (low, high), not {shown(target_range)}.")
            check_number("The low end of target_range", target_range[0], -1e150, 1e150)
            check_number("The high end of target_range", target_range[1], target_range[0], 1e150)
        self.lean, self.horizons, self.target_range = lean, _read_horizons(horizons), target_range

    def _hosting(self, is_alone: bool) -> Hosting:
        middle = sum(self.target_range) / 2 if self.target_range else 0.0
        return Hosting(
            "means",
            hosting.run_means,
            self.horizons[:1] if is_alone else self.horizons,
            {"lean": self.lean, "prior_mean": middle},
            self.target_range,
        )


@public("river_lanol.experts")
class Frequency(BuiltIn, Classifier):
    """The frequency of each class in a ball: `Mean`, on one-hot labels.

    Parameters
    ----------
    lean
        How many rows' worth of its parent's advice a ball starts with. A ball without a parent
        leans on equal shares.
    horizons
        As for `Mean`.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.experts.Frequency(lean=0)
    >>> for y in "aaab":
    ...     model.learn_one({}, y)
    >>> model.predict_proba_one({})
    {'a': 0.75, 'b': 0.25}
    """

    def __init__(self, lean: float = 0.5, horizons: Sequence[float] = _HORIZONS) -> None:
        check_number("lean", lean, closed=True)
        self.lean, self.horizons = lean, _read_horizons(horizons)

    def _hosting(self, is_alone: bool) -> Hosting:
        horizons = self.horizons[:1] if is_alone else self.horizons
        return Hosting("means", hosting.run_means, horizons, {"lean": self.lean})


@public("river_lanol.experts")
class SelfConfident(BuiltIn, Classifier):
    """Exponential weights over the constants False and True, at a rate set by the better's loss.

    With their losses L_0 and L_1 and the smaller L*, ε = min(¼, √(2 ln 2 / L*)). Constant i
    weighs (1 − ε)^(L_i), and P(True) is the share of constant 1. It is a binary classifier.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.experts.SelfConfident()
    >>> model.learn_one({}, True)
    >>> round(model.predict_proba_one({})[True], 4)
    0.5714
    """

    def __init__(self) -> None:
        pass

    def _hosting(self, is_alone: bool) -> Hosting:
        return Hosting("self-confident weights", hosting.run_self_confident, is_binary=True)


class Fit(BuiltIn):
    """What `Linear` and `Logistic` share."""

    def __init__(
        self, drift: float = 1e-5, horizons: Sequence[float] | None = _HORIZONS_BESIDE_FIT
    ) -> None:
        check_number("drift", drift, 0.0, 1.0, closed=True)
        self.drift = drift
        self.horizons = None if horizons is None else _read_horizons(horizons, most=3)

    def _hosting_of(self, is_alone: bool, columns: int) -> Hosting:
        horizons = (math.inf, *(() if is_alone else self.horizons or ()))
        scalars = {"fit_drift": self.drift, "lean": _LEAN_BESIDE_FIT}
        return Hosting("linear fits", hosting.run_fits, horizons, scalars, linear_columns=columns)


@public("river_lanol.experts")
class Linear(Fit, Regressor):
    """Least squares on standardised features, to which each ball adds a linear correction.

    The shared fit takes the 31 most relevant features (63 alone), and an effect for each category.
    A ball's correction is fitted to what its parent leaves, and is flat beyond the ball's rows.
    Under `radii.Adaptive`, the features that the corrections need gain weight in the metric.

    Parameters
    ----------
    drift
        How far each shared coefficient may move in a row: a variance, as a share of the noise.
    horizons
        Up to three, or `None`. Beside its fit, a ball hosts a `Mean` with each of these horizons.
        Alone, the expert has only the fit.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.experts.Linear()
    >>> for i in range(500):
    ...     model.learn_one({"size": i % 17}, 1000 + 3 * (i % 17))
    >>> round(model.predict_one({"size": 20}))
    1060
    """

    def _hosting(self, is_alone: bool) -> Hosting:
        return self._hosting_of(is_alone, 64 if is_alone else 32)

    @classmethod
    def _upgrade(cls, state: dict[str, Any]) -> dict[str, Any]:
        """In format 1, a ball hosted only its fit."""
        return state | {"params": state["params"] | {"horizons": None}}


@public("river_lanol.experts")
class Logistic(Fit, Classifier):
    """`Linear` for classes: softmax regression, to whose logits each ball adds a correction.

    It takes the 63 most relevant features, and an effect for each category.

    Parameters
    ----------
    drift
        As for `Linear`.
    horizons
        As for `Linear`, with a `Frequency` for each.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.experts.Logistic()
    >>> for i in range(500):
    ...     model.learn_one({"size": i % 17}, "large" if i % 17 > 8 else "small")
    >>> model.predict_one({"size": 20})
    'large'
    """

    def _hosting(self, is_alone: bool) -> Hosting:
        return self._hosting_of(is_alone, 64)


class WithNeighbours(Fit):
    """What `KNNRegressor` and `KNNClassifier` share."""

    def __init__(self, drift: float = 1e-5, horizons: Sequence[float] | None = (8.0, 1.5)) -> None:
        super().__init__(drift, None if horizons is None else _read_horizons(horizons, most=2))

    def _hosting_with(self, columns: int) -> Hosting:
        fits = self._hosting_of(False, columns)
        horizons = (math.inf, _HORIZONS_BESIDE_FIT[0], *fits.horizons[1:])
        scalars = {**fits.scalars, "has_neighbours": 1}
        return dataclasses.replace(fits, name="fits and votes", horizons=horizons, scalars=scalars)

    def _recipe(self, budget: int, learned: dict[str, Any] | None = None) -> Recipe:
        net = SingleNet(Adaptive(), 1, self._hosting(is_alone=True), FixedShare())
        return single_recipe(net, Task(isinstance(self, Classifier), budget))


@public("river_lanol.experts")
class KNNRegressor(WithNeighbours, Regressor):
    """`Linear`, and beside it in each ball the advice of the nearest of all stored rows.

    The levels of a path take in turn three votes of `members.KNN` and its local plane, so the
    combiner picks among fits from coarse to fine and, finest of all, single rows. Under the
    paper's radius rules, or in a forest that lists no `KNN` earlier, a mean of 30 targets stands in
    for the vote.

    Parameters
    ----------
    drift
        As for `Linear`.
    horizons
        Up to two, or `None`. A ball also hosts a `Mean` with each of these horizons.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.experts.KNNRegressor()
    >>> for i in range(500):
    ...     _ = model.predict_one(x := {"size": i * 7 % 17})
    ...     model.learn_one(x, x["size"] % 3)
    >>> round(model.predict_one({"size": 14}))
    2
    """

    def _hosting(self, is_alone: bool) -> Hosting:
        return self._hosting_with(32)


@public("river_lanol.experts")
class KNNClassifier(WithNeighbours, Classifier):
    """`KNNRegressor` for classes: `Logistic`, and a vote of the nearest stored rows.

    Parameters
    ----------
    drift
        As for `Linear`.
    horizons
        Up to two, or `None`. A ball also hosts a `Frequency` with each of these horizons.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> model = lanol.experts.KNNClassifier()
    >>> for i in range(500):
    ...     _ = model.predict_one(x := {"size": i * 7 % 17})
    ...     model.learn_one(x, x["size"] % 3)
    >>> model.predict_one({"size": 14})
    2
    """

    def _hosting(self, is_alone: bool) -> Hosting:
        return self._hosting_with(64)
