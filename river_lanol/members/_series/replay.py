"""Series from the stored rows, for a model that was saved before it kept records of them."""

import math

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import open_member
from river_lanol._ensemble.driver.state import open_driver
from river_lanol._inputs.calendar import HALF_HOUR, INSTANT
from river_lanol._runtime.compiling import call_stage, entry
from river_lanol._store import recall
from river_lanol.members._series.spacing import DAY


@entry
def replay_series(driver_address: int) -> None:
    d = open_driver(driver_address)
    inputs, code, state = d.inputs, d.codes[d.follower - 1], d.states[d.follower - 1]
    call_stage(code, state, steps.RESET, 0)
    open_member(state).age = 1
    for row in range(d.store.n_rows):
        recall(d.store, row)
        instant = math.nan
        for i in range(inputs.n_values):
            if inputs.role[inputs.row_slots[i]] == INSTANT and instant != instant:
                instant = inputs.row_values[i]
        for i in range(inputs.n_values):
            if inputs.role[inputs.row_slots[i]] == HALF_HOUR:  # which tells the zone's offset
                halves = (inputs.row_values[i] - instant % DAY // 1800.0 + 24.0) % 48.0 - 24.0
                inputs.wall_seconds[inputs.row_slots[i]] = instant + 1800.0 * halves
        d.board.given, d.board.w = d.store.row_targets[row], 1.0
        call_stage(code, state, steps.FOLLOW, 0)
