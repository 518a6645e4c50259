"""Ensembles of any River models under a combiner."""

from river_lanol.aggregation._classifier import AggregatedClassifier
from river_lanol.aggregation._regressor import AggregatedRegressor

__all__ = ["AggregatedClassifier", "AggregatedRegressor"]
