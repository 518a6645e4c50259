"""Python's objects in a kernel, by their `id`, through the documented functions of the C API.

Only a `method` may call these, since its thread is attached to the interpreter. A reference is
borrowed, unless the name of the function says that it is new. A call that fails sets no error.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from river_lanol._runtime.calls import native, teach

_WORD, _INT, _REAL = ir.IntType(64), ir.IntType(32), ir.DoubleType()
_SUBTRACT = 36  # Py_nb_subtract, in the stable ABI


def _call(builder: Any, name: str, returned: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returned, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _emitted(returned: Any, *kinds: Any) -> Callable[[Any], Callable[..., Any]]:
    """Make `emit(builder, *arguments)` a function for kernels."""

    def declare(emit: Any) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            cast = (context.cast(builder, *each) for each in zip(args, sig.args, kinds))
            return emit(builder, *cast)

        function = native(emit.__name__)
        teach(function, [(types.Number,) * len(kinds)], lambda *args: returned, lower)
        return function

    return declare


def _c_function(name: str, *kinds: Any, returned: Any = _WORD) -> Callable[..., Any]:
    result = types.int64 if returned is _WORD else types.int32
    return _emitted(result, *kinds)(lambda builder, *args: _call(builder, name, returned, *args))


def _or_null(builder: Any, result: Any) -> Any:
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        _call(builder, "PyErr_Clear", ir.VoidType())
    return result


_ID = types.int64
dict_size = _c_function("PyDict_Size", _ID)
dict_get = _c_function("PyDict_GetItem", _ID, _ID)  # or 0; no other thread may change the dict
tuple_item = _c_function("PyTuple_GetItem", _ID, _ID)
as_integer = _c_function("PyLong_AsLongLong", _ID)
append = _c_function("PyList_Append", _ID, _ID, returned=_INT)
set_slice = _c_function("PyList_SetSlice", _ID, _ID, _ID, _ID, returned=_INT)
new_reference = _c_function("Py_NewRef", _ID)
new_float = _c_function("PyFloat_FromDouble", types.float64)
new_integer = _c_function("PyLong_FromLongLong", _ID)


@_emitted(types.void, _ID)
def release(builder: Any, item: Any) -> None:
    """Give up a new reference, or 0."""
    _call(builder, "Py_DecRef", ir.VoidType(), item)


@_emitted(_ID, _ID)
def type_of(builder: Any, item: Any) -> Any:
    kind = _call(builder, "PyObject_Type", _WORD, item)
    _call(builder, "Py_DecRef", ir.VoidType(), kind)  # the item keeps it alive
    return kind


@_emitted(_ID, _ID, _ID)
def new_result(builder: Any, function: Any, item: Any) -> Any:
    """Return `function(item)`, or 0. It must be a built-in that runs no Python code."""
    return _or_null(builder, _call(builder, "PyObject_CallOneArg", _WORD, function, item))


@_emitted(_ID, _ID, _ID)
def new_difference(builder: Any, later: Any, earlier: Any) -> Any:
    """Subtract as the earlier one's type does, since a subclass may have its own `-` in Python."""
    kind = _call(builder, "PyObject_Type", _WORD, earlier)
    subtraction = ir.FunctionType(_WORD, [_WORD] * 2).as_pointer()
    subtract = _call(builder, "PyType_GetSlot", subtraction, kind, _INT(_SUBTRACT))
    _call(builder, "Py_DecRef", ir.VoidType(), kind)
    return _or_null(builder, builder.call(subtract, [later, earlier]))


@_emitted(types.float64, _ID)
def as_float(builder: Any, item: Any) -> Any:
    """Return a number as a float, which is infinite if it is too large."""
    value = _call(builder, "PyFloat_AsDouble", _REAL, item)
    result = cgutils.alloca_once_value(builder, value)
    with cgutils.if_unlikely(builder, builder.fcmp_ordered("==", value, _REAL(-1.0))):
        with builder.if_then(cgutils.is_not_null(builder, _call(builder, "PyErr_Occurred", _WORD))):
            _call(builder, "PyErr_Clear", ir.VoidType())
            builder.store(_REAL(math.inf), result)
    return builder.load(result)


@_emitted(types.UniTuple(_ID, 2), _ID)
def utf8(builder: Any, text: Any) -> Any:
    """Return the address of some text's bytes, or 0, and their number."""
    length = cgutils.alloca_once_value(builder, _WORD(0))
    start = _or_null(builder, _call(builder, "PyUnicode_AsUTF8AndSize", _WORD, text, length))
    return cgutils.pack_array(builder, [start, builder.load(length)])


@_emitted(types.UniTuple(_ID, 3), _ID, _ID)
def dict_next(builder: Any, mapping: Any, position: Any) -> Any:
    """Return the next position, key and value. The key is 0 after the last."""
    places = [cgutils.alloca_once_value(builder, word) for word in (position, _WORD(0), _WORD(0))]
    _call(builder, "PyDict_Next", _INT, mapping, *places)
    return cgutils.pack_array(builder, [builder.load(place) for place in places])


@_emitted(types.uint8, _ID)
def byte_at(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, ir.IntType(8).as_pointer()))


@_emitted(_ID, _ID)
def word_at(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, _WORD.as_pointer()))
