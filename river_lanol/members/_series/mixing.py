"""One forecast from a series' twenty-four, and the error to expect of it, at any horizon.

The forecasts are first averaged by their losses, the series' own and those of all series. Least
squares over all series then learns what is left, in units of the expected error, from how far each
forecast lies from that average. Each *band*, an octave of horizons, has its own losses and fit.

To learn those, each label makes one *trial*: a forecast for a later period, which is judged when
that period's label comes. So history teaches every horizon, though nobody asks.
"""

import math

import numpy as np

from river_lanol._math import least_squares
from river_lanol._math.scalars import clamp, uniform
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import (
    integer,
    real,
    scratch,
    scratch_integer,
    scratch_real,
    size,
    table,
)
from river_lanol._runtime.lanes import exp, log, maximum, minimum, scramble, total
from river_lanol.members._series.panel import FAR_ERROR, LOSSES, N_CHUNKS, NEAR_ERROR, SIZE, SIZES
from river_lanol.members._series.smoothing import TINY, Smoothing, forecast_bare, with_effects

_N_INPUTS = 4 * N_CHUNKS + 4
_OWN_WEIGHT, _SHARPNESS = 6.0, 6.0  # of the series' own losses; the power of a loss in its share
_LARGEST_LOSS, _LARGEST_GAP, _LARGEST_MISS = 50.0, 6.0, 2.0  # in expected errors
_PRIOR_VARIANCE, _DRIFT, _NOISE = 0.005, 1e-5, 4.8
_INTERCEPT = 24.0  # large, so that its weight follows what moves all series
_SIZE_POWER = 0.3
_ERROR_MEMORY = 48.0  # periods, and three seasons
_FAR_RATE = 0.3
_FIRST_GROWTH = 0.25  # of the error's logarithm in a band
_LEAST_MASS = 8.0  # forecasts judged, before a band's own weights are used
_SIZE_SHARE = 0.6  # of an error that goes with the series' size; the rest goes with the forecast
_ASKED_SHARE = 0.75  # of the trials, at the horizon that users ask for


def _per_band(dtype: type, *axes: int) -> np.ndarray:
    return table(dtype, "bands", *axes, used="n_bands")  # type: ignore[no-any-return]


