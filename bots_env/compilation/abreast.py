"""Plain arithmetic on four agents at once, since a CPU takes four roots in the time of one.

    for start in range(0, len(discs), ABREAST):
        disc, row = abreast(discs, start), abreast(rows, start)
        row[0] = length(disc.vx, disc.vy)

A field of such records, or a column of such rows, is four float64, whatever the array holds. Only
floats can be assigned. The operators and functions that are defined below, and `either`, treat each
of the four as they would one float64. So a helper with no `if` serves one agent or four. Spare
places repeat the last agent, so sum nothing over them.
"""

import math
import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value, VectorType
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typeconv import Conversion
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from bots_env.arrays import Array, Record

ABREAST = 4

_Writer = Callable[[BaseContext, IRBuilder, Signature, list[Value]], Value | None]


class Abreast(types.Type):  # type: ignore[misc]
    """`ABREAST` numbers or truths; or the addresses of as many records or rows."""

    def __init__(self, item: types.Type) -> None:
        self.item = item
        super().__init__(f"abreast({item})")

    def can_convert_from(self, _: object, other: types.Type) -> Conversion | None:
        is_number = other == _TRUTHS or isinstance(other, types.Number)
        return Conversion.safe if self == _NUMBERS and is_number else None


_NUMBERS, _TRUTHS = Abreast(types.float64), Abreast(types.boolean)


@register_model(Abreast)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: DataModelManager, kind: Abreast) -> None:
        super().__init__(manager, kind, VectorType(manager[kind.item].get_value_type(), ABREAST))


def _joined(do: IRBuilder, items: Sequence[Value]) -> Value:
    vector = VectorType(items[0].type, ABREAST)(ir.Undefined)
    for k, item in enumerate(items):
        vector = do.insert_element(vector, item, cgutils.int32_t(k))
    return vector


def _split(do: IRBuilder, vector: Value) -> list[Value]:
    return [do.extract_element(vector, cgutils.int32_t(k)) for k in range(ABREAST)]


def _define_abreast(_: object, array: types.Array, start: object) -> tuple[Signature, _Writer]:
    """The records or rows of an array from `start`. Its last stands in for those past its end."""
    result = Abreast(array.dtype if array.ndim == 1 else types.CPointer(array.dtype))

    def write(context: BaseContext, do: IRBuilder, _: Signature, given: list[Value]) -> Value:
        own, kind = (
            context.make_array(array)(context, do, given[0]),
            context.get_value_type(result.item),
        )
        last = do.sub(do.extract_value(own.shape, 0), cgutils.intp_t(1))
        later = [do.add(given[1], cgutils.intp_t(k)) for k in range(1, ABREAST)]
        indices = [given[1], *(do.select(do.icmp_signed("<", i, last), i, last) for i in later)]
        offsets = [do.mul(i, do.extract_value(own.strides, 0)) for i in indices]
        data = do.bitcast(own.data, cgutils.voidptr_t)
        return _joined(do, [do.bitcast(do.gep(data, [offset]), kind) for offset in offsets])

    return result(array, types.int64), write


abreast: Callable[[Array, int], Record] = intrinsic(_define_abreast)


@lower_cast(types.Number, Abreast)  # type: ignore[untyped-decorator]
@lower_cast(Abreast, Abreast)  # type: ignore[untyped-decorator]
def _as_numbers(
    context: BaseContext, do: IRBuilder, kind: types.Type, _: Abreast, value: Value
) -> Value:
    if not isinstance(kind, Abreast):
        return _joined(do, [context.cast(do, value, kind, types.float64)] * ABREAST)
    whole = do.sitofp if getattr(kind.item, "signed", False) else do.uitofp
    convert = do.fpext if isinstance(kind.item, types.Float) else whole
    return convert(value, context.get_value_type(_NUMBERS))


def _load(context: BaseContext, do: IRBuilder, item: types.Type, places: list[Value]) -> Value:
    values = _joined(do, [context.unpack_value(do, item, place) for place in places])
    return _as_numbers(context, do, Abreast(item), _NUMBERS, values)


