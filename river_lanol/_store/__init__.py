"""A model's one store of rows: a log in order of time, and a balanced net over the same rows.

The net finds a row's neighbours. The log gives rows at random, for replay, rehearsal and tests.
"""

import ctypes
from collections.abc import Mapping

import numpy as np

from river_lanol._inputs.columns import read_columns
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import call_stage, kernel, stage
from river_lanol._runtime.fields import integer, scratch_integer
from river_lanol._runtime.tables import Elastic
from river_lanol._store import growth, log, search
from river_lanol._store.growth import FREE
from river_lanol._store.search import FAN, MIDDLE, QUERY, STEPS, ball_bytes
from river_lanol._store.thinning import Thinning, thin

ADD, FIND, RECALL, UNPACK, WEIGH, PLACE, THIN = range(7)  # what the stage can be asked
_ROW_BYTES = 33
_MOST_ROWS = 2**24  # a float32 holds their numbers
_ROWS_PER_BALL = 14  # about the fewest
_RECODED_AT_ONCE = 32  # balls
_LEAST_MAPPED = 12 * 2**10  # bytes; smaller tables cost memory even where they are not written
_CREDIT = 6  # rows that each new one lets it code anew, and the most passes that it may save up


def _table_room(room: int) -> int:
    return room if room > _LEAST_MAPPED else room // 3


