"""Functions that Numba emits in place, and a typing context that works out each call once."""

import copy
import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

_WORD = ir.IntType(64)


def declare(function: Any, signature_of: Callable[[tuple[Any, ...]], Any]) -> None:
    """Tell Numba the signature of `function`, or None, for the types of its arguments."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: tuple[Any, ...], kwargs: Any) -> Any:
            return signature_of(args)

    infer_global(function, types.Function(Typing))


def teach(
    function: Any, patterns: list[tuple[Any, ...]], result: Callable[..., Any], emit: Any
) -> None:
    """Teach Numba `function` on arguments that match a pattern of type classes."""

    def signature_of(args: tuple[Any, ...]) -> Any:
        if any(len(p) == len(args) and all(map(isinstance, args, p)) for p in patterns):
            returned = result(*args)
            return None if returned is None else signature(returned, *args)
        return None

    declare(function, signature_of)
    for pattern in patterns:
        lower_builtin(function, *pattern)(emit)


def native(name: str) -> Callable[..., Any]:
    """Return a function that is yet to be taught."""

    def function(*args: Any) -> Any:
        raise TypeError(f"{name} runs only inside a kernel.")

    function.__name__ = function.__qualname__ = name
    return function


def _extreme(beats: Any) -> Any:
    """Return Python's `min` or `max` of two numbers, which is the first where either is NaN."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        kind = sig.return_type
        first, second = (context.cast(builder, *each, kind) for each in zip(args, sig.args))
        compare = context.get_function(beats, types.boolean(kind, kind))
        return builder.select(compare(builder, (second, first)), second, first)

    function = native(beats.__name__)
    pairs = list(itertools.product((types.Number, types.Boolean), repeat=2))
    teach(function, pairs, cpu_target.typing_context.unify_types, emit)
    return function


_whole = native("int")
teach(
    _whole,
    [(types.Number,), (types.Boolean,)],
    lambda number: types.int64,
    lambda context, builder, sig, args: context.cast(builder, args[0], sig.args[0], types.int64),
)


class _Steps(types.SimpleIteratorType):  # type: ignore[misc]
    """A `range` that is only looped over: a pointer to its next value, its stop and its step."""


@register_model(_Steps)
class _StepsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.ArrayType(_WORD, 3).as_pointer())


def _first_step(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    given = [context.cast(builder, *each, types.int64) for each in zip(args, sig.args)]
    start, stop, step, *_ = [_WORD(0)] * (len(given) == 1) + given + [_WORD(1)]
    return cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [start, stop, step]))


@lower_builtin("iternext", _Steps)  # type: ignore[untyped-decorator]
def _next_step(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    state = builder.load(args[0])
    value, stop, step = cgutils.unpack_tuple(builder, state)
    builder.store(builder.insert_value(state, builder.add(value, step, flags=["nsw"]), 0), args[0])
    sides = (builder.icmp_signed(side, value, stop) for side in "<>")
    goes_on = builder.select(builder.icmp_signed(">", step, _WORD(0)), *sides)
    return cgutils.make_anonymous_struct(builder, [value, goes_on])


_range = native("range")
teach(
    _range,
    [(types.Integer,) * n for n in (1, 2, 3)],
    lambda *args: _Steps("steps", types.int64),
    _first_step,
)
lower_builtin("getiter", _Steps)(lambda context, builder, sig, args: args[0])

# Numba would compile each of these as a function of its own, for each set of types.
_INLINE = {
    id(min): _extreme(operator.lt),
    id(max): _extreme(operator.gt),
    id(int): _whole,
    id(range): _range,
}


@functools.cache
def quickened(context: Any) -> Any:
    """Return a twin of Numba's typing context. Other users of Numba keep the original."""

    @functools.cache
    def signature_of(function: Any, args: tuple[Any, ...]) -> Any:
        return context.resolve_function_type(function, args, {})

    twin = copy.copy(context)
    twin.resolve_value_type = lambda value: context.resolve_value_type(
        _INLINE.get(id(value), value)
    )
    twin.resolve_function_type = lambda function, args, kwargs: (
        context.resolve_function_type(function, args, kwargs)
        if kwargs
        else signature_of(function, tuple(args))
    )
    twin.resolve_getattr = functools.cache(context.resolve_getattr)
    return twin
