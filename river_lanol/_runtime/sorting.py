"""Sorting the lanes of a vector without a branch, and the bits of a float.

A *key* is a positive float32 whose last ten bits say where it came from, so that one sort orders
both the values and their places.
"""

from typing import Any

from llvmlite import ir
from numba import types

from river_lanol._runtime.calls import native, teach
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.lanes import Lanes, Vector, minimum, spread

_INDEX = ir.IntType(32)
_PLACE_BITS = 1023

floats = native("floats")  # unsigned lanes as float32
keyed = native("keyed")  # (values, k): lane i is marked with the place k * lanes + i
flipped = native("flipped")  # the lanes in reverse
ascending = native("ascending")
_merged = native("_merged")  # `ascending`, of lanes that rise and then fall
bits_of = native("bits_of")  # a float64 as an int64
from_bits = native("from_bits")


def _shuffled(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, len(lanes))(lanes))


def _bitonic(builder: Any, vector: Any, run: int) -> Any:
    """Emit Batcher's sorting network, from the stage that makes sorted runs of `run` lanes."""
    lanes = range(count := vector.type.count)
    while run <= count:
        for apart in (run >> k for k in range(1, run.bit_length())):
            other = _shuffled(builder, vector, vector, [i ^ apart for i in lanes])
            low, high = (
                builder.select(builder.fcmp_ordered(sign, vector, other), vector, other)
                for sign in "<>"
            )
            picks = [i + count * (bool(i & apart) != bool(i & run)) for i in lanes]
            vector = _shuffled(builder, low, high, picks)
        run *= 2
    return vector


def _keyed(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    count = sig.args[0].count
    words = ir.VectorType(_INDEX, count)
    block = spread(context, builder, args[1], sig.args[1], Lanes(types.int32, count))
    places = builder.add(builder.mul(block, words([count] * count)), words(list(range(count))))
    kept = builder.and_(builder.bitcast(args[0], words), words([~_PLACE_BITS] * count))
    return builder.bitcast(builder.or_(kept, places), args[0].type)


def _cast(instruction: str) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(sig.return_type))

    return emit


for _function, _emit in (
    (flipped, lambda build, v: _shuffled(build, v, v, list(range(v.type.count))[::-1])),
    (ascending, lambda build, v: _bitonic(build, v, 2)),
    (_merged, lambda build, v: _bitonic(build, v, v.type.count)),
):
    teach(_function, [(Lanes,)], lambda v: v, lambda c, b, sig, args, emit=_emit: emit(b, *args))
teach(keyed, [(Lanes, types.Integer)], lambda lanes, block: lanes, _keyed)
teach(floats, [(Lanes,)], lambda lanes: Lanes(types.float32, lanes.count), _cast("uitofp"))
teach(bits_of, [(types.Float,)], lambda value: types.int64, _cast("bitcast"))
teach(from_bits, [(types.Integer,)], lambda bits: types.float64, _cast("bitcast"))


@kernel
def smallest(a: Vector, b: Vector) -> Vector:
    """Return the lesser half of the lanes of two vectors, in order."""
    return _merged(minimum(ascending(a), flipped(ascending(b))))


@kernel
def place_of(key: float) -> int:
    return bits_of(key) >> 29 & _PLACE_BITS  # type: ignore[no-any-return]
