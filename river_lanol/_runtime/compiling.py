"""How a function is handed to Numba. Nothing compiles at import."""

import zlib
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _fingerprint() -> int:
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


_FINGERPRINT = _fingerprint()


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code, which runs only as part of an entry.

    Numba would also optimise each kernel and make machine code of it alone, which is a quarter of
    a cold start. Should Numba rename these steps, it will merely take them again.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Without machine code there is nowhere to put an environment, and no kernel needs one.
        return SimpleNamespace(set_env=lambda *args: None) if self._finalized else self._codegen


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def kernel(function: Function) -> Function:
    """Let compiled code call `function`. It is compiled once for each set of argument types."""
    register = register_jitable(pipeline_class=_KernelCompiler, no_rewrites=True, **_OPTIONS)
    return cast(Function, register(function))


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
