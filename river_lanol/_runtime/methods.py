"""Compiled code as a built-in method, for the calls that take one row.

Numba's own wrapper takes and gives no plain objects, and costs a tenth of a row's time.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numba

from river_lanol._runtime import objects
from river_lanol._runtime.compiling import c_function, kernel
from river_lanol._runtime.tables import Tables

_FAST_CALL = 0x80  # METH_FASTCALL


class _Definition(ctypes.Structure):
    """CPython's PyMethodDef."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_method = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def method(function: Callable[[int, int, int], int]) -> Callable[[Tables], Any]:
    """Return what binds `function` to some tables, and keeps them alive. The first use compiles.

    It gets what `owner_of` and `argument` read, and the number of arguments. It may use
    `objects`, and returns the `id` of a new reference.
    """
    code, definition = c_function(function, numba.int64), _Definition(b"take", None, _FAST_CALL)

    def bind(tables: Tables) -> Any:
        definition.code = code()
        return _new_method(ctypes.addressof(definition), (tables.address, tables, definition), None)

    return bind


@kernel
def owner_of(bound: int) -> int:
    """Return the address of the tables to which a method is bound."""
    return objects.as_integer(objects.tuple_item(bound, 0))  # type: ignore[no-any-return]


@kernel
def argument(arguments: int, place: int) -> int:
    return objects.word_at(arguments + 8 * place)  # type: ignore[no-any-return]
