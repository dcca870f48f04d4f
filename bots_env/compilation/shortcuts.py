"""`min`, `max` and `int` as single instructions.

numba writes these in Python, and compiles them anew for each type and each set of options.
"""

import operator
from typing import Any

import numba
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import intrinsic


def _chooser(is_better: Any) -> Any:
    """Of two numbers the first, unless the second is better, as in Python."""

    def choose(typer: Any, first: Any, second: Any) -> Any:
        kind = typer.unify_types(numba.types.unliteral(first), numba.types.unliteral(second))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = context.get_function(is_better, numba.boolean(kind, kind))
            return builder.select(compare(builder, values[::-1]), values[1], values[0])

        return kind(kind, kind), generate

    return intrinsic(choose)


_SHORTCUTS = {min: _chooser(operator.lt), max: _chooser(operator.gt), int: numba.int64}


@register_pass(mutates_CFG=False, analysis_only=False)
class TakeShortcuts(FunctionPass):  # type: ignore[misc]
    _name = "bots_env_shortcuts"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for step in block.find_insts(ir.Assign):
                if isinstance(step.value, ir.Global) and step.value.name in ("min", "max", "int"):
                    step.value.value = _SHORTCUTS.get(step.value.value, step.value.value)
        return True
