"""Twelve Holt-Winters models of each series, and twelve forecasts that repeat its last labels.

The models stand in three *banks* of four lanes. A lane has one set of seasons and effects, which
its first bank teaches, and a level and a damped trend in each bank. With the row's effects taken
out of its label, a model's forecast h periods ahead is

    x = level + trend * (1 - exp(-damping * h)) / damping
    forecast = x + season * (m * |x| + (1 - m) * size)

So m = 1 would be a multiplicative season, and m = 0 an additive one. The share of the series' mean
absolute value, its `size`, keeps a level near 0 from blowing the season up.
"""

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import scratch
from river_lanol._runtime.lanes import Vector, above, exp, log, maximum, minimum
from river_lanol.members._series.effects import Effects, learn_effects
from river_lanol.members._series.panel import (
    LEVELS,
    N_BANKS,
    N_CHUNKS,
    PEAK,
    SEASONS,
    SIZE,
    SIZES,
    TRENDS,
    count_lags,
)

# The rows of RATES. Each of the first three is followed by those of the other banks.
LEVEL_RATE, _TREND_RATE, _DAMPING = range(0, 3 * N_BANKS, N_BANKS)
_M, _SHORT_RATE, _LONG_RATE, _FIRST_SHORT_RATE, _FIRST_LONG_RATE = range(9, 14)
_REACH, _EFFECT_M = range(14, 16)
RATES = (
    *((0.025, 0.15, 0.1, 0.25), (0.45, 0.75, 0.9, 0.1), (0.1, 0.04, 0.4, 0.9)),
    *((5e-5, 0.001, 3e-4, 0.01), (0.005, 0.0, 0.1, 1e-4), (0.0, 3e-4, 0.0, 0.45)),
    *((1e-4, 0.06, 0.05, 0.007), (0.01, 0.1, 0.2, 1e-4), (0.1, 0.05, 0.1, 0.1)),
    (0.9, 0.7, 0.75, 0.9),
    (0.01, 0.05, 0.45, 0.4),
    (0.02, 0.1, 0.3, 0.1),
    (0.05, 0.3, 0.9, 1.0),
    (0.3, 0.5, 0.8, 0.1),
    (4.0, 6.0, 8.0, 8.0),  # the largest error that is believed, in expected errors
    (0.97, 0.7, 0.75, 1.0),
)
_LAGGED = 3  # the lane whose effects are taken out of the last labels; it has no calendar
_SIZE_MEMORY = 12.0  # periods, or two seasons
_FIRST_WEIGHT = 0.2  # for the effects, of a label in the first season, whose error is mostly that
_PEAK_KEPT = 0.995
TINY = 1e-30


class Smoothing(Effects):
    rates = scratch(np.float32, len(RATES), 4)
    bare = scratch(np.float32, N_CHUNKS, 4)  # the forecasts, without the effects
    factors = scratch(np.float32, 1, 4)
    shifts = scratch(np.float32, 1, 4)


@kernel
def _within(values: Vector, limit: Vector) -> Vector:
    return minimum(maximum(values, 0.0 - limit), limit)


@kernel
def _unit(s: Smoothing, level: Vector, m: int) -> Vector:
    """Return what seasons or effects are measured in. `m` is a row of the rates."""
    return abs(level) * s.rates[m] + (1.0 - s.rates[m]) * s.records[s.at + SIZES, SIZE] + TINY


@kernel
def scale_effects(s: Smoothing) -> None:
    rise = exp(_within(s.effects[0], 5.0)) - 1.0
    s.factors[0] = 1.0 + rise * s.rates[_EFFECT_M]
    s.shifts[0] = rise * (1.0 - s.rates[_EFFECT_M]) * s.records[s.at + SIZES, SIZE]


@kernel
def with_effects(s: Smoothing, chunk: int) -> Vector:
    """Return four forecasts. Factors multiply, so far past the series' peak they are damped."""
    said = s.bare[chunk] * s.factors[0] + s.shifts[0]
    if chunk >= N_BANKS:
        said = s.bare[chunk] * s.factors[0, _LAGGED] + s.shifts[0, _LAGGED]
    top = maximum(s.bare[chunk], 2.0 * s.records[s.at + SIZES, PEAK] + TINY)
    return minimum(said, top) + top * 0.5 * log(maximum(said / top, 1.0))


