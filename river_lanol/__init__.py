"""Locally adaptive online learners and expert aggregation for River."""

from river_lanol import analysis, combiners, experts, presets, radii
from river_lanol._forest.estimators import NetForestClassifier, NetForestRegressor
from river_lanol._learner.estimators import LocallyAdaptiveClassifier, LocallyAdaptiveRegressor
from river_lanol._net.transformer import HierarchicalNet
from river_lanol.aggregation import AggregatedClassifier, AggregatedRegressor

__all__ = [
    "AggregatedClassifier",
    "AggregatedRegressor",
    "HierarchicalNet",
    "LocallyAdaptiveClassifier",
    "LocallyAdaptiveRegressor",
    "NetForestClassifier",
    "NetForestRegressor",
    "analysis",
    "combiners",
    "experts",
    "presets",
    "radii",
]
