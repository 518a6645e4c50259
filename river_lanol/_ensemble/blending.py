"""Weighing the stacker's answer against a series' own forecast.

The stacker's weights suit the large series, whose errors are the large ones, and the horizons that
it has been judged at. So for each size of series and each octave of horizons, least squares finds
how far to move from the series' own forecast to the stacker's answer. Rows on which the two
lie far apart have weights of their own: either a holiday is known, or the stacker is lost.
"""

import math

import numpy as np

from river_lanol._ensemble.board import EXPECTED_ERROR, HORIZON, OWN_FORECAST, STACKED, Board
from river_lanol._inputs.scales import TARGET
from river_lanol._math.scalars import clamp
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import link, table
from river_lanol._runtime.tables import Tables

_N_SIZES, _N_BANDS = 8, 8
_PRODUCT, _SQUARE, _MASS = range(3)
_FAR = 4.0  # expected errors
_SURE = 0.5  # the least weight at which the stacker may lead further
_WILD = 20.0
_MEMORY = 3000.0  # rows
_LEAST_MASS = 8.0
_PRIOR = 30.0  # rows' worth of belief in the series' own forecast, or in the usual weight


class Blend(Tables):
    board = link(Board)
    sums = table(np.float32, 2 * _N_SIZES, _N_BANDS, 3)


@kernel
def _cell(s: Blend, gap: float) -> tuple[int, int]:
    outlook, inputs = s.board.outlook[0], s.board.inputs
    usual = abs(inputs.centre[TARGET]) + inputs.spread[TARGET]
    smaller = 2.0 * usual / (abs(outlook[OWN_FORECAST]) + outlook[EXPECTED_ERROR])
    kind = int(math.log2(min(1.0 + smaller, 2.0 ** (_N_SIZES - 1))))
    kind += _N_SIZES * (abs(gap) > _FAR * outlook[EXPECTED_ERROR])
    return kind, min(math.ceil(math.log2(outlook[HORIZON])), _N_BANDS - 1)


@kernel
def _share(s: Blend, kind: int, band: int, prior: float) -> float:
    """Past the horizons judged, only a stacker that had nearly all the weight keeps much of it."""
    power = 1.0
    while band and s.sums[kind, band, _MASS] < _LEAST_MASS:
        band, power = band - 1, power + 0.5
    fitted = s.sums[kind, band, _PRODUCT] / (s.sums[kind, band, _SQUARE] + 2.0)
    # A weight near either end is mostly noise, and costs dearly where the other account is wild.
    fitted, mass = min(max(1.2 * fitted - 0.1, 0.0), 1.0) ** power, s.sums[kind, band, _MASS]
    return (fitted * mass + prior * _PRIOR) / (mass + _PRIOR)  # type: ignore[no-any-return]


@kernel
def blended(s: Blend, stacked: float) -> float:
    outlook = s.board.outlook
    outlook[0, STACKED], gap = stacked, stacked - outlook[0, OWN_FORECAST]
    kind, band = _cell(s, gap)
    share = _share(s, kind % _N_SIZES, band, 0.0)
    if kind >= _N_SIZES:
        share = _share(s, kind, band, share)
    step = share * gap if share >= _SURE else clamp(share * gap, _FAR * outlook[0, EXPECTED_ERROR])
    return outlook[0, OWN_FORECAST] + step  # type: ignore[no-any-return]


@kernel
def learn_blend(s: Blend, y: float, w: float) -> None:
    # In history, the members have learned the date's other rows, which no forecast can know.
    if s.board.timing.is_history and not (s.board.is_late or s.board.is_new_date):
        return
    outlook, kept = s.board.outlook[0], 1.0 - 1.0 / _MEMORY
    gap = outlook[STACKED] - outlook[OWN_FORECAST]
    kind, band = _cell(s, gap)
    unit = max(outlook[EXPECTED_ERROR], abs(gap) / _FAR)
    gap, miss = gap / unit, clamp((y - outlook[OWN_FORECAST]) / unit, _WILD)
    s.sums[kind, band, _PRODUCT] = s.sums[kind, band, _PRODUCT] * kept + w * gap * miss
    s.sums[kind, band, _SQUARE] = s.sums[kind, band, _SQUARE] * kept + w * gap * gap
    s.sums[kind, band, _MASS] = s.sums[kind, band, _MASS] * kept + 1.0
