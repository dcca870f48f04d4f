"""Importing a user's policy or game from `module:attribute` or `path.py:attribute`.

Two such files may each have a `model.py` beside them, while Python has one module for each name.
So `sys.modules` holds a folder's own modules only while a file of that folder runs.
"""

import contextlib
import hashlib
import importlib.util
import operator
import os
import sys
from collections.abc import Collection, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from bots_env.errors import PolicyError, UsageError
from bots_env.files import expanded
from bots_env.neighbours import clashes_in, files_of, is_users, neighbours_of, origin_of

_put_aside: dict[Path, dict[str, ModuleType]] = {}  # each folder's modules whose names are taken


def is_file(name: str) -> bool:
    """Whether some text names a file. Unlike pathlib, this takes any text without raising."""
    return os.path.isfile(expanded(name))  # noqa: PTH113


def split_python_file(entry: str) -> tuple[str, str]:
    """The path and the rest of `path.py:rest`; no path unless there is such a file."""
    stem, found, rest = entry.partition(".py:")
    return (f"{stem}.py", rest) if found and is_file(f"{stem}.py") else ("", entry)


def import_attribute(path: str, kind: str) -> Any:
    """What `module:attribute` or `path.py:attribute` names. Errors call it a `kind`."""
    file, _ = split_python_file(path)
    name, _, attribute = path.rpartition(":")
    what = f"The {kind} {path!r} could not be imported"
    try:
        module = _import_file(file) if file else import_module(name)
        return operator.attrgetter(attribute)(module)
    except Exception as error:  # it is the user's code, and may raise anything
        if name.endswith(".py") and not file:
            raise UsageError(f"{what}: there is no file {name}.") from error
        raise PolicyError(what, error) from error


def among_its_own(path: object) -> contextlib.AbstractContextManager[None]:
    """A block in which to call a `path.py:attribute`, which may unpickle the classes beside it."""
    file = split_python_file(path)[0] if isinstance(path, str) else ""
    return _own_neighbours(expanded(file).resolve()) if file else contextlib.nullcontext()


def _import_file(file: str) -> ModuleType:
    """Import a file, under its own name if that is free, so that its classes can be pickled."""
    path = expanded(file).resolve()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    importlib.invalidate_caches()
    name = path.stem.replace(".", "_")
    if origin_of(name) != path:
        name += f"_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, path)
        with _own_neighbours(path):
            sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
    return sys.modules[name]


@contextlib.contextmanager
def _own_neighbours(path: Path) -> Iterator[None]:
    """In the block a file imports the modules beside it, though another folder has their names.

    Raises:
        ImportError: It would get another folder's module all the same.
    """
    folder, clashes = path.parent, clashes_in(path.parent)
    for name, neighbour in neighbours_of([path], folder).items():
        if name in clashes and neighbour.is_late:
            raise ImportError(
                f"a function imports {name}, and would get {clashes[name]} in place of the one "
                "beside it. Import it at the top of the file, or rename one of the two."
            )
    others = _take_modules(clashes)
    sys.modules.update(_put_aside.pop(folder, {}))
    searched, loaded = list(sys.path), set(sys.modules)
    if clashes:
        sys.path.insert(0, str(folder))
    try:
        yield
        for added in [Path(entry).resolve() for entry in sys.path if entry not in searched]:
            for name, other in clashes_in(added).items():
                if name in loaded:
                    raise ImportError(
                        f"it looks for modules in {added}, but {name} is {other} already. "
                        "Rename one of the two, or put it beside the file."
                    )
    finally:
        if clashes:
            _put_aside[folder] = _take_modules(clashes)
            sys.modules.update(others)
            sys.path.remove(str(folder))


def _take_modules(names: Collection[str]) -> dict[str, ModuleType]:
    """Remove these modules and their submodules from `sys.modules`, and return them."""
    taken = [name for name in sys.modules if name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in taken}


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
    neighbours = neighbours_of(files, folder).values()
    return sorted({*files, *(file for each in neighbours for file in each.files)})
