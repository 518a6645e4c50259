"""Holding signal handlers back while a model is between two sound states."""

import _signal  # the module `signal` wraps these functions in enums, at more than a row's cost
import contextlib
import ctypes
import os
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

_NUMBERS = [number for number in sorted(_signal.valid_signals()) if number < 32]
_Action = ctypes.c_char * 256  # room for any system's `struct sigaction`, which is not looked into
_sigaction = ctypes.PyDLL(None).sigaction if os.name == "posix" else None
_get_in_c = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_in_c = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)


def _replace_handler(number: int, handler: Callable[..., Any]) -> None:
    """Replace Python's handler, and keep the one in C, where polars and others put their own."""
    if _sigaction:  # which, unlike Python's functions, also keeps the handler's flags
        _sigaction(number, None, action := _Action())
        _signal.signal(number, handler)
        _sigaction(number, action, None)
    else:
        in_c = _get_in_c(number)
        _signal.signal(number, handler)
        _set_in_c(number, in_c)


class uninterrupted(contextlib.ContextDecorator):
    """Run Python's signal handlers, Ctrl-C's among them, only once the block has ended."""

    is_holding = False

    def __enter__(self) -> None:
        self.handlers: dict[int, Any] = {}
        self.held: dict[int, FrameType | None] = {}
        for number, handler in zip(_NUMBERS, map(_signal.getsignal, _NUMBERS)):
            if callable(handler) and not _is_held(handler):
                self.handlers[number] = handler
                try:
                    _replace_handler(number, self._receive)
                except ValueError:  # this is not the main thread, where handlers run
                    self.handlers.clear()
                    break
        self.is_holding = True

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self.is_holding:
            self.held[number] = frame
        else:
            self.handlers[number](number, frame)

    def __exit__(self, *error: object) -> None:
        try:
            for number, handler in self.handlers.items():
                _replace_handler(number, handler)
        finally:
            self.is_holding = False
            while self.held:
                self._receive(*self.held.popitem())

    def _recreate_cm(self) -> Self:
        return type(self)()


def _is_held(handler: Any) -> bool:
    owner = getattr(handler, "__self__", None)
    return type(owner) is uninterrupted and owner.is_holding
