"""Explicit vector code, for the few loops that LLVM would not vectorise well by itself.

These are LLVM's portable vectors, not one CPU's instructions, and each lane computes exactly what
scalar code would. Only compiled code can call them. Nothing checks that their lanes lie within the
array, not even `NUMBA_BOUNDSCHECK`, so the arrays that they read have room to spare.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.errors import TypingError

from bots_env.compilation.instructions import INT, Code, coded, instruction

LANES = 8
"""The numbers in a narrow vector."""

ROW = 32
"""Those of a row of points, grades or labels."""

WIDE = 64
"""Those that `add_wide_rows` takes: as many as stay in registers."""


def _squared_distances(code: Code, do: Any, points: Any, start: Any, x: Any, y: Any) -> Any:
    width = do.extract_value(code.array(points).shape, 1)
    dx = do.fsub(code.load(points, start, ROW), code.repeated(x, ROW))
    dy = do.fsub(code.load(points, do.add(start, width), ROW), code.repeated(y, ROW))
    return do.fadd(do.fmul(dx, dx), do.fmul(dy, dy))


@instruction
def points_within(_: Any, points: Any, start: Any, x: Any, y: Any, squared: Any) -> Any:
    """A bit for each of `ROW` points, from column `start` of (2, N), that is so near to (x, y)."""

    def write(code: Code, do: Any, *given: Any) -> Any:
        distances = _squared_distances(code, do, *given[:4])
        return code.bits(do.fcmp_ordered("<=", distances, code.repeated(given[4], ROW)))

    return coded(numba.int64(points, numba.int64, *[points.dtype] * 3), write)


@instruction
def grade_points(_: Any, points: Any, x: Any, y: Any, scale: Any, grades: Any) -> Any:
    """Write the first `ROW` points' squared distances from (x, y), times `scale`, as int16."""

    def write(code: Code, do: Any, points: Any, x: Any, y: Any, scale: Any, grades: Any) -> None:
        values = do.fmul(
            _squared_distances(code, do, points, INT(0), x, y), code.repeated(scale, ROW)
        )
        most = code.repeated(ir.FloatType()(2**15 - 1), ROW)
        values = do.select(do.fcmp_ordered("<", values, most), values, most)
        code.store(do.fptosi(values, ir.VectorType(ir.IntType(16), ROW)), grades, INT(0))

    return coded(numba.none(points, *[points.dtype] * 3, grades), write)


@instruction
def lanes_under(_: Any, keys: Any, start: Any, key: Any) -> Any:
    """A bit for each of the `LANES` numbers from `start` that is under `key`."""

    def write(code: Code, do: Any, array: Any, first: Any, limit: Any) -> Any:
        values = code.load(array, first, LANES)
        return code.bits(do.fcmp_ordered("<", values, code.repeated(limit, LANES)))

    return coded(numba.int64(keys, numba.int64, keys.dtype), write)


@instruction
def row_is_finite(_: Any, floats: Any, start: Any) -> Any:
    """Whether the `ROW` numbers from `start` all are."""

    def write(code: Code, do: Any, floats: Any, start: Any) -> Any:
        row = code.load(floats, start, ROW)
        zeros = do.fsub(row, row)  # or else NaN
        return do.icmp_signed("==", code.bits(do.fcmp_unordered("uno", zeros, zeros)), INT(0))

    return coded(numba.boolean(floats, numba.int64), write)


def _row_comparer(relation: str) -> Any:
    def compare(_: Any, values: Any, key: Any) -> Any:
        def write(code: Code, do: Any, values: Any, key: Any) -> Any:
            row = code.load(values, INT(0), ROW)
            return code.bits(do.icmp_signed(relation, row, code.repeated(key, ROW)))

        return coded(numba.int64(values, values.dtype), write)

    return instruction(compare)


row_under, row_equal = _row_comparer("<"), _row_comparer("==")
"""`(values, key)`: a bit for each of the first `ROW` integers that is under `key`, or equal."""


@instruction
def rows_differ(_: Any, one: Any, other: Any, start: Any) -> Any:
    """A bit for each of the `ROW` integers from `start` that is not the same in two arrays."""

    def write(code: Code, do: Any, one: Any, other: Any, start: Any) -> Any:
        rows = code.load(one, start, ROW), code.load(other, start, ROW)
        return code.bits(do.icmp_signed("!=", *rows))

    return coded(numba.int64(one, other, numba.int64), write)


