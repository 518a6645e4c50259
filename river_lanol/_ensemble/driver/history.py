"""Going back to sampled rows while nobody asks."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.board import is_shuffling
from river_lanol._ensemble.driver.rounds import advise, set_label, teach, tell
from river_lanol._ensemble.driver.state import Driver
from river_lanol._inputs import observing, sample
from river_lanol._inputs.columns import read_columns
from river_lanol._inputs.holdout import is_fair_test
from river_lanol._math.scalars import uniform
from river_lanol._runtime.compiling import kernel

_TEST_EVERY = 3
_TEST_DRAWS = 100
_REHEARSALS = 2
_EARLY_REHEARSALS, _EARLY_ROWS = 8.0, 200.0  # more, since a short table ends before fits settle
_RETESTS_PER_HELD, _MOST_RETESTS = 0.25, 100.0


@kernel
def count_held(d: Driver) -> float:
    """Return about how many sampled rows are held out."""
    return d.sample.n_rows * d.board.holdout.share  # type: ignore[no-any-return]


@kernel
def revisit(d: Driver, holds_out: bool) -> None:
    """Rehearse some sampled rows if the last ones are no fair sample, and test one held out."""
    board, inputs, rows = d.board, d.inputs, d.sample
    first = sample.first_since(rows, inputs.now - board.regime_rows)
    n_early = int(_EARLY_REHEARSALS / (1.0 + board.regime_rows / _EARLY_ROWS))
    n_rehearsals = _REHEARSALS + n_early if is_shuffling(board) else 0
    # Where room allows few held rows, each is tested seldom, lest it be learned by heart.
    retests = min(max(count_held(d) * _RETESTS_PER_HELD, 1.0), _MOST_RETESTS)
    n_tests = 1 if holds_out and inputs.now % _TEST_EVERY == 0 else 0
    if n_tests and uniform(board) > _TEST_EVERY * retests * board.holdout.share * rows.admission:
        n_tests = 0
    for _ in range(_TEST_DRAWS if first < rows.n_rows else 0):
        if n_rehearsals + n_tests == 0:
            break
        row = first + int(uniform(board) * (rows.n_rows - first))
        lot = float(rows.row_lots[row])
        is_test = n_tests > 0 and is_fair_test(board.holdout, lot)
        if is_test or (n_rehearsals and lot >= board.holdout.share):
            sample.recall_row(rows, row)
            read_columns(inputs)
            set_label(d, rows.row_targets[row], float(rows.row_weights[row]), lot)
            if is_test:
                n_tests -= 1
                advise(d, steps.TEST, d.stages)
                tell(d, steps.JUDGE, d.stages)
                continue
            if n_rehearsals == _REHEARSALS:
                observing.observe_relevance(inputs, board.y, board.w)
            n_rehearsals -= 1
            if d.errors_end:
                advise(d, steps.REHEARSAL, d.n_members)
                teach(d, board.target)
