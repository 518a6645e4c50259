"""Rows that a model has learned, read back from its tables in the form in which rows go in."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from river_lanol._ensemble.engine import Engine
from river_lanol._inputs.calendar import HALF_HOUR, HOUR_OF_WEEK, INSTANT
from river_lanol._inputs.entries import Indices
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import Rows, open_rows
from river_lanol._inputs.scales import TARGET
from river_lanol._inputs.values import Clock
from river_lanol._runtime.compiling import entry
from river_lanol._store import open_store
from river_lanol._store.log import recall_row

Numbers = dict[int, float]  # a row, by slot

_CANDIDATES, _MEASURED = 1024, 64  # rows
_TARGET_EMPHASIS = 2.0
_HALF_HOUR_SECONDS = 1800
_EPOCH_HALF_HOUR_OF_WEEK = 3 * 48  # a Thursday


class Examples(NamedTuple):
    rows: list[Numbers]
    numbers: Indices  # in the store
    weights: Floats


def spread_over(n_rows: int, most: int) -> Indices:
    """Pick rows all over the range. Golden steps, unlike even ones, fall in with no season."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.unique((np.arange(most) * (5**0.5 - 1) / 2 % 1.0 * n_rows).astype(np.int64))


def _fold_calendars(engine: Engine, rows: list[Numbers]) -> list[Numbers]:
    """Replace the parts of each date's calendar with the wall-clock time that gives them."""
    inputs, slots = engine.inputs, engine.vocabulary.slots
    derived = np.flatnonzero(inputs.role[: inputs.n_slots] > INSTANT).tolist()
    for clock in [k for k in slots if type(k) is Clock and not k.part] if derived else ():
        own, instant = slots[clock], slots.get(clock.feature, 0)
        weekly = slots.get(Clock(clock.feature, HOUR_OF_WEEK), 0)
        for row in rows:
            half_hour = row.pop(own, None)
            if half_hour is None or instant not in row:
                continue
            period = 7 * 48 if weekly in row else 48
            local = 2 * row[weekly] + half_hour % 2 if weekly in row else half_hour
            ahead = local - row[instant] // _HALF_HOUR_SECONDS - _EPOCH_HALF_HOUR_OF_WEEK
            ahead = (ahead + period // 2) % period - period // 2
            row[own] = row[instant] + ahead * _HALF_HOUR_SECONDS
    for slot in (0, *(slot for slot in derived if inputs.role[slot] > HALF_HOUR)):
        for row in rows:
            row.pop(slot, None)
    return rows


@entry
def _unpack(store_address: int, rows_address: int) -> None:
    """Fill the entries of rows, whose `modes` hold their numbers in the store."""
    store, rows, at = open_store(store_address), open_rows(rows_address), 0
    for row in range(rows.height):
        recall_row(store, rows.modes[row])
        for i in range(store.inputs.n_values):
            rows.slots[at], rows.values[at] = store.inputs.row_slots[i], store.inputs.row_values[i]
            at += 1
        rows.starts[row + 1] = at


def _entries(engine: Engine, picked: Indices) -> tuple[Indices, Indices, Floats]:
    """Return where each of some stored rows starts, and all their slots and values."""
    store = engine.parts["store"]
    ends = store.row_ends
    n_cells = int(ends[picked].sum() - ends[picked[picked > 0] - 1].sum())
    rows = Rows(height=len(picked), n_entries=n_cells)
    rows.modes[:], engine.parts["driver"].advised_key = picked, 0
    _unpack(store.address, rows.address)
    return rows.starts, rows.slots[: rows.starts[-1]], rows.values[: rows.starts[-1]]


def usual_width(engine: Engine) -> float:
    """Return about how many values a stored row has, and at least 1."""
    picked = spread_over(engine.parts["store"].n_rows, _MEASURED)
    return max(len(_entries(engine, picked)[1]) / max(len(picked), 1), 1.0)


def stored(engine: Engine, picked: Indices) -> Examples:
    store, (starts, slots, values) = engine.parts["store"], _entries(engine, picked)
    rows = [dict(zip(slots[a:b].tolist(), values[a:b].tolist())) for a, b in pairwise(starts)]
    return Examples(_fold_calendars(engine, rows), picked, store.row_weights[picked])


def _profiles(engine: Engine, picked: Indices) -> Floats:
    """Describe stored rows by their target and their columns, each with mean 0 and variance 1."""
    inputs, (starts, slots, values) = engine.inputs, _entries(engine, picked)
    z = np.clip((values - inputs.centre[slots]) * inputs.inverse[slots], -3.0, 3.0)
    profiles = np.zeros((len(picked), inputs.n_columns))
    # A category falls to one side by its hash, and a word counts by being there.
    profiles[np.arange(len(picked)).repeat(np.diff(starts)), inputs.column_of[slots]] = np.where(
        inputs.is_category[slots], 2 * (values % 2) - 1, z + (inputs.inverse[slots] == 0)
    )
    profiles[:, TARGET] = engine.parts["store"].row_targets[picked]
    profiles -= profiles.mean(axis=0)
    profiles /= profiles.std(axis=0) + 1e-100
    profiles[:, TARGET] *= _TARGET_EMPHASIS
    return profiles


def typical(engine: Engine, count: int) -> list[Numbers]:
    """Return a few stored rows whose means match those of all, or else one empty row."""
    picked = spread_over(engine.parts["store"].n_rows, _CANDIDATES)
    if len(picked) > count:
        profiles, chosen = _profiles(engine, picked), []
        # What each row would add to the squared length of the chosen rows' sum.
        costs = (profiles * profiles).sum(axis=1)
        best = int(np.argsort(costs, kind="stable")[len(costs) // 2])
        for _ in range(count):
            chosen.append(best)
            costs += 2.0 * (profiles @ profiles[best])
            costs[best] = np.inf
            best = int(costs.argmin())
        picked = picked[chosen]
    return stored(engine, picked).rows or [{}]
