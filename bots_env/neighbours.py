"""The modules that a user's Python file imports from its own folder."""

import ast
import contextlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_OURS = ("bots_env", "bots_baselines")

_put_aside: dict[Path, dict[str, ModuleType]] = {}  # each folder's modules whose names are taken


@contextlib.contextmanager
def own_neighbours(path: Path) -> Iterator[None]:
    """In the block a file imports the modules beside it, though another folder has their names.

    Raises:
        ImportError: It would get another folder's module all the same.
    """
    folder, clashing = path.parent, _clashes(path.parent)
    for name, neighbour in neighbours_of(path, folder).items():
        if name in clashing and neighbour.is_late:
            raise ImportError(
                f"a function imports {name}, and would get {clashing[name]} in place of the one "
                "beside it. Import it at the top of the file, or rename one of the two."
            )

    def swap(modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in clashing]
        taken = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(modules)
        return taken

    others, paths, loaded = swap(_put_aside.pop(folder, {})), list(sys.path), set(sys.modules)
    if clashing:
        sys.path.insert(0, str(folder))
    try:
        yield
        for added in (Path(entry).resolve() for entry in sys.path if entry not in paths):
            for name in _clashes(added).keys() & loaded:
                raise ImportError(
                    f"it looks for modules in {added}, but {name} is {origin_of(name)} already. "
                    "Rename one of the two, or put it beside the file."
                )
    finally:
        if clashing:
            _put_aside[folder] = swap(others)
            sys.path.remove(str(folder))


def _clashes(folder: Path) -> dict[str, Path | None]:
    """The names in a folder that `import` would take from another of the user's, with that file."""
    names = {file.stem for file in folder.glob("*.py")}
    names |= {file.parent.name for file in folder.glob("*/*.py")}
    found = {name: origin_of(name) for name in names if name.isidentifier() and name[:2] != "__"}
    return {
        name: file
        for name, file in found.items()
        if name not in _OURS and is_users(file) and file not in files_of(name, folder)
    }


class _Neighbour(NamedTuple):
    files: list[Path]  # a module's one, or all of a package's
    is_late: bool  # it is imported inside a function


def neighbours_of(path: Path, folder: Path) -> dict[str, _Neighbour]:
    """The modules and packages of `folder` that a file imports, itself or through those."""
    found: dict[str, _Neighbour] = {}
    waiting = [(path, False)]
    while waiting:
        file, is_late = waiting.pop()
        for name, in_function in _imports_of(file):
            files = files_of(name, folder)
            neighbour = _Neighbour(files, is_late or in_function)
            if files and (name not in found or neighbour.is_late > found[name].is_late):
                found[name] = neighbour
                waiting += [(each, neighbour.is_late) for each in files]
    return found


def _imports_of(file: Path) -> Iterator[tuple[str, bool]]:
    """The first part of each name, and whether a function imports it."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # importing it will say so
        return
    late = {
        inner for node in nodes if isinstance(node, ast.FunctionDef) for inner in ast.walk(node)
    }
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name.partition(".")[0], node in late) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0], node in late


def files_of(name: str, folder: Path) -> list[Path]:
    if name in _OURS:
        return []
    return sorted(map(Path.resolve, [*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")]))


def origin_of(name: str) -> Path | None:
    """The file that `import name` gives. For a folder with no __init__.py it is the first there."""
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(name)
    if spec is None:
        return None
    if spec.has_location:
        return Path(str(spec.origin)).resolve()
    folders = spec.submodule_search_locations or ()
    return next((file.resolve() for each in folders for file in Path(each).rglob("*.py")), None)


def is_users(file: Path | None) -> bool:
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return file is not None and not any(file.is_relative_to(Path(x).resolve()) for x in libraries)