class Store(Thinning):
    """How its room divides among cells, rows and balls depends on rows that are yet to come.

    So each table is laid out as if it had all the room, and `_has_room` counts what is written.
    """

    is_searched = integer(at_most=1)  # if not, its rows serve only for rehearsal and tests
    peak_rows = integer()
    peak_cells = integer()
    # A column whose frame has moved far is coded anew, a few balls at a time.
    is_stale = integer(at_most=1)
    credit = integer()  # the rows that it may code anew
    recoding_level = integer()  # 1 more than the level at hand, or 0
    recoding_ball = integer()
    code = scratch_integer()
    own_address = scratch_integer()
    n_followed = scratch_integer()  # what FIND is to search
    oldest = scratch_integer()
    newest = scratch_integer()
    is_copy = scratch_integer()  # then the row to add would only crowd out other neighbours
    is_arriving = scratch_integer()  # whether a row of history is being judged as it comes
    skips_copies = scratch_integer()
    hidden = scratch_integer()  # 1 more than a row that is not to vote

    @property
    def elastic(self) -> Elastic:  # type: ignore[override]
        return Elastic("room", None if self.is_searched else 0.15, 4096, 2**32, yields=True)

    @property
    def balls(self) -> int:
        return _table_room(self.room) // ball_bytes(self.dims)

    @property
    def rows(self) -> int:
        return min(_table_room(self.room) // _ROW_BYTES, _MOST_ROWS)

    @property
    def cells(self) -> int:
        return _table_room(self.room) // 2

    def nbytes(self, sizes: Mapping[str, int]) -> int:
        return super().nbytes({**sizes, "room": 0}) + sizes.get("room", int(self.room))

    def run(self, step: int, row: int = 0) -> None:
        ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(run_store())(self.address, step, row)

    def wire(self) -> None:
        if self.room:
            self.code, self.own_address = run_store(), self.address
        if self.n_rows and not self.n_balls:
            self.run(PLACE)

    def widen(self) -> None:
        """Give the balls a vector for each column that has come into use."""
        if self.is_searched and self.inputs.n_columns > self.dims + 1:
            self.resize({"dims": self.inputs.n_columns - 1})

    def resize(self, sizes: Mapping[str, int]) -> None:
        room, dims = sizes.get("room", self.room), sizes.get("dims", self.dims)
        if (room, dims) != (self.room, self.dims):
            n_balls = self.n_balls or self.n_rows // _ROWS_PER_BALL  # if it is yet to be rebuilt
            if self._filled(dims, n_balls) > (usable := _table_room(room)):
                while self.n_rows and self._filled(dims, self.n_rows // _ROWS_PER_BALL) > usable:
                    self.run(THIN)
                self.n_placed = self.n_balls = self.root = self.n_free = self.last_freed = 0
            self.is_stale |= dims > self.dims or not self.n_placed
            self.peak_rows = self.peak_cells = 0
        super().resize(sizes)

    def shrink(self, room: int) -> None:
        """Leave it to `resize`, which knows how wide the balls are to be."""

    def _filled(self, dims: int, n_balls: int) -> int:
        return int(self.n_rows * _ROW_BYTES + self.n_cells * 2 + n_balls * ball_bytes(dims))

    def verify(self) -> None:
        super().verify()
        level, count, parent = (t[: self.n_balls] for t in (self.level, self.count, self.parent))
        is_entry = (np.arange(FAN) < count[:, None]) & (level != FREE)[:, None]
        stamps, children = self.stamps[: self.n_balls], self.children[: self.n_balls]
        balls, lanes = np.nonzero(is_entry & (level > 0)[:, None])
        below, rows = children[balls, lanes], children[is_entry & (level == 0)[:, None]]
        freed = [self.last_freed]
        while len(freed) < self.n_free and 0 <= freed[-1] < self.n_balls:
            freed.append(int(parent[freed[-1]]))
        if (
            sorted(freed[: self.n_free]) != np.flatnonzero(level == FREE).tolist()
            or (self.n_balls and (self.root == self.n_balls or level[self.root] == FREE))
            or count.max(initial=0) >= FAN
            or self.dims >= max(self.columns, 2)
            or (is_entry != (stamps >= 0))[level != FREE].any()
            or stamps[is_entry].max(initial=0) > self.n_rows
            or not ((rows >= 0) & (rows < self.n_rows)).all()
            or not ((below >= 0) & (below < self.n_balls)).all()
            or (level[below] != level[balls] - 1).any()
            or (parent[below] != balls).any()
            or len(below) + self.n_free + 1 != max(self.n_balls, 1)
        ):
            raise ValueError("the stored rows do not form a net")


open_store = opener(Store)


@kernel
def _has_room(s: Store, n_rows: int, n_cells: int) -> bool:
    """Say whether so many fit beside the net. Memory that a table has once filled stays its own."""
    n_bytes = max(n_rows, s.peak_rows) * _ROW_BYTES + max(n_cells, s.peak_cells) * 2
    n_balls = growth.count_needed(s)
    fits_tables = n_rows <= len(s.ranks) and n_cells <= len(s.pool) and n_balls <= len(s.count)
    return bool(fits_tables and n_bytes + n_balls * ball_bytes(s.dims) <= s.room)


@kernel
def _read(s: Store, row: int) -> None:
    log.recall_row(s, row)
    read_columns(s.inputs)


@kernel
def follow_frames(s: Store) -> None:
    """Keep the codes' meaning through the changes that the inputs have listed."""
    for i in range(s.inputs.n_changes):
        column, ratio = s.inputs.changed[i], s.inputs.change_ratio[i]
        if column:
            gain = s.gains[column] = min(s.gains[column] / ratio, 1e9) if ratio else 0.0
            s.origins[column] -= gain * s.inputs.change_shift[i]
            s.is_stale |= not _is_in_range(s, column)


@kernel
def _is_in_range(s: Store, column: int) -> bool:
    is_central = abs(s.origins[column] - MIDDLE) < MIDDLE / 2
    return STEPS / 2 <= s.gains[column] <= 2 * STEPS and is_central  # type: ignore[no-any-return]


@kernel
def _renew_codes(s: Store, is_due: bool) -> None:
    for column in range(1, s.dims + 1):
        if s.gains[column] < 1e-9 or (is_due and not _is_in_range(s, column)):
            s.gains[column], s.origins[column] = STEPS, MIDDLE
    if is_due:
        s.is_stale, s.credit = 0, max(s.credit - s.n_rows, 0)
        s.recoding_level, s.recoding_ball = s.n_placed > 0, 0
    search.apply_weights(s)


@kernel
def _recode(s: Store) -> None:
    """Code the rows of some leaves anew, and once all are done, the centres above them."""
    n_done = 0
    while s.recoding_level and n_done < _RECODED_AT_ONCE:
        ball = s.recoding_ball
        if ball >= s.n_balls:
            s.recoding_level = (s.recoding_level + 1) * (s.recoding_level < s.level[s.root])
            s.recoding_ball = 0
            continue
        s.recoding_ball = ball + 1
        if s.level[ball] == s.recoding_level - 1 and s.count[ball]:
            for lane in range(s.count[ball] * (s.recoding_level == 1)):
                _read(s, s.children[ball, lane])
                search.encode(s)
                growth.set_point(s, ball, lane, QUERY)
            growth.describe(s, ball)
            n_done += 1


@kernel
def _place(s: Store, is_current: bool) -> None:
    """Put the rows that are not yet in the net there. The last may be the current one."""
    if s.n_balls == 0 and len(s.count):
        growth.clear_net(s)
    while s.n_placed < s.n_rows and growth.count_needed(s) <= len(s.count):
        if not is_current:
            _read(s, s.n_placed)
        if not (is_current and s.is_copy):
            search.encode(s)
            growth.insert(s, s.n_placed)
        s.n_placed += 1


@kernel
def add_row(s: Store, time: int, y: float, w: float, draw: float) -> int:
    """Keep the current row, and return its number, or -1 if it is too wide."""
    n_cells = log.most_cells(s)
    while not _has_room(s, s.n_rows + 1, s.n_cells + n_cells):
        if 2 * n_cells > s.n_cells or s.n_rows == 0:
            return -1
        call_stage(s.code, s.own_address, THIN, 0)
    s.row_errors[s.n_rows] = 0.0
    log.append_row(s, time, y, w, draw)
    s.peak_rows, s.peak_cells = max(s.peak_rows, s.n_rows), max(s.peak_cells, s.n_cells)
    call_stage(s.code, s.own_address, ADD, 0)
    return s.n_rows - 1  # type: ignore[no-any-return]


@kernel
def recall(s: Store, row: int) -> None:
    """Make a stored row the current one."""
    call_stage(s.code, s.own_address, RECALL, row)


@stage
def run_store(address: int, step: int, row: int) -> None:
    s = open_store(address)
    if step == RECALL:
        _read(s, row)
    elif step == UNPACK:  # without its columns
        log.recall_row(s, row)
    elif step == FIND:
        search.encode(s)
        search.search(s, s.n_followed, s.oldest, s.newest, 0.5 * s.skips_copies)
    elif step == WEIGH:
        search.apply_weights(s)
    elif step == THIN:
        thin(s)
    else:
        s.credit = min(s.credit + _CREDIT, _CREDIT * s.n_rows)
        if s.is_stale:
            _renew_codes(s, s.credit >= s.n_rows or s.n_rows < _RECODED_AT_ONCE * FAN)
        is_current = step == ADD and s.n_placed + 1 == s.n_rows
        _place(s, is_current)
        if s.recoding_level or not is_current:
            _recode(s)
            _read(s, s.n_rows - 1)
