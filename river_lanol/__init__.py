"""Locally adaptive online learners and expert aggregation for River."""

from river_lanol import combiners, experts, presets, radii
from river_lanol._forest.estimators import NetForestClassifier, NetForestRegressor
from river_lanol._learner.estimators import LocallyAdaptiveClassifier, LocallyAdaptiveRegressor
from river_lanol._net.transformer import HierarchicalNet

__all__ = [
    "HierarchicalNet",
    "LocallyAdaptiveClassifier",
    "LocallyAdaptiveRegressor",
    "NetForestClassifier",
    "NetForestRegressor",
    "combiners",
    "experts",
    "presets",
    "radii",
]
