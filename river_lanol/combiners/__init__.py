"""Rules that mix the forecasts of experts, alone or along a net's path."""

from river_lanol.combiners._base import Combiner
from river_lanol.combiners._rules import (
    BOA,
    AdaNormalHedge,
    FixedShare,
    FTRLHedge,
    Hedge,
    MLPoly,
    OMDHedge,
)

__all__ = [
    "BOA",
    "AdaNormalHedge",
    "Combiner",
    "FTRLHedge",
    "FixedShare",
    "Hedge",
    "MLPoly",
    "OMDHedge",
]
