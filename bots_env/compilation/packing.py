"""A named tuple of many arrays that compiled code holds by one pointer.

numba would convert each of its arrays in every call of a kernel, which for one world takes longer
than the kernel. It would also pass them all to each helper, which takes long to compile. The
pointer leads to 64-bit words: an array's address and shape, a packed tuple's address, or numbers.
"""

import functools
import struct
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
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
    def _address(self) -> int:
        self._words = np.frombuffer(b"".join(map(_as_words, self)), np.int64)  # type: ignore[call-overload]
        return self._words.ctypes.data

    @functools.cached_property
    def _kind(self) -> "PackedType":
        return PackedType(type(self), tuple(map(numba.typeof, self)))  # type: ignore[call-overload]

    def __getstate__(self) -> None:
        """A copy has other arrays."""


def _as_words(part: Any) -> bytes:
    if isinstance(part, Packed):
        return struct.pack("Q", part._address)
    if isinstance(part, np.ndarray):
        if not part.flags.c_contiguous:
            raise TypeError("A packed tuple's arrays must be in C order.")
        return struct.pack(f"Q{part.ndim}q", part.ctypes.data, *part.shape)
    if isinstance(part, tuple):
        return struct.pack(f"{len(part)}q", *part)
    return struct.pack("d" if isinstance(part, float) else "q", part)


def _count_words(kind: Any) -> int:
    if isinstance(kind, types.Array):
        return int(1 + kind.ndim)
    return len(kind) if isinstance(kind, types.containers.UniTuple) else 1


class PackedType(types.Type):
    def __init__(self, instance_class: Any, parts: tuple[Any, ...]) -> None:
        self.instance_class, self.parts = instance_class, parts
        self.fields = instance_class._fields
        super().__init__(f"{instance_class.__name__}{self.fields}{parts}")


register_model(PackedType)(models.OpaqueModel)


@typeof_impl.register(Packed)  # type: ignore[untyped-decorator]
def _type_of_packed(value: Any, context: Any) -> Any:
    return value._kind


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = PackedType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.parts[kind.fields.index(name)] if name in kind.fields else None


@lower_getattr_generic(PackedType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: Any, address: Any, name: str) -> Any:
    *before, part = kind.parts[: kind.fields.index(name) + 1]
    first, memory = sum(map(_count_words, before)), builder.bitcast(address, _WORD.as_pointer())

    def word(k: int, kind: Any = _WORD) -> Any:
        place = builder.gep(memory, [_WORD(first + k)])
        value = builder.load(builder.bitcast(place, kind.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # no store changes it
        return value

    if isinstance(part, types.containers.UniTuple):
        return context.make_tuple(builder, part, [word(k) for k in range(len(part))])
    if not isinstance(part, types.Array):
        return word(0, context.get_value_type(part))
    item = context.get_data_type(part.dtype)
    shape, sizes = [word(1 + k) for k in range(part.ndim)], [_WORD(context.get_abi_sizeof(item))]
    for length in reversed(shape[1:]):
        sizes.insert(0, builder.mul(sizes[0], length))
    array = context.make_array(part)(context, builder)
    data = word(0, item.as_pointer())
    context.populate_array(
        array, data=data, shape=shape, strides=sizes, itemsize=sizes[-1], meminfo=None
    )
    return array._getvalue()


def _interned(c: Any, text: str) -> Any:
    """A Python string that is made only in the first call, and so is quick to look up."""
    kept = cgutils.add_global_variable(
        c.builder.module, c.pyapi.pyobj, c.builder.module.get_unique_name(text)
    )
    kept.initializer, kept.linkage = c.pyapi.get_null_object(), "internal"
    with cgutils.if_unlikely(c.builder, cgutils.is_null(c.builder, c.builder.load(kept))):
        kind = ir.FunctionType(c.pyapi.pyobj, [c.pyapi.cstring])
        intern = cgutils.get_or_insert_function(
            c.builder.module, kind, "PyUnicode_InternFromString"
        )
        letters = c.context.insert_const_string(c.builder.module, text)
        c.builder.store(c.builder.call(intern, [letters]), kept)
    return c.builder.load(kept)


@unbox(PackedType)  # type: ignore[untyped-decorator]
def _read_address(kind: Any, value: Any, c: Any) -> Any:
    address = cgutils.alloca_once_value(c.builder, cgutils.voidptr_t(None))
    number = c.pyapi.object_getattr(value, _interned(c, "_address"))
    with c.builder.if_then(cgutils.is_not_null(c.builder, number), likely=True):
        c.builder.store(c.pyapi.long_as_voidptr(number), address)
        c.pyapi.decref(number)
    return NativeValue(c.builder.load(address), is_error=cgutils.is_null(c.builder, number))
