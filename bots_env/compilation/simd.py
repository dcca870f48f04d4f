"""Vector code, and single instructions that Python has no word for. Only compiled code calls them.

The vectors are LLVM's portable ones, and each lane computes exactly what scalar code would.
Nothing checks that the lanes lie within an array, not even `NUMBA_BOUNDSCHECK`, so the arrays that
they read have room to spare.
"""

import functools
from collections.abc import Callable
from typing import Any, SupportsInt, cast

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value, VectorType
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.types import boolean, float64, int64, none, uint32
from numba.core.typing import Signature
from numba.extending import intrinsic

LANES = 8
"""The numbers in a narrow vector."""

ROW = 32
"""The numbers in a row of points, grades or labels."""

WIDE = 64
"""The numbers that `add_wide_rows` takes: as many as stay in registers."""

unsigned: Callable[[SupportsInt], int] = uint32
"""An index that cannot count from the end, and so needs no code for that."""

signed: Callable[[SupportsInt], int] = int64
"""An integer of 64 bits, which `int` does not make of a narrower one."""

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_TWO_DOUBLES = VectorType(ir.DoubleType(), 2)

_Writer = Callable[..., Value | None]


def _instruction(typed: Callable[..., Signature]) -> Callable[[_Writer], Callable[..., Any]]:
    """Decorate a function that writes LLVM code, given a builder and the arguments of a call.

    Compiled code calls it without the builder. `typed` is given the types of that call's arguments,
    and returns the signature to which they are cast.
    """

    def decorate(write: _Writer) -> Callable[..., Any]:
        def generate(
            context: BaseContext, do: IRBuilder, signature: Signature, values: list[Value]
        ) -> Value:
            arguments = [
                _Array(context, do, kind, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            result = write(do, *arguments)
            return context.get_dummy_value() if result is None else result

        define = functools.wraps(write)(lambda _, *kinds: (typed(*kinds), generate))
        return cast(Callable[..., Any], intrinsic(define))

    return decorate


class _Array:
    """An array that an instruction is given. Its indices count from its first number."""

    def __init__(self, context: BaseContext, do: IRBuilder, kind: types.Array, value: Value):
        array = context.make_array(kind)(context, do, value)
        self.data, self.size = array.data, array.nitems
        self.shape = cgutils.unpack_tuple(do, array.shape)
        self.strides = cgutils.unpack_tuple(do, array.strides)
        self._do, self._item = do, context.get_data_type(kind.dtype)

    def byte(self, offset: Value) -> Value:
        """The address of one of its bytes."""
        return self._do.gep(self._do.bitcast(self.data, cgutils.voidptr_t), [offset])

    def item(self, index: Value) -> Value:
        return self._do.load(self._place(index, self._item), align=2)

    def load(self, start: Value, lanes: int) -> Value:
        return self._do.load(self._place(start, VectorType(self._item, lanes)), align=2)

    def store(self, start: Value, vector: Value) -> None:
        self._do.store(vector, self._place(start, vector.type), align=2)

    def _place(self, index: Value, kind: ir.Type) -> Value:
        return self._do.bitcast(self._do.gep(self.data, [index]), kind.as_pointer())


def _repeated(do: IRBuilder, value: Value, lanes: int) -> Value:
    """A vector with `value` in each lane."""
    empty, zeros = VectorType(value.type, lanes)(None), VectorType(_I32, lanes)(None)
    return do.shuffle_vector(do.insert_element(empty, value, _I64(0)), empty, zeros)


def _bits(do: IRBuilder, flags: Value) -> Value:
    """An integer with a bit for each lane of a comparison."""
    return do.zext(do.bitcast(flags, ir.IntType(flags.type.count)), _I64)


@_instruction(lambda bits: bits(bits))
def count_bits(do: IRBuilder, bits: Value) -> Value:
    """How many bits of an integer are set."""
    return do.ctpop(bits)


@_instruction(lambda bits: bits(bits))
def lowest_bit(do: IRBuilder, bits: Value) -> Value:
    """The index of an integer's lowest set bit, or its width if it has none."""
    return do.cttz(bits, cgutils.false_bit)


def _at_least_three(numbers: Any) -> Any:
    if len(numbers) < 3:
        raise ValueError("an action has at least three numbers")
    return numbers


def _define_as_floats(_: object, numbers: types.Type) -> tuple[Signature, _Writer]:
    """A tuple of any numbers as floats that a variable can index. An array stays as it is."""
    is_tuple = isinstance(numbers, types.BaseTuple)
    floats = types.UniTuple(float64, len(numbers)) if is_tuple else numbers

    def generate(context: BaseContext, do: IRBuilder, signature: Signature, given: Any) -> Value:
        if not is_tuple:
            return context.compile_internal(do, _at_least_three, signature, given)
        items = zip(cgutils.unpack_tuple(do, given[0]), numbers, strict=True)
        return context.make_tuple(do, floats, [context.cast(do, *item, float64) for item in items])

    return floats(numbers), generate


as_floats: Callable[[Any], tuple[float, ...]] = intrinsic(_define_as_floats)


def _type_either(condition: types.Type, first: types.Type, second: types.Type) -> Signature:
    kind = cpu_target.typing_context.unify_types(first, second)
    return kind(boolean, kind, kind)


@_instruction(_type_either)
def either(do: IRBuilder, condition: Value, first: Value, second: Value) -> Value:
    """`first if condition else second`, without the jump that a CPU would often guess wrong."""
    chosen = do.select(condition, first, second)
    chosen.set_metadata("unpredictable", do.module.add_metadata([]))
    return chosen


@_instruction(lambda array, *_: none(array, int64, int64))
def prefetch(do: IRBuilder, array: _Array, start: Value, size: Value) -> None:
    """Have `size` bytes fetched into the cache, from byte `start`. They may lie past the array."""
    first = array.byte(start)
    kind = ir.FunctionType(ir.VoidType(), [first.type, _I32, _I32, _I32])
    fetch = cgutils.get_or_insert_function(do.module, kind, "llvm.prefetch.p0")
    with cgutils.for_range_slice(do, _I64(0), size, _I64(64)) as (at, _):
        do.call(fetch, [do.gep(first, [at]), _I32(0), _I32(2), _I32(1)])  # to read, into L2


@_instruction(lambda target, start, source, size: none(target, int64, source, int64))
def copy_bytes(do: IRBuilder, target: _Array, start: Value, source: _Array, size: Value) -> None:
    """Copy the first `size` bytes of one array's memory into another's, from its byte `start`."""
    cgutils.raw_memcpy(do, target.byte(start), source.byte(_I64(0)), size, 1)


def _squared_distances(do: IRBuilder, points: _Array, start: Value, x: Value, y: Value) -> Value:
    dx = do.fsub(points.load(start, ROW), _repeated(do, x, ROW))
    dy = do.fsub(points.load(do.add(start, points.shape[1]), ROW), _repeated(do, y, ROW))
    return do.fadd(do.fmul(dx, dx), do.fmul(dy, dy))


@_instruction(lambda points, *_: int64(points, int64, points.dtype, points.dtype, points.dtype))
def points_within(
    do: IRBuilder, points: _Array, start: Value, x: Value, y: Value, squared: Value
) -> Value:
    """A bit for each of `ROW` points, from column `start` of (2, N), that is so near to (x, y)."""
    distances = _squared_distances(do, points, start, x, y)
    return _bits(do, do.fcmp_ordered("<=", distances, _repeated(do, squared, ROW)))


@_instruction(lambda points, x, y, scale, grades: none(points, *[points.dtype] * 3, grades))
def grade_points(
    do: IRBuilder, points: _Array, x: Value, y: Value, scale: Value, grades: _Array
) -> None:
    """Write the first `ROW` points' squared distances from (x, y), times `scale`, as int16."""
    values = do.fmul(_squared_distances(do, points, _I64(0), x, y), _repeated(do, scale, ROW))
    most = _repeated(do, ir.FloatType()(2**15 - 1), ROW)
    values = do.select(do.fcmp_ordered("<", values, most), values, most)
    grades.store(_I64(0), do.fptosi(values, VectorType(_I16, ROW)))


@_instruction(lambda keys, *_: int64(keys, int64, keys.dtype))
def lanes_under(do: IRBuilder, keys: _Array, start: Value, key: Value) -> Value:
    """A bit for each of the `LANES` numbers from `start` that is under `key`."""
    return _bits(do, do.fcmp_ordered("<", keys.load(start, LANES), _repeated(do, key, LANES)))


@_instruction(lambda floats, start: boolean(floats, int64))
def row_is_finite(do: IRBuilder, floats: _Array, start: Value) -> Value:
    """Whether all the `ROW` numbers from `start` are finite."""
    row = floats.load(start, ROW)
    zeros = do.fsub(row, row)  # NaN where a number is not finite
    return do.icmp_signed("==", _bits(do, do.fcmp_unordered("uno", zeros, zeros)), _I64(0))


@_instruction(lambda values, key: int64(values, values.dtype))
def row_under(do: IRBuilder, values: _Array, key: Value) -> Value:
    """A bit for each of the first `ROW` integers that is under `key`."""
    return _bits(do, do.icmp_signed("<", values.load(_I64(0), ROW), _repeated(do, key, ROW)))


@_instruction(lambda values, key: int64(values, values.dtype))
def row_equal(do: IRBuilder, values: _Array, key: Value) -> Value:
    """A bit for each of the first `ROW` integers that equals `key`."""
    return _bits(do, do.icmp_signed("==", values.load(_I64(0), ROW), _repeated(do, key, ROW)))


@_instruction(lambda one, other, start: int64(one, other, int64))
def rows_differ(do: IRBuilder, one: _Array, other: _Array, start: Value) -> Value:
    """A bit for each of the `ROW` integers from `start` that is not the same in two arrays."""
    return _bits(do, do.icmp_signed("!=", one.load(start, ROW), other.load(start, ROW)))


def _type_add_rows(*kinds: types.Type) -> Signature:
    sums, _, table, rows, weights, _ = kinds
    found = [(str(each.dtype), each.ndim, each.layout) for each in (rows, sums, table, weights)]
    if found != [("int64", 1, "C"), *[("float32", 1, "C")] * 3]:
        raise TypingError("It takes flat and contiguous arrays: of int64 rows, else float32.")
    return none(sums, int64, table, rows, weights, int64)


def _row_adder(lanes: int) -> Callable[..., None]:
    @_instruction(_type_add_rows)
    def add_rows(
        do: IRBuilder,
        sums: _Array,
        at: Value,
        table: _Array,
        rows: _Array,
        weights: _Array,
        count: Value,
    ) -> None:
        total = cgutils.alloca_once_value(do, table.load(at, lanes))
        with cgutils.for_range(do, count) as loop:
            row = table.load(do.add(at, rows.item(loop.index)), lanes)
            term = do.fmul(_repeated(do, weights.item(loop.index), lanes), row)
            do.store(do.fadd(do.load(total), term), total)
        sums.store(at, do.load(total))

    return add_rows


add_narrow_rows, add_wide_rows = _row_adder(LANES), _row_adder(WIDE)
"""`sums[at:] = table[at:] + weights[k] * table[at + rows[k]:] + ...`, for k in order."""


def _position(do: IRBuilder, discs: _Array, index: Value) -> Value:
    """A disc's x and y, which are the first fields of its record."""
    place = discs.byte(do.mul(index, discs.strides[0]))
    return do.load(do.bitcast(place, _TWO_DOUBLES.as_pointer()), align=1)


def _type_store_points(points: types.Array, discs: types.Type) -> Signature:
    fields = getattr(getattr(discs, "dtype", None), "members", [])
    if fields[:2] != [("x", float64), ("y", float64)] or discs.ndim != 1:
        raise TypingError("It takes the discs of one world, such as worlds.discs[w].")
    return none(points, discs)


@_instruction(_type_store_points)
def store_points(do: IRBuilder, points: _Array, discs: _Array) -> None:
    """Write each disc's x and y in its column of `points`, (2, N), four at a time."""
    last = do.sub(discs.size, _I64(1))

    def picked(one: Value, other: Value, lanes: list[int]) -> Value:
        return do.shuffle_vector(one, other, VectorType(_I32, 4)(lanes))

    def position_or_last(index: Value) -> Value:
        return _position(do, discs, do.select(do.icmp_signed("<", index, last), index, last))

    with cgutils.for_range_slice(do, _I64(0), discs.size, _I64(4)) as (start, _):
        a, b, c, d = (position_or_last(do.add(start, _I64(k))) for k in range(4))
        ab = do.fptrunc(picked(a, b, [0, 1, 2, 3]), VectorType(ir.FloatType(), 4))
        cd = do.fptrunc(picked(c, d, [0, 1, 2, 3]), VectorType(ir.FloatType(), 4))
        points.store(start, picked(ab, cd, [0, 2, 4, 6]))
        points.store(do.add(start, points.shape[1]), picked(ab, cd, [1, 3, 5, 7]))


@_instruction(lambda lows, highs, discs, scale: none(lows, highs, discs, float64))
def store_halves(do: IRBuilder, lows: _Array, highs: _Array, discs: _Array, scale: Value) -> None:
    """Round each disc's x and y, times `scale`, to int32, and write their halves of 16 bits."""
    whole, half = VectorType(_I32, 2), VectorType(_I16, 2)
    most, least = _TWO_DOUBLES([2.0**31 - 1] * 2), _TWO_DOUBLES([1 - 2.0**31] * 2)
    with cgutils.for_range(do, discs.size) as loop:
        steps = do.fmul(_position(do, discs, loop.index), _repeated(do, scale, 2))
        steps = do.fadd(steps, _TWO_DOUBLES([0.5, 0.5]))
        steps = do.select(do.fcmp_ordered("<", steps, most), steps, most)
        steps = do.fptosi(do.select(do.fcmp_ordered(">", steps, least), steps, least), whole)
        start = do.add(loop.index, loop.index)
        lows.store(start, do.trunc(steps, half))
        highs.store(start, do.trunc(do.lshr(steps, whole([16, 16])), half))
