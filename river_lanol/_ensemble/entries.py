"""The two ways from Python into the driver."""

from river_lanol._ensemble.driver.state import open_driver
from river_lanol._inputs.reader import Reading, open_reading, read_dict
from river_lanol._inputs.rows import LEARN, SHARES, open_rows
from river_lanol._runtime import objects
from river_lanol._runtime.compiling import call_stage, entry, kernel
from river_lanol._runtime.methods import argument, method, owner_of


@entry
def run_rows(driver: int, rows_address: int, n_rows: int, mode: int) -> None:
    """Take some rows, and let other threads run meanwhile."""
    open_rows(rows_address).n_rows = n_rows
    call_stage(open_driver(driver).code, driver, rows_address, mode)


@kernel
def _answer(s: Reading, mode: int, arguments: int) -> int:
    """Return a new object: the prediction, or the likeliest output."""
    inputs, answers, best = open_driver(s.driver).inputs, s.rows.answers, 0
    if not inputs.is_classifier:
        return objects.new_float(answers[0, 0])  # type: ignore[no-any-return]
    for output in range(inputs.n_outputs):
        best = output if answers[0, output] > answers[0, best] else best
        if mode & SHARES:
            share = objects.new_float(answers[0, output])
            objects.append(argument(arguments, 2), share)
            objects.release(share)
    return objects.new_integer(best)  # type: ignore[no-any-return]


@method
def take_dict(bound: int, arguments: int, unused: int) -> int:
    """Take a dict, under the model's lock. Return None if Python must do that instead.

        take(x, 0)    take(x, ASK)    take(x, ASK | SHARES, a_list)    take(x, LEARN, y, w)

    The first only reads it. The last gives 0 unless Python must see to the rival.
    """
    s, mode = open_reading(owner_of(bound)), objects.as_integer(argument(arguments, 1))
    if mode & ~s.open_modes or not read_dict(s, argument(arguments, 0)) or mode == 0:
        return objects.new_reference(s.none)  # type: ignore[no-any-return]
    timing = open_driver(s.driver).timing
    if timing.health.must_warn or timing.absence.must_warn:
        return objects.new_reference(s.none)  # type: ignore[no-any-return]
    s.rows.n_rows = 1
    if mode & LEARN:
        y = s.rows.targets[0] = objects.as_float(argument(arguments, 2))
        s.rows.weights[0] = objects.as_float(argument(arguments, 3))
        if s.has_unknown or y < s.least_target or y > s.greatest_target:
            return objects.new_reference(s.none)  # type: ignore[no-any-return]
    call_stage(open_driver(s.driver).code, s.driver, s.rows_address, mode)
    if mode & LEARN:
        return objects.new_integer(open_driver(s.driver).contest.request)  # type: ignore[no-any-return]
    return _answer(s, mode, arguments)
