"""The ring of standardised rows and the sample of raw ones, as the one store's log."""

from typing import Any

import numpy as np

from river_lanol._inputs.columns import CATEGORY_STEP
from river_lanol._store.log import LONG, LONGEST_SKIP, SKIP
from river_lanol._upgrade.old import Fields, Old, take

_ROW_FIELDS = ("row_times", "row_targets", "row_weights", "row_draws")
_AMPLE_ROOM = 4  # times what the rows take; the first refit brings it down to the store's share


def _as_log(sample: Fields) -> Fields:
    """Pack rows of slots and values. Each value is LONG, behind any SKIPs that it needs."""
    n_rows, is_known = len(sample["row_ends"]), sample["entry_slots"] > 0
    rows = np.arange(n_rows).repeat(np.diff(sample["row_ends"], prepend=0))[is_known]
    slots, values = sample["entry_slots"][is_known], sample["entry_values"][is_known]
    gaps = np.where(np.diff(rows, prepend=-1), slots, np.diff(slots, prepend=0)) - 1
    n_skips = -(-gaps // LONGEST_SKIP)
    ends = np.cumsum(n_skips + 4)
    pool = np.full(len(ends) and ends[-1], LONGEST_SKIP << 2 | SKIP, np.uint16)
    pool[ends[gaps > 0] - 5] = ((gaps[gaps > 0] - 1) % LONGEST_SKIP + 1) << 2 | SKIP
    bits = (values.view(np.int64) & ~3 | LONG).astype("<i8")
    pool[ends[:, None] - (4, 3, 2, 1)] = bits.view("<u2").reshape(-1, 4)
    packed = {"pool": pool, "row_ends": np.bincount(rows, n_skips + 4, n_rows).cumsum()}
    room = _AMPLE_ROOM * (2 * len(pool) + 32 * n_rows)
    counts = {"n_rows": n_rows, "n_cells": len(pool), "room": room}
    return take(sample, *_ROW_FIELDS) | packed | counts


def _ring_as_sample(ring: Fields, inputs: Fields) -> Fields:
    """Undo the frames. A category keeps the 20 bits of its code that the columns use."""
    n, slots = ring["n_remembered"], inputs["slot_of"][1 : inputs["n_columns"]]
    order, columns = np.roll(np.arange(n), -ring["next_place"]), np.argsort(slots)
    z = ring["past_rows"].reshape(n, -1)[order][:, columns + 1].astype(np.float64)
    slots, targets = slots[columns], ring["past_targets"][order].astype(np.float64)
    spread, is_category = inputs["spread"][slots], inputs["is_category"][slots] > 0
    numbers = inputs["centre"][slots] + z * spread
    # Members treat whole numbers apart, so the rounding error of `z` must go.
    is_whole = np.abs(numbers - numbers.round()) < 1e-4 * np.minimum(spread, 100.0)
    values = np.where(
        is_category, z / CATEGORY_STEP - 1, np.where(is_whole, numbers.round(), numbers)
    )
    absence = 1.0 - 1.0 / np.maximum(inputs["rows_between"][slots], 1.0)
    gap = np.where(spread > 0, -3.0 * absence**3, -2.0)  # where a missing value was put
    is_there = np.where(is_category, z > 0, (z > gap / 2) | (gap >= -1.0))
    if not inputs["is_classifier"]:
        targets = inputs["centre"][0] + inputs["spread"][0] * targets
    return {
        "entry_slots": np.broadcast_to(slots, z.shape)[is_there],
        "entry_values": values[is_there],
        "row_ends": is_there.sum(axis=1).cumsum(),
        "row_times": np.arange(inputs["now"] - n, inputs["now"]),
        "row_targets": targets,
        "row_weights": ring["past_weights"][order],
        "row_draws": ring["past_draws"][order],
        "row_errors": ring["past_errors"][order] * inputs["spread"][0],
    }


def _joined(sample: Fields, ring: Fields) -> Fields:
    """Return the sampled rows from before the ring's, and then those.

    The sample's rows are exact, so they stand in for the ring's where it has them all.
    """
    n_older = int(np.searchsorted(sample["row_times"], ring["row_times"][0]))
    errors = np.append(np.zeros(n_older), ring.pop("row_errors"))
    if len(errors) == len(sample["row_times"]):
        return sample | {"row_errors": errors}
    end = sample["row_ends"][n_older - 1] if n_older else 0
    ring["row_ends"] += end
    kept: dict[str, Any] = {k: sample[k][: end if "entry" in k else n_older] for k in ring}
    return {k: np.append(kept[k], ring[k]) for k in ring} | {"row_errors": errors}


def upgrade(old: Old) -> None:
    parts, inputs, ring = old.parts, old.parts["inputs"], old.parts["memory"]
    waiting = parts.get("waiting", {})
    if queue := {k.removeprefix("queue."): waiting.pop(k) for k in list(waiting) if "." in k}:
        waiting |= {f"queue.{name}": field for name, field in _as_log(queue).items()}
    if rows := parts.get("sample"):
        rows = rows | {"row_times": rows["row_times"] - 1}
    if ring.get("n_remembered"):
        recent = _ring_as_sample(ring, inputs)
        rows = _joined(rows, recent) if rows else recent
    dims = max(inputs["n_columns"] - 1, 1) if ring.get("blocks") else 1
    store = parts["store"] = {"dims": dims, "is_stale": 1}
    if rows and len(rows["row_ends"]):
        store |= _as_log(rows) | take(rows, "row_errors")
        store["room"] += (store["n_rows"] + 512) * 8 * (dims + 4)  # for the balls
    for vote in old.of_kind("KNN"):  # these two suited the scan
        take(vote, "effort", "powers")
    if "weights" in parts["metric"]:
        store["weights"] = parts["metric"]["weights"].ravel()