def _row_adder(lanes: int) -> Any:
    def add_rows(
        _: Any, sums: Any, at: Any, table: Any, rows: Any, weights: Any, count: Any
    ) -> Any:
        kinds = [(str(each.dtype), each.ndim, each.layout) for each in (rows, sums, table, weights)]
        if kinds != [("int64", 1, "C"), *[("float32", 1, "C")] * 3]:
            raise TypingError("It takes flat and contiguous arrays: of int64 rows, else float32.")

        def write(code: Code, do: Any, *given: Any) -> None:
            sums, at, table, rows, weights, count = given
            total = cgutils.alloca_once_value(do, code.load(table, at, lanes))
            with cgutils.for_range(do, count) as loop:
                row = code.load(table, do.add(at, code.load(rows, loop.index)), lanes)
                term = do.fmul(code.repeated(code.load(weights, loop.index), lanes), row)
                do.store(do.fadd(do.load(total), term), total)
            code.store(do.load(total), sums, at)

        return coded(numba.none(sums, numba.int64, table, rows, weights, numba.int64), write)

    return instruction(add_rows)


add_narrow_rows, add_wide_rows = _row_adder(LANES), _row_adder(WIDE)
"""`sums[at:] = table[at:] + weights[k] * table[at + rows[k]:] + ...`, for k in order."""


@instruction
def store_points(_: Any, points: Any, records: Any) -> Any:
    """Write each record's x and y in its column of `points`, (2, N), four at a time."""
    members = getattr(getattr(records, "dtype", None), "members", [])
    if members[:2] != [("x", numba.float64), ("y", numba.float64)] or records.ndim != 1:
        raise TypingError("It takes the discs of one world, such as worlds.discs[w].")

    def write(code: Code, do: Any, points: Any, records: Any) -> None:
        count, width = code.array(records).nitems, do.extract_value(code.array(points).shape, 1)
        last, pair = do.sub(count, INT(1)), ir.VectorType(ir.DoubleType(), 2).as_pointer()

        first = do.bitcast(code.array(records).data, cgutils.voidptr_t)
        step = do.extract_value(code.array(records).strides, 0)

        def picked(one: Any, other: Any, *lanes: int) -> Any:
            return do.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), 4)(lanes))

        def two_from(start: Any, *offsets: int) -> Any:
            both = []
            for offset in offsets:
                k = do.add(start, INT(offset))
                k = do.select(do.icmp_signed("<", k, last), k, last)
                both.append(do.load(do.bitcast(do.gep(first, [do.mul(k, step)]), pair), align=1))
            return do.fptrunc(picked(*both, 0, 1, 2, 3), ir.VectorType(ir.FloatType(), 4))

        with cgutils.for_range_slice(do, INT(0), count, INT(4)) as (start, _):
            halves = two_from(start, 0, 1), two_from(start, 2, 3)
            code.store(picked(*halves, 0, 2, 4, 6), points, start)
            code.store(picked(*halves, 1, 3, 5, 7), points, do.add(start, width))

    return coded(numba.none(points, records), write)


@instruction
def store_halves(_: Any, lows: Any, highs: Any, discs: Any, scale: Any) -> Any:
    """Round each disc's x and y, times `scale`, to int32, and write their halves of 16 bits."""

    def write(code: Code, do: Any, lows: Any, highs: Any, discs: Any, scale: Any) -> None:
        records, pair = code.array(discs), ir.VectorType(ir.DoubleType(), 2)
        whole, half = (ir.VectorType(ir.IntType(bits), 2) for bits in (32, 16))
        most, least = pair([2.0**31 - 1] * 2), pair([1 - 2.0**31] * 2)
        with cgutils.for_range(do, records.nitems) as loop:
            place = do.bitcast(do.gep(records.data, [loop.index]), pair.as_pointer())
            steps = do.fmul(do.load(place, align=1), code.repeated(scale, 2))
            steps = do.fadd(steps, pair([0.5, 0.5]))
            steps = do.select(do.fcmp_ordered("<", steps, most), steps, most)
            steps = do.fptosi(do.select(do.fcmp_ordered(">", steps, least), steps, least), whole)
            start = do.add(loop.index, loop.index)
            code.store(do.trunc(steps, half), lows, start)
            code.store(do.trunc(do.lshr(steps, whole([16, 16])), half), highs, start)

    return coded(numba.none(lows, highs, discs, numba.float64), write)
