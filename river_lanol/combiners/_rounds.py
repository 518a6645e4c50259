"""One row's way through a combiner that stands alone."""

import math
from typing import Any

from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import call_stage, entry, kernel, stage
from river_lanol._timing import ledger
from river_lanol._timing.health import count_forecast, count_label
from river_lanol._timing.matching import find_note
from river_lanol.combiners._averaging import blend_accounts, update_average
from river_lanol.combiners._losses import LOG
from river_lanol.combiners._panel import ANSWER, MIX, RESTART, RULE, UPDATE, Panel
from river_lanol.combiners._review import review
from river_lanol.combiners._running import HEAVIEST_ROW, track_mean
from river_lanol.combiners._screen import screen

# What is to be done with a row, besides mixing it.
NOTE = 1
FIND = 2  # its note, which fills `issued` and `delay`
ISSUED = 4  # those are filled already
LEARN = 8
MOST_NOTES = 2**14

_open = opener(Panel)


@kernel
def _keep_notes(s: Panel, n: int, mode: int) -> None:
    notes, s.serial = s.ledger, 0
    ledger.begin_row(notes, s.id)
    for i in range(n):
        ledger.add_feature(notes, s.names[i], s.row[i])
    ledger.end_row(notes)
    if mode & NOTE:
        place = ledger.open_note(notes, s.clock)
        if place >= 0:
            s.noted[place], s.serial = s.mixes[0], notes.n_opened
    if mode & FIND:
        place = find_note(notes, s.clock)
        count_label(s.health, notes, place, s.clock)
        if place >= 0:
            s.issued[0], s.serial = s.noted[place], notes.serials[place]
            s.delay = s.clock - notes.times[place]
            count_forecast(s.health, s.weight, s.issued[0, ANSWER], s.target, s.mean)
            ledger.close_note(notes, place)


@kernel
def _learn(s: Panel, address: int, n: int) -> None:
    y, w = s.target, s.weight
    call_stage(s.code, address, n, UPDATE)
    if y == y and not s.is_exact:
        # A probability cannot be wild.
        restarts = s.loss != LOG and review(s, n, y, w, s.issued[0, RULE], s.loss, s.level)
        if restarts:
            call_stage(s.code, address, n, RESTART)
        update_average(s, n, y, w, restarts)
    s.clock += 1
    for i in range(n):
        if s.row[i] == s.row[i]:
            s.last_awake[s.slots[i]] = s.clock
    if y == y:
        track_mean(s, y, w)


@stage
def take_row(address: int, n: int, mode: int) -> None:
    s = _open(address)
    holds_forecasts = s.target == s.target
    screen(s, n, holds_forecasts)
    call_stage(s.code, address, n, MIX)
    blend_accounts(s, n, s.average_share * holds_forecasts)
    if s.weight == 0.0:
        mode &= NOTE
    if not mode & ISSUED:
        s.issued[0], s.delay = s.mixes[0], 0
    if mode & (NOTE | FIND) and holds_forecasts and not s.is_exact:
        _keep_notes(s, n, mode)
    if mode & LEARN:
        _learn(s, address, n)


@kernel
def _needs_python(s: Panel, mode: int) -> bool:
    """Say whether there is a warning to log, or the ledger must grow."""
    is_full = s.ledger.n_notes - s.ledger.n_vacant == s.notes and s.notes < MOST_NOTES
    return s.health.must_warn > 0 or (is_full and mode & NOTE > 0)


@entry
def play_one(
    code: int, address: int, n: int, mode: int, y: float, w: float, low: float, high: float
) -> float:
    """Return the answer from before any update, or NaN if Python must look at the row first."""
    s = _open(address)
    for i in range(n):
        if s.row[i] < low or s.row[i] > high:
            return math.nan
    if _needs_python(s, mode):
        return math.nan
    s.target, s.weight = y, min(w, HEAVIEST_ROW)
    call_stage(code, address, n, mode)
    return s.mixes[0, ANSWER]  # type: ignore[no-any-return]


@entry
def play_block(code: int, address: int, rows: Any, modes: Any, y: Any, w: Any) -> int:
    """Put answers in `y` and their weights in `rows`. Return how many rows were played."""
    s = _open(address)
    for t in range(rows.shape[0]):
        if _needs_python(s, modes[t]):
            return t
        for i in range(rows.shape[1]):
            s.row[i] = rows[t, i]
        s.target, s.weight = y[t], min(w[t], HEAVIEST_ROW)
        call_stage(code, address, rows.shape[1], modes[t])
        y[t] = s.mixes[0, ANSWER]
        for i in range(rows.shape[1]):
            rows[t, i] = s.played[i]
    return rows.shape[0]  # type: ignore[no-any-return]
