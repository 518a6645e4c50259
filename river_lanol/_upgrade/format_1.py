"""Format 1, in which all of a model's tables shared one namespace.

Each part gets every old field under its old name, and those that have since been renamed.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol._inputs.values import name_code
from river_lanol._runtime.saving import checksum
from river_lanol._upgrade.old import Fields, Old

# Where each of the twenty old lanes of advice stands among that of these members. The old sums
# held the balls' terms too, so the last three are now the advice of Nets.
_PIECES = (7, 0, 1, 2, 3, 8, 9, 10, *range(11, 23))
_N_PIECES = 24
_SOLOISTS = (3, 1)
_LANES = ("", " on fast Linear", " on slow Linear", " on MLP")
_ADVICE = {
    "Linear": ["Linear slow", "Linear fast"],
    "MLP": ["MLP"],
    "Additive": [f"Additive{lane}" for lane in _LANES],
    "Nets": [f"Nets{lane}" for lane in _LANES],
    "KNN": ["KNN", "KNN sharp", "KNN broad", "KNN on MLP"],
    "Recent": [f"Recent {kind} {i}" for kind in ("targets", "errors") for i in range(4)],
}
_FIRST_HASHED, _HASHED_BLOCK = 64, 192  # of the quantiles' terms
_HALF = np.array([0.005, 0.025, 0.05, 0.1, 0.175, 0.25, 0.375])
_LEVELS = np.array([[*_HALF, 0.5, *(1.0 - _HALF[::-1]), 0.999]])
_UNBOUNDED = 1e4  # standardised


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


def _forest_fields(t: Mapping[str, Any], budget: int) -> dict[str, Fields]:
    most_columns = 64 if budget >> 21 else 32 if budget >> 20 else 16
    trust = np.zeros((1, 4 + _N_PIECES), np.float32)
    trust[0, 4 + np.array(_PIECES)] = (t["prior_mix"] + t["pool_weights"]).ravel()
    standings = np.zeros((t["n_balls"], 4, 4))
    standings[..., 0], standings[..., 3] = t["trust"], t["horizon_priors"]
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
        },
        "member Additive": {
            "hashed.keys": t["term_keys"],
            "hashed.weights": t["hashed_terms"],
            "row.noise": t["sum_noise"],
            "slot_priors": slot_priors,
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


def _as_corrections(t: Mapping[str, Any]) -> dict[str, Any]:
    """Turn format 1's whole fit in each ball into a plane, and what each adds to its parent's."""
    n, columns = t["n_balls"], t["linear_columns"]
    if not columns:
        return {}
    if not n:
        return {"age": 0}
    fits, parents = t["fits"].reshape(n, columns), t["parent"]
    # The paper's nets have no one root, and a fresh ball there advised the centre.
    root, has_root = t["roots"][0], not t["is_euclidean"]
    plane = fits[root] * has_root
    slopes = fits - np.where(parents[:, None] < 0, plane, fits[parents])
    slots = t["slot_of"][:columns]
    scales = t["inverse"][slots] * (t["is_category"][slots] == 0) * (slots > 0)
    anchors = (t["centres"].reshape(n, -1)[:, :columns] - t["centre"][slots]) * scales
    anchors = anchors.clip(-_UNBOUNDED, _UNBOUNDED)
    slopes[:, 0] += (slopes * anchors).sum(axis=1)
    boxes = np.zeros((n, 4, columns), np.float32)
    boxes[:, 0], boxes[:, 1], boxes[:, 2] = anchors, -_UNBOUNDED, _UNBOUNDED
    boxes[:, 3] = np.sqrt(t["tally"][:, 0, None])
    noise = max(t["means"][root, 0, 0], 1e-3)
    return {
        "fit_peak": float(t["means"][root, 0, 1]),
        "fit_noise": float(noise),
        "boxes": boxes.reshape(n, 4, -1, 8),
        "slopes": slopes.astype(np.float32).reshape(n, 1, -1, 8),
        "plane.coefficients": plane.reshape(1, 1, -1, 4),
        "plane.coefficient_covariance": t["fit_covariance"][root, None] * (has_root / noise),
    }


def _net_fields(t: Mapping[str, Any]) -> dict[str, Fields]:
    return {
        "member net": {"standings": t["ledger"]} | _as_corrections(t),
        "inputs": {"all_mass": float(t["all_mass"][0])},
    }


def _quantile_fields(t: Mapping[str, Any], budget: int) -> Fields:
    """Draw a curve through the old interval's ends, and repeat the hashed slopes to fill theirs."""
    logits, end = np.log(_LEVELS / (1 - _LEVELS)), math.log(1 / t["miss_rate"] - 1) or 1.0
    factors = np.where(logits < 0, t["below_factor"], t["above_factor"])
    numeric, hashed = np.split(t["error_slopes"], [_FIRST_HASHED])
    shapes = min(1 << max(budget // 2048, 1).bit_length() - 1, 2048)
    n_blocks = max((shapes - _FIRST_HASHED) // _HASHED_BLOCK, 1) * hashed.any()
    slopes = np.concatenate([numeric, *[hashed] * n_blocks])
    return {
        "ratios": (logits * factors / end).astype(np.float32),
        "stretch": 1.0,
        "answer_level": 0.0,
        "usual_disagreement": t["usual_hint"],
        "n_terms": len(slopes),
        "error_slopes": slopes,
        "term_masses": np.full(len(slopes), min(t["now"], 3000.0), np.float32),
    }


def _input_fields(learned: Mapping[str, Any]) -> Fields:
    t = learned["tables"]
    name_codes = np.zeros(t["n_slots"], np.uint32)
    name_codes[learned["slots"]] = list(map(name_code, learned["features"]))
    fields: Fields = {"name_code": name_codes, "held_zero": np.ones(t["n_slots"], bool)}
    if t["now"]:  # the ranges of the targets and of the features were not kept
        ranges = np.tile([-math.inf, math.inf], (t["columns"], 1))
        fields |= {"ranges": ranges, "lowest": -math.inf, "highest": math.inf}
    return fields


def split(learned: Mapping[str, Any]) -> Old:
    t, budget = learned["tables"], learned["budget"]
    if checksum(t, {"slots": learned["slots"], "budget": budget}) != learned["checksum"]:
        raise ValueError("its tables do not match their checksum")
    is_forest = "pool_weights" in t
    renamed = _forest_fields(t, budget) if is_forest else _net_fields(t)
    parts: dict[str, Fields] = {
        "driver": {"asked_share": 1.0},
        "board": {**t, "regime_rows": t["now"], "random_state": t.get("random_state", 1)},
        "inputs": t | _input_fields(learned),
        "memory": dict(t),
        "ledger": {"notes": 1},  # until the first row, when the parts are fitted to the budget
    }
    if "miss_rate" in t:
        renamed["member quantiles"] = _quantile_fields(t, budget)
    for name, fields in renamed.items():
        parts[name] = parts.get(name, {**t, "age": t["now"]}) | fields
    rest = {name: learned[name] for name in ("features", "slots", "classes", "budget")}
    rest |= {"marks": t["is_category"][learned["slots"]], "spellings": {}, "guests": {}}
    if "experts" in learned:
        experts = {name: learned[name] for name in ("experts", "expert_bytes")}
        rest["guests"] = {"net": experts | {"silences": {}}}
    kinds = {name: name.removeprefix("member ") for name in parts}
    return Old(parts, kinds, rest | {"advice": _ADVICE if is_forest else {}})
