"""The two ways from Python into the driver."""

from river_lanol._ensemble.driver.state import open_driver
from river_lanol._inputs.reader import open_reading, read_dict
from river_lanol._inputs.rows import LEARN, PREDICT, open_rows
from river_lanol._runtime.compiling import call_stage, entry, entry_with_gil


@entry
def run_rows(driver: int, rows_address: int, n_rows: int, mode: int) -> None:
    """Take some rows, and let other threads run meanwhile."""
    open_rows(rows_address).n_rows = n_rows
    call_stage(open_driver(driver).code, driver, rows_address, mode)


@entry_with_gil
def run_dict(reading: int, x: int, mode: int, y: float, w: float) -> int:
    """Read the dict whose id is `x`. Return -1 if Python must finish it, or `mode` is 0.

    Otherwise take the row, and return the output with the greatest answer.
    """
    s, best = open_reading(reading), 0
    if not read_dict(s, x) or mode == 0 or s.driver == 0 or (s.has_strangers and mode & LEARN):
        return -1
    rows, driver = s.rows, open_driver(s.driver)
    rows.n_rows, rows.targets[0], rows.weights[0] = 1, y, w
    call_stage(driver.code, s.driver, s.rows_address, mode)
    for output in range(1, driver.inputs.n_outputs if mode & PREDICT else 0):
        best = output if rows.answers[0, output] > rows.answers[0, best] else best
    return best
