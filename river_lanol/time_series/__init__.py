"""Forecasters for one evenly spaced series, with the interface of `river.time_series`."""

from river_lanol.time_series._aggregated import AggregatedForecaster
from river_lanol.time_series._forest import NetForestForecaster

__all__ = ["AggregatedForecaster", "NetForestForecaster"]
