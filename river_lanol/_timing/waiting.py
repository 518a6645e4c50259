"""Labels that come early because of their class, and wait for the other rows of their time.

Fraud is reported in days, and the rest is cleared in months. Learned as they come, all recent rows
would be frauds, and a model would learn to tell fraud by the date.
"""

import numpy as np

from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, link, part, real, size, table
from river_lanol._runtime.tables import Elastic, Tables
from river_lanol._store import log
from river_lanol._store.log import RowLog
from river_lanol._timing.ledger import Ledger, claim_note

_WAIT_MEMORY = 20.0  # rows of a class
_EARLY = 0.6  # of the usual wait
_SHORTEST_WAIT = 32.0  # predictions
_WAIT, _COUNT = range(2)


class Waiting(Tables):
    elastic = Elastic("room", share=0.04, least=0, most=2**24, yields=True)

    ledger = link(Ledger)
    # A row's time is its note's serial number, and its draw the note's place.
    queue = part(RowLog)
    outputs = size()
    n_released = integer()
    longest_wait = real()  # of any class, in predictions
    watermark = real()  # the serial number that the slow labels have come to
    waits = table(np.float64, "outputs", 2)

    def shrink(self, room: int) -> None:
        self.queue.shrink(room)

    def forget_slots(self, slots: list[int]) -> None:
        self.queue.forget_slots(slots)


@kernel
def defers(s: Waiting, place: int, y: float, w: float) -> bool:
    """Queue the current row if its class comes early, and say whether it did."""
    ledger, queue, label = s.ledger, s.queue, int(y)
    if place < 0:
        s.watermark += 1.0
        return False
    wait = ledger.n_opened - ledger.serials[place]
    count = s.waits[label, _COUNT] = min(s.waits[label, _COUNT] + 1.0, _WAIT_MEMORY)
    s.waits[label, _WAIT] += (wait - s.waits[label, _WAIT]) / count
    if s.waits[label, _WAIT] >= _EARLY * s.longest_wait or s.longest_wait < _SHORTEST_WAIT:
        s.longest_wait += (wait - s.longest_wait) / _WAIT_MEMORY
        s.watermark += (ledger.serials[place] - s.watermark) / _WAIT_MEMORY + 1.0
        return False
    s.longest_wait *= 1.0 - 0.01 / _WAIT_MEMORY  # in case all labels have become quicker
    if log.is_full(queue) and s.n_released:
        log.drop_oldest(queue, s.n_released)
        s.n_released = 0
    if count < _WAIT_MEMORY or ledger.serials[place] <= s.watermark or log.is_full(queue):
        return False
    log.append_row(queue, ledger.serials[place], y, w, place)
    claim_note(ledger, place)
    return True


@kernel
def next_due(s: Waiting) -> int:
    """Return the next row of the queue if its time has come, or else -1."""
    queue, row = s.queue, s.n_released
    if row >= queue.n_rows:
        if row:
            log.drop_oldest(queue, queue.n_rows)
        s.n_released = 0
        return -1
    is_overdue = s.ledger.n_opened - queue.row_times[row] > s.longest_wait / _EARLY
    if queue.row_times[row] > s.watermark and not is_overdue:
        return -1
    s.n_released = row + 1
    return row  # type: ignore[no-any-return]
