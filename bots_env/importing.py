"""Finding a user's policy or game from `module:attribute` or `path.py:attribute`."""

import contextlib
import hashlib
import importlib.util
import operator
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from bots_env.errors import PolicyError, UsageError
from bots_env.files import expanded
from bots_env.neighbours import files_of, is_users, neighbours_of, origin_of, own_neighbours


def is_file(name: str) -> bool:
    return os.path.isfile(expanded(name))  # noqa: PTH113 (never raises)


def split_python_file(entry: str) -> tuple[str, str]:
    """The path and the rest of `path.py:rest`; no path unless there is such a file."""
    stem, found, rest = entry.partition(".py:")
    return (f"{stem}.py", rest) if found and is_file(f"{stem}.py") else ("", entry)


def import_attribute(path: str, kind: str) -> Any:
    """`pkgutil.resolve_name` would refuse a file called my-policy.py. Errors call it a `kind`."""
    file, _ = split_python_file(path)
    name, _, attribute = path.rpartition(":")
    what = f"The {kind} {path!r} could not be imported"
    try:
        return operator.attrgetter(attribute)(_import_file(file) if file else import_module(name))
    except Exception as error:  # it is the user's code, and may raise anything
        if name.endswith(".py") and not file:
            raise UsageError(f"{what}: there is no file {name}.") from error
        raise PolicyError(what, error) from error


def among_its_own(path: object) -> contextlib.AbstractContextManager[None]:
    """For a call of what `path.py:attribute` names, which may unpickle the classes beside it."""
    file = split_python_file(path)[0] if isinstance(path, str) else ""
    return own_neighbours(expanded(file).resolve()) if file else contextlib.nullcontext()


def _import_file(file: str) -> ModuleType:
    """Under its own name if that is free, so that its classes can be pickled."""
    path = expanded(file).resolve()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    importlib.invalidate_caches()
    name = path.stem.replace(".", "_")
    if origin_of(name) != path:
        name += f"_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, path)
        with own_neighbours(path):
            sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
    return sys.modules[name]


def source_files(path: str) -> list[Path]:
    """A user's own code behind `module:attribute` or `path.py:attribute`; none for a library's."""
    if file := split_python_file(path)[0]:
        files = [expanded(file).resolve()]
        folder = files[0].parent
    else:
        name = path.partition(":")[0].partition(".")[0]
        origin = origin_of(name)
        if origin is None or not is_users(origin):
            return []
        packages = [above for above in origin.parents if above.name == name]
        folder = packages[0].parent if packages and origin.stem != name else origin.parent
        files = files_of(name, folder)
    neighbours = [each for file in files for each in neighbours_of(file, folder).values()]
    return sorted({*files, *(file for each in neighbours for file in each.files)})
