"""A named tuple of many arrays that compiled code holds by one pointer.

numba would convert each of its arrays in every call of a kernel, which for one world takes longer
than the kernel. It would also pass them all to each helper, which takes long to compile. The
pointer leads to 64-bit words: an array's address and shape, a packed tuple's address, or numbers.
"""

import functools
import struct
from collections.abc import Iterable
from typing import Protocol, Self, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.pythonapi import PythonAPI
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_WORD = ir.IntType(64)


class Packed:
    """Mix this into a subclass of a named tuple. Compiled code can read its fields by their names.

    They may be numbers, tuples of integers, other packed tuples, and arrays in C order, which must
    never be reshaped in place.
    """

    @functools.cached_property
    def address(self) -> int:
        """Where its words lie, for as long as it lives."""
        parts = cast(Iterable[object], self)
        self._words = np.frombuffer(b"".join(map(_as_words, parts)), np.int64)
        return self._words.ctypes.data

    @functools.cached_property
    def numba_type(self) -> "PackedType":
        parts = cast(Iterable[object], self)
        return PackedType(type(self), tuple(map(numba.typeof, parts)))

    def packed(self) -> Self:
        """The same, with its pointer made now, so that no kernel's call runs Python to make it."""
        _ = self.address
        return self

    def __getstate__(self) -> None:
        """Leave the address out of a copy, which has other arrays."""


def _as_words(part: object) -> bytes:
    if isinstance(part, Packed):
        return struct.pack("Q", part.address)
    if isinstance(part, np.ndarray):
        if not part.flags.c_contiguous:
            raise TypeError("A packed tuple's arrays must be in C order.")
        return struct.pack(f"Q{part.ndim}q", part.ctypes.data, *part.shape)
    if isinstance(part, tuple):
        return struct.pack(f"{len(part)}q", *part)
    return struct.pack("d" if isinstance(part, float) else "q", part)


def _count_words(kind: types.Type) -> int:
    if isinstance(kind, types.Array):
        return int(1 + kind.ndim)
    return len(kind) if isinstance(kind, types.UniTuple) else 1


class PackedType(types.Type):  # type: ignore[misc]
    """What numba knows of a packed tuple: its class, and the names and types of its fields."""

    def __init__(self, instance_class: type[Packed], parts: tuple[types.Type, ...]) -> None:
        self.instance_class, self.parts = instance_class, parts
        self.fields: tuple[str, ...] = instance_class._fields  # type: ignore[attr-defined]
        super().__init__(f"{instance_class.__name__}{self.fields}{parts}")


register_model(PackedType)(models.OpaqueModel)
typeof_impl.register(Packed, lambda value, _: value.numba_type)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = PackedType

    def generic_resolve(self, kind: PackedType, name: str) -> types.Type | None:
        return kind.parts[kind.fields.index(name)] if name in kind.fields else None


@lower_getattr_generic(PackedType)  # type: ignore[untyped-decorator]
def _read_field(
    context: BaseContext, builder: ir.IRBuilder, kind: PackedType, address: ir.Value, name: str
) -> ir.Value:
    """Write the code for `packed.name`."""
    *before, part = kind.parts[: kind.fields.index(name) + 1]
    first, memory = sum(map(_count_words, before)), builder.bitcast(address, _WORD.as_pointer())

    def word(k: int, kind: ir.Type = _WORD) -> ir.Value:
        place = builder.gep(memory, [_WORD(first + k)])
        value = builder.load(builder.bitcast(place, kind.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # no store changes it
        return value

    if isinstance(part, types.UniTuple):
        return context.make_tuple(builder, part, [word(k) for k in range(len(part))])
    if not isinstance(part, types.Array):
        return word(0, context.get_value_type(part))
    item = context.get_data_type(part.dtype)
    shape = [word(1 + k) for k in range(part.ndim)]
    strides = [_WORD(context.get_abi_sizeof(item))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(part)(context, builder)
    data = word(0, item.as_pointer())
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


class _Unboxing(Protocol):
    """What numba gives to code that converts a Python object."""

    context: BaseContext
    builder: ir.IRBuilder
    pyapi: PythonAPI


@unbox(PackedType)  # type: ignore[untyped-decorator]
def _read_address(kind: PackedType, value: ir.Value, unboxing: _Unboxing) -> NativeValue:
    """Write the code that reads `value.address` when Python calls a kernel."""
    builder, python = unboxing.builder, unboxing.pyapi
    address = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
    number = python.object_getattr(value, _interned(unboxing, "address"))
    with builder.if_then(cgutils.is_not_null(builder, number), likely=True):
        builder.store(python.long_as_voidptr(number), address)
        python.decref(number)
    return NativeValue(builder.load(address), is_error=cgutils.is_null(builder, number))


def _interned(unboxing: _Unboxing, text: str) -> ir.Value:
    """A Python string that is made only in the first call, and so is quick to look up."""
    builder, python, module = unboxing.builder, unboxing.pyapi, unboxing.builder.module
    kept = cgutils.add_global_variable(module, python.pyobj, module.get_unique_name(text))
    kept.initializer, kept.linkage = python.get_null_object(), "internal"
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(kept))):
        kind = ir.FunctionType(python.pyobj, [python.cstring])
        intern = cgutils.get_or_insert_function(module, kind, "PyUnicode_InternFromString")
        letters = unboxing.context.insert_const_string(module, text)
        builder.store(builder.call(intern, [letters]), kept)
    return builder.load(kept)
