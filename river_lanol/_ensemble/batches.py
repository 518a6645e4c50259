"""Frames through the same driver as single rows, with the same results."""

import itertools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from river_lanol._ensemble import assembly
from river_lanol._ensemble.engine import Engine
from river_lanol._inputs import frames
from river_lanol._inputs.batch import Batch
from river_lanol._inputs.entries import Indices
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import ASK, LEARN, NOTE, OPEN, PREDICT, QUANTILES, Rows
from river_lanol._runtime.chunks import Progress, learn_in_chunks
from river_lanol._runtime.locks import n_parallel_threads
from river_lanol._timing.ids import id_code, read_ids

Answers = tuple[Floats, list[Any]]  # each row's, and the classes
_MOST_ROWS = 2048  # in one kernel call, which Ctrl-C and other threads must wait for
_MOST_HOSTED_ROWS = 64
_MOST_VALUES = 2**17
_ROWS_PER_THREAD = 512


def _new_rows(batch: Batch, n_answers: int, height: int, levels: Sequence[float]) -> Rows:
    n_answers = max(n_answers, 1 + len(levels))
    height = max(min(height, _MOST_ROWS, _MOST_VALUES // max(batch.widest, n_answers)), 1)
    rows = Rows(height=height, n_entries=height * batch.widest, n_answers=n_answers)
    rows.n_levels, rows.levels[: len(levels)] = len(levels), levels
    return rows


def _id_codes(ids: Any, n_rows: int) -> Indices:
    if ids is None:
        return np.zeros(n_rows, np.int64)
    return np.array(list(map(id_code, read_ids(ids, n_rows))), np.int64)


def _ask_dict(engine: Engine, x: Any, levels: Sequence[float], mode: int = ASK) -> list[float]:
    answers: list[float] = engine.predict(x, mode)[: engine.inputs.n_outputs].tolist()
    return answers + engine.quantiles(levels)


def _reader_address(engine: Engine, kept_alive: list[Any]) -> int:
    """Return a driver that shares what is learned, and has scratch of its own."""
    accounts = [{k: part.reader() for k, part in each.parts.items()} for each in engine.accounts]
    for parts in accounts:
        assembly.join(parts)
    kept_alive.append(accounts)
    return engine.wire(accounts)


def predict_batch(
    engine: Engine, X: Any, levels: Sequence[float] = (), notes: bool = True, ids: Any = None
) -> Answers:
    """Return each row's answers: the probabilities, or the prediction and its quantiles."""
    with engine.lock:
        batch, width = (
            Batch(X, engine.vocabulary, engine.habits()),
            engine.inputs.n_outputs + len(levels),
        )
        answers, codes = np.zeros((batch.n_rows, width)), _id_codes(ids, batch.n_rows)
        if engine.externals:
            for row, x in enumerate(batch.dicts()):
                mode = ASK if notes else PREDICT
                answers[row] = engine.with_id(int(codes[row]), _ask_dict, engine, x, levels, mode)
            return answers, list(engine.labels)

        n_threads = max(min(n_parallel_threads(), batch.n_rows // _ROWS_PER_THREAD), 1)
        pieces = [
            _new_rows(batch, width, -(-batch.n_rows // n_threads), levels) for _ in range(n_threads)
        ]
        readers: list[Any] = []
        drivers = [engine.address, *(_reader_address(engine, readers) for _ in pieces[1:])]
        mode, height = PREDICT | NOTE * notes | QUANTILES * bool(levels), pieces[0].height

        def answer(driver: int, rows: Rows, indices: Indices) -> None:
            engine.run(driver, rows.address, len(indices), mode)
            answers[indices] = rows.answers[: len(indices), :width]

        with ThreadPoolExecutor(n_threads) as pool:
            for wave in range(0, batch.n_rows, height * n_threads):
                starts = range(wave, min(wave + height * n_threads, batch.n_rows), height)
                parts = [np.arange(start, min(start + height, batch.n_rows)) for start in starts]
                for rows, indices in zip(pieces, parts):  # in order, as the row loop would
                    batch.copy_into(rows, indices)
                    rows.ids[: len(indices)] = codes[indices]
                    if notes:
                        engine.run(engine.address, rows.address, len(indices), OPEN)
                list((pool.map if n_threads > 1 else map)(answer, drivers, pieces, parts))
        engine.warn()
        return answers, list(engine.labels)


def _new_labels(engine: Engine, labels: Iterable[Any]) -> list[Any]:
    """Return the labels that the engine has not met, in order of arrival."""
    return [label for label in dict.fromkeys(labels) if label not in engine.classes]


class Lesson:
    """A batch that has passed every check, as a list of events: a row, and what to do with it."""

    def __init__(
        self, engine: Engine, X: Any, y: Any, w: Floats, levels: Sequence[float] = ()
    ) -> None:
        if engine.has_limits:
            frames.read_each(engine.check_target, y)
        if engine.externals:
            frames.read_each(engine.check_weight, w.tolist())
        self.engine, self.targets, self.weights, self.levels = engine, y, w, levels
        learned, labels = w > 0, []
        with engine.lock:
            self.batch = Batch(X, engine.vocabulary, engine.habits(), learned)
            if engine.is_classifier:
                labels = _new_labels(engine, itertools.compress(y, learned.tolist()))
            engine.check_room(self.batch.count_unknown(), labels)
        self.width = len(engine.classes) + len(labels) if engine.is_classifier else 1 + len(levels)
        self.dicts = self.batch.dicts() if engine.externals else []

    def take(
        self, indices: Indices, modes: Indices, progress: Progress, ids: Any = None
    ) -> Answers:
        """Go through the events. Return the answers to those that ask."""
        self.ids = _id_codes(ids, self.batch.n_rows)
        self.indices, self.n_done, self.n_labels = indices, 0, 0
        asks = modes & PREDICT > 0
        self.modes = modes | QUANTILES * asks if self.levels else modes
        self.teaches = (modes & LEARN > 0) & (self.weights[indices] > 0)
        self.answers = np.zeros(
            (self.batch.n_rows, 0 if len(asks) and not asks.any() else self.width)
        )
        learn_in_chunks(self._take_piece, self.batch.n_rows, progress)
        return self.answers, self.engine.labels[: self.width]

    def _take_piece(self, n_labels: int) -> int:
        """Take the next events, and return how many labels have come in all."""
        engine, start, n_events = self.engine, self.n_done, len(self.indices)
        with engine.lock:
            if engine.externals:
                stop = min(start + _MOST_HOSTED_ROWS, n_events)
                for event in range(start, stop):
                    engine.with_id(int(self.ids[self.indices[event]]), self._take_dict, event)
            else:
                if not engine.is_fitted:
                    engine.refit(engine.inputs.slots, engine.inputs.outputs)
                n_answers = max(self.width, engine.inputs.n_outputs)
                self.rows = _new_rows(self.batch, n_answers, n_events - start, self.levels)
                stop = min(start + self.rows.height, n_events)
                self._take_compiled(start, stop)
            engine.warn()
        self.n_done = stop
        return n_labels + int(np.count_nonzero(self.modes[start:stop] & LEARN))

    def _take_dict(self, event: int) -> None:
        engine, row = self.engine, self.indices[event]
        if self.modes[event] & PREDICT:
            answers = _ask_dict(engine, self.dicts[row], self.levels)[: self.width]
            self.answers[row, : len(answers)] = answers
        if self.modes[event] & LEARN:
            y = self.targets[row] if engine.is_classifier else float(self.targets[row])
            engine.learn(self.dicts[row], y, float(self.weights[row]))

    def _take_compiled(self, start: int, stop: int) -> None:
        engine = self.engine
        taught = start + np.flatnonzero(self.teaches[start:stop])
        while start < stop:
            taught = taught[taught.searchsorted(start) :]
            novel = self._first_novel(self.indices[taught])
            end = taught[novel] if novel < len(taught) else stop
            self._run(slice(start, end), ~0)
            if end < stop:
                row, event = int(self.indices[end]), slice(end, end + 1)
                self._run(event, ~LEARN)
                labels = _new_labels(engine, [self.targets[row]]) if engine.is_classifier else []
                engine.admit(*self.batch.introduce(row), labels)
                self._run(event, LEARN)
            start = end + 1

    def _first_novel(self, rows: Indices) -> int:
        """Return the place of the first row with a new feature or class, or else their number."""
        novel = self.batch.first_novel(rows)
        if self.engine.is_classifier and len(self.engine.classes) < self.width:
            is_new = (self.targets[row] not in self.engine.classes for row in rows[:novel].tolist())
            novel = next(itertools.compress(itertools.count(), is_new), novel)
        return novel

    def _run(self, events: slice, allowed: int) -> None:
        start = events.start
        while start < events.stop:
            start += self._run_some(slice(start, events.stop), allowed)

    def _run_some(self, events: slice, allowed: int) -> int:
        engine, rows, indices = self.engine, self.rows, self.indices[events]
        modes, n = self.modes[events] & allowed, len(indices)
        if not modes.any():
            return n
        self.batch.copy_into(rows, indices)
        rows.modes[:n], rows.weights[:n] = modes, self.weights[indices]
        rows.ids[:n] = self.ids[indices]
        if engine.is_classifier:
            rows.targets[:n] = [engine.classes.get(self.targets[i], 0) for i in indices.tolist()]
        else:
            rows.targets[:n] = self.targets[indices]
        engine.run(engine.address, rows.address, n, 0)
        engine.tend_rival()
        n = int(rows.n_rows)  # the driver stops early for that
        indices, modes = indices[:n], modes[:n]
        if self.answers.size and allowed & PREDICT:
            asks = modes & PREDICT > 0
            width = min(engine.inputs.n_outputs + len(self.levels), self.width)
            self.answers[indices[asks], :width] = rows.answers[:n, :width][asks]
        return n
