"""A digest of everything that goes into a kernel's machine code.

numba's own key covers only the kernel's file, so an edited helper or constant in another file
would leave stale code running. This follows each name that the kernel reaches, and no other.
"""

import enum
import functools
import hashlib
import inspect
import re
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

_LIBRARIES = ("numba", "numpy")  # the cache knows their versions


def fingerprint(*values: object) -> str:
    """A short digest of functions and constants that is the same in every process."""
    return hashlib.sha256("\0".join(_describe(values, set())).encode()).hexdigest()[:16]


def _describe(value: Any, visited: set[object]) -> Iterator[str]:
    if isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype!r} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, tuple | list):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, visited)
    elif isinstance(value, types.CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_consts), visited)
    elif isinstance(value, types.ModuleType):
        yield value.__name__
    elif isinstance(value, enum.EnumType):
        yield repr(list(value))
    elif isinstance(value, type):
        yield f"{value} {getattr(value, '_fields', '')} {getattr(value, '_field_defaults', '')}"
    elif callable(value) and inspect.isfunction(function := inspect.unwrap(value)):
        yield function.__qualname__
        if function not in visited and not _is_of_a_library(function):
            visited.add(function)
            yield from _describe_function(function, visited)
    else:
        yield re.sub(r" at 0x\w+", "", repr(value))


def _is_of_a_library(function: types.FunctionType) -> bool:
    return str(function.__module__).partition(".")[0] in _LIBRARIES


def _describe_function(function: types.FunctionType, visited: set[object]) -> Iterator[str]:
    code = function.__code__
    path = Path(code.co_filename)
    if path.is_file():  # for what no name leads to, such as an `overload` beside its stub
        yield _digest_of(path, path.stat().st_mtime_ns)
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _describe((code, function.__defaults__, cells), visited)

    names = sorted(_names_in(code))
    scopes = [function.__globals__, *(vars(cell) for cell in cells if inspect.ismodule(cell))]
    for scope in scopes:  # which grows, as `package.module.CONSTANT` is followed
        for value in (scope[name] for name in names if name in scope):
            yield from _describe(value, visited)
            if inspect.ismodule(value) and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return set(code.co_names).union(*inner)


@functools.cache
def _digest_of(path: Path, modified: int) -> str:
    """`modified` is there so that a module that is edited and reloaded is read again."""
    return hashlib.sha256(path.read_bytes()).hexdigest()
