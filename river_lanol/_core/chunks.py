"""Long batches in pieces, with progress and a clean stop on Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Callable

Progress = bool | Callable[[int, int], object] | None


def _print_progress(done: int, n_rows: int) -> None:
    print(f"\r{done:,} of {n_rows:,} rows", end="\n" if done == n_rows else "", file=sys.stderr)


def learn_in_chunks(learn_from: Callable[[int], int], n_rows: int, progress: Progress) -> None:
    """Call `learn_from(start)`, which returns the row it stopped before, until all are learned.

    Ctrl-C waits for the end of a piece, and the KeyboardInterrupt's `rows_learned` then says
    where to go on from.
    """
    report = _print_progress if progress is True else progress
    interrupted = threading.Event()
    defers = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    done = 0
    try:
        if defers:
            signal.signal(signal.SIGINT, lambda *_: interrupted.set())
        while done < n_rows:
            done = learn_from(done)
            if report:
                report(done, n_rows)
            if interrupted.is_set():
                raise KeyboardInterrupt
    except KeyboardInterrupt as stop:
        stop.add_note(f"The first {done:,} of {n_rows:,} rows were learned, and no others.")
        stop.rows_learned = done  # type: ignore[attr-defined]
        raise
    finally:
        if defers:
            signal.signal(signal.SIGINT, signal.default_int_handler)
