"""How large a row's error is likely to be.

The scale mixes four guesses at the absolute error: that of the awake balls, that of the last few
rows, how far the members disagree, and a log-linear model. That model's *terms* are the numeric
columns, and each category that the row has.
"""

import math

import numpy as np

from river_lanol._ensemble.board import EXPECTED_ERROR, HORIZON, OWN_FORECAST, STACKED
from river_lanol._ensemble.quantiles.support import Support
from river_lanol._inputs.columns import CATEGORY_STEP, holds_categories
from river_lanol._inputs.scales import TARGET
from river_lanol._math.scalars import clamp
from river_lanol._runtime.access import four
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
from river_lanol._runtime.lanes import total

_BALLS, _RECENT, _MODELLED, _HINT, _, _DISAGREEMENT, LOWER, UPPER = range(8)  # lanes of `forecast`
FIRST_HASHED = 64  # the terms before it are the columns'
HASHED_BLOCK = 192  # terms
LONGEST_MEMORY = 3000.0  # rows of a category
OLD_AGE = 20_000  # rows, after which steps shrink no more
TINY = 1e-200
_MEAN_ABSOLUTE = 0.8  # of a normal error, in standard deviations
_LEAST_STEPS = 0.5  # of a count: a series of zeros may still have a 1
_RECENT_RATE = 0.25
_USUAL_MEMORY = 200.0  # rows, and
_USUAL_WAITS = 2.0  # delays: errors tell of those a delay ahead only over as long a time
_LEAST_OF_MODELLED = 0.25
_MIX_RATE = 0.06
_SLOPE_RATE = 0.02
_SLOPE_PATIENCE = 1000.0  # rows, before their steps shrink
_CATEGORY_MEMORY = 25.0  # its rows; few, since the first errors of a series are unlike the rest
_CATEGORY_PRIOR = 8.0  # rows' worth of belief that a new category is like the others
_RETEST_WEIGHT = 0.15
_COMMON_SHARE = 0.02  # of the rows, for a category


class Scale(Support):
    terms = size()
    n_terms = integer(at_most="terms")  # the hashed ones are not saved until there is a category
    n_errors = real()  # by weight
    recent_error = real()
    usual_disagreement = real()
    guess_weights = table(np.float64, 1, 4)
    error_slopes = table(np.float32, "terms", used="n_terms")
    term_masses = table(np.float32, "terms", used="n_terms")
    term_codes = table(np.int32, "terms", used="n_terms")  # of the first category there, or 0
    # The current row's terms, one for each column.
    n_row_terms = scratch_integer()
    n_categories = scratch_integer()
    places = scratch(np.int32, FIRST_HASHED + 1)
    codes = scratch(np.int32, FIRST_HASHED + 1)
    values = scratch(np.float32, FIRST_HASHED + 1)
    modelled = scratch_real()  # the error that they foretell


@kernel
def begin_scale(s: Scale) -> None:
    s.recent_error = s.board.usual_error = s.usual_disagreement = 0.0
    s.n_errors, s.guess_weights[0] = 0.0, 0.25
    for place in range(s.n_terms):
        s.error_slopes[place] = s.term_masses[place] = 0.0
        s.term_codes[place] = 0


@kernel
def wait(s: Scale) -> float:
    """Return how many rows late the errors come. History's tests do not wait."""
    return 0.0 if s.timing.is_history else float(s.timing.usual_delay)


@kernel
def category_weight(s: Scale, place: int) -> float:
    """Discount a held row, which is tested many times: a rare category would learn it by heart."""
    if not s.board.is_test:
        return 1.0
    commonness = min(float(s.term_masses[place]) / (_COMMON_SHARE * s.n_errors + 1.0), 1.0)
    return _RETEST_WEIGHT * commonness * commonness * commonness


@kernel
def _usual(s: Scale) -> float:
    if s.board.outlook[0, HORIZON]:
        return math.hypot(s.board.outlook[0, EXPECTED_ERROR], _LEAST_STEPS * s.grain)
    return float(s.board.usual_error or s.inputs.spread[TARGET])


@kernel
def _place_of(s: Scale, code: int) -> int:
    """Return a category's hashed term or, if another came there first, that of the next block."""
    n_hashed = int(s.terms) - FIRST_HASHED
    at = code % n_hashed
    if s.term_codes[FIRST_HASHED + at] and s.term_codes[FIRST_HASHED + at] != code:
        at += HASHED_BLOCK
    return FIRST_HASHED + (at if at < n_hashed else at - n_hashed)


@kernel
def _horizon_code(horizon: float) -> int:
    return 1 + int(2.0 * math.log2(2.0 * horizon + 1.0))


