"""Rules that set a rate for each expert from the size of its own regrets.

In their docstrings, r is an awake expert's regret in one round: the weighted mean loss of those
awake, less its own. Without a given scale, r² counts √(1 + d) times for a label d rounds late.
"""

from river_lanol._runtime.saving import public
from river_lanol.combiners import _mixer
from river_lanol.combiners._convex import ConvexCombiner


@public("river_lanol.combiners")
class AdaNormalHedge(ConvexCombiner):
    """Weights from a potential of each expert's regret, with no rate at all.

    With r the weighted mean loss less the expert's own, R = Σr and C = Σ|r|, an expert weighs
    exp([R+1]₊² / 3(C+1)) − exp([R−1]₊² / 3(C+1)). If all awake weights are 0, the priors decide.

    Algorithm 4 of the reference is `AdaNormalHedge(loss_range=1.0, loss=optim.losses.Absolute())`.
    Its line 15 does not normalise the mean loss, which is taken to be a slip.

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
    >>> model = combiners.AdaNormalHedge()
    >>> model.learn_losses({"good": 0.0, "poor": 1.0})
    >>> model.weights
    {'good': 0.919..., 'poor': 0.080...}

    References
    ----------
    [^1]: Kuzborskij and Cesa-Bianchi (2020). Locally-Adaptive Nonparametric Online Learning.
    [^2]: Luo and Schapire (2015). Achieving All with No Parameters: AdaNormalHedge.
    """

    _rule = _mixer.ADA_NORMAL


@public("river_lanol.combiners")
class MLPoly(ConvexCombiner):
    """Polynomial weights with a rate for each expert.

    With r the weighted mean loss less the expert's own, an expert weighs [Σr]₊ / (1 + Σr²). If all
    awake weights are 0, the priors decide. So the rule can drop a poor expert entirely.

    Parameters
    ----------
    loss_range
        As for `FTRLHedge`.
    loss
        As for `Hedge`.
    gradient
        Whether to use the gradient trick (see `Hedge`). By default it is on, unless `loss_range`
        is given or the rule works along a net's path.
    priors
        Factors on the weights by expert, relative to 1 for any that is not named.

    Examples
    --------
    The mix beats both of its members:

    >>> from river_lanol import combiners
    >>> model = combiners.MLPoly()
    >>> for y in range(5000):
    ...     model.learn_one({"over": y + 10, "under": y - 30}, y)
    >>> {name: round(weight, 2) for name, weight in model.weights.items()}
    {'over': 0.75, 'under': 0.25}

    References
    ----------
    [^1]: Gaillard, Stoltz and van Erven (2014). A Second-order Bound with Excess Losses.
    """

    _rule = _mixer.ML_POLY
    _linearises = True


@public("river_lanol.combiners")
class BOA(ConvexCombiner):
    """Bernstein online aggregation: exponential weights that penalise erratic experts.

    With r the weighted mean loss less the expert's own, an expert weighs η exp(η Σ(r − η_s r²)).
    Its rate is η = 1 / √(1 + 2.2 Σr²), this round's r included. That rate is not the paper's but
    that of the R package opera, with 1 added under the root. It keeps ηr small by itself, and so
    replaces the paper's estimate of the range of the losses.

    Parameters
    ----------
    loss_range
        As for `FTRLHedge`.
    loss
        As for `Hedge`.
    gradient
        As for `MLPoly`.
    priors
        As for `MLPoly`.

    Examples
    --------
    A blend for the 90% quantile:

    >>> from river import optim
    >>> from river_lanol import combiners
    >>> model = combiners.BOA(loss=optim.losses.Quantile(0.9))
    >>> for t in range(5000):
    ...     model.learn_one({"floor": 0, "ceiling": 100}, t * 37 % 101)
    >>> round(model.predict_one({"floor": 0, "ceiling": 100}), -1)
    90.0

    References
    ----------
    [^1]: Wintenberger (2017). Optimal Learning with Bernstein Online Aggregation.
    [^2]: opera: Online Prediction by Expert Aggregation. https://github.com/Dralliag/opera
    """

    _rule = _mixer.BOA
    _linearises = True
