"""Long batches in pieces, with progress and a clean stop on Ctrl-C."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator

Progress = bool | Callable[[int, int], object] | None


def _print_progress(done: int, n_rows: int) -> None:
    print(f"\r{done:,} of {n_rows:,} rows", end="\n" if done == n_rows else "", file=sys.stderr)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block has ended."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    interrupts: list[int] = []
    try:
        signal.signal(signal.SIGINT, lambda number, frame: interrupts.append(number))
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupts:
        raise KeyboardInterrupt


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
