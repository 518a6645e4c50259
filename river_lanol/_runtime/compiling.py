"""How a function is handed to Numba. Nothing compiles at import."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, register_jitable

from river_lanol._runtime.caching import Cache, watch

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_STAGE_ARGUMENTS = (numba.int64,) * 3
_kept_alive: list[Any] = []  # a table of addresses may outlive the stage that gave one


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
    watch(function)
    register = register_jitable(pipeline_class=_KernelCompiler, no_rewrites=True, **_OPTIONS)
    return cast(Function, register(function))


def _entry(function: Function, releases_gil: bool) -> Function:
    dispatcher = numba.njit(nogil=releases_gil, **_OPTIONS)(function)
    dispatcher._cache = Cache(function)
    return cast(Function, dispatcher)


def entry(function: Function) -> Function:
    """Compile `function` for calls from Python, without the GIL, and cache it where possible."""
    return _entry(function, releases_gil=True)


def entry_with_gil(function: Function) -> Function:
    """Do as `entry`, for a function that reads Python's objects."""
    return _entry(function, releases_gil=False)


def stage(function: Callable[[int, int, int], None]) -> Callable[[], int]:
    """Turn a function of three integers into one that gives the address of its machine code.

    The first call compiles it, or loads it from the cache. Kernels run it with `call_stage`. An
    exception cannot leave a stage: it ends the stage and goes to `sys.unraisablehook`.
    """
    # What `numba.cfunc` builds, but that would compile at once and with Numba's own cache.
    callback = cast(Any, CFunc(function, (_STAGE_ARGUMENTS, numba.void), {}, _OPTIONS))
    callback._cache = Cache(function)

    def address() -> int:
        if callback.address is None:
            with global_compiler_lock:
                if callback.address is None:
                    callback.compile()
                    _kept_alive.append(callback)
        return int(callback.address)

    return address


def _call_stage(typing_context: Any, address: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Numba's C functions return None as a pointer.
        returned = context.get_value_type(numba.void)
        pointer = ir.FunctionType(returned, [arg.type for arg in args[1:]]).as_pointer()
        builder.call(builder.inttoptr(args[0], pointer), args[1:])
        return context.get_dummy_value()

    return numba.void(numba.int64, *_STAGE_ARGUMENTS), emit


call_stage: Callable[[int, int, int, int], None] = intrinsic(_call_stage)


class Direct:
    """A class attribute that becomes an entry's machine code on first use.

    The entry takes only integers and floats. Skipping Numba's dispatch on their types saves a
    twentieth of the time of a row.
    """

    def __init__(self, function: Any) -> None:
        self.function = function

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: object, owner: type) -> Any:
        *kinds, _ = self.function.py_func.__annotations__.values()
        compiled = self.function.compile(
            tuple(map({int: numba.int64, float: numba.float64}.get, kinds))
        )
        setattr(self.owner, self.name, compiled)
        return compiled
