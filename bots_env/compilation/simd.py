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

from bots_env.compilation.abreast import Abreast

LANES = 8
"""The numbers in a narrow vector."""

ROW = 32
"""The numbers in a row of points, grades or labels."""

WIDE = 64
"""The numbers in a wide row: as many as stay in registers."""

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
    if isinstance(condition, Abreast):
        return Abreast(float64)(condition, Abreast(float64), Abreast(float64))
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


@_instruction(lambda counts, k: int64(counts, int64))
def pause_and_read(do: IRBuilder, counts: _Array, k: Value) -> Value:
    """`counts[k]` as another thread has left it. An x86 core first gives way to its twin."""
    if do.module.triple.startswith("x86"):
        kind = ir.FunctionType(ir.VoidType(), [])
        do.call(cgutils.get_or_insert_function(do.module, kind, "llvm.x86.sse2.pause"), [])
    return do.load_atomic(do.gep(counts.data, [k]), "monotonic", 8)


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


@_instruction(lambda values, k, margin: int64(values, int64, values.dtype))
def row_under_own(do: IRBuilder, values: _Array, k: Value, margin: Value) -> Value:
    """`row_under(values, values[k] + margin)`, but the key never leaves the vector registers."""
    key = do.add(_repeated(do, values.item(k), ROW), _repeated(do, margin, ROW))
    return _bits(do, do.icmp_signed("<", values.load(_I64(0), ROW), key))


@_instruction(lambda places, count, bits, first: int64(places, int64, int64, places.dtype))
def list_bits(do: IRBuilder, places: _Array, count: Value, bits: Value, first: Value) -> Value:
    """After `count` `places`, put `first` + k for each bit k of `ROW`. Returns the new count.

    It takes no jump: a table lists the bits of each byte.
    """
    lists = [sorted(range(8), key=lambda k: not byte >> k & 1) for byte in range(256)]
    text = cgutils.make_bytearray(bytes(k for own in lists for k in own))
    table = do.module.globals.get("bits") or cgutils.global_constant(do, "bits", text)
    table = do.bitcast(table, VectorType(ir.IntType(8), 8).as_pointer())
    for shift in range(0, ROW, 8):
        byte = do.and_(do.lshr(bits, _I64(shift)), _I64(255))
        listed = do.zext(do.load(do.gep(table, [byte]), align=1), VectorType(first.type, 8))
        firsts = do.add(_repeated(do, first, 8), listed.type([shift] * 8))
        places.store(count, do.add(listed, firsts))
        count = do.add(count, do.ctpop(byte))
    return count


@_instruction(lambda values, start, key: int64(values, int64, values.dtype))
def row_equal(do: IRBuilder, values: _Array, start: Value, key: Value) -> Value:
    """A bit for each of the `ROW` integers from `start` that equals `key`."""
    return _bits(do, do.icmp_signed("==", values.load(start, ROW), _repeated(do, key, ROW)))


@_instruction(lambda one, other, start: int64(one, other, int64))
def rows_differ(do: IRBuilder, one: _Array, other: _Array, start: Value) -> Value:
    """A bit for each of the `WIDE` integers from `start` that is not the same in two arrays."""
    return _bits(do, do.icmp_signed("!=", one.load(start, WIDE), other.load(start, WIDE)))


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
    last, fours = do.sub(discs.size, _I64(1)), do.and_(discs.size, _I64(~3))

    def picked(one: Value, other: Value, lanes: list[int]) -> Value:
        return do.shuffle_vector(one, other, VectorType(_I32, 4)(lanes))

    def store(start: Value, limited: Callable[[Value], Value]) -> None:
        a, b, c, d = (_position(do, discs, limited(do.add(start, _I64(k)))) for k in range(4))
        ab = do.fptrunc(picked(a, b, [0, 1, 2, 3]), VectorType(ir.FloatType(), 4))
        cd = do.fptrunc(picked(c, d, [0, 1, 2, 3]), VectorType(ir.FloatType(), 4))
        points.store(start, picked(ab, cd, [0, 2, 4, 6]))
        points.store(do.add(start, points.shape[1]), picked(ab, cd, [1, 3, 5, 7]))

    with cgutils.for_range_slice(do, _I64(0), fours, _I64(4)) as (start, _):
        store(start, lambda index: index)
    with do.if_then(do.icmp_signed("<", fours, discs.size)):
        store(fours, lambda index: do.select(do.icmp_signed("<", index, last), index, last))


@_instruction(lambda lows, highs, discs, scale: none(lows, highs, discs, float64))
def store_halves(do: IRBuilder, lows: _Array, highs: _Array, discs: _Array, scale: Value) -> None:
    """Round each disc's x and y, times `scale`, to int32, and write their halves of 16 bits."""

    def store(first: Value, count: int) -> None:
        parts = [_position(do, discs, do.add(first, _I64(k))) for k in range(count)]
        while len(parts) > 1:
            lanes = list(range(2 * parts[0].type.count))
            both = VectorType(_I32, len(lanes))(lanes)
            parts = [*parts[2:], do.shuffle_vector(parts[0], parts[1], both)]
        floats, whole, half = (VectorType(kind, 2 * count) for kind in (scale.type, _I32, _I16))
        most, least = floats(2.0**31 - 1), floats(1 - 2.0**31)
        steps = do.fadd(do.fmul(parts[0], _repeated(do, scale, 2 * count)), floats(0.5))
        steps = do.select(do.fcmp_ordered("<", steps, most), steps, most)
        steps = do.fptosi(do.select(do.fcmp_ordered(">", steps, least), steps, least), whole)
        lows.store(do.add(first, first), do.trunc(steps, half))
        highs.store(do.add(first, first), do.trunc(do.lshr(steps, whole(16)), half))

    in_fours = do.and_(discs.size, _I64(-4))
    for start, stop, count in ((_I64(0), in_fours, 4), (in_fours, discs.size, 1)):
        with cgutils.for_range_slice(do, start, stop, _I64(count)) as (first, _):
            store(first, count)


@_instruction(lambda record: record(record))
def snapshot(do: IRBuilder, record: Value) -> Value:
    """A copy of a record. LLVM knows that no store changes it, so it reads each field only once."""
    copy = cgutils.alloca_once(do, record.type.pointee)
    cgutils.raw_memcpy(do, copy, record, _I64(record.type.pointee.count), 1)
    return copy
