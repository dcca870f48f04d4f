"""Calling a kernel from another by its address. Naming it would compile it a second time."""

from collections.abc import Callable

from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature
from numba.extending import intrinsic


def address_of(dispatcher: Dispatcher, entry: Callable[..., object]) -> int:
    """Where the machine code behind an entry lies; or 0 if it returns something.

    Ask at once after it is loaded. It is found by its name, in which a record's type is only a
    serial number, so code that another process has cached for other records may take that name.
    """
    code = next(each for each in dispatcher.overloads.values() if each.entry_point is entry)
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