@kernel
def _is_young(s: Smoothing) -> bool:
    return s.short > 0 and not _has_seasons(s)


@kernel
def _has_seasons(s: Smoothing) -> bool:
    return s.short > 0 and s.last - s.firsts[s.series] >= s.short - 1  # type: ignore[no-any-return]


@kernel
def _season(s: Smoothing, period: int) -> Vector:
    if not _has_seasons(s):
        return s.rates[_M] * 0.0
    season = s.records[s.at + SEASONS + period % s.short]
    return season + s.records[s.at + SEASONS + s.short + period % s.long] if s.long else season


@kernel
def _carried_level(s: Smoothing, bank: int, horizon: int) -> Vector:
    """A trend goes on for at most twice as long as it has been seen."""
    damping, horizon = s.rates[_DAMPING + bank], min(horizon, 2 * s.counts[s.series])
    steps = (1.0 - exp(damping * -horizon)) / damping
    return s.records[s.at + LEVELS + bank] + s.records[s.at + TRENDS + bank] * steps


@kernel
def _label_place(s: Smoothing, period: int) -> tuple[int, int]:
    place = period % count_lags(s)
    return s.at + SEASONS + s.short + s.long + (place >> 2), place & 3


@kernel
def _label(s: Smoothing, period: int, otherwise: float) -> float:
    if not s.firsts[s.series] <= period <= s.last:
        return otherwise
    cell, lane = _label_place(s, period)
    return float(s.records[cell, lane])


@kernel
def _repeat_labels(s: Smoothing, period: int) -> None:
    """Forecast by the last labels, by those of the same place in a season, and by their changes."""
    bare, last, short, long = s.bare, s.last, max(s.short, 1), s.long or max(s.short, 1)
    then, long_ago = last - (last - period) % short, last - (last - period) % long
    latest = _label(s, last, 0.0)
    like = _label(s, then, latest)
    earlier = _label(s, then - short, like)
    alike = _label(s, long_ago, like) if s.long else earlier
    bare[N_BANKS, 0], bare[N_BANKS, 1] = latest, like
    bare[N_BANKS, 2], bare[N_BANKS, 3] = alike, 2.0 * like - earlier
    for lag in range(4):
        label = _label(s, last - lag, latest)
        bare[N_BANKS + 1, lag] = like + label - _label(s, last - lag - short, label)
    at = N_BANKS + 2
    bare[at, 0], bare[at, 1] = _label(s, then - 1, like), _label(s, then + 1, like)
    if s.long:
        bare[at, 2] = like + alike - _label(s, long_ago - (period - then) % long, alike)
        bare[at, 3] = alike + latest - _label(s, last - long, latest)
    else:
        bare[at, 2], bare[at, 3] = _label(s, last - 2, latest), _label(s, last - 1, latest)


@kernel
def forecast_bare(s: Smoothing, period: int) -> None:
    season = _season(s, period)
    for bank in range(N_BANKS):
        level = _carried_level(s, bank, period - s.last)
        s.bare[bank] = level + season * _unit(s, level, _M)
    _repeat_labels(s, period)


@kernel
def _keep_label(s: Smoothing, value: float) -> None:
    """A period that had no label repeats the season before."""
    for period in range(max(s.last + 1, s.period - count_lags(s)), s.period + 1):
        cell, lane = _label_place(s, period)
        then = period - max(s.short, 1)
        old_cell, old_lane = _label_place(s, then)
        is_filled = period < s.period and then >= s.firsts[s.series]
        s.records[cell, lane] = s.records[old_cell, old_lane] if is_filled else value


@kernel
def _gather_first_season(s: Smoothing, adjusted: Vector) -> None:
    """Keep the labels in the season's cells, where 0 is none. Once all have come, set the state."""
    records, first, age = s.records, s.at + SEASONS, s.period - s.firsts[s.series]
    records[first + s.period % s.short] = adjusted + TINY
    if age >= s.short - 1:
        mean, count = adjusted * 0.0, TINY
        for cell in range(first, first + s.short):
            mean, count = mean + records[cell], count + (records[cell, 0] != 0.0)
        mean /= count
        for cell in range(first, first + s.short):
            if records[cell, 0]:
                records[cell] = (
                    (records[cell] - mean) / _unit(s, mean, _M) * s.rates[_FIRST_SHORT_RATE]
                )
        for bank in range(N_BANKS):
            records[s.at + LEVELS + bank], records[s.at + TRENDS + bank] = mean, 0.0


