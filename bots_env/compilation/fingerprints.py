"""A digest of everything that goes into a kernel's machine code.

numba's own key covers only the kernel's file, so an edited helper or constant in another file
would leave stale code running. This follows each name that the kernel reaches.
"""

import dis
import enum
import functools
import hashlib
import inspect
import os
import re
import types
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_LIBRARIES = ("numba", "numpy")  # the cache knows their versions
_PLAIN = (str, int, float, bool, bytes, type(None))
_OUR_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"

_first_constants: "weakref.WeakKeyDictionary[object, str]" = weakref.WeakKeyDictionary()


def fingerprint(*values: object) -> str:
    """A short digest of functions and constants that is the same in every process."""
    return hashlib.sha256(_describe(values, set()).encode()).hexdigest()[:16]


@functools.cache
def of_compiler() -> str:
    """A digest of this folder, whose code writes machine code though no kernel names it."""
    return _digest_of(sorted(Path(__file__).parent.glob("*.py")))


def _describe(value: object, visited: set[object]) -> str:
    """Text that changes when the value does. A function is described in full only once."""
    if type(value) in _PLAIN:
        return repr(value)
    if isinstance(value, tuple | list):
        items = ",".join([_describe(item, visited) for item in value])
        return f"{getattr(value, '_fields', '')}({items})"
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype!r} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, types.CodeType):
        return _describe_code(value)
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, enum.EnumType):
        return repr(list(value))
    if isinstance(value, type):
        return f"{value} {getattr(value, '_fields', '')} {getattr(value, '_field_defaults', '')}"
    if callable(value) and inspect.isfunction(function := inspect.unwrap(value)):
        package = str(function.__module__).partition(".")[0]
        if function in visited or package in _LIBRARIES:
            return function.__qualname__
        visited.add(function)
        return f"{function.__qualname__}({_describe_function(function, visited)})"
    return re.sub(r" at 0x\w+", "", repr(value))


@functools.lru_cache(1024)
def _describe_code(code: types.CodeType) -> str:
    return f"{code.co_code.hex()} {code.co_names} {_describe(code.co_consts, set())}"


def _describe_function(function: types.FunctionType, visited: set[object]) -> str:
    code, sources = function.__code__, ""
    if not _is_ours(function) and (path := Path(code.co_filename)).is_file():
        sources = _sources_around(path, path.stat().st_mtime_ns)
    values = [*(function.__defaults__ or ()), *_values_reached_by(function)]

    # A helper stays as it was first compiled, whatever is then assigned to its globals. Such code
    # must not be stored as if it had the new values.
    constants = _describe([value for value in values if not callable(value)], set())
    first = _first_constants.setdefault(function, constants)
    return _describe((sources, code, values, "" if first == constants else first), visited)


def _values_reached_by(function: types.FunctionType) -> list[object]:
    """Its closure, the globals that it names, and what it names within modules and classes."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    names = _names_in(function.__code__)
    # In a script, an attribute such as `rewards` may also be a variable that changes in every run.
    own = names if _is_ours(function) else sorted(_globals_in(function.__code__))
    values = cells + [function.__globals__[name] for name in own if name in function.__globals__]
    modules: list[object] = []
    for value in values:  # which grows, as `package.module.NAME` is followed
        if inspect.ismodule(value) and value not in modules:
            modules.append(value)
            values += [vars(value)[name] for name in names if name in vars(value)]
        elif isinstance(value, type):  # as in `Game.conclude`
            members = (getattr(value, name, None) for name in names)
            values += [member for member in members if hasattr(member, "__wrapped__")]
    return values


def _is_ours(function: types.FunctionType) -> bool:
    return function.__code__.co_filename.startswith(_OUR_PACKAGE)


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for part in code.co_consts:
        if isinstance(part, types.CodeType):
            yield from _codes_in(part)


@functools.lru_cache(1024)
def _names_in(code: types.CodeType) -> list[str]:
    return sorted({name for part in _codes_in(code) for name in part.co_names})


def _globals_in(code: types.CodeType) -> set[str]:
    steps = (step for part in _codes_in(code) for step in dis.get_instructions(part))
    return {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}


@functools.cache
def _sources_around(path: Path, modified: int) -> str:
    """A digest of a user's package, or of their file if that stands alone.

    It covers what no name leads to, such as an `overload`. `modified` is there so that a module
    that is edited and reloaded is read again.
    """
    package = path
    while (package.parent / "__init__.py").exists() and package.parent != package:
        package = package.parent
    paths = [path] if package == path else sorted(package.rglob("*.py"))
    return _digest_of(paths)


def _digest_of(paths: list[Path]) -> str:
    return fingerprint(
        [hashlib.sha256(each.read_bytes()).digest() for each in paths if each.is_file()]
    )
