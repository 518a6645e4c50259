"""Rows that a model has learned, read back from its tables in the form in which rows go in."""

from typing import Any, NamedTuple

import numpy as np

from river_lanol._ensemble.engine import Engine
from river_lanol._explain.balls import nets_of
from river_lanol._inputs.calendar import HALF_HOUR, HOUR_OF_WEEK, INSTANT
from river_lanol._inputs.columns import CATEGORY_STEP, absent_z
from river_lanol._inputs.entries import Indices
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.scales import TARGET
from river_lanol._inputs.values import Clock

Numbers = dict[int, float]  # a row, by slot

_CANDIDATES = 1024
_TARGET_EMPHASIS = 2.0
_HALF_HOUR_SECONDS = 1800
_EPOCH_HALF_HOUR_OF_WEEK = 3 * 48  # a Thursday
_CODE_BITS = 0xFFFFF  # of a category, in the memory


class Examples(NamedTuple):
    rows: list[Numbers]
    targets: Floats  # a class is its index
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


def _spans(sample: Any, picked: Indices) -> tuple[Indices, Indices]:
    ends = sample.row_ends
    return np.where(picked > 0, ends[picked - 1], 0), ends[picked]


def sampled(engine: Engine, picked: Indices) -> Examples:
    """Return some rows of the uniform sample."""
    s = engine.parts["sample"]
    slots, values = s.entry_slots, s.entry_values
    rows = [
        dict(zip(slots[a:b].tolist(), values[a:b].tolist())) for a, b in zip(*_spans(s, picked))
    ]
    return Examples(_fold_calendars(engine, rows), s.row_targets[picked], s.row_weights[picked])


def _profiles(engine: Engine, picked: Indices) -> Floats:
    """Describe sampled rows by their target and their columns, each with mean 0 and variance 1."""
    s, inputs = engine.parts["sample"], engine.inputs
    starts, ends = _spans(s, picked)
    lengths = ends - starts
    entries = (ends - lengths.cumsum()).repeat(lengths) + np.arange(lengths.sum())
    slots, values = s.entry_slots[entries], s.entry_values[entries]
    z = np.clip((values - inputs.centre[slots]) * inputs.inverse[slots], -3.0, 3.0)
    profiles = np.zeros((len(picked), inputs.n_columns))
    # A category falls to one side by its hash, and a word counts by being there.
    profiles[np.arange(len(picked)).repeat(lengths), inputs.column_of[slots]] = np.where(
        inputs.is_category[slots], 2 * (values % 2) - 1, z + (inputs.inverse[slots] == 0)
    )
    profiles[:, TARGET] = s.row_targets[picked]
    profiles -= profiles.mean(axis=0)
    profiles /= profiles.std(axis=0) + 1e-100
    profiles[:, TARGET] *= _TARGET_EMPHASIS
    return profiles


def typical(engine: Engine, count: int) -> list[Numbers]:
    """Return a few sampled rows whose means match those of all, or else one empty row."""
    picked = spread_over(engine.parts["sample"].n_rows, _CANDIDATES)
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
    return sampled(engine, picked).rows or [{}]


def _whole_codes(engine: Engine) -> dict[float, float]:
    """Map the bits of a category that the memory keeps to its code, where a ball has that."""
    inputs, codes = engine.inputs, list[float]()
    for s in nets_of(engine):
        centres = s.centres[: s.n_balls].ravel()
        codes += np.unique(centres[(centres > _CODE_BITS) & (centres < 2**48)]).tolist()
    has_categories = inputs.is_category[: inputs.n_slots].any()
    return {int(c) & _CODE_BITS: c for c in codes if has_categories and c.is_integer()}


def remembered(engine: Engine, picked: Indices) -> Examples:
    """Return some rows of the members' memory. It keeps only the features that have columns."""
    memory, inputs, codes = engine.parts["memory"], engine.inputs, _whole_codes(engine)
    past = memory.past_rows[picked].reshape(len(picked), inputs.columns).astype(np.float64)
    rows: list[Numbers] = [{} for _ in picked]
    for column, slot in enumerate(inputs.slot_of[1 : inputs.n_columns].tolist(), start=1):
        z = past[:, column]
        if inputs.is_category[slot]:
            is_there = z > 0
            values = [codes.get(bits, bits) for bits in (z / CATEGORY_STEP - 1).tolist()]
        else:
            gap = absent_z(inputs, slot)
            is_there = z > gap / 2 if gap < -1.0 else np.ones(len(z), bool)
            numbers = inputs.centre[slot] + z * inputs.spread[slot]
            # Members treat whole numbers apart, so the rounding error of `z` must go.
            is_whole = np.abs(numbers - numbers.round()) < 1e-4 * min(inputs.spread[slot], 100.0)
            values = np.where(is_whole, numbers.round(), numbers).tolist()
        for row in np.flatnonzero(is_there).tolist():
            rows[row][slot] = values[row]
    targets = memory.past_targets[picked].astype(np.float64)
    if not engine.is_classifier:
        targets = inputs.centre[TARGET] + inputs.spread[TARGET] * targets
    return Examples(_fold_calendars(engine, rows), targets, memory.past_weights[picked])
