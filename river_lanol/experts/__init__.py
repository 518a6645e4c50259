"""What each ball of a net predicts with. Any River regressor or classifier will also do."""

from river_lanol.experts._estimators import (
    Frequency,
    KNNClassifier,
    KNNRegressor,
    Linear,
    Logistic,
    Mean,
    SelfConfident,
)

__all__ = [
    "Frequency",
    "KNNClassifier",
    "KNNRegressor",
    "Linear",
    "Logistic",
    "Mean",
    "SelfConfident",
]
