"""The combiners whose weights sum to 1."""

from typing import Any

from river_lanol._core.checks import check_number
from river_lanol._core.saving import public
from river_lanol.combiners import _mixer
from river_lanol.combiners._base import Combiner
from river_lanol.combiners._losses import read_loss


class _Convex(Combiner):
    _rule: int
    share = 0.0

    def __init__(
        self, loss_range: float | None = None, loss: Any = None, gradient: bool | None = None
    ) -> None:
        if loss_range is not None:
            check_number("loss_range", loss_range)
        read_loss(loss)
        self.loss_range, self.loss, self.gradient = loss_range, loss, gradient
        self._rate = 1 / loss_range if loss_range else 0.0

    @property
    def _is_exact(self) -> bool:
        return self._rate > 0

    def _path_scalars(self, classifying: bool) -> dict[str, float]:
        loss = read_loss(self.loss, classifying)
        return {
            "mix_rule": self._rule,
            "mix_loss": loss.kind,
            "mix_level": loss.level,
            "mix_gradient": int(bool(self.gradient)),
            "mix_rate": self._rate * loss.factor,
            "mix_share": self.share,
        }


@public("river_lanol.combiners")
class Hedge(_Convex):
    """Exponential weights. `Hedge(eta=0.5)` is the paper's rule on ½(ŷ−y)²."""

    _rule = _mixer.HEDGE

    def __init__(
        self, eta: float | None = None, loss: Any = None, gradient: bool | None = None
    ) -> None:
        if eta is not None:
            check_number("eta", eta)
        super().__init__(None, loss, gradient)
        self.eta, self._rate = eta, eta or 0.0


@public("river_lanol.combiners")
class FixedShare(Hedge):
    """Exponential weights, with a share of them spread again in each round."""

    _rule = _mixer.FIXED_SHARE

    def __init__(
        self,
        eta: float | None = None,
        share: float = 0.003,
        loss: Any = None,
        gradient: bool | None = None,
    ) -> None:
        check_number("share", share, 0, 1)
        super().__init__(eta, loss, gradient)
        self.share = share


@public("river_lanol.combiners")
class AdaNormalHedge(_Convex):
    """The paper's rule is `AdaNormalHedge(loss_range=1.0, loss=optim.losses.Absolute())`."""

    _rule = _mixer.ADA_NORMAL


@public("river_lanol.combiners")
class FTRLHedge(_Convex):
    """Exponential weights with a falling rate on the total loss."""

    _rule = _mixer.FTRL


@public("river_lanol.combiners")
class OMDHedge(_Convex):
    """Exponential weights with a falling rate on each round's loss."""

    _rule = _mixer.OMD


@public("river_lanol.combiners")
class MLPoly(_Convex):
    """Polynomial weights with a rate for each expert."""

    _rule = _mixer.ML_POLY


@public("river_lanol.combiners")
class BOA(_Convex):
    """Bernstein online aggregation."""

    _rule = _mixer.BOA
