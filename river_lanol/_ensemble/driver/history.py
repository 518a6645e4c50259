"""Rows that nobody asked about: which are held out, and going back to old ones."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.driver.rounds import advise, rehearse, set_label, tell
from river_lanol._ensemble.driver.state import Driver
from river_lanol._inputs import observing
from river_lanol._math.scalars import uniform
from river_lanol._runtime.compiling import kernel
from river_lanol._store import recall
from river_lanol._store.log import first_since
from river_lanol._timing.holdout import holdout_draw, is_fair_test
from river_lanol._timing.pace import rehearsals

_FIRST_HELD = 32  # rows, before any is held out
_FIRST_HELD_OF_CLASS = 4.0
_ENOUGH_HELD = 100.0
_YOUNG = 1000  # rows
_TEST_EVERY = 3
_TEST_DRAWS = 100
_LEAST_NOVELTY = 0.05
_EARLY_REHEARSALS, _EARLY_ROWS = 8.0, 200.0  # more, since a short table ends before fits settle
_RETESTS_PER_HELD, _MOST_RETESTS = 0.25, 100.0


@kernel
def _count_held(d: Driver) -> float:
    """Return about how many stored rows are held out."""
    return d.store.n_rows * d.board.holdout.share  # type: ignore[no-any-return]


@kernel
def hold_out(d: Driver) -> bool:
    """Decide whether the current row is held out, and say whether any are."""
    board, inputs, order = d.board, d.inputs, d.timing.order
    # While only one class has come, the rows may yet turn out to be sorted.
    may_be_sorted = order.is_sorted or not (order.is_ordered or order.is_shuffled)
    holds_out = d.can_test and (may_be_sorted or (board.alarm.watched and not d.has_externals))
    is_needed = not holds_out or inputs.now < _FIRST_HELD
    if inputs.is_classifier:
        is_needed |= inputs.class_masses[int(board.y)] < _FIRST_HELD_OF_CLASS * d.weight
    board.draw = holdout_draw(board.holdout, inputs, d.ledger.key, board.given, is_needed)
    board.is_held = board.draw < board.holdout.share
    return bool(holds_out)


@kernel
def is_fair_as_it_comes(d: Driver, holds_out: bool) -> bool:
    """Until there are enough held rows, a new one in no order serves as a test."""
    order, d.store.is_arriving = d.timing.order, 1
    has_few = d.inputs.now < _YOUNG or (
        d.store.n_rows < d.inputs.now and _count_held(d) < _ENOUGH_HELD
    )
    # River's models cannot be tested on held rows, so for them a repeat must do.
    is_fair = not (order.is_sorted or (d.board.holdout.is_repeat and not d.has_externals))
    return bool(is_fair and ((has_few and order.is_shuffled) or not holds_out))


@kernel
def _count_tests(d: Driver) -> int:
    # Where room allows few held rows, each is tested seldom, lest it be learned by heart.
    retests = min(max(_count_held(d) * _RETESTS_PER_HELD, 1.0), _MOST_RETESTS)
    chance = _TEST_EVERY * retests * d.board.holdout.share * d.store.n_rows / d.inputs.now
    chance = min(chance, 1.0) * max(d.board.holdout.novelty, _LEAST_NOVELTY)  # a copy adds no test
    return int(d.inputs.now % _TEST_EVERY == 0 and uniform(d.board) <= chance)


@kernel
def revisit(d: Driver, holds_out: bool) -> None:
    """Rehearse some stored rows if the last ones are no fair sample, and test one held out."""
    board, inputs, rows, regime_rows = d.board, d.inputs, d.store, d.board.alarm.regime_rows
    first = first_since(rows, inputs.now - regime_rows)
    n_tests, n_rehearsals = _count_tests(d) if holds_out else 0, rehearsals(d.timing)
    if n_rehearsals:
        n_rehearsals += int(_EARLY_REHEARSALS / (1.0 + regime_rows / _EARLY_ROWS))
    for _ in range(_TEST_DRAWS):
        if n_rehearsals + n_tests == 0 or first == rows.n_rows:
            return
        row = first + int(uniform(board) * (rows.n_rows - first))
        draw = float(rows.row_draws[row])
        is_test = n_tests > 0 and is_fair_test(board.holdout, draw)
        if is_test or (n_rehearsals and draw >= board.holdout.share):
            recall(rows, row)
            board.place = row
            set_label(d, rows.row_targets[row], float(rows.row_weights[row]), draw)
            if is_test:
                n_tests, board.is_test = n_tests - 1, 1
                advise(d, d.stages, True)
                tell(d, steps.JUDGE, d.stages)
                board.is_test = 0
                continue
            if n_rehearsals == 1:
                observing.observe_relevance(inputs, board.y, board.w)
            n_rehearsals -= 1
            rehearse(d)
