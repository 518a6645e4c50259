"""From older formats to today's records, as plain data.

In format 1, all of a model's tables shared one namespace. Its record starts as that of an untrained
part of the old sizes, and takes over each old field of the same name, and those that the learner
maps to it. Formats 2 and 3 lack only a few fields.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble import records
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.capacity import Capacity
from river_lanol._ensemble.quantiles.curve import LOGITS
from river_lanol._ensemble.quantiles.scale import FIRST_HASHED, HASHED_BLOCK, LONGEST_MEMORY
from river_lanol._inputs.values import name_code
from river_lanol._runtime.saving import checksum

Fields = dict[str, Any]
NO_KNOTS: Fields = {"bent_columns": 0, "knots": np.zeros((0, 3, 64), np.float32)}  # of an old MLP
_ELASTIC = ("balls", "blocks", "buckets")
_FIRST_NOTES = 1  # until the first row is learned, when the parts are fitted to the budget
_MAY_BE_INFINITE = ("tally", "horizons", "lowest", "highest", "floor", "ceiling", "ranges")


def checked(old: Mapping[str, Any]) -> Mapping[str, Any]:
    if checksum(old["tables"], {k: old[k] for k in ("slots", "budget")}) != old["checksum"]:
        raise ValueError("its tables do not match their checksum")
    return old


def _shared_fields(old: Mapping[str, Any]) -> dict[str, Fields]:
    t = old["tables"]
    name_codes = np.zeros(t["n_slots"], np.uint32)
    name_codes[old["slots"]] = list(map(name_code, old["features"]))
    inputs = {"name_code": name_codes, "held_zero": np.ones(t["n_slots"], bool)}
    if t["now"]:  # the ranges of the targets and of the features were not kept
        inputs["ranges"] = np.tile([-math.inf, math.inf], (t["columns"], 1))
        inputs |= {"lowest": -math.inf, "highest": math.inf}  # type: ignore[dict-item]
    return {
        "driver": {"asked_share": 1.0},
        "board": {"regime_rows": t["now"], "random_state": t.get("random_state", 1)},
        "inputs": inputs,
    }


def _quantile_fields(t: Mapping[str, Any], blank: Any) -> Fields:
    """Draw a curve through the old interval's ends, and repeat the hashed slopes to fill theirs."""
    logits, end = np.array([LOGITS]), math.log(1 / t["miss_rate"] - 1) or 1.0
    factors = np.where(logits < 0, t["below_factor"], t["above_factor"])
    numeric, hashed = np.split(t["error_slopes"], [FIRST_HASHED])
    n_blocks = (blank.terms - FIRST_HASHED) // HASHED_BLOCK
    slopes = np.concatenate([numeric, *[hashed] * (n_blocks if hashed.any() else 0)])
    return {
        "ratios": (logits * factors / end).astype(np.float32),
        "stretch": 1.0,
        "usual_disagreement": t["usual_hint"],
        "n_terms": len(slopes),
        "n_shapes": blank.shapes if hashed.any() else blank.n_shapes,
        "error_slopes": slopes,
        "term_masses": np.full(len(slopes), min(t["now"], LONGEST_MEMORY), np.float32),
    }


def _healed(fields: Fields) -> Fields:
    """Zero whatever had diverged, and have its member start anew."""
    for name, value in list(fields.items()):
        if name not in _MAY_BE_INFINITE and not np.isfinite(value).all():
            zeroed = np.nan_to_num(value, posinf=0.0, neginf=0.0)
            fields[name] = zeroed if isinstance(value, np.ndarray) else float(zeroed)
            fields |= {"age": 0} if "age" in fields else {}
    return fields


def from_format_1(
    recipe: Recipe, old: Mapping[str, Any], mapped: Mapping[str, Fields]
) -> dict[str, Any]:
    """Return what `records.save` would give. `mapped` has each part's renamed fields."""
    t, blank, shared = old["tables"], Capacity(recipe, ()), _shared_fields(old)
    if (t["is_classifier"], t["is_euclidean"]) != (blank.is_classifier, blank.inputs.is_euclidean):
        raise ValueError("its tables were made with other parameters")
    sizes, kinds, parts = (
        blank.planned_sizes(t["slots"], t["outputs"]),
        records.kinds(blank.seats),
        {},
    )
    rooms = {name: t[name] for name in _ELASTIC if name in t} | {
        "notes": _FIRST_NOTES * recipe.keeps_notes
    }
    for name, part in blank.parts.items():
        part.resize(sizes[name] | rooms)
        fields = part.save()
        own_names = {k: k.rpartition(".")[2] for k in fields}
        taken = {k: t[own] for k, own in own_names.items() if own in t}
        if name.startswith("member"):
            taken["age"] = t["now"]
        elif name not in ("inputs", "board", "memory"):
            taken = {}
        taken |= _quantile_fields(t, part) if name == "member quantiles" else {}
        taken |= shared.get(name, {}) | mapped.get(name, {})
        for key, field in part.tables.items():  # a new table has as many rows as its neighbours
            if key in fields and key not in taken and field.used in taken:
                taken[key] = np.zeros((taken[field.used], *fields[key].shape[1:]), field.dtype)
        fields |= {k: value for k, value in taken.items() if k in fields}
        parts[name] = records.record(kinds.get(name, name), part.version, _healed(fields))
    learned = {
        "parts": parts,
        "advice": {seat.name: list(seat.advice) for seat in blank.seats},
        **{name: old[name] for name in ("features", "slots", "classes", "budget")},
        "marks": t["is_category"][old["slots"]],
        "takes_clocks": False,  # it has learned its dates without their calendars
        "is_fitted": False,
        "guests": {},
        "spellings": {},
    }
    return learned | {"checksum": records.sealed(learned)}


def _with_fields(old: Mapping[str, Any], added: Mapping[str, Fields], **changed: Any) -> Fields:
    """Add fields to the parts of some kinds, which makes those version 2."""
    parts = dict(records.checked(old)["parts"])
    for name, part in parts.items():
        if (kind := part["kind"]) in added:
            parts[name] = records.record(kind, 2, part["params"] | part["arrays"] | added[kind])
    learned = {**old, **changed, "parts": parts}
    return learned | {"checksum": records.sealed(learned)}


def from_format_2(old: Mapping[str, Any]) -> dict[str, Any]:
    """Return the records of format 3."""
    added: dict[str, Fields] = {
        "inputs": {
            "lost_spread": np.zeros_like(old["parts"]["inputs"]["arrays"]["spread"]),
            "last_target_width": 0.0,
        },
        "MLP": NO_KNOTS,
        "KNN": {"late_effort": 3.0, "history_effort": 1e9},
    }
    return _with_fields(old, added, is_fitted=False)


def from_format_3(old: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `records.save` would give. Dates keep the smaller calendars that they have."""
    return _with_fields(old, {"stacker": {"most_doubt": 0.0}})
