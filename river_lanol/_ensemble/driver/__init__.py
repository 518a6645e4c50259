"""One row's way through any learner, and through its rival: the only loop over rows."""

import math

from river_lanol._ensemble import board as steps
from river_lanol._ensemble import contest
from river_lanol._ensemble.board import HORIZON
from river_lanol._ensemble.driver import answers
from river_lanol._ensemble.driver.labels import learn
from river_lanol._ensemble.driver.rounds import advise
from river_lanol._ensemble.driver.state import Driver, open_driver
from river_lanol._ensemble.notes import write_note
from river_lanol._inputs import rows as modes
from river_lanol._inputs.columns import read_columns, read_row
from river_lanol._inputs.rows import Rows, open_rows
from river_lanol._inputs.scales import take_weight
from river_lanol._runtime.compiling import call_stage, kernel, stage
from river_lanol._runtime.lanes import scramble
from river_lanol._store.log import recall_row
from river_lanol._timing import waiting
from river_lanol._timing.absence import note_question
from river_lanol._timing.health import count_interval
from river_lanol._timing.ledger import Ledger, identify_row, open_note
from river_lanol._timing.matching import find_note

_OWN, _RIVAL = range(2)


@kernel
def _ask(d: Driver, rows: Rows, row: int, mode: int, side: int, id: int) -> None:
    """Make the row the current one, and have it answered and noted as `mode` says."""
    ledger = d.ledger
    identify_row(ledger, d.inputs.name_code, rows, row, id)
    d.is_advised = d.advised_key == ledger.key + 1 or mode & modes.PREDICT > 0
    d.advised_key = ledger.key + 1 if mode & modes.NOTE and not mode & modes.LEARN else 0
    if mode & modes.PREDICT or (mode & modes.LEARN and not d.is_advised):
        read_row(d.inputs, rows, row)
        read_columns(d.inputs)
    if d.keeps_notes and mode & modes.OPEN:
        rows.places[side, row] = open_note(ledger, d.inputs.now)
        rows.serials[side, row] = ledger.n_opened
        note_question(d.timing.absence, rows, row)
    if mode & modes.PREDICT:
        advise(d, d.stages, True)
        place = rows.places[side, row]
        if d.keeps_notes and mode & modes.NOTE and place >= 0:
            if ledger.serials[place] == rows.serials[side, row]:
                write_note(ledger, d.board, place)


@kernel
def _take_label(d: Driver, rows: Rows, row: int) -> bool:
    """Learn the rows that are due, and then the current one, unless it must wait.

    Say whether any of them calls for a rival. Rows a little out of their order would tell their
    class by their date.
    """
    inputs, ledger, queue = d.inputs, d.ledger, d.waiting.queue
    y, w, place, is_called = rows.targets[row], rows.weights[row], -1, False
    if d.keeps_notes:
        place = find_note(ledger, inputs.now)
        answers.count_answer(d, place, y, w)
    w = w if d.weights_are_absolute else take_weight(inputs, w)
    waits = inputs.is_classifier and d.keeps_notes and waiting.defers(d.waiting, place, y, w)
    if d.waiting.must_relearn:
        d.contest.request = contest.START
    key = ledger.key
    due = first_due = waiting.next_due(d.waiting)
    while due >= 0:
        recall_row(queue, due)
        ledger.key = scramble(queue.row_times[due], 1.0 * due)  # it is no copy of the current row
        read_columns(inputs)
        its_place, d.is_advised = int(queue.row_draws[due]), 0
        if not 0 <= its_place < ledger.n_notes or ledger.serials[its_place] != queue.row_times[due]:
            its_place = -1
        is_called |= learn(d, queue.row_targets[due], float(queue.row_weights[due]), its_place)
        due = waiting.next_due(d.waiting)
    if waits:
        return is_called
    if first_due >= 0:
        ledger.key = key
        read_row(inputs, rows, row)
        read_columns(inputs)
    return learn(d, y, w, place) | is_called


@kernel
def _take_label_with_rival(d: Driver, rival: Driver, rows: Rows, row: int) -> None:
    """Teach both, and score them on answers of one kind: as issued, or as of now."""
    s, is_classifier, y = d.contest, d.inputs.is_classifier, rows.targets[row]
    own_loss = -math.log(d.board.answer[int(y)] + 1e-6) if is_classifier else 0.0
    rival_loss = -math.log(rival.board.answer[int(y)] + 1e-6) if is_classifier else 0.0
    is_called, rival_calls = _take_label(d, rows, row), _take_label(rival, rows, row)
    if is_classifier:
        s.loss, rival.contest.loss = own_loss, rival_loss
    if is_classifier or d.board.is_late == rival.board.is_late or d.board.y != y:
        contest.score_round(s, rival.contest.loss)
    if rival_calls or (is_called and s.lead <= 0.0):
        contest.call_rival(s)


@kernel
def _note_answer(s: Ledger, leader: Driver, rows: Rows, row: int, mode: int, side: int) -> None:
    if mode & modes.NOTE:
        answers.note_answer(s, leader.board, rows, side, row)
    if mode & modes.QUANTILES and (mode & modes.NOTE or not mode & modes.PREDICT):
        answers.note_interval(s, rows, side, row)


@kernel
def _take_row(d: Driver, rows_address: int, row: int, mode: int) -> None:
    s, rows = d.contest, open_rows(rows_address)
    rival, id = open_driver(s.rival), rows.ids[row] or d.timing.id
    if mode & (modes.PREDICT | modes.OPEN | modes.LEARN):
        # A classifier's notes hold no probabilities, so its contest takes today's.
        is_scored = s.rival != 0 and d.inputs.is_classifier == 1 and mode & modes.LEARN != 0
        _ask(d, rows, row, mode | modes.PREDICT * is_scored, _OWN, id)
        if s.rival:
            _ask(rival, rows, row, mode | modes.PREDICT * is_scored, _RIVAL, id)
    # A rival's lead on the last labels says little of periods that lie further ahead.
    leader = rival if s.rival and s.lead > 0.0 and d.board.outlook[0, HORIZON] <= 1.0 else d
    if mode & modes.PREDICT:
        for output in range(d.inputs.n_outputs):
            rows.answers[row, output] = leader.board.answer[output]
    if mode & (modes.QUANTILES | modes.ISSUED):
        last, leader.board.row = d.stages - 1, row if mode & modes.QUANTILES else -1
        call_stage(leader.codes[last], leader.states[last], steps.REPORT, rows_address)
    if d.keeps_notes:
        _note_answer(d.ledger, leader, rows, row, mode, _OWN)
        if s.rival:
            _note_answer(rival.ledger, leader, rows, row, mode, _RIVAL)
    if mode & modes.ISSUED:
        count_interval(d.timing.health, rows.issued[0] <= rows.targets[row] <= rows.issued[1])
    if mode & modes.LEARN and rows.weights[row] > 0.0:
        if s.rival:
            _take_label_with_rival(d, rival, rows, row)
        elif _take_label(d, rows, row):
            contest.call_rival(s)


@stage
def run_driver(address: int, rows_address: int, mode: int) -> None:
    """Take each row as `mode` says, or as its own mode does if that is 0.

    Stop once Python must see to the rival, with `n_rows` at the rows taken.
    """
    d, rows = open_driver(address), open_rows(rows_address)
    for row in range(rows.n_rows):
        _take_row(d, rows_address, row, mode if mode else rows.modes[row])
        if d.contest.request and mode == 0:
            rows.n_rows = row + 1
            return
