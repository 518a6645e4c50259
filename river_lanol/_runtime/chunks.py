"""Long batches in pieces, with progress and a clean stop on Ctrl-C."""

import sys
from collections.abc import Callable

from river_lanol._runtime.signals import uninterrupted

Progress = bool | Callable[[int, int], object] | None


def _print_progress(done: int, n_rows: int) -> None:
    print(f"\r{done:,} of {n_rows:,} rows", end="\n" if done == n_rows else "", file=sys.stderr)


def learn_in_chunks(learn_from: Callable[[int], int], n_rows: int, progress: Progress) -> None:
    """Call `learn_from(start)`, which returns the row it stopped before, until all are learned.

    Ctrl-C waits for the end of a piece, and the KeyboardInterrupt's `rows_learned` then says
    where to go on from.
    """
    report = _print_progress if progress is True else progress
    if report and not callable(report):
        raise TypeError(f"progress must be True or a function of (done, total), not {report!r}.")
    done = 0
    try:
        while done < n_rows:
            with uninterrupted():
                done = learn_from(done)
            if report:
                report(done, n_rows)
    except KeyboardInterrupt as stop:
        stop.add_note(f"The first {done:,} of {n_rows:,} rows were learned, and no others.")
        stop.rows_learned = done  # type: ignore[attr-defined]
        raise
