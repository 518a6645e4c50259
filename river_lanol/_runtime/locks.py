"""Locks for models, which survive signal handlers and `os.fork`."""

import inspect
import os
import threading
import time
import weakref
from _thread import RLock

import numba

_TURN = 0.05  # seconds to wait for one lock while holding others
_PATIENCE = 60.0  # seconds; enough for a thread that compiles kernels under its lock

_locks: weakref.WeakSet[RLock] = weakref.WeakSet()
_registry = threading.RLock()
_held: list[RLock] = []  # across a fork, under `_registry`


def new_lock() -> RLock:
    """Return a re-entrant lock, so that a signal handler can save the model that it guards.

    A fork waits until no other thread holds it. The child gets a whole model and a free lock.
    """
    lock = threading.RLock()
    with _registry:
        _locks.add(lock)
    return lock


def check_is_between_rows(lock: RLock) -> None:
    """Refuse to save a model whose parts learn one by one in Python, from within its own call."""
    if lock._is_owned():  # type: ignore[attr-defined]
        raise RuntimeError(
            "This model is half way through a row, as when a signal handler interrupts it, so it "
            "was not saved. Have the handler set a flag, and save between two rows."
        )


def n_parallel_threads() -> int:
    """Return how many threads may share a frame.

    Under gevent or eventlet they would be greenlets, which gain nothing. And while one waited,
    another could pass a lock from before the patch, to which all greenlets are one thread.
    """
    return int(numba.config.NUMBA_NUM_THREADS) if inspect.isbuiltin(threading.get_ident) else 1


def _hold_all() -> None:
    # Models nest in any order, so a wait may be a deadlock: let go, and take that lock first.
    deadline = time.monotonic() + _PATIENCE
    busy: list[RLock] = []
    while True:
        # Before the registry, which their owners may need in order to finish.
        first = [lock for lock in busy if lock.acquire(timeout=_TURN)]
        _registry.acquire()
        _held.extend(first)
        refused: list[RLock] = []
        for lock in list(_locks):
            (_held if lock.acquire(blocking=False) else refused).append(lock)
        if not refused or time.monotonic() > deadline:
            return
        busy = list(dict.fromkeys(refused + busy))
        _release_all()


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


def _free_in_child() -> None:
    for lock in set(_locks) - set(_held):  # its owner outlasted our patience, and is gone
        lock._at_fork_reinit()  # type: ignore[attr-defined]
    _release_all()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_all, after_in_parent=_release_all, after_in_child=_free_in_child
    )
