"""Rules that mix the forecasts of experts, alone or along a net's path."""

from river_lanol.combiners._base import Combiner
from river_lanol.combiners._hedges import FixedShare, FTRLHedge, Hedge, OMDHedge
from river_lanol.combiners._ridge import Ridge
from river_lanol.combiners._second_order import BOA, AdaNormalHedge, MLPoly
from river_lanol.combiners._stacker import Stacker

__all__ = [
    "BOA",
    "AdaNormalHedge",
    "Combiner",
    "FTRLHedge",
    "FixedShare",
    "Hedge",
    "MLPoly",
    "OMDHedge",
    "Ridge",
    "Stacker",
]
