"""Short vectors held in SIMD registers, for kernels.

A table whose last axis is a constant gives such a vector when that index is left out, as NumPy
would give a row. Lanes are floats or uint16. Vectors take `+ - * /`, `abs`, an index, and the
functions below. A scalar operand is cast to the vector's type. Numba would leave loops this short
scalar.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from river_lanol._runtime.calls import native, teach
from river_lanol._runtime.compiling import kernel

Vector = Any
_INDEX = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{dtype}x{count}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    """Emit `value` as a vector of type `lanes`, from a scalar or a vector of either precision."""
    vector = context.get_value_type(lanes)
    if given == lanes:
        return value
    if isinstance(given, Lanes):
        return (builder.fpext if lanes.dtype == types.float64 else builder.fptrunc)(value, vector)
    scalar = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(vector(ir.Undefined), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, lanes.count)(None))


def _first_vector(*args: Any) -> Any:
    vectors = [arg for arg in args if isinstance(arg, Lanes)]
    return vectors[0] if len({vector.count for vector in vectors}) == 1 else None


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = sig.return_type
        return emit(builder, *(spread(context, builder, *a, lanes) for a in zip(args, sig.args)))

    binary = [(Lanes, Lanes), (Lanes, types.Number), (Lanes, types.Boolean), (types.Number, Lanes)]
    teach(function, [(Lanes,)] if arity == 1 else list(binary), _first_vector, lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        kind = vector.type
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        declared = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind]), full_name
        )
        return builder.call(declared, [vector])

    return emit


def _is_integer(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        # No fused multiply-add: where LLVM fuses differs between fresh and cached code, and a
        # resumed model would then differ in its last bits.
        return getattr(builder, name if _is_integer(a) else "f" + name)(a, b)

    return emit


def _compare(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return (builder.icmp_unsigned if _is_integer(a) else builder.fcmp_ordered)(comparison, a, b)


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(_compare(builder, comparison, a, b), a, b)


def _fold(function: Any, emit: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vector, count = args[0], sig.args[0].count
        while count > 1:
            count //= 2
            halves = (list(range(start, start + count)) for start in (0, count))
            masks = (ir.VectorType(_INDEX, count)(half) for half in halves)
            vector = emit(builder, *(builder.shuffle_vector(vector, vector, m) for m in masks))
        return builder.extract_element(vector, _INDEX(0))

    teach(function, [(Lanes,)], lambda lanes: lanes.dtype, lower)
    teach(function, [(types.Float,)], lambda scalar: scalar, lambda c, b, sig, args: args[0])


total = native("total")  # the sum of the lanes, whose count is a power of two; a float's own value
least = native("least")  # the smallest lane
greatest = native("greatest")
minimum = native("minimum")  # lane by lane; the second operand where either is NaN
maximum = native("maximum")
above = native("above")  # 1 where the first operand is greater, else 0
filled = native("filled")  # the second operand as a vector like the first
sqrt = native("sqrt")
scaled = native("scaled")  # uint16 lanes times a fraction given in 65536ths
_floor = native("_floor")
_from_bits = native("_from_bits")
_to_bits = native("_to_bits")


def _integers(vector: Any) -> Any:
    return ir.VectorType(_INDEX, vector.type.count)


def _absolute(builder: Any, vector: Any) -> Any:
    if _is_integer(vector):  # of a difference that wrapped around
        is_negative = builder.icmp_signed("<", vector, vector.type(None))
        return builder.select(is_negative, builder.sub(vector.type(None), vector), vector)
    return _llvm("fabs")(builder, vector)


def _above(builder: Any, a: Any, b: Any) -> Any:
    return (builder.zext if _is_integer(a) else builder.uitofp)(
        _compare(builder, ">", a, b), a.type
    )


def _scaled(builder: Any, a: Any, b: Any) -> Any:
    wide = _integers(a)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.trunc(builder.lshr(product, wide([16] * wide.count)), a.type)


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _lanewise(getattr(operator, _prefix + _name), 2, _arithmetic(_name[-3:]))
_lanewise(abs, 1, _absolute)
_lanewise(sqrt, 1, _llvm("sqrt"))
_lanewise(_floor, 1, _llvm("floor"))
_lanewise(minimum, 2, _pick("<"))
_lanewise(maximum, 2, _pick(">"))
_lanewise(above, 2, _above)
_lanewise(filled, 2, lambda build, like, value: value)
_lanewise(scaled, 2, _scaled)
_lanewise(_from_bits, 1, lambda build, a: build.bitcast(build.fptosi(a, _integers(a)), a.type))
_lanewise(_to_bits, 1, lambda build, a: build.sitofp(build.bitcast(a, _integers(a)), a.type))
_fold(total, _arithmetic("add"))
_fold(least, _pick("<"))
_fold(greatest, _pick(">"))
teach(
    operator.getitem,
    [(Lanes, types.Integer)],
    lambda lanes, index: lanes.dtype,
    lambda context, builder, sig, args: builder.extract_element(*args),
)


def _scramble(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    word = ir.IntType(64)
    code = context.cast(builder, args[0], sig.args[0], types.int64)
    state = builder.mul(code, word(0x9E3779B97F4A7C15 - 2**64))
    value = context.cast(builder, args[1], sig.args[1], types.float64)
    state = builder.xor(state, builder.bitcast(value, word))
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's finaliser
        state = builder.xor(state, builder.lshr(state, word(31)))
        state = builder.mul(state, word(factor - 2**64))
    return builder.lshr(state, word(24))


scramble = native("scramble")  # a 40-bit hash of an integer and a number
teach(scramble, [(types.Integer, types.Number)], lambda code, value: types.int64, _scramble)

lowest_bit = native("lowest_bit")  # the place of an integer's lowest 1
teach(
    lowest_bit,
    [(types.Integer,)],
    lambda word: word,
    lambda context, builder, sig, args: builder.cttz(args[0], cgutils.true_bit),
)

positive_bits = native("positive_bits")  # a 1 for each lane that is above 0, of up to 64
teach(
    positive_bits,
    [(Lanes,)],
    lambda lanes: types.int64,
    lambda context, builder, sig, args: builder.zext(
        builder.bitcast(
            _compare(builder, ">", args[0], args[0].type(None)), ir.IntType(sig.args[0].count)
        ),
        ir.IntType(64),
    ),
)

_MANTISSA = 2.0**23
_LN2 = 0.6931471805599453


@kernel
def exp(x: Vector) -> Vector:
    """Return e**x for float32 lanes, to five digits, with x held within ±60."""
    x = minimum(maximum(x, -60.0), 60.0)
    whole = _floor(x * (1 / _LN2) + 0.5)
    r = x - whole * _LN2
    series = 1.0 + r * (1.0 + r * (0.5 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    return series * _from_bits((whole + 127.0) * _MANTISSA)


@kernel
def log(x: Vector) -> Vector:
    """Return ln x for positive float32 lanes, to five decimals."""
    whole = _floor(_to_bits(x) * (1 / _MANTISSA) - 126.5)
    mantissa = x * _from_bits((127.0 - whole) * _MANTISSA)
    t = (mantissa - 1.0) / (mantissa + 1.0)
    return whole * _LN2 + t * (2.0 + t * t * (2 / 3 + t * t * 0.4))