@kernel
def read_terms(s: Scale, is_answer: bool) -> None:
    inputs, n_categories, log_ratio = s.inputs, 0, 0.0
    horizon, n_columns = s.board.outlook[0, HORIZON], min(inputs.n_columns, FIRST_HASHED)
    for column in range(n_columns):
        z = inputs.z[column >> 3, column & 7]
        place, value = column, clamp(float(z), 2.0)
        if holds_categories(inputs, column) and horizon:  # the series knows its own errors
            value = 0.0
        elif holds_categories(inputs, column):
            code = s.codes[column] = int(z / CATEGORY_STEP) + 31 * column
            place, value, n_categories = _place_of(s, code), 1.0, n_categories + 1
        s.places[column], s.values[column] = place, value
        log_ratio += s.error_slopes[place] * value
    if s.board.has_series:  # half an octave of horizons is one more category
        code = _horizon_code(horizon)
        if is_answer and horizon and s.term_masses[_place_of(s, code)] < _CATEGORY_PRIOR:
            code = _horizon_code(1.0)  # which history teaches
        s.codes[n_columns] = code
        s.places[n_columns], s.values[n_columns] = _place_of(s, code), 1.0
        log_ratio += s.error_slopes[s.places[n_columns]]
        n_columns, n_categories = n_columns + 1, n_categories + 1
    s.n_row_terms, s.n_categories = n_columns, n_categories
    s.modelled = _usual(s) * math.exp(clamp(log_ratio, 6.0))


@kernel
def reread(s: Scale, given_scale: float) -> float:
    """Read a late row's terms, and return the scale to measure its error by.

    One that was given just before the errors grew would teach absurd ratios.
    """
    read_terms(s, False)
    return max(given_scale, _LEAST_OF_MODELLED * float(s.modelled))


@kernel
def post_guesses(s: Scale) -> None:
    board, forecast, usual = s.board, s.board.forecast, _usual(s)
    local = board.local_error / board.n_local_errors if board.n_local_errors else usual
    unrest = min(board.disagreement / s.usual_disagreement, 1e6) if s.usual_disagreement else 1.0
    recent = usual if s.timing.is_history else s.recent_error
    forecast[0, _BALLS], forecast[0, _RECENT] = local, recent
    forecast[0, _MODELLED], forecast[0, _HINT] = s.modelled, usual * unrest
    forecast[0, _DISAGREEMENT] = board.disagreement
    spread = s.inputs.spread[TARGET]
    if board.outlook[0, HORIZON]:  # errors on other rows may be those of other series
        gap, most = abs(board.outlook[0, STACKED] - board.outlook[0, OWN_FORECAST]), 6.0 * usual
        forecast[0, _BALLS], forecast[0, _RECENT] = usual, min(0.5 * usual + gap, most)
        forecast[0, _HINT] = min(2.0 * board.disagreement, most)
        spread = min(spread, abs(board.outlook[0, OWN_FORECAST]) + usual)
    if s.inputs.missed:  # errors of two sources add as squares
        added = _MEAN_ABSOLUTE * spread * math.sqrt(min(s.inputs.missed, 1.0))
        for guess in range(4):
            forecast[0, guess] = math.hypot(forecast[0, guess], added)


@kernel
def mixed_scale(s: Scale) -> float:
    return total(four(s.board.forecast, (0, 0)) * s.guess_weights[0])  # type: ignore[no-any-return]


@kernel
def learn_scale(s: Scale, error: float, scale: float, w: float) -> None:
    """Step up the Laplace likelihood of the absolute error."""
    guesses, weights = four(s.board.forecast, (0, 0)), s.guess_weights[0]
    pull = _MIX_RATE * w * min(error / scale - 1.0, 6.0)
    weights = weights * (1.0 + (guesses * weights * (1.0 / scale) - weights) * pull) + 1e-4
    s.guess_weights[0] = weights * (1.0 / total(weights))
    pull = min(error / (s.modelled + TINY) - 1.0, 4.0)
    slowing = 1.0 + min(s.n_errors, OLD_AGE) / _SLOPE_PATIENCE
    step = pull * w * _SLOPE_RATE / math.sqrt(s.n_row_terms * slowing)
    prior = _CATEGORY_PRIOR * s.n_categories
    for column in range(s.n_row_terms):
        place, move = s.places[column], step * s.values[column]
        if place >= FIRST_HASHED:
            s.term_codes[place] = s.term_codes[place] or s.codes[column]
            mass = s.term_masses[place] = min(s.term_masses[place] + w, LONGEST_MEMORY)
            rate = w * category_weight(s, place) / (min(mass, _CATEGORY_MEMORY) + prior)
            s.n_terms, move = s.terms, pull * rate
        s.error_slopes[place] = clamp(s.error_slopes[place] + move, 4.0)


@kernel
def follow_errors(s: Scale, error: float, w: float) -> None:
    """Count an absolute error into the running means."""
    board, s.n_errors = s.board, s.n_errors + w
    if board.outlook[0, HORIZON]:
        return
    rate = w / min(s.n_errors, _USUAL_MEMORY + _USUAL_WAITS * wait(s))
    rate = rate if board.usual_error else 1.0
    board.usual_error += (error + 1e-290 - board.usual_error) * rate
    s.usual_disagreement += (board.forecast[0, _DISAGREEMENT] - s.usual_disagreement) * rate
    s.recent_error += (error + 1e-290 - s.recent_error) * max(rate, _RECENT_RATE * w)
