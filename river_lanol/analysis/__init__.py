"""Regret: what a run of predictions lost to the best choice in hindsight."""

from river_lanol.analysis._prunings import Pruning, best_pruning
from river_lanol.analysis._regret import Regret, regret_to_best_expert, regret_to_best_mix

__all__ = ["Pruning", "Regret", "best_pruning", "regret_to_best_expert", "regret_to_best_mix"]
