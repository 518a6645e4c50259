"""What a forest is made of. Each member serves for regression and for classification."""

from river_lanol._ensemble.member import Member
from river_lanol._net.knn import KNN
from river_lanol.members._additive import Additive
from river_lanol.members._bayes import NaiveBayes
from river_lanol.members._dense import Dense
from river_lanol.members._groups import Groups
from river_lanol.members._linear import Linear
from river_lanol.members._mlp import MLP
from river_lanol.members._nets import Nets
from river_lanol.members._recent import Recent
from river_lanol.members._series import Series

__all__ = [
    "KNN",
    "MLP",
    "Additive",
    "Dense",
    "Groups",
    "Linear",
    "Member",
    "NaiveBayes",
    "Nets",
    "Recent",
    "Series",
    "default",
]


def default(n_nets: int = 0) -> list[Member]:
    """Return the default forest's members. Later ones build on the advice of earlier ones."""
    return [
        Linear(),
        MLP(),
        NaiveBayes(),
        Additive(),
        *([Nets(n_nets)] if n_nets else []),
        KNN(),
        Dense(),
        Series(),
        Groups(),
        Recent(),
    ]
