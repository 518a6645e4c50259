"""Labels that come early because of their class, and wait for the other rows of their time.

Fraud is reported in days, and the rest is cleared in months. Learned as they come, all recent rows
would be frauds, and a model would learn to tell fraud by the date.

A label's wait is known from its note. Without one, it is how far the row's date lies behind the
latest date that any label has had. A new model cannot know that of its very first class until a
second comes, so it keeps copies of those rows. If they did come early, it learns them all again.
"""

import math

import numpy as np

from river_lanol._inputs.calendar import INSTANT
from river_lanol._inputs.columns import Inputs
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, part, real, size, table
from river_lanol._runtime.tables import Elastic, Tables
from river_lanol._store import log
from river_lanol._store.log import RowLog
from river_lanol._timing.ledger import Ledger, claim_note

_WAIT_MEMORY = 20.0  # rows of a class
_SHARE_MEMORY = 500.0  # labels
_HASTE = 1.15  # so that few of a day's early rows are left to come in one run at its end
_EARLY = 0.6  # of the usual wait
_SHORTEST_WAIT = 32.0  # predictions
_AT_THE_FRONT = 0.3  # of the slowest class's lag
_FEW_COPIES = 64  # too few to mislead for long
_FIRST_DATES = 48
_LEAST_TURNS = 4.0  # from other classes to this one
_STALL = 32.0  # labels of one date, besides four times the usual number
_WAIT, _COUNT, _LAG, _TURNS = range(4)
_SERIALS, _DATES = range(2)
_REACHED, _MEAN, _DRIFT = range(3)


class Waiting(Tables):
    elastic = Elastic("room", share=0.04, least=0, most=2**24, yields=True)

    ledger = link(Ledger)
    # A row's time is its note's serial number, and its draw the note's place; or its date and -1.
    queue = part(RowLog)
    outputs = size()
    n_released = integer()
    longest_wait = real()  # of any class, in predictions
    fronts = table(np.float64, 2, 3)  # of the slow labels, by serial numbers and by dates
    waits = table(np.float64, "outputs", 4)
    # By dates, in seconds.
    latest = real()
    n_dated = integer()
    first_latest = real()  # as of the first few labels
    last_ahead = real()  # the last date past `latest`; one alone may be wrong
    longest_lag = real()
    n_stalled = real()  # labels at the front since `latest` moved
    usual_stall = real()
    n_early = integer()
    early_share = real()  # of recent labels
    tie_credit = real()  # for early rows of the very date that the slow labels are at
    last_label = integer()
    n_copies = integer()  # the queue's rows, while those are all that the model has learned
    must_relearn = integer(at_most=1)

    def shrink(self, room: int) -> None:
        self.queue.shrink(room)
        self.n_released = min(self.n_released, self.queue.n_rows)

    def forget_slots(self, slots: list[int]) -> None:
        self.queue.forget_slots(slots)


@kernel
def _append(s: Waiting, time: int, y: float, w: float, place: int) -> bool:
    if log.is_full(s.queue) and s.n_released:
        log.drop_oldest(s.queue, s.n_released)
        s.n_released = 0
    if log.is_full(s.queue):
        return False
    log.append_row(s.queue, time, y, w, place)
    return True


@kernel
def _advance(s: Waiting, axis: int, time: float) -> None:
    """Follow a slow label: exactly if those come in order, and at their mean if they scatter."""
    gap = time - s.fronts[axis, _MEAN]
    s.fronts[axis, _MEAN] += gap / _WAIT_MEMORY
    s.fronts[axis, _DRIFT] += (gap + 1e-20 - s.fronts[axis, _DRIFT]) / _WAIT_MEMORY
    reached = np.rint(s.fronts[axis, _MEAN] + 2.0 * s.fronts[axis, _DRIFT])
    s.fronts[axis, _REACHED] = min(time, reached)


@kernel
def _latest_date(inputs: Inputs) -> float:
    date = -math.inf
    for i in range(inputs.n_values):
        if inputs.role[inputs.row_slots[i]] == INSTANT:
            date = max(date, inputs.row_values[i])
    return date


@kernel
def _has_stalled(s: Waiting) -> bool:
    """In a table that is in no order of time, a class with later dates has not come early."""
    has_moved = s.latest - s.first_latest > _AT_THE_FRONT * s.longest_lag
    return bool(not has_moved or s.n_stalled > _STALL + 4.0 * s.usual_stall)


