"""The answers as they were given out, whichever account gave them, for the model's health."""

from river_lanol._ensemble.board import Board
from river_lanol._ensemble.driver.state import Driver
from river_lanol._ensemble.quantiles.scale import LOWER, UPPER
from river_lanol._inputs.rows import Rows
from river_lanol._inputs.scales import TARGET
from river_lanol._runtime.compiling import kernel
from river_lanol._timing import health
from river_lanol._timing.ledger import ANSWER, HIGH_END, LOW_END, N_ANSWERS, Ledger


@kernel
def note_answer(s: Ledger, board: Board, rows: Rows, side: int, row: int) -> None:
    """Keep the answer, with the 95% interval."""
    place = rows.places[side, row]
    if place >= 0 and s.serials[place] == rows.serials[side, row]:
        s.answers[place, N_ANSWERS] = board.inputs.n_outputs * (board.inputs.now > 0)
        s.answers[place, LOW_END] = board.forecast[0, LOWER]
        s.answers[place, HIGH_END] = board.forecast[0, UPPER]
        for output in range(board.inputs.n_outputs):
            s.answers[place, ANSWER + output] = board.answer[output]


@kernel
def note_interval(s: Ledger, rows: Rows, side: int, row: int) -> None:
    """Keep the interval that was asked for instead, also if the question was a repeat."""
    place = rows.places[side, row] if rows.places[side, row] >= 0 else s.newest
    is_interval = rows.n_levels == 2 and abs(rows.levels[0] + rows.levels[1] - 1.0) < 1e-9
    if is_interval and place < s.n_notes and s.serials[place] == rows.serials[side, row] > 0:
        s.answers[place, LOW_END] = min(rows.answers[row, 1], rows.answers[row, 2])
        s.answers[place, HIGH_END] = max(rows.answers[row, 1], rows.answers[row, 2])


@kernel
def count_answer(d: Driver, place: int, y: float, w: float) -> None:
    """Take in a label, whose note is at `place`, or -1."""
    s, inputs, said = d.timing.health, d.inputs, d.ledger.answers
    health.count_label(s, d.ledger, place, inputs.now)
    if place < 0 or said[place, N_ANSWERS] == 0.0:
        return
    if not inputs.is_classifier:
        health.count_forecast(s, w, said[place, ANSWER], y, inputs.mean[TARGET])
        health.count_interval(s, said[place, LOW_END] <= y <= said[place, HIGH_END])
    elif max(y, d.timing.watched) < said[place, N_ANSWERS]:
        label, watched = int(y), d.timing.watched
        frequency = inputs.class_masses[label] / inputs.all_mass
        of_label, of_watched = said[place, ANSWER + label], said[place, ANSWER + watched]
        health.count_probability(s, w, of_label, frequency, of_watched, label == watched)