class Mixing(Smoothing):
    bands = size()
    n_bands = integer(at_most="bands")
    random_state = integer(at_most=2**31 - 2)
    usual_share = real()  # of all series' errors, as in NEAR_ERROR
    usual_log_error = real()
    band_masses = _per_band(np.float64)
    growths = _per_band(np.float64)
    band_losses = _per_band(np.float32, N_CHUNKS, 4)
    fits = _per_band(np.float64, 1, N_CHUNKS + 1, 4)
    covariance = _per_band(np.float64, _N_INPUTS, N_CHUNKS + 1, 4)
    n_trials = integer(at_most="trials")
    trial_codes = table(np.int64, "trials", 3, used="n_trials")  # series, period and horizon
    trial_forecasts = table(np.float32, "trials", N_CHUNKS, 4, used="n_trials")
    forecasts = scratch(np.float32, N_CHUNKS, 4)
    shares = scratch(np.float32, N_CHUNKS, 4)
    gaps = scratch(np.float64, N_CHUNKS + 1, 4)
    gain = scratch(np.float64, N_CHUNKS + 1, 4)
    band = scratch_integer()
    answer = scratch_real()
    scale = scratch_real()  # what the error is a share of
    error = scratch_real()  # the absolute one to expect

    @property
    def trials(self) -> int:
        return int(self.cells) // 64

    def verify(self) -> None:
        super().verify()
        if self.cells and self.bands < 2:
            raise ValueError("the series have no horizons")

    def shrink(self, room: int) -> None:
        super().shrink(room)
        self.n_trials = min(self.n_trials, room // 64)


@kernel
def begin_bands(s: Mixing) -> None:
    s.n_bands, s.usual_share = s.bands, 0.3
    for band in range(s.bands):
        s.growths[band], s.band_masses[band] = _FIRST_GROWTH * band, 0.0
        for chunk in range(N_CHUNKS + 1):
            s.fits[band, 0, chunk] = 0.0
            s.band_losses[band, min(chunk, N_CHUNKS - 1)] = 1.5
            for i in range(_N_INPUTS):
                s.covariance[band, i, chunk] = 0.0
        least_squares.loosen(s.covariance, band, _N_INPUTS, _PRIOR_VARIANCE, math.inf)


@kernel
def _own_losses(s: Mixing, horizon: int) -> int:
    return s.at + LOSSES + N_CHUNKS * (horizon > 1)  # type: ignore[no-any-return]


@kernel
def _growth(s: Mixing, horizon: int) -> float:
    """Set `band`, and return how many times the error at one period ahead to expect."""
    # A band ends with the season, past which a forecast must look a season further back.
    octave, shift = math.log2(horizon), math.log2(max(s.short, 1)) % 1.0 + 1e-9
    octave = max(octave - shift, octave / (1.0 + shift))
    s.band = min(max(math.ceil(octave), 0), s.bands - 1)  # an index, even from a ruined table
    if s.band == 0:
        return 1.0
    rise = s.growths[s.band] - s.growths[s.band - 1]
    growth = s.growths[s.band] + rise * (octave - s.band)
    growth += s.records[s.at + SIZES, FAR_ERROR] * min(0.25 + 0.25 * octave, 1.0)
    return math.exp(clamp(growth, 12.0))


@kernel
def _average(s: Mixing, band: int, horizon: int) -> float:
    own, mass, average = _own_losses(s, horizon), 0.0, 0.0
    for chunk in range(N_CHUNKS):
        losses = s.band_losses[band, chunk] + s.records[own + chunk] * _OWN_WEIGHT + 1e-3
        s.forecasts[chunk], s.shares[chunk] = with_effects(s, chunk), exp(log(losses) * -_SHARPNESS)
        mass += total(s.shares[chunk])
    for chunk in range(N_CHUNKS):
        s.shares[chunk] *= 1.0 / mass
        average += total(s.shares[chunk] * s.forecasts[chunk])
    return average


@kernel
def _toward_median(s: Mixing, average: float) -> float:
    pull, mass = 0.0, TINY
    for chunk in range(N_CHUNKS):
        gaps = (s.forecasts[chunk] - average) * (1.0 / s.error)
        shares = s.shares[chunk] / (1.0 + abs(gaps) * 0.5)
        pull, mass = pull + total(shares * gaps), mass + total(shares)
    return average + s.error * pull / mass  # type: ignore[no-any-return]


@kernel
def mix(s: Mixing, horizon: int) -> None:
    """Set `answer` and `error`, from the forecasts in `bare`."""
    sizes, n, growth = s.records[s.at + SIZES], s.counts[s.series], _growth(s, horizon)
    band = s.band
    while band and s.band_masses[band] < _LEAST_MASS:
        band -= 1
    average = _average(s, band, horizon)
    s.scale = _SIZE_SHARE * sizes[SIZE] + (1.0 - _SIZE_SHARE) * abs(average) + TINY
    s.error = s.scale * growth * (sizes[NEAR_ERROR] * n + 2.0 * s.usual_share) / (n + 2.0) + TINY
    average = _toward_median(s, average)
    for chunk in range(N_CHUNKS):
        gaps = (s.forecasts[chunk] - average) * (1.0 / s.error)
        s.gaps[chunk] = minimum(maximum(gaps, -_LARGEST_GAP), _LARGEST_GAP)
    # The other inputs let all series grow by a factor, or return to their sizes.
    s.gaps[N_CHUNKS, 0] = _INTERCEPT
    s.gaps[N_CHUNKS, 1] = clamp(0.025 * average / s.error, 4.0)
    s.gaps[N_CHUNKS, 2] = clamp((sizes[SIZE] - average) / s.error, 4.0) / 8.0
    s.answer = average + s.error * least_squares.fitted(s.fits, band, 0, s.gaps, _N_INPUTS)


@kernel
def _fit_remainder(s: Mixing, miss: float, w: float) -> None:
    band, miss = s.band, clamp(miss, _LARGEST_MISS)
    step = least_squares.observe(s.covariance, band, s.gaps, _N_INPUTS, _NOISE / w, s.gain)
    least_squares.correct(s.fits, band, 0, s.gain, _N_INPUTS, step * miss)
    least_squares.loosen(s.covariance, band, _N_INPUTS, _DRIFT / s.n_series, _PRIOR_VARIANCE)


@kernel
def judge(s: Mixing, y: float, horizon: int, w: float) -> None:
    """Learn from the forecasts that were just mixed."""
    band, own, sizes = s.band, _own_losses(s, horizon), s.at + SIZES
    miss, mass = (y - s.answer) / s.error, s.band_masses[band] + 1.0
    # All series' losses cover a few periods, and a series' own a few seasons.
    rate = 1.0 / min(mass + 3.0, 300.0 + (3.0 + 0.5 * s.short) * s.n_series)
    s.band_masses[band], own_rate = mass, 0.3 / (6.0 + s.short)
    for chunk in range(N_CHUNKS):
        misses = (y - s.forecasts[chunk]) * (1.0 / s.error)
        losses = minimum(misses * misses, _LARGEST_LOSS) + 1e-6
        s.band_losses[band, chunk] += (losses - s.band_losses[band, chunk]) * rate
        s.records[own + chunk] += (losses - s.records[own + chunk]) * (own_rate)
    # Large series count for a little more, and forecasts that overlap for less.
    larger = math.log(s.error) - s.usual_log_error
    s.usual_log_error += larger / min(s.band_masses[0] + 1.0, 5000.0)
    w *= math.exp(_SIZE_POWER * clamp(larger, 4.0)) / (1.0 + (horizon - 1.0) / s.n_series)
    _fit_remainder(s, miss, w)
    if horizon > 1:
        excess = min(abs(miss), 4.0) - 1.0
        for further in range(band, s.bands):
            if further == band or s.band_masses[further] < _LEAST_MASS:
                s.growths[further] += excess / min(mass + 10.0, 1000.0)
        s.records[sizes, FAR_ERROR] += (
            (excess - 0.1 * s.records[sizes, FAR_ERROR]) * _FAR_RATE / (7.0 + horizon)
        )


@kernel
def follow_error(s: Mixing, y: float, horizon: int) -> None:
    share = min(abs(y - s.answer) / (s.scale * _growth(s, horizon)), 4.0) + 1e-6
    rate = 1.0 / min(s.counts[s.series], _ERROR_MEMORY + 3.0 * s.short)
    s.records[s.at + SIZES, NEAR_ERROR] += (share - s.records[s.at + SIZES, NEAR_ERROR]) * rate
    s.usual_share += (share - s.usual_share) / min(s.band_masses[0] + 1.0, 1000.0)


@kernel
def recall_trial(s: Mixing) -> int:
    """Put the trial that is due in `bare`, and return its horizon, or 0 if there is none."""
    place = scramble(s.code, s.period) % max(s.n_trials, 1)
    if not s.n_trials or s.trial_codes[place, 0] != s.code or s.trial_codes[place, 1] != s.period:
        return 0
    for chunk in range(N_CHUNKS):
        s.bare[chunk] = s.trial_forecasts[place, chunk]
    return max(int(s.trial_codes[place, 2]), 0)


@kernel
def make_trial(s: Mixing, asked: int) -> None:
    """Forecast from the label just learned, at the horizon `asked` or at one drawn by octave."""
    s.n_trials, s.last = max(s.n_trials, min(64 * s.n_heads + 448, len(s.trial_codes))), s.period
    if s.counts[s.series] <= max(s.short, 2) or s.n_trials == 0:
        return
    horizon = int(2.0 * min(0.25 * s.counts[s.series] + 1.0, 2.0 ** (s.bands - 2)) ** uniform(s))
    horizon = asked if asked > 1 and uniform(s) < _ASKED_SHARE else horizon
    place = scramble(s.code, s.period + horizon) % s.n_trials
    # One whose label never comes must make way too.
    if horizon > 1 and (s.trial_codes[place, 1] <= s.period or uniform(s) < 0.1):
        forecast_bare(s, s.period + horizon)
        s.trial_codes[place, 0], s.trial_codes[place, 1] = s.code, s.period + horizon
        s.trial_codes[place, 2] = horizon
        for chunk in range(N_CHUNKS):
            s.trial_forecasts[place, chunk] = s.bare[chunk]