@kernel
def _is_early_by_date(s: Waiting, date: float, label: int) -> bool:
    if s.latest == 0.0:
        s.latest = s.last_ahead = s.fronts[_DATES, _MEAN] = date
    if date > s.latest:
        if s.last_ahead > s.latest:
            s.usual_stall = max(s.usual_stall * (1.0 - 1.0 / _WAIT_MEMORY), s.n_stalled)
            s.latest, s.n_stalled = min(date, s.last_ahead), 0.0
        s.last_ahead = date
    s.n_dated += 1
    if s.n_dated <= _FIRST_DATES:
        s.first_latest = s.latest
    # Classes that are sorted one after the other say nothing of each other's time.
    turns = s.waits[label, _TURNS] = s.waits[label, _TURNS] + (label != s.last_label)
    lag, s.last_label = max(s.latest - date, 0.0), label
    s.waits[label, _LAG] += (lag + 1e-20 - s.waits[label, _LAG]) / min(turns + 1.0, _WAIT_MEMORY)
    is_slow = s.waits[label, _LAG] >= _AT_THE_FRONT * s.longest_lag
    s.n_early += not is_slow
    memory = min(_WAIT_MEMORY + 4.0 * s.n_early, _SHARE_MEMORY)
    s.early_share += (1.0 - is_slow + 1e-20 - s.early_share) / memory
    s.tie_credit = min(s.tie_credit + _HASTE * s.early_share, 2.0)
    s.n_stalled += date >= s.latest or not is_slow
    if is_slow:
        s.longest_lag += (lag + 1e-20 - s.longest_lag) / _WAIT_MEMORY
        _advance(s, _DATES, date)
        return False
    s.longest_lag *= 1.0 - 0.01 / _WAIT_MEMORY
    return bool(turns >= _LEAST_TURNS and date > s.fronts[_DATES, _REACHED] and not _has_stalled(s))


@kernel
def _defers_by_date(s: Waiting, place: int, y: float, w: float) -> bool:
    inputs, date, label = s.queue.inputs, _latest_date(s.queue.inputs), int(y)
    has_date = place < 0 and abs(date) < 1e15
    is_early = has_date and _is_early_by_date(s, date, label)
    is_copying = s.n_copies == inputs.now and (s.n_copies > 0 or inputs.n_outputs == 1)
    if (
        is_copying
        and has_date
        and s.waits[0, _TURNS] < _LEAST_TURNS
        and _append(s, int(date), y, w, -1)
    ):
        s.n_copies += 1
        return False
    if s.n_copies:
        s.must_relearn = is_early and is_copying and s.n_copies > _FEW_COPIES
        s.n_released, s.n_copies = 0 if s.must_relearn else s.queue.n_rows, 0
    return is_early and _append(s, int(date), y, w, -1)


@kernel
def defers(s: Waiting, place: int, y: float, w: float) -> bool:
    """Queue the current row if its class comes early, and say whether it did."""
    ledger, label = s.ledger, int(y)
    if (place < 0 or s.n_copies) and _defers_by_date(s, place, y, w):
        return True
    if place < 0:
        return False
    wait = ledger.n_opened - ledger.serials[place]
    count = s.waits[label, _COUNT] = min(s.waits[label, _COUNT] + 1.0, _WAIT_MEMORY)
    s.waits[label, _WAIT] += (wait - s.waits[label, _WAIT]) / count
    if s.waits[label, _WAIT] >= _EARLY * s.longest_wait or s.longest_wait < _SHORTEST_WAIT:
        s.longest_wait += (wait - s.longest_wait) / _WAIT_MEMORY
        _advance(s, _SERIALS, ledger.serials[place])
        return False
    s.longest_wait *= 1.0 - 0.01 / _WAIT_MEMORY  # in case all labels have become quicker
    if count < _WAIT_MEMORY or ledger.serials[place] <= s.fronts[_SERIALS, _REACHED]:
        return False
    if not _append(s, ledger.serials[place], y, w, place):
        return False
    claim_note(ledger, place)
    return True


@kernel
def next_due(s: Waiting) -> int:
    """Return the next row of the queue if its time has come, or else -1."""
    queue, row = s.queue, s.n_released
    if s.n_copies or s.must_relearn:
        return -1
    if row >= queue.n_rows:
        if row:
            log.drop_oldest(queue, queue.n_rows)
        s.n_released = 0
        return -1
    time, axis = queue.row_times[row], _SERIALS
    is_overdue = abs(s.ledger.n_opened - time) > s.longest_wait / _EARLY
    if queue.row_draws[row] < 0.0:
        axis, is_overdue = _DATES, _has_stalled(s)
    if time > s.fronts[axis, _REACHED] and not is_overdue:
        return -1
    if axis == _DATES and time == s.fronts[axis, _REACHED] and not is_overdue:
        if s.tie_credit < 1.0:  # or each day would begin with all its frauds
            return -1
        s.tie_credit -= 1.0
    s.n_released = row + 1
    return row  # type: ignore[no-any-return]
