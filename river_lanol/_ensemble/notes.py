"""A learner's ledger, with the advice as it was given."""

import numpy as np

from river_lanol._ensemble.board import ASLEEP, FIRST_ADVICE, HORIZON, Board
from river_lanol._inputs.scales import TARGET, standardised
from river_lanol._runtime.access import four, set_four
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import size
from river_lanol._timing.ledger import Ledger, per_note

UNFLOORED, N_OUTPUTS, CENTRE, SPREAD = range(4)  # the lanes of `frames`


class Notes(Ledger):
    outputs = size()
    width = size()
    frames = per_note(np.float64, 4)
    forecasts = per_note(np.float64, 8)
    outlooks = per_note(np.float64, 4)
    advice = per_note(np.float32, "outputs", "width")


@kernel
def write_note(s: Notes, board: Board, place: int) -> None:
    inputs = board.inputs
    s.frames[place, N_OUTPUTS], s.forecasts[place] = inputs.n_outputs, board.forecast[0]
    s.frames[place, CENTRE], s.frames[place, SPREAD] = inputs.centre[TARGET], inputs.spread[TARGET]
    s.frames[place, UNFLOORED] = board.unfloored
    s.outlooks[place], s.horizons[place] = board.outlook[0], board.outlook[0, HORIZON]
    for output in range(inputs.n_outputs):
        for at in range(FIRST_ADVICE, board.width, 4):
            set_four(s.advice, (place, output, at), four(board.advice, (output, at)))


@kernel
def read_note(s: Notes, board: Board, place: int) -> None:
    """Fill the board's `issued`, in today's frame."""
    inputs, board.unfloored = board.inputs, s.frames[place, UNFLOORED]
    board.n_issued, board.forecast[0] = int(s.frames[place, N_OUTPUTS]), s.forecasts[place]
    board.outlook[0] = s.outlooks[place]
    for output in range(board.n_issued):
        for at in range(FIRST_ADVICE, board.width, 4):
            set_four(board.issued, (output, at), four(s.advice, (place, output, at)))
    centre, spread = s.frames[place, CENTRE], s.frames[place, SPREAD]
    if centre != inputs.centre[TARGET] or spread != inputs.spread[TARGET]:
        for at in range(FIRST_ADVICE, board.width):
            if board.issued[0, at] != ASLEEP:
                said = centre + spread * board.issued[0, at]
                board.issued[0, at] = standardised(inputs, TARGET, said)
