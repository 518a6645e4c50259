"""Python's objects in a kernel, by their `id`, through CPython's C interface.

Only a `method` may call these, since it holds the GIL. A reference is borrowed, unless the name of
the function says that it is new.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD, _INT = ir.IntType(64), ir.IntType(32)
_OBJECT = ir.IntType(8).as_pointer()
_HEAD = object.__basicsize__  # bytes, of which the type takes the last 8
_PAST_HASH = _HEAD + 8  # where datetime.h has a date's `hastzinfo`, and a timedelta's three ints
_ZONE = _PAST_HASH + 16  # a datetime's `tzinfo`, if it has one
_SUBTRACT = 36  # Py_nb_subtract


def _call(builder: Any, name: str, returned: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returned, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _intrinsic(lower: Any, returned: Any, kinds: Sequence[Any]) -> Any:
    typed = returned(*kinds), lower
    by_count = lambda context: typed, lambda context, a: typed, lambda context, a, b: typed
    return intrinsic(by_count[len(kinds)])


def _on_objects(returned: Any, n_objects: int) -> Any:
    """Make `emit(builder, *objects)` a function of as many ids."""

    def declare(emit: Any) -> Any:
        def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            return emit(builder, *(builder.inttoptr(arg, _OBJECT) for arg in args))

        return _intrinsic(lower, returned, [types.int64] * n_objects)

    return declare


def _on_words(name: str, *kinds: Any) -> Any:
    """Make a C function that gives a word callable on ids and numbers."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return _call(builder, name, _WORD, *args)

    return _intrinsic(lower, types.int64, kinds)


def _field(builder: Any, item: Any, offset: int, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(item, [_WORD(offset)]), kind.as_pointer()))


def _release(builder: Any, item: Any) -> None:
    _call(builder, "Py_DecRef", ir.VoidType(), item)


def _time_between(builder: Any, later: Any, earlier: Any) -> Any:
    # By the `-` of the earlier one's type, since a subclass may have its own in Python.
    kind = _field(builder, earlier, _HEAD - 8, _OBJECT)
    subtraction = ir.FunctionType(_OBJECT, [_OBJECT] * 2).as_pointer()
    subtract = _call(builder, "PyType_GetSlot", subtraction, kind, _INT(_SUBTRACT))
    gap = builder.call(subtract, [later, earlier])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, gap)):
        builder.ret(_INT(-1))  # out of memory: Numba's code for an error that Python has set
    parts = [builder.sext(_field(builder, gap, _PAST_HASH + at, _INT), _WORD) for at in (0, 4, 8)]
    _release(builder, gap)
    return cgutils.pack_array(builder, parts)


def _as_float(builder: Any, item: Any) -> Any:
    value = _call(builder, "PyFloat_AsDouble", ir.DoubleType(), item)
    result = cgutils.alloca_once_value(builder, value)
    with cgutils.if_unlikely(builder, builder.fcmp_ordered("==", value, value.type(-1.0))):
        with builder.if_then(
            cgutils.is_not_null(builder, _call(builder, "PyErr_Occurred", _OBJECT))
        ):
            _call(builder, "PyErr_Clear", ir.VoidType())
            builder.store(value.type(float("inf")), result)
    return builder.load(result)


def _utf8(builder: Any, text: Any) -> Any:
    length = cgutils.alloca_once_value(builder, _WORD(0))
    start = _call(builder, "PyUnicode_AsUTF8AndSize", _OBJECT, text, length)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, start)):
        _call(builder, "PyErr_Clear", ir.VoidType())
    return cgutils.pack_array(builder, [builder.ptrtoint(start, _WORD), builder.load(length)])


def _dict_next(builder: Any, mapping: Any, position: Any) -> Any:
    at = cgutils.alloca_once_value(builder, builder.ptrtoint(position, _WORD))
    key, value = (cgutils.alloca_once_value(builder, _OBJECT(None)) for _ in range(2))
    _call(builder, "PyDict_Next", _INT, mapping, at, key, value)
    found = (builder.ptrtoint(builder.load(place), _WORD) for place in (key, value))
    return cgutils.pack_array(builder, [builder.load(at), *found])


type_of = _on_objects(types.int64, 1)(lambda build, a: _field(build, a, _HEAD - 8, _WORD))
value_of_float = _on_objects(types.float64, 1)(
    lambda build, a: _field(build, a, _HEAD, ir.DoubleType())
)
has_zone = _on_objects(types.int8, 1)(lambda build, a: _field(build, a, _PAST_HASH, ir.IntType(8)))
zone_of = _on_objects(types.int64, 1)(lambda build, a: _field(build, a, _ZONE, _WORD))
# Of two dates, or two datetimes with the same zone or none: (days, seconds, microseconds).
time_between = _on_objects(types.UniTuple(types.int64, 3), 2)(_time_between)
utf8 = _on_objects(types.UniTuple(types.int64, 2), 1)(_utf8)  # (address or 0, bytes)
byte_at = _on_objects(types.uint8, 1)(lambda build, address: build.load(address))
as_float = _on_objects(types.float64, 1)(_as_float)  # infinite if it is too large
as_integer = _on_objects(types.int64, 1)(
    lambda build, a: _call(build, "PyLong_AsLongLong", _WORD, a)
)
clear = _on_objects(types.int32, 1)(
    lambda build, a: _call(build, "PyList_SetSlice", _INT, a, _WORD(0), _WORD(2**62), _OBJECT(None))
)
dict_size = _on_objects(types.int64, 1)(lambda build, a: _call(build, "PyDict_Size", _WORD, a))
dict_next = _on_objects(types.UniTuple(types.int64, 3), 2)(_dict_next)  # (position, key, value)
dict_get = _on_objects(types.int64, 2)(  # 0 if it is not there
    lambda build, a, key: build.ptrtoint(_call(build, "PyDict_GetItem", _OBJECT, a, key), _WORD)
)
append = _on_objects(types.int32, 2)(lambda build, a, b: _call(build, "PyList_Append", _INT, a, b))
word_at = _on_objects(types.int64, 1)(lambda build, address: _field(build, address, 0, _WORD))
tuple_item = _on_words("PyTuple_GetItem", types.int64, types.int64)
this_thread = _on_words("PyThread_get_thread_ident")
new_reference = _on_words("Py_NewRef", types.int64)
new_float = _on_words("PyFloat_FromDouble", types.float64)
new_integer = _on_words("PyLong_FromLongLong", types.int64)
release = _on_objects(types.void, 1)(_release)
