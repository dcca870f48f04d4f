"""Finding the modules beside a user's Python file, and which of them it imports. None is run."""

import ast
import functools
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_OURS = ("bots_env", "bots_baselines")


class Neighbour(NamedTuple):
    """A module or package that a file imports from its own folder."""

    files: list[Path]  # a module's one, or all of a package's
    is_late: bool  # it is imported inside a function, and so only when that is called


def neighbours_of(paths: list[Path], folder: Path) -> dict[str, Neighbour]:
    """The modules and packages of `folder` that some files import, directly or through those."""
    found: dict[str, Neighbour] = {}
    waiting = [(path, False) for path in paths]
    files_named = functools.cache(lambda name: files_of(name, folder))
    while waiting:
        file, file_is_late = waiting.pop()
        for name, is_in_function in _imports_of(file):
            files, is_late = files_named(name), file_is_late or is_in_function
            is_news = name not in found or (is_late and not found[name].is_late)
            if files and is_news:
                found[name] = Neighbour(files, is_late)
                waiting += [(each, is_late) for each in files]
    return found


def _imports_of(file: Path) -> Iterator[tuple[str, bool]]:
    """The first part of each name that a file imports, and whether it does so in a function."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # importing the file will report it
        return
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    in_functions = {node for function in functions for node in ast.walk(function)}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name.partition(".")[0], node in in_functions
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0], node in in_functions


def clashes_in(folder: Path) -> dict[str, Path]:
    """The names in a folder for which `import` gives another file of the user's, with that file."""
    names = {file.stem for file in folder.glob("*.py")}
    names |= {file.parent.name for file in folder.glob("*/*.py")}
    clashes = {}
    for name in names:
        if name.isidentifier() and not name.startswith("__") and name not in _OURS:
            file = origin_of(name)
            if file is not None and is_users(file) and file not in files_of(name, folder):
                clashes[name] = file
    return clashes


def files_of(name: str, folder: Path) -> list[Path]:
    """The files of the module or package of that name in a folder; none for our own packages."""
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


def is_users(file: Path) -> bool:
    """Whether a file is neither Python's own nor an installed library's."""
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return not any(file.is_relative_to(Path(folder).resolve()) for folder in libraries)
