"""From numba's account of why a kernel does not compile to the line at fault and one reason."""

import linecache
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import ir, types

from bots_env.errors import KernelError, UsageError, unknown

_NOT_THE_USERS = (Path(numba.__file__).parent, Path(__file__).parents[1])

_ALLOCATES = "NRT required|_ol_array_allocate|Only accept returning of array"
_REASONS = {  # by what numba says; the first that matches
    _ALLOCATES: (
        "This makes a new array or list, as arithmetic on a whole array does too, and a kernel "
        "cannot allocate. Loop over the numbers, and keep arrays in what `allocate` returns. "
        "A helper takes one world's part, such as `worlds.discs[w]`."
    ),
    r"TypingError: (It takes .*)": r"\1",  # from lanes.py
    r"Untyped global name '(\w+)'.*'function'": r"\1 is a plain function: put @helper above it.",
    r"Untyped global name '(\w+)'.*'([\w.]+)'": (
        r"\1 is a \2. Of its module's names a kernel can read numbers, tuples and arrays."
    ),
    r"NameError: (name '\w+' is not defined)": r"The \1.",
    r"Cannot bind .* due to \"\w+: (.*)\"": r"The call does not fit that function: \1.",
    r"cannot index array\(\w+, (\d)d, \w\) with (\d+)": r"This array has \1 axes, not \2.",
    r"array index type (float\d+)": r"An index must be a whole number, not a \1: use int().",
    r">>> [gs]etitem\(array\([^()]*\), .*\bstr\b": (
        "An array's index is a number. Above the kernel, find that of a name as in "
        "`STEALS = GatherersGame.event_names.index('steals')`."
    ),
    r">>> (setitem\(.*|i\w+\(\w+), array\([^()]*\)\)\n": (
        "This puts a whole array where one number goes. `settings` and `worlds.arena` have a "
        "record for each world, as in `settings[w].sight`."
    ),
    r"No definition for lowering .*\)\.(\w+) = ": r"\1 cannot be replaced; write into it by index.",
    r"Cannot unify (.*) for '(\w+)": r"\2 is given two kinds of value: \1.",
    r"unsupported opcode \(IMPORT": "A kernel cannot import; do that at the top of its file.",
    r"module '(\w+)' has no attribute '(\w+)'": r"\1 has nothing called \2 that a kernel can use.",
    r">>> (.*)\n": r"Compiled code has no \1.",
}


def explaining(owner: Callable[..., Any], compile_: Callable[[Any], Any], signature: Any) -> Any:
    """Compile for the types of `signature`, or raise a `KernelError` about `owner`."""
    try:
        return compile_(signature)
    except (UsageError, MemoryError, OSError, Warning):
        raise
    except Exception as error:  # numba has errors of its own, and lets Python's through
        file, line = _place(error, owner)
        source = linecache.getline(file, line).strip()
        cause = f"{file}, line {line}: {source}".rstrip(": ") + f"\n{_reason(error, signature)}"
        raise KernelError(f"The kernel {owner.__name__} cannot be compiled.", cause) from error


def _locals_of(error: BaseException) -> list[dict[str, Any]]:
    """Those of each frame that it passed, the innermost first."""
    return [frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]


def _place(error: Exception, owner: Callable[..., Any]) -> tuple[str, int]:
    """The innermost line of the user's that was being compiled."""
    locations = [*(names.get("loc") for names in _locals_of(error)), getattr(error, "loc", None)]
    places = re.findall(r"(?m) (?:at|from) ([^\"\n]+) \((\d+)\)$", str(error))
    places += [(loc.filename, loc.line) for loc in locations if isinstance(loc, ir.Loc)]
    for file, line in places:
        if not any(map(Path(file).is_relative_to, _NOT_THE_USERS)):
            return file, int(line)
    return owner.__code__.co_filename, _line_of_def(owner)


def _line_of_def(function: Callable[..., Any]) -> int:
    file, first = function.__code__.co_filename, function.__code__.co_firstlineno
    lines = enumerate(linecache.getlines(file)[first - 1 :], first)
    return next((number for number, text in lines if text.lstrip().startswith("def ")), first)


def _reason(error: Exception, signature: Any) -> str:
    said = re.sub(r"\x1b\[[\d;]*m|Literal\[(\w+)\]\([^()]*\)", r"\1", str(error))
    record = _locals_of(error)[0].get("self")
    if isinstance(error, KeyError) and isinstance(record, types.Record):
        name, fields = error.args[0], [field for field in record.fields if field != "_end"]
        if (
            "_end" in record.fields
            and len(flags := [f for f in fields if f.startswith(f"{name}_")]) > 1
        ):
            return f"There is no {name}, for a choice is a flag for each value: {', '.join(flags)}."
        return unknown("field", name, fields)
    if found := re.search(r"Unknown attribute '(\w+)' of type (\w+)", said):
        for kind in _named_tuples(signature):
            if kind.instance_class.__name__ == found[2]:
                return unknown(f"part of {found[2]}", found[1], kind.fields)
        return f"A value of type {found[2]} has no attribute {found[1]}."
    if found := re.search(r"Signature mismatch: (\d+) argument.* takes (\d+)", said):
        return f"It takes {found[2]} arguments, and is given {found[1]}."
    for pattern, reason in _REASONS.items():
        if found := re.search(pattern, said):
            return found.expand(reason)[:400]
    lines = (line.strip() for line in said.splitlines() if not line.startswith("Failed in"))
    return next(filter(None, lines), type(error).__name__)[:400]


def _named_tuples(kinds: Iterable[Any]) -> Iterator[Any]:
    for kind in kinds:
        if hasattr(kind, "instance_class") and hasattr(kind, "fields"):
            yield kind
            yield from _named_tuples(getattr(kind, "parts", kind))
