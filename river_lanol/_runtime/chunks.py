"""Long batches in pieces, with progress and a clean stop on Ctrl-C."""

import _signal
import contextlib
import sys
import threading
from collections.abc import Callable
from typing import Self

Progress = bool | Callable[[int, int], object] | None


def _print_progress(done: int, n_rows: int) -> None:
    print(f"\r{done:,} of {n_rows:,} rows", end="\n" if done == n_rows else "", file=sys.stderr)


class uninterrupted(contextlib.ContextDecorator):
    """Hold Ctrl-C back until the block has ended."""

    def __enter__(self) -> None:
        self.interrupts: list[int] | None = None
        # The module `signal` wraps these in enums, at more than the cost of a row.
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
            self.interrupts = held = []
            _signal.signal(_signal.SIGINT, lambda number, frame: held.append(number))

    def __exit__(self, *error: object) -> None:
        if self.interrupts is not None:
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)
            if self.interrupts:
                raise KeyboardInterrupt

    def _recreate_cm(self) -> Self:
        return type(self)()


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