def _store(do: IRBuilder, places: list[Value], numbers: Value) -> None:
    rounded = do.fptrunc(numbers, VectorType(places[0].type.pointee, ABREAST))
    for place, value in zip(places, _split(do, rounded), strict=True):
        do.store(value, place)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Abreast

    def generic_resolve(self, kind: Abreast, name: str) -> Abreast | None:
        return _NUMBERS if name in getattr(kind.item, "fields", ()) else None


def _fields(
    context: BaseContext, do: IRBuilder, kind: Abreast, records: Value, name: str
) -> list[Value]:
    offset, item = kind.item.offset(name), context.get_data_type(kind.item.typeof(name))
    return [cgutils.get_record_member(do, record, offset, item) for record in _split(do, records)]


@lower_getattr_generic(Abreast)  # type: ignore[untyped-decorator]
def _read(context: BaseContext, do: IRBuilder, kind: Abreast, records: Value, name: str) -> Value:
    return _load(context, do, kind.item.typeof(name), _fields(context, do, kind, records, name))


@lower_setattr_generic(Abreast)  # type: ignore[untyped-decorator]
def _assign(
    context: BaseContext, do: IRBuilder, signature: Signature, given: list[Value], name: str
) -> None:
    numbers = context.cast(do, given[1], signature.args[1], _NUMBERS)
    _store(do, _fields(context, do, signature.args[0], given[0], name), numbers)


def _define(function: object, signature: Signature, write: Callable[..., Value | None]) -> None:
    """Say what `function` does if any argument is abreast. `write` gets a builder and values."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: tuple[types.Type, ...], _: object) -> Signature | None:
            is_ours = any(isinstance(kind, Abreast) for kind in given)
            fits = is_ours and self.context.resolve_overload(function, [signature], given, {})
            return signature if fits else None

    infer_global(function)(Template)
    lower_builtin(function, *signature.args)(lambda _, do, __, values: write(do, *values))


def _root(do: IRBuilder, numbers: Value) -> Value:
    kind, name = ir.FunctionType(numbers.type, [numbers.type]), f"llvm.sqrt.v{ABREAST}f64"
    return do.call(cgutils.get_or_insert_function(do.module, kind, name), [numbers])


def _column(do: IRBuilder, rows: Value, k: Value) -> list[Value]:
    return [do.gep(row, [k]) for row in _split(do, rows)]


_ROWS = Abreast(types.CPointer(types.float32))
_SUM, _TEST = _NUMBERS(_NUMBERS, _NUMBERS), _TRUTHS(_NUMBERS, _NUMBERS)

_define(operator.add, _SUM, IRBuilder.fadd)
_define(operator.sub, _SUM, IRBuilder.fsub)
_define(operator.mul, _SUM, IRBuilder.fmul)
_define(operator.truediv, _SUM, IRBuilder.fdiv)
_define(min, _SUM, lambda do, a, b: do.select(do.fcmp_ordered("<", b, a), b, a))
_define(max, _SUM, lambda do, a, b: do.select(do.fcmp_ordered(">", b, a), b, a))
_define(math.sqrt, _NUMBERS(_NUMBERS), _root)
_define(operator.lt, _TEST, lambda do, a, b: do.fcmp_ordered("<", a, b))
_define(operator.gt, _TEST, lambda do, a, b: do.fcmp_ordered(">", a, b))
_define(operator.eq, _TEST, lambda do, a, b: do.fcmp_ordered("==", a, b))
_define(operator.ne, _TEST, lambda do, a, b: do.fcmp_unordered("!=", a, b))
_define(operator.and_, _TRUTHS(_TRUTHS, _TRUTHS), IRBuilder.and_)
_define(
    operator.getitem,
    _NUMBERS(_ROWS, types.int64),
    lambda do, rows, k: do.fpext(
        _joined(do, [*map(do.load, _column(do, rows, k))]), VectorType(ir.DoubleType(), ABREAST)
    ),
)
_define(
    operator.setitem,
    types.none(_ROWS, types.int64, _NUMBERS),
    lambda do, rows, k, numbers: _store(do, _column(do, rows, k), numbers),
)
