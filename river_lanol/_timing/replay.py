"""A batch as a list of questions and labels, for the estimators that are not an engine."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from river_lanol._inputs import frames, schedule
from river_lanol._runtime.chunks import Progress, learn_in_chunks
from river_lanol._timing.ids import Id, named

_CHUNK = 100  # labels


class Lesson(NamedTuple):
    rows: NDArray[np.int64]  # by event
    is_label: NDArray[np.bool_]
    targets: Any  # by row
    weights: frames.Floats
    progress: Progress = None

    def timed(self, frame: frames.Frame, delay: schedule.Delay, moment: schedule.Moment) -> Self:
        """Return a back-test, in which a question comes before each label."""
        rows, is_label = schedule.events(frame, delay, moment, self.targets)
        return self._replace(rows=rows, is_label=is_label)


def questions(n_rows: int) -> Lesson:
    return Lesson(np.arange(n_rows), np.zeros(n_rows, bool), np.zeros(n_rows), np.zeros(n_rows))


def labels(targets: Any, w: Any, progress: Progress) -> Lesson:
    n = len(targets)
    return Lesson(np.arange(n), np.ones(n, bool), targets, frames.read_weights(w, n), progress)


def play(
    lesson: Lesson,
    xs: Sequence[dict[Any, Any]],
    ids: Sequence[Id],
    ask: Callable[..., Any],
    learn: Callable[..., None],
) -> list[Any]:
    """Call `ask` or `learn` for each event, as River would, and return the answers by row."""
    events = zip(lesson.rows.tolist(), lesson.is_label.tolist())
    targets, weights = frames.read_values(lesson.targets), lesson.weights.tolist()
    answers: list[Any] = [None] * len(xs)

    def play_from(n_learned: int) -> int:
        stop = min(n_learned + _CHUNK, len(xs))
        for i, is_label in events:
            keywords = named(ids[i])
            try:
                if not is_label:
                    answers[i] = ask(dict(xs[i]), **keywords)
                elif weights[i] > 0.0:
                    keywords |= {} if weights[i] == 1.0 else {"w": weights[i]}
                    learn(xs[i], targets[i], **keywords)
            except Exception as error:
                error.add_note(f"Row {i} of the batch failed, after {n_learned} were learned.")
                raise
            if (n_learned := n_learned + is_label) == stop:
                break
        return stop

    if lesson.is_label.any():
        learn_in_chunks(play_from, len(xs), lesson.progress)
    else:
        play_from(0)
    return answers
