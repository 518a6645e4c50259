"""Locally adaptive online learners and expert aggregation for River."""

import importlib
from typing import TYPE_CHECKING

from river_lanol import analysis, combiners, experts, members, presets, radii
from river_lanol._learners.forest import NetForestClassifier, NetForestRegressor
from river_lanol._learners.single import LocallyAdaptiveClassifier, LocallyAdaptiveRegressor
from river_lanol._runtime.files import load, save
from river_lanol._transformer import HierarchicalNet
from river_lanol._warm_up import warm_up
from river_lanol.aggregation import AggregatedClassifier, AggregatedRegressor

__version__ = "0.5.0"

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
    "load",
    "members",
    "presets",
    "radii",
    "save",
    "warm_up",
]

if TYPE_CHECKING:
    from river_lanol import plot as plot
    from river_lanol import spark as spark
    from river_lanol import time_series as time_series
else:

    def __getattr__(name):
        # These need extras or are slow to import, so they load on first use.
        if name in ("plot", "spark", "time_series"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
