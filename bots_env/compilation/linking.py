"""Calling a kernel from another by its address. Naming it would compile it a second time."""

from collections.abc import Callable

from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from bots_env.compilation.kernels import Kernel


def address_of(rule: Kernel[..., None], compiled: Callable[..., None]) -> int:
    """Where the machine code lies that its `compiled_for` gave; or 0 if that returns something."""
    versions = list(rule.dispatcher.overloads.values())
    code = next(each for each in versions if each.entry_point is compiled)
    if code.signature.return_type != types.none:
        return 0
    return int(code.library.get_pointer_to_function(code.fndesc.llvm_func_name))


def _define_call_at(_: object, address: object, arguments: types.Tuple) -> tuple[Signature, object]:
    """Call the kernel at an address, which was compiled for just such a tuple of arguments."""
    kinds = types.Tuple([*map(types.unliteral, arguments)])

    def write(context: BaseContext, do: IRBuilder, _: Signature, given: list[Value]) -> None:
        rules, values = context.call_conv, cgutils.unpack_tuple(do, given[1])
        code = do.inttoptr(given[0], rules.get_function_type(types.none, kinds).as_pointer())
        status, _ = rules.call_function(do, code, types.none, kinds, values)
        with cgutils.if_unlikely(do, status.is_error):
            rules.return_status_propagate(do, status)

    return types.none(types.int64, kinds), write


call_at: Callable[[int, tuple[object, ...]], None] = intrinsic(_define_call_at)
