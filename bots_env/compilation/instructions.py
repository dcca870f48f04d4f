"""Single instructions that Python has no word for. Only compiled code can call them."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

unsigned: Callable[[Any], int] = numba.uint32
"""An index that cannot count from the end, and so needs no code for that."""

signed: Callable[[Any], int] = numba.int64
"""An integer of 64 bits, which `int` does not make of a narrower one."""

INT = ir.IntType(64)


class Code:
    """A builder that knows the arguments of an intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self._kinds = {
            id(value): kind for value, kind in zip(arguments, signature.args, strict=True)
        }

    def array(self, value: Any) -> Any:
        return self.context.make_array(self._kinds[id(value)])(self.context, self.builder, value)

    def place(self, array: Any, start: Any, lanes: int = 0) -> Any:
        """The address of one number, or of a vector of them."""
        first = self.builder.gep(self.array(array).data, [start])
        number = self.context.get_data_type(self._kinds[id(array)].dtype)
        vector = ir.VectorType(number, lanes) if lanes else number
        return self.builder.bitcast(first, vector.as_pointer())

    def load(self, array: Any, start: Any, lanes: int = 0) -> Any:
        return self.builder.load(self.place(array, start, lanes), align=2)

    def store(self, vector: Any, array: Any, start: Any) -> None:
        self.builder.store(vector, self.place(array, start, vector.type.count), align=2)

    def repeated(self, value: Any, lanes: int) -> Any:
        empty = ir.Constant(ir.VectorType(value.type, lanes), None)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        first = self.builder.insert_element(empty, value, INT(0))
        return self.builder.shuffle_vector(first, empty, zeros)

    def bits(self, flags: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(flags.type.count)), INT)


def coded(signature: Any, write: Any) -> Any:
    """What an intrinsic returns, given `write(code, builder, *arguments)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = write(Code(context, builder, signature, arguments), builder, *arguments)
        return context.get_dummy_value() if result is None else result

    return signature, generate


def instruction(function: Any) -> Any:
    """numba's `intrinsic`, for a type checker."""
    return intrinsic(function)


@instruction
def count_bits(_: Any, bits: Any) -> Any:
    """How many bits of an integer are set."""
    return coded(bits(bits), lambda code, do, value: do.ctpop(value))


@instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of an integer's lowest set bit, or its width if it has none."""
    return coded(bits(bits), lambda code, do, value: do.cttz(value, cgutils.false_bit))


@instruction
def either(typer: Any, condition: Any, first: Any, second: Any) -> Any:
    """`first if condition else second`, without the jump that a CPU would often guess wrong."""

    def write(code: Code, do: Any, *given: Any) -> Any:
        chosen = do.select(*given)
        chosen.set_metadata("unpredictable", do.module.add_metadata([]))
        return chosen

    kind = typer.unify_types(first, second)
    return coded(kind(numba.boolean, kind, kind), write)


@instruction
def prefetch(_: Any, array: Any, start: Any, size: Any) -> Any:
    """Have `size` bytes fetched into the cache, from byte `start`. They may lie past the array."""

    def write(code: Code, do: Any, array: Any, start: Any, size: Any) -> None:
        word = ir.IntType(32)
        first = do.gep(do.bitcast(code.array(array).data, cgutils.voidptr_t), [start])
        kind = ir.FunctionType(ir.VoidType(), [first.type, word, word, word])
        fetch = cgutils.get_or_insert_function(do.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(do, INT(0), size, INT(64)) as (at, _):
            do.call(fetch, [do.gep(first, [at]), word(0), word(2), word(1)])  # to read, into L2

    return coded(numba.none(array, numba.int64, numba.int64), write)


@instruction
def copy_bytes(_: Any, target: Any, start: Any, source: Any, size: Any) -> Any:
    """Copy the first `size` bytes of one array's memory into another's, from its byte `start`."""

    def write(code: Code, do: Any, target: Any, start: Any, source: Any, size: Any) -> None:
        to, of = (do.bitcast(code.array(a).data, cgutils.voidptr_t) for a in (target, source))
        cgutils.raw_memcpy(do, do.gep(to, [start]), of, size, 1)

    return coded(numba.none(target, numba.int64, source, numba.int64), write)
