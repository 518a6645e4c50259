"""How kernels see `Tables`: as one pointer, with a field a load or two away.

Passing arrays to Numba costs time for each array on each call, and its general indexing is slow
to compile. Here a table takes integer indices only, never negative, and has `len`. With
NUMBA_BOUNDSCHECK=1 every index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from river_lanol._runtime.calls import native, teach
from river_lanol._runtime.lanes import Lanes, spread
from river_lanol._runtime.layout import ALIGNMENT
from river_lanol._runtime.tables import Tables

SomeTables = TypeVar("SomeTables", bound=Tables)
_WORD, _BYTES = ir.IntType(64), ir.IntType(8).as_pointer()


class _TablesType(types.Type):  # type: ignore[misc]
    def __init__(self, declared: type[Tables]) -> None:
        self.declared = declared
        super().__init__(f"{declared.__module__}.{declared.__name__}")


class _TableType(types.Type):  # type: ignore[misc]
    """Points at a table's header words. `axes` holds each constant extent, or None."""

    def __init__(self, dtype: Any, axes: tuple[int | None, ...]) -> None:
        self.dtype, self.axes = dtype, axes
        super().__init__(f"table({dtype}, {axes})")


@register_model(_TablesType)
@register_model(_TableType)
class _HeaderPointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


def opener(declared: type[SomeTables]) -> Callable[[int], SomeTables]:
    """Return the function with which an entry turns `tables.address` back into the tables."""

    def open_tables(typing_context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], _WORD.as_pointer())

        return _TablesType(declared)(types.int64), emit

    return cast(Callable[[int], SomeTables], intrinsic(open_tables))


def _field_type(kind: _TablesType, name: str) -> Any:
    if scalar := kind.declared.scalars.get(name):
        return types.int64 if scalar.code == "q" else types.float64
    if field := kind.declared.tables.get(name):
        axes = tuple(axis if isinstance(axis, int) else None for axis in field.axes)
        return _TableType(numba.from_dtype(field.dtype), axes)
    if link := kind.declared.link_fields.get(name):
        return _TablesType(link.kind)
    return None


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _TablesType

    def generic_resolve(self, kind: _TablesType, name: str) -> Any:
        return _field_type(kind, name)


