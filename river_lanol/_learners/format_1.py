"""A format-1 forest as a list of members, with the fields that each takes over."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol import experts, members
from river_lanol._ensemble.board import FIRST_ADVICE
from river_lanol._ensemble.member import Member
from river_lanol._ensemble.upgrade import NO_KNOTS, Fields
from river_lanol._transformer import HierarchicalNet
from river_lanol.combiners import _mixer
from river_lanol.radii import Adaptive

# Where each of the twenty old lanes of advice stands among that of these members. The old sums
# held the balls' terms too, so the last three are now the advice of Nets.
_PIECES = (7, 0, 1, 2, 3, 8, 9, 10, *range(11, 23))
_N_PIECES = 24
_SOLOISTS = (3, 1)


def old_members(n_nets: int, is_classifier: bool) -> list[Member]:
    expert = (experts.Frequency if is_classifier else experts.Mean)(1.0, (math.inf, 50, 10, 2))
    return [
        members.Linear(drifts=(1e-6, 1e-3)),
        members.MLP(replays=2, learning_rate=1.0),
        members.Additive(strength=1.0, forgetting=1.0),
        members.Nets(n_nets, HierarchicalNet(Adaptive(0.6, 12, 12), depth=8), expert),
        members.KNN(sharpness=1.0, effort=1.6),
        members.Recent(horizons=(1, 2, 1 / 0.15, 50), error_horizons=(1, 2, 10)),
    ]


def _spread_out(lanes: Any) -> Any:
    pieces = np.zeros(_N_PIECES, lanes.dtype)
    pieces[list(_PIECES)] = lanes.ravel()
    return pieces


def _stack(t: Mapping[str, Any]) -> Fields:
    learned = ("pool_weights", "pool_covariance", "finalist_trust", "pool_noise")
    if not all(np.isfinite(t[name]).all() for name in learned):
        return {"age": 0}
    covariance, priors = np.zeros((_N_PIECES, _N_PIECES)), _spread_out(t["prior_mix"])
    covariance[np.ix_(_PIECES, _PIECES)] = t["pool_covariance"].reshape(len(_PIECES), -1)
    priors[:-1] = np.maximum(priors[:-1], 1e-12)
    losses = np.full((2, _N_PIECES), 0.5, np.float32)
    losses[[0, 1], _SOLOISTS] = 0.49
    stack = {
        "n_rounds": t["now"],
        "noise": t["pool_noise"],
        "merits": priors.astype(np.float32).reshape(-1, 4),
        "priors": priors.astype(np.float32).reshape(-1, 4),
        "losses": losses.reshape(2, -1, 4),
        "soloists": np.array(_SOLOISTS, np.int32),
        "departures": _spread_out(t["pool_weights"]).reshape(1, 1, -1, 4),
        "covariance": covariance.reshape(1, _N_PIECES, -1, 4),
    }
    both = {f"{use}.{k}": value for k, value in stack.items() for use in ("live", "history")}
    return both | {"history.n_rounds": 0, "history.departures": stack["departures"] * 0.0}


def old_fields(t: Mapping[str, Any], most_columns: int, width: int) -> dict[str, Fields]:
    """Return, by part, the fields whose names or shapes have changed."""
    trust = np.zeros((1, width), np.float32)
    trust[0, FIRST_ADVICE + np.array(_PIECES)] = (t["prior_mix"] + t["pool_weights"]).ravel()
    standings = np.zeros((t["n_balls"], 4, _mixer.LEDGER))
    standings[..., _mixer.STANDING], standings[..., _mixer.PRIOR] = t["trust"], t["horizon_priors"]
    slot_priors = np.zeros((t["slots"], 4), np.float32)
    slot_priors[: t["n_slots"]] = t["slot_priors"]
    means = np.pad(np.hstack([t["recent_targets"], t["recent_errors"]]), ((0, 0), (0, 3)))
    for_categories, for_columns = np.split(t["first_layer"], [t["embeddings"]])
    unused = np.zeros((most_columns - t["columns"], *for_columns.shape[1:]), np.float32)
    first_layer = np.concatenate([for_columns, unused, for_categories])
    shared_priors = (0.7, 0.1) if t["is_classifier"] else (0.3, 0.04)
    regime_rows = int(t["replay_horizon"]) if t["replay_horizon"] < t["n_remembered"] else t["now"]
    return {
        "board": {"trust": trust, "regime_rows": regime_rows},
        "memory": {"past_lots": np.ones(t["n_remembered"], np.float32)},
        "member Linear": {
            "fits": t["lines"],
            "covariance": t["line_covariance"],
            "noises": t["line_noise"],
        },
        "member MLP": {
            "first_layer": first_layer,
            "n_first_rows": len(first_layer),
            **NO_KNOTS,
        },
        "member Additive": {
            "hashed.keys": t["term_keys"],
            "hashed.weights": t["hashed_terms"],
            "row.noise": t["sum_noise"],
            "slot_priors": slot_priors,
            "shared_rate": 0.0,  # each change would rescale all that it learned under fixed priors
            "shared_priors": np.repeat(np.array(shared_priors, np.float32)[:, None], 4, axis=1),
        },
        "member Nets": {"standings": standings, "row.noise": t["sum_noise"]},
        "member KNN": {
            "n_steps": t["n_remembered"],
            "log_factors": t["log_emphasis"],
            "weights": t["emphasis"],
            "squared_gradients": t["emphasis_steps"],
        },
        "member Recent": {"means": means},
        "member stacker": _stack(t),
    }
