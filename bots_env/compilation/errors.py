"""From numba's account of why a kernel does not compile to the line at fault and one reason."""

import contextlib
import linecache
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numba
from numba.core import ir, types

from bots_env.errors import KernelError, UsageError, unknown

_NOT_THE_USERS = (Path(numba.__file__).parent, Path(__file__).parents[1])

_REASONS = {  # by what numba says; the first that matches
    "NRT required|_ol_array_allocate|Only accept returning of array": (
        "This makes a new array or list, as arithmetic on a whole array does too, and a kernel "
        "cannot allocate. Loop over the numbers, and keep arrays in what `allocate` returns. "
        "A helper takes one world's part, such as `worlds.discs[w]`."
    ),
    r"TypingError: (It takes .*)": r"\1",  # from simd.py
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


@contextlib.contextmanager
def explaining(owner: Callable[..., object], signature: Iterable[types.Type]) -> Iterator[None]:
    """Turn a failure to compile for the types of `signature` into a `KernelError` about `owner`."""
    try:
        yield
    except (UsageError, MemoryError, OSError, Warning):
        raise
    except Exception as error:  # numba has errors of its own, and lets Python's through
        file, line = _place(error, owner)
        source = linecache.getline(file, line).strip()
        cause = f"{file}, line {line}: {source}".rstrip(": ") + f"\n{_reason(error, signature)}"
        raise KernelError(f"The kernel {owner.__name__} cannot be compiled.", cause) from error


def _variable_in_traceback(error: Exception, name: str) -> list[object]:
    """The value of one of numba's variables in each call that the error left, the innermost first.

    An unknown field of a record is a bare `KeyError`, which names neither the line nor the record.
    """
    return [frame.f_locals.get(name) for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]


def _place(error: Exception, owner: Callable[..., object]) -> tuple[str, int]:
    """The file and the innermost line of the user's that was being compiled."""
    places = re.findall(r"(?m) (?:at|from) ([^\"\n]+) \((\d+)\)$", str(error))
    for location in [*_variable_in_traceback(error, "loc"), getattr(error, "loc", None)]:
        if isinstance(location, ir.Loc):
            places.append((location.filename, location.line))
    for file, line in places:
        if not any(map(Path(file).is_relative_to, _NOT_THE_USERS)):
            return file, int(line)
    return owner.__code__.co_filename, _line_of_def(owner)


def _line_of_def(function: Callable[..., object]) -> int:
    """Python counts a function from its first decorator."""
    file, first = function.__code__.co_filename, function.__code__.co_firstlineno
    lines = enumerate(linecache.getlines(file)[first - 1 :], first)
    return next((number for number, text in lines if text.lstrip().startswith("def ")), first)


def _reason(error: Exception, signature: Iterable[types.Type]) -> str:
    raiser = _variable_in_traceback(error, "self")[0]
    if isinstance(error, KeyError) and isinstance(raiser, types.Record):
        return _unknown_field(error.args[0], raiser)
    said = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # without colours
    said = re.sub(r"Literal\[(\w+)\]\([^()]*\)", r"\1", said)  # Literal[int](3) is an int
    if found := re.search(r"Unknown attribute '(\w+)' of type (\w+)", said):
        attribute, class_name = found.groups()
        for kind in _named_tuples(signature):
            if kind.instance_class.__name__ == class_name:
                return unknown(f"part of {class_name}", attribute, kind.fields)
        return f"A value of type {class_name} has no attribute {attribute}."
    if found := re.search(r"Signature mismatch: (\d+) argument.* takes (\d+)", said):
        return f"It takes {found[2]} arguments, and is given {found[1]}."
    for pattern, reason in _REASONS.items():
        if found := re.search(pattern, said):
            return found.expand(reason)[:400]
    lines = (line.strip() for line in said.splitlines() if not line.startswith("Failed in"))
    return next(filter(None, lines), type(error).__name__)[:400]


def _unknown_field(name: str, record: types.Record) -> str:
    is_settings = "_end" in record.fields
    fields = [field for field in record.fields if field != "_end"]
    flags = [field for field in fields if field.startswith(f"{name}_")]
    if is_settings and len(flags) > 1:
        return f"There is no {name}, for a choice is a flag for each value: {', '.join(flags)}."
    return unknown("field", name, fields)


def _named_tuples(kinds: Iterable[types.Type]) -> Iterator[types.Type]:
    """The plain and the packed named tuples among some types, and within those."""
    for kind in kinds:
        if hasattr(kind, "instance_class") and hasattr(kind, "fields"):
            yield kind
            yield from _named_tuples(getattr(kind, "parts", kind))