def _fixed_word(builder: Any, header: Any, at: int) -> Any:
    """Load a word that no kernel writes, so that LLVM may keep it in a register."""
    word = builder.load(builder.gep(header, [_WORD(at)]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _get_field(context: Any, builder: Any, kind: _TablesType, header: Any, name: str) -> Any:
    at, scalar = kind.declared.offsets[name], kind.declared.scalars.get(name)
    if scalar and scalar.is_size:
        return _fixed_word(builder, header, at)
    if name in kind.declared.link_fields:
        return builder.inttoptr(_fixed_word(builder, header, at), _WORD.as_pointer())
    place = builder.gep(header, [_WORD(at)])
    if scalar is None:
        return place
    return builder.bitcast(builder.load(place), context.get_value_type(_field_type(kind, name)))


def _set_field(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    kind, given = sig.args
    value = context.cast(builder, args[1], given, _field_type(kind, name))
    place = builder.gep(args[0], [_WORD(kind.declared.offsets[name])])
    builder.store(builder.bitcast(value, _WORD), place)


def _item_type(table: _TableType, index: Any) -> Any:
    indices = index if isinstance(index, types.BaseTuple) else [index]
    if not all(isinstance(each, types.Integer) for each in indices):
        return None
    if len(indices) == len(table.axes):
        return table.dtype
    if len(indices) == len(table.axes) - 1 and table.axes[-1]:
        return Lanes(table.dtype, table.axes[-1])
    return None


def _item_pointer(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    table, index = sig.args[:2]
    if isinstance(index, types.BaseTuple):
        indices = list(zip(cgutils.unpack_tuple(builder, args[1]), index))
    else:
        indices = [(args[1], index)]
    offset = _WORD(0)
    for axis, constant in enumerate(table.axes):
        extent = _WORD(constant) if constant else _fixed_word(builder, args[0], 1 + axis)
        offset = builder.mul(offset, extent)
        if axis < len(indices):
            position = context.cast(builder, *indices[axis], types.int64)
            if context.enable_boundscheck:
                with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", position, extent)):
                    context.call_conv.return_user_exc(builder, IndexError, (f"{table}, {axis=}",))
            offset = builder.add(offset, position)
    element = context.get_value_type(table.dtype)
    start = builder.inttoptr(_fixed_word(builder, args[0], 0), element.as_pointer())
    item = context.get_value_type(_item_type(table, index))
    return builder.bitcast(builder.gep(start, [offset]), item.as_pointer())


def _get_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.load(_item_pointer(context, builder, sig, args), align=1)


def _set_item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    item = _item_type(*sig.args[:2])
    if isinstance(item, Lanes):
        value = spread(context, builder, args[2], sig.args[2], item)
    else:
        value = context.cast(builder, args[2], sig.args[2], item)
    builder.store(value, _item_pointer(context, builder, sig, args), align=1)
    return context.get_dummy_value()


def _four_pointer(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    if context.enable_boundscheck:
        *others, at = cgutils.unpack_tuple(builder, args[1])
        last = builder.insert_value(args[1], builder.add(at, at.type(3)), len(others))
        _item_pointer(context, builder, sig, (args[0], last))
    vector = context.get_value_type(Lanes(sig.args[0].dtype, 4))
    return builder.bitcast(_item_pointer(context, builder, sig, args), vector.as_pointer())


def _set_four(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    value = spread(context, builder, args[2], sig.args[2], Lanes(sig.args[0].dtype, 4))
    builder.store(value, _four_pointer(context, builder, sig, args), align=1)
    return context.get_dummy_value()


four = native("four")  # (table, indices): that item and the next three, as a vector
set_four = native("set_four")  # (table, indices, value)
teach(
    four,
    [(_TableType, types.BaseTuple)],
    lambda table, index: Lanes(table.dtype, 4),
    lambda context, builder, sig, args: builder.load(
        _four_pointer(context, builder, sig, args), align=1
    ),
)
teach(
    set_four,
    [(_TableType, types.BaseTuple, value) for value in (types.Number, Lanes)],
    lambda *args: types.none,
    _set_four,
)
lower_getattr_generic(_TablesType)(_get_field)
lower_setattr_generic(_TablesType)(_set_field)
_INDICES = (types.Integer, types.BaseTuple)
teach(operator.getitem, [(_TableType, index) for index in _INDICES], _item_type, _get_item)
teach(
    operator.setitem,
    [(_TableType, i, value) for i in _INDICES for value in (types.Number, types.Boolean, Lanes)],
    lambda table, index, value: _item_type(table, index) and types.none,
    _set_item,
)
teach(
    len,
    [(_TableType,)],
    lambda table: types.int64,
    lambda context, builder, sig, args: _fixed_word(builder, args[0], 1),
)


def _prefetch(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    start, small = (
        builder.bitcast(_item_pointer(context, builder, sig, args), _BYTES),
        ir.IntType(32),
    )
    kind = ir.FunctionType(ir.VoidType(), [_BYTES, small, small, small])
    fetch = builder.module.declare_intrinsic("llvm.prefetch", [_BYTES], kind)
    item = context.get_value_type(_item_type(*sig.args))
    for offset in range(0, context.get_abi_sizeof(item), ALIGNMENT):
        builder.call(fetch, [builder.gep(start, [_WORD(offset)]), small(0), small(3), small(1)])
    return context.get_dummy_value()


prefetch = native("prefetch")  # of `table[index]`, given the two
teach(prefetch, [(_TableType, types.BaseTuple)], lambda table, index: types.void, _prefetch)
