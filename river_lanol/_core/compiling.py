"""How a function is handed to Numba. Nothing compiles at import."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _fingerprint() -> int:
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


_FINGERPRINT = _fingerprint()


def kernel(function: Function) -> Function:
    """Let compiled code call `function`. It is compiled once for each set of argument types."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def entry(function: Function) -> Function:
    """Compile `function` for calls from Python, without the GIL, and cache it where possible."""
    # Numba's cache watches only the entry's own file. A stale callee would misread the tables,
    # so the cache file's name carries a hash of the whole package.
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


class Direct:
    """A class attribute that becomes an entry's machine code on first use.

    The entry takes only integers. Skipping Numba's dispatch on their types saves a twentieth of
    the time of a row.
    """

    def __init__(self, function: Any) -> None:
        self.function = function

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: object, owner: type) -> Any:
        compiled = self.function.compile((numba.int64,) * self.function.__code__.co_argcount)
        setattr(self.owner, self.name, compiled)
        return compiled
