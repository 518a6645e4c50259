"""How a function is handed to Numba. Nothing compiles at import."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core.ccallback import CFunc
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, lower_builtin

from river_lanol._runtime.caching import Cache, watch
from river_lanol._runtime.calls import declare

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_STAGE_ARGUMENTS = (numba.int64,) * 3
_kept_alive: list[Any] = []  # a table of addresses may outlive the stage that gave one


_compilers: list[Any] = []  # for entries and for kernels; chosen under Numba's lock


def _sum_of_capped(n: int) -> int:
    total = 0
    for i in range(n):
        total += min(int(i), 2)
    return total


def _chosen_compilers() -> list[Any]:
    """Return our short pipeline, if it gets a trial right with this Numba, or else Numba's own."""
    if not _compilers:
        try:
            from river_lanol._runtime import pipeline

            _compilers[:] = pipeline.EntryCompiler, pipeline.KernelCompiler
            trial = numba.njit(pipeline_class=_entry_compiler, **_OPTIONS)(lambda n: _trial(n))
            if trial(5) != _sum_of_capped(5):
                raise ArithmeticError("a wrong sum")
        except Exception as error:
            _compilers[:] = Compiler, Compiler
            logging.getLogger("river_lanol").info("Using Numba's slower pipeline: %r", error)
    return _compilers


def _entry_compiler(*arguments: Any) -> Any:
    return _chosen_compilers()[0](*arguments)


def _kernel_compiler(*arguments: Any) -> Any:
    return _chosen_compilers()[1](*arguments)


def _widened(given: Any, annotation: Any) -> Any:
    """Return the type at which a kernel takes an argument."""
    given = types.unliteral(given)
    if annotation is float and isinstance(given, types.Number):
        return types.float64
    return types.int64 if annotation is int and isinstance(given, types.Integer) else given


def kernel(function: Function) -> Function:
    """Let compiled code call `function`, with positional arguments.

    It is compiled once for each set of their types. An `int` or a `float` always has 64 bits.
    """
    watch(function)

    @functools.cache
    def compiled(kinds: tuple[Any, ...]) -> Any:
        options = {"no_cpython_wrapper": True, "no_rewrites": True, **_OPTIONS}
        dispatcher = numba.njit([kinds], pipeline_class=_kernel_compiler, **options)(function)
        return dispatcher.overloads[kinds]

    def signature_of(args: tuple[Any, ...]) -> Any:
        annotations = map(function.__annotations__.get, function.__code__.co_varnames)
        return compiled(tuple(map(_widened, args, annotations))).signature

    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs(getattr(result.library, "with_callees", [result.library]))
        return context.call_internal(builder, result.fndesc, signature, args)

    declare(function, signature_of)
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


_trial = kernel(_sum_of_capped)


def entry(function: Function) -> Function:
    """Compile `function` for calls from Python, without the GIL, and cache it where possible."""
    dispatcher = numba.njit(nogil=True, pipeline_class=_entry_compiler, **_OPTIONS)(function)
    dispatcher._cache = Cache(function)
    return cast(Function, dispatcher)


def stage(function: Callable[[int, int, int], None]) -> Callable[[], int]:
    """Turn a function of three integers into one that gives the address of its machine code.

    The first call compiles it, or loads it from the cache. Kernels run it with `call_stage`. An
    exception cannot leave a stage: it ends the stage and goes to `sys.unraisablehook`.
    """
    return c_function(function, numba.void)


def c_function(function: Callable[[int, int, int], Any], returned: Any) -> Callable[[], int]:
    # What `numba.cfunc` builds, but that would compile at once and with Numba's own cache.
    compiler: Any = _entry_compiler
    callback: Any = CFunc(function, (_STAGE_ARGUMENTS, returned), {}, _OPTIONS, compiler)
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

    The entry takes only integers, so Numba's dispatch on their types can be skipped.
    """

    def __init__(self, function: Any) -> None:
        self.function = function

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: object, owner: type) -> Any:
        n_arguments = self.function.py_func.__code__.co_argcount
        compiled = self.function.compile((numba.int64,) * n_arguments)
        setattr(self.owner, self.name, compiled)
        return compiled
