"""The Series member: a forecast of the row's own series, in that series' own units."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.arguments import read_names
from river_lanol._ensemble.board import ASLEEP, EXPECTED_ERROR, HORIZON, OWN_FORECAST
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.calendar import HALF_HOUR
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._inputs.values import Clock, name_code
from river_lanol._math.buckets import FIRST_BUCKETS
from river_lanol._math.outliers import WILD
from river_lanol._math.scalars import clamp, uniform
from river_lanol._runtime import checks
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import kernel, stage
from river_lanol._runtime.fields import integer
from river_lanol._runtime.saving import public
from river_lanol._runtime.tables import Elastic
from river_lanol.members._series import mixing, smoothing
from river_lanol.members._series.effects import MOST_TERMS, PRIORS, begin_effects, read_effects
from river_lanol.members._series.key import MOST_KEYS, learn_key, read_key
from river_lanol.members._series.panel import LEVELS, PEAK, SIZES, clear_record, relink, stride
from river_lanol.members._series.spacing import (
    is_regular,
    is_sure,
    period_of,
    rounded_step,
    set_step,
)

_ELASTIC = Elastic("cells", 0.3, least=0, yields=True, sure_share=0.06)
_MOST_BANDS = 11
_FENCE = 3.0  # times the series' peak, which then rises as far
_FARTHEST = 32  # periods ahead, for each label of the series
_UNSEEN_VARIANCE = 8.0
_UNFENCED = 4  # labels
_LARGEST = 1e30
_LONGEST_SEASON = 2**20


class SeriesState(mixing.Mixing):
    """A model that has met no date keeps no room for series."""

    most_bands = integer(at_most=_MOST_BANDS)
    most_buckets = integer(at_most=2**22)

    @property
    def has_time(self) -> bool:
        return bool(self.time_names[0] or HALF_HOUR in self.inputs.role)

    @property
    def elastic(self) -> Elastic | None:  # type: ignore[override]
        return _ELASTIC if self.has_time else None

    def _with_time(self, sizes: Mapping[str, int]) -> Mapping[str, int]:
        if not self.has_time:
            return sizes
        return {"bands": self.most_bands, "buckets": self.most_buckets, **sizes}

    def nbytes(self, sizes: Mapping[str, int]) -> int:
        return super().nbytes(self._with_time(sizes))

    def resize(self, sizes: Mapping[str, int]) -> None:
        super().resize(self._with_time(sizes))

    def report(self, engine: Any) -> dict[str, Any]:
        names = {name_code(name): name for name in engine.vocabulary.slots if self.n_keys}
        is_found = bool(self.board.has_series)
        return {
            "series_key": [names.get(code) for code in self.key_names[: self.n_keys * is_found]],
            "series_spacing": self.step if is_found else None,
            "series_seasons": [n for n in (self.short, self.long) if n and is_found],
            "n_series": self.n_series * is_found,
            "series_room": self.cells // stride(self),
            "n_series_evicted": self.n_evicted,
            "n_labels_without_room": self.n_turned_away,
        }


_open = opener(SeriesState)


@kernel
def _forecast(s: SeriesState) -> None:
    smoothing.forecast_bare(s, s.period)
    mixing.mix(s, s.period - s.last)


@kernel
def _advise(s: SeriesState) -> None:
    read_key(s)
    if s.step == 0.0 and s.series >= 0 and s.time > s.lasts[s.series]:
        s.period += 1
    is_ahead = s.series >= 0 and 0 < s.period - s.last <= _FARTHEST * s.counts[s.series]
    if is_ahead and is_sure(s) and s.records[s.at + SIZES, PEAK]:
        read_effects(s)
        smoothing.scale_effects(s)
        _forecast(s)
        outlook, advice = s.board.outlook, standardised(s.inputs, TARGET, s.answer)
        if abs(s.answer) + s.error < math.inf:
            # A horizon that is long beside the labels has had few trials that do not overlap.
            unseen = (s.period - s.last - 1.0) / (s.counts[s.series] * s.n_series)
            outlook[0, EXPECTED_ERROR] = s.error * math.sqrt(1.0 + _UNSEEN_VARIANCE * unseen)
            outlook[0, OWN_FORECAST] = s.answer
            outlook[0, HORIZON] = s.period - s.last
            s.board.is_new_date = s.time != s.previous_time
            s.board.advice[0, s.first] = advice if abs(advice) < WILD else ASLEEP


@kernel
def _learn(s: SeriesState, y: float, w: float) -> None:
    peak, horizon = s.records[s.at + SIZES, PEAK], s.period - s.last
    is_fenced = peak > 0.0 and s.counts[s.series] > max(s.short, _UNFENCED)
    y = clamp(y, _FENCE * peak if is_fenced else _LARGEST)
    read_effects(s)
    smoothing.scale_effects(s)
    tried = mixing.recall_trial(s)
    if peak and tried:
        mixing.mix(s, tried)
        mixing.judge(s, y, tried, w)
    _forecast(s)
    error = s.error if peak else abs(y) + smoothing.TINY
    if peak:
        mixing.judge(s, y, horizon, w)
        mixing.follow_error(s, y, horizon)
    s.is_broken = not abs(s.answer) + error < math.inf
    smoothing.smooth(s, y, error, w)
    nearest = s.board.outlook[0, HORIZON]
    mixing.make_trial(s, int(nearest + (max(s.board.farthest - nearest, 0.0) + 1.0) * uniform(s)))


@kernel
def _take_first_gap(s: SeriesState) -> None:
    """Records grow by their seasons, so each is written anew from its one label, the last first."""
    n_series, short_stride = s.n_series, stride(s)
    set_step(s, rounded_step(s.time - s.lasts[s.series]))
    s.n_series, s.voted_at = min(n_series, s.cells // stride(s)), s.time
    s.factors[0], s.shifts[0] = 1.0, 0.0
    relink(s)
    for series in range(s.n_series - 1, -1, -1):
        label = float(s.records[series * short_stride + LEVELS, 0])
        s.series, s.period = series, period_of(s, s.lasts[series])
        clear_record(s)
        smoothing.smooth(s, label, 1.0, 1.0)
    read_key(s)


@stage
def run_series(address: int, step: int, is_heard: int) -> None:
    s = _open(address)
    board = s.board
    if step == steps.ADVISE:
        board.advice[0, s.first], board.outlook[0, HORIZON] = ASLEEP, 0.0
        if is_heard and s.n_series and not board.is_test:
            _advise(s)
    elif step == steps.FOLLOW and s.cells:
        read_key(s)
        if s.step == 0.0 and s.series >= 0 and s.time > s.lasts[s.series]:
            _take_first_gap(s)
        if s.time == s.time and learn_key(s) and is_regular(s):
            if s.n_bands == 0:
                mixing.begin_bands(s)
            _learn(s, board.given, board.w)
        board.has_series = is_sure(s)
    elif step == steps.RESET:
        set_step(s, 0.0)
        begin_effects(s)
        s.n_bands, s.usual_log_error, s.random_state = 0, 0.0, board.random_state


@public("river_lanol.members")
class Series(Member):
    """For a regressor on evenly spaced dates: a forecast of the row's own series.

    Each series has twelve Holt-Winters models with a damped trend and up to two seasons, which
    follow from the spacing of the dates. With the error e of a model's forecast,

        level += trend + alpha * e,  trend = phi * trend + beta * e,  season += gamma * e / level

    The effects of features and holidays are factors that all series share. Those models and the
    series' last labels are mixed by their losses at the row's horizon, and least squares over all
    series learns what is left, in units of each series' usual error.

    Parameters
    ----------
    drifts
        Sets alpha for up to four of the models: how far a level moves in a period, as a variance
        over that of the noise.
    key
        The features that name a series. They are found if this is None.
    time
        The feature that holds the date, or a number that counts periods. Found if this is None.
    seasons
        One or two lengths in periods, the shorter first, in place of those that the dates suggest.

    Examples
    --------
    >>> import river_lanol as lanol
    >>> series = lanol.members.Series(time="week", seasons=[2])
    >>> model = lanol.NetForestRegressor(members=[series])
    >>> for week in range(60):
    ...     for shop, size in ("kiosk", 1), ("market", 100):
    ...         model.learn_one({"week": week, "shop": shop}, size * (2 + week % 2))
    >>> round(model.predict_one({"week": 61, "shop": "kiosk"}), 1)
    3.0

    References
    ----------
    Gardner and McKenzie, Forecasting Trends in Time Series, 1985.
    """

    code = run_series
    follows_series = True

    def __init__(
        self,
        drifts: Sequence[float] = (0.01, 0.002),
        key: Collection[Hashable] | None = None,
        time: Hashable = None,
        seasons: Sequence[int] | None = None,
    ) -> None:
        self.drifts = checks.read_numbers("drifts", drifts, 0.0, 100.0)
        self.key, self.time = read_names("series", key), time
        self.seasons = None if seasons is None else list(seasons)
        for length in self.seasons or ():
            checks.check_integer("Each of seasons", length, 2, _LONGEST_SEASON)
        for name, most in ("drifts", 4), ("key", MOST_KEYS), ("seasons", 2):
            if (count := len(getattr(self, name) or ())) > most:
                raise ValueError(f"A series' {name} takes up to {most} values, not {count}.")

    def advice(self, task: Task) -> dict[str, float]:
        return {} if task.is_classifier else {"Series": 0.1}

    def new_state(self, task: Task) -> SeriesState:
        s = SeriesState(
            most_bands=min(max(task.budget >> 18, 2), _MOST_BANDS),
            buckets=4,
            most_buckets=max(1 << task.budget.bit_length() - 14, FIRST_BUCKETS),
            n_buckets=4,
            terms=MOST_TERMS,
            is_named=self.key is not None,
            n_keys=len(self.key or ()),
            has_given_seasons=self.seasons is not None,
        )
        s.key_names[: s.n_keys] = list(map(name_code, self.key or ()))
        s.short, s.long, *_ = *sorted(self.seasons or ()), 0, 0
        if self.time is not None:
            s.time_names[:] = name_code(self.time), name_code(Clock(self.time))
        return s

    def sizes(self, shared: dict[str, int]) -> dict[str, int]:
        return {"outputs": 2}

    def wire(self, state: SeriesState) -> None:
        drifts, state.rates[:], state.priors[:] = np.array(self.drifts), smoothing.RATES, PRIORS
        # The gain at which a Kalman filter settles, for a level that wanders so.
        rates = (np.sqrt(drifts * drifts + 4.0 * drifts) - drifts) / 2.0
        state.rates[smoothing.LEVEL_RATE + 2, : len(rates)] = rates
