"""Frames through the same kernel as single rows, with the same results."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numba
import numpy as np

from river_lanol._inputs import frames
from river_lanol._inputs.batch import Batch
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.rows import LEARN, PREDICT, Rows
from river_lanol._runtime.chunks import Progress, learn_in_chunks

if TYPE_CHECKING:
    from river_lanol._ensemble.engine import Engine

_MOST_ROWS = 2048  # in one kernel call, which Ctrl-C and other threads must wait for
_MOST_VALUES = 2**16
_ROWS_PER_THREAD = 128


def _new_rows(batch: Batch, n_answers: int, height: int) -> Rows:
    width = batch.widest
    height = max(min(height, _MOST_ROWS, _MOST_VALUES // max(width, n_answers, 1)), 1)
    return Rows(height=height, n_entries=height * width, n_answers=max(n_answers, 3))


def predict_batch(engine: Engine[Any], X: Any) -> tuple[Floats, list[Any]]:
    """Return each row's answers, and the classes. Each thread works in scratch of its own."""
    with engine.lock:
        batch, n_outputs = Batch(X, engine.vocabulary, engine.habits()), engine.tables.n_outputs
        answers = np.zeros((batch.n_rows, n_outputs))

        def predict_part(start: int, stop: int) -> None:
            tables, rows = engine.tables.reader(), _new_rows(batch, n_outputs, stop - start)
            for first in range(start, stop, rows.height):
                n = min(rows.height, stop - first)
                batch.copy_into(rows, np.arange(first, first + n))
                engine.run(tables.address, rows.address, n, PREDICT)
                answers[first : first + n] = rows.answers[:n, :n_outputs]

        n_threads = min(numba.config.NUMBA_NUM_THREADS, batch.n_rows // _ROWS_PER_THREAD)
        if n_threads < 2:
            predict_part(0, batch.n_rows)
        else:
            n_parts = max(n_threads, batch.n_rows // (4 * _MOST_ROWS))
            cuts = np.linspace(0, batch.n_rows, n_parts + 1, dtype=int).tolist()
            with ThreadPoolExecutor(n_threads) as pool:
                list(pool.map(predict_part, cuts[:-1], cuts[1:]))
        return answers, list(engine.classes)


def new_labels(engine: Engine[Any], labels: Iterable[Any]) -> list[Any]:
    """Return the labels that the engine has not met, in order of arrival."""
    return [label for label in dict.fromkeys(labels) if label not in engine.classes]


def check_batch(engine: Engine[Any], X: Any, y: Any, w: Floats) -> tuple[Batch, int]:
    """Refuse a batch if any row would be. Return it, and how many answers its last row has."""
    if engine.is_binary or engine.target_range:
        frames.read_each(engine.check_target, y)
    learned, labels = w > 0, []
    with engine.lock:
        batch = Batch(X, engine.vocabulary, engine.habits(), learned)
        if engine.is_classifier:
            labels = new_labels(engine, itertools.compress(y, learned.tolist()))
        engine.check_room(batch.count_unknown(), labels)
        return batch, len(engine.classes) + len(labels) if engine.is_classifier else 1


class _Lesson:
    """A batch that has passed every check, learned piece by piece."""

    def __init__(self, engine: Engine[Any], X: Any, y: Any, w: Floats, keeps_answers: bool) -> None:
        self.engine, self.targets, self.weights, self.learned = engine, y, w, w > 0
        self.batch, n_answers = check_batch(engine, X, y, w)
        self.answers = np.zeros((self.batch.n_rows, n_answers if keeps_answers else 0))

    def learn_from(self, start: int) -> int:
        """Learn the next piece, and return the row that it stopped before."""
        engine, batch = self.engine, self.batch
        with engine.lock:
            self.rows = _new_rows(batch, engine.tables.outputs, batch.n_rows - start)
            stop = min(start + self.rows.height, batch.n_rows)
            while start < stop:
                novel = self._first_novel(slice(start, stop))
                self._run(slice(start, novel), PREDICT | LEARN, is_answer=True)
                if novel < stop:
                    self._learn_novel(novel)
                start = novel + 1
            return stop

    def _first_novel(self, part: slice) -> int:
        """Return the first row that brings a new feature or class, or else the part's end."""
        rows = part.start + np.flatnonzero(self.learned[part])
        novel = self.batch.first_novel(rows)
        if self.engine.is_classifier:
            is_new = (self.targets[row] not in self.engine.classes for row in rows[:novel].tolist())
            novel = next(itertools.compress(itertools.count(), is_new), novel)
        return int(rows[novel] if novel < len(rows) else part.stop)

    def _learn_novel(self, row: int) -> None:
        engine, batch, part = self.engine, self.batch, slice(row, row + 1)
        self._run(part, PREDICT, is_answer=True)
        engine.admit(
            *batch.introduce(row),
            new_labels(engine, self.targets[part]) if engine.is_classifier else [],
        )
        if self.rows.n_answers < engine.tables.outputs:
            self.rows = self.rows.resized(n_answers=engine.tables.outputs)
        self._run(part, PREDICT | LEARN, is_answer=False)

    def _encoded_targets(self, part: slice) -> Floats:
        if not self.engine.is_classifier:
            return np.asarray(self.targets[part])
        index = self.engine.classes.get
        return np.array([index(label, -1) for label in self.targets[part]], dtype=np.float64)

    def _run(self, part: slice, mode: int, is_answer: bool) -> None:
        engine, rows, n = self.engine, self.rows, part.stop - part.start
        if not n:
            return
        self.batch.copy_into(rows, np.arange(part.start, part.stop))
        rows.targets[:n], rows.weights[:n] = self._encoded_targets(part), self.weights[part]
        engine.primed = None
        engine.run(engine.address, rows.address, n, mode)
        if is_answer:
            n_answers = min(engine.tables.n_outputs, self.answers.shape[1])
            self.answers[part, :n_answers] = rows.answers[:n, :n_answers]


def learn_batch(
    engine: Engine[Any], X: Any, y: Any, w: Floats, progress: Progress, keeps_answers: bool
) -> tuple[Floats, list[Any]]:
    """Test, then train, on each row. Return the answers, if kept, and the classes."""
    lesson = _Lesson(engine, X, y, w, keeps_answers)
    learn_in_chunks(lesson.learn_from, lesson.batch.n_rows, progress)
    return lesson.answers, list(engine.classes)[: lesson.answers.shape[1]]