@kernel
def _follow_level(s: Smoothing, bank: int, error: Vector) -> Vector:
    """A young series' rates are near those of least squares. Return the error that is left."""
    n, gap, trend_rate = s.counts[s.series], s.period - s.last, s.rates[_TREND_RATE + bank]
    level_rate = maximum(s.rates[LEVEL_RATE + bank], 1.0 / n)
    young_rate = maximum(level_rate * 1.5, 4.0 / (n + 8.0)) * (1.0 / (n + 8.0))
    trend_rate = maximum(trend_rate, above(trend_rate, 0.0) * young_rate)
    move = error / maximum(_season(s, s.period) * s.rates[_M] + 1.0, 1.0)
    s.records[s.at + LEVELS + bank] = _carried_level(s, bank, gap) + move * level_rate
    trend = s.records[s.at + TRENDS + bank] * exp(s.rates[_DAMPING + bank] * -gap)
    s.records[s.at + TRENDS + bank] = trend + move * trend_rate * (1.0 / gap)
    return error * (1.0 - level_rate)


@kernel
def _season_rate(s: Smoothing, rate: int, first_rate: int, length: int) -> Vector:
    n_seasons = (s.period - s.firsts[s.series]) // length
    return maximum(s.rates[rate], s.rates[first_rate] / (1.0 + s.rates[first_rate] * n_seasons))


@kernel
def _follow_seasons(s: Smoothing, change: Vector) -> None:
    rate = _season_rate(s, _SHORT_RATE, _FIRST_SHORT_RATE, s.short)
    s.records[s.at + SEASONS + s.period % s.short] += change * rate
    if s.long:
        rate = (1.0 - rate) * _season_rate(s, _LONG_RATE, _FIRST_LONG_RATE, s.long)
        s.records[s.at + SEASONS + s.short + s.period % s.long] += change * rate


@kernel
def _correct(s: Smoothing, adjusted: Vector, expected_error: float, w: float) -> None:
    limit = s.rates[_REACH] * (expected_error * (1.0 + 6.0 / s.counts[s.series])) / s.factors[0]
    if s.counts[s.series] > 2:
        miss = _within((adjusted - s.bare[0]) * s.factors[0] * (1.0 / expected_error), 8.0)
        slope = _unit(s, s.bare[0], _EFFECT_M) * exp(s.effects[0]) * (1.0 / expected_error)
        learn_effects(s, miss, minimum(slope, 1e6), w * (_FIRST_WEIGHT if _is_young(s) else 1.0))
    unit = _unit(s, _carried_level(s, 0, s.period - s.last), _M)
    for bank in range(N_BANKS):
        left = _follow_level(s, bank, _within(adjusted - s.bare[bank], limit) * min(w, 1.0))
        if bank == 0 and _has_seasons(s):
            _follow_seasons(s, _within(left / unit, 5.0))


@kernel
def smooth(s: Smoothing, y: float, expected_error: float, w: float) -> None:
    """Learn the label of the period that `bare` is for."""
    records, sizes, adjusted = s.records, s.at + SIZES, (y - s.shifts[0]) / s.factors[0]
    n = s.counts[s.series] = min(s.counts[s.series] + 1, 2**30)
    if n > 1:
        _correct(s, adjusted, expected_error, w)
    else:
        for bank in range(N_BANKS):
            records[s.at + LEVELS + bank] = adjusted
    _keep_label(s, adjusted[_LAGGED])
    if y:  # a shop that is closed may open again
        records[sizes, PEAK] = max(records[sizes, PEAK] * _PEAK_KEPT, abs(y))
    size = max(abs(y), 1e-3 * records[sizes, PEAK])
    records[sizes, SIZE] += (size - records[sizes, SIZE]) / min(n, max(2.0 * s.short, _SIZE_MEMORY))
    if _is_young(s):
        _gather_first_season(s, adjusted)
