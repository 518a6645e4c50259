"""Exponential weights: at a fixed rate, with sharing, and at a falling rate."""

from typing import Any

from river_lanol._runtime.checks import check_number
from river_lanol._runtime.saving import public
from river_lanol.combiners import _mixer
from river_lanol.combiners._compiled import Priors
from river_lanol.combiners._convex import ConvexCombiner


@public("river_lanol.combiners")
class Hedge(ConvexCombiner):
    """Exponential weights over sleeping experts.

    Each awake weight is multiplied by exp(−η ℓ), and then the awake weights are scaled back to the
    total that they had. `Hedge(eta=0.5)` is Algorithm 6 of the reference, on ½(ŷ−y)².

    Without `eta`, the multiplier is a likelihood at the running scale of the mix's own loss:
    Gauss's for the squared loss, Laplace's for the absolute and quantile losses, and the
    probability itself for the log loss.

    Parameters
    ----------
    eta
        The learning rate η. By default it is learned, except under `learn_losses`, where it is ½.
    loss
        `Squared()`, `Absolute()`, `Quantile(alpha)` or `Log()` from `river.optim.losses`. The
        default is ½(ŷ−y)², or the log loss inside a classifier. Under the log loss, forecasts are
        probabilities, not logits.
    gradient
        Whether to charge each expert the tangent of the loss at the mix (the gradient trick), so
        that the mix competes with the best blend and not only the best expert. Off by default.
    priors
        Initial weights by expert, relative to 1 for any that is not named.

    Examples
    --------
    >>> from river_lanol import combiners
    >>> model = combiners.Hedge(eta=0.5)
    >>> model.learn_one({"high": 1.0, "low": 0.0}, 1.0)
    >>> model.weights
    {'high': 0.562..., 'low': 0.437...}
    >>> model.predict_one({"high": None, "low": 0.25})
    0.25

    References
    ----------
    [^1]: Kuzborskij and Cesa-Bianchi (2020). Locally-Adaptive Nonparametric Online Learning.
    """

    _rule = _mixer.HEDGE
    _default_loss_rate = 0.5

    def __init__(
        self,
        eta: float | None = None,
        loss: Any = None,
        gradient: bool | None = None,
        priors: Priors = None,
    ) -> None:
        if eta is not None:
            check_number("eta", eta, 1e-100, 1e100, closed=True)
            self._rate = float(eta)
        self.eta = eta
        self._set_up(loss, gradient, priors)


@public("river_lanol.combiners")
class FixedShare(Hedge):
    """Exponential weights that can follow a change of leader.

    After `Hedge`'s step, a share of the awake experts' total weight is spread over them again in
    proportion to their priors. So none is ever written off, and if `eta` is given, an expert that
    is always far out keeps some pull on the mix.

    Parameters
    ----------
    eta
        As for `Hedge`.
    share
        The part that is spread again in each round: about one over the rounds between changes.
    loss
        As for `Hedge`.
    gradient
        As for `Hedge`.
    priors
        As for `Hedge`.

    Examples
    --------
    >>> from river_lanol import combiners
    >>> model = combiners.FixedShare()
    >>> for y in [100.0] * 1000 + [200.0] * 10:
    ...     model.learn_one({"old": 101.0, "new": 199.0}, y)
    >>> round(model.predict_one({"old": 101.0, "new": 199.0}))
    199

    References
    ----------
    [^1]: Herbster and Warmuth (1998). Tracking the Best Expert.
    """

    _rule = _mixer.FIXED_SHARE

    def __init__(
        self,
        eta: float | None = None,
        share: float = 0.003,
        loss: Any = None,
        gradient: bool | None = None,
        priors: Priors = None,
    ) -> None:
        check_number("share", share, 0, 1)
        self.share = self._share = share
        super().__init__(eta, loss, gradient, priors)


@public("river_lanol.combiners")
class FTRLHedge(ConvexCombiner):
    """Exponential weights whose falling rate applies to the total loss, which survives corruption.

    In round t an expert weighs exp(−η_t Σ_s ℓ_s), where η_t = √(ln N / t). After C corrupted
    rounds, its regret on otherwise random losses with a gap Δ is of order ln N / Δ + C.

    Beyond the reference: N counts the experts met so far, and a sleeper or a newcomer is charged
    the mean loss of the rounds that it missed. Along a path, N counts the experts awake and t the
    ball's own rounds.

    Parameters
    ----------
    loss_range
        The largest possible loss. Given, the rule is the paper's. By default losses are divided
        by a robust running scale and clipped, except under `learn_losses`, where the range is 1.
    loss
        As for `Hedge`.
    gradient
        As for `Hedge`.
    priors
        As for `Hedge`.

    Examples
    --------
    >>> from river_lanol import combiners
    >>> model = combiners.FTRLHedge()
    >>> _ = model.learn_losses_many([[1, 0]] * 50 + [[0, 1]] * 80)
    >>> round(model.weights[0], 2)
    0.9

    References
    ----------
    [^1]: Amir, Attias, Koren, Livni and Mansour (2020). Prediction with Corrupted Expert Advice.
    """

    _rule = _mixer.FTRL


@public("river_lanol.combiners")
class OMDHedge(ConvexCombiner):
    """Exponential weights whose falling rate applies to each round's loss.

    In round t an expert weighs exp(−Σ_s η_s ℓ_s), with η, sleepers and newcomers as in `FTRLHedge`.
    Early rounds count for more, so it settles sooner on clean data, but C corrupted rounds at the
    start cost a regret of order C / Δ.

    Parameters
    ----------
    loss_range
        As for `FTRLHedge`.
    loss
        As for `Hedge`.
    gradient
        As for `Hedge`.
    priors
        As for `Hedge`.

    Examples
    --------
    >>> from river_lanol import combiners
    >>> model = combiners.OMDHedge()
    >>> _ = model.learn_losses_many([[1, 0]] * 50 + [[0, 1]] * 80)
    >>> round(model.weights[0], 2)
    0.03

    References
    ----------
    [^1]: Amir, Attias, Koren, Livni and Mansour (2020). Prediction with Corrupted Expert Advice.
    """

    _rule = _mixer.OMD
