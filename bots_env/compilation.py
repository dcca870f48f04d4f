"""How kernels are compiled and cached. This is the only module that imports numba.

Compiled code runs without numba's reference counting, which would cost more than the physics.
So it cannot allocate arrays. Nor does it check bounds: callers validate first.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parent
_LAYERS_WITH_KERNELS = ("physics", "scenarios", "batch")

lowest_bit: Callable[[Any], int] = trailing_zeros
"""In compiled code: the index of an integer's lowest set bit."""


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels and other helpers call. It is inlined into them."""
    inlined = numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Callable[P, R], inlined)


class Kernel(Generic[P, R]):
    """A module-level function that Python calls: compiled on first use, run without the GIL."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._sources = _digest(_core_sources(), _sources_beside(function))

    @functools.cached_property
    def _dispatcher(self) -> Any:
        dispatcher = numba.njit(self._function, nogil=True, **_OPTIONS)
        dispatcher._cache = _DiskCache(self._function, self._sources)
        return dispatcher

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, self._dispatcher(*args, **kwargs))

    def compiled_for(self, *args: Any) -> Callable[P, R]:
        """The machine code for arguments like these, which skips the type checks of a call.

        The caller must only ever pass it arguments of the same dtypes, dimensions and order.
        """
        return cast(Callable[P, R], self._dispatcher.compile(tuple(map(numba.typeof, args))))

    def __reduce__(self) -> str:
        return self._function.__qualname__


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Make `function` a `Kernel`."""
    return Kernel(function)


class _DiskCache(NullCache):  # type: ignore[misc]
    """numba's cache, in files named after every source that a kernel could depend on.

    numba's own key covers only the kernel's file, so an edited helper would leave stale code
    running. A cache that cannot be read or written costs a compilation and is never an error.
    """

    def __init__(self, function: Callable[..., Any], sources: str) -> None:
        self._stem = f"{function.__module__}.{function.__name__}-{sys.implementation.cache_tag}-"
        self._name = self._stem + sources
        self._files: Any = None
        with contextlib.suppress(RuntimeError, OSError):  # nowhere to write, or no source file
            self._files = FunctionCache(function)
            folder = self._files.cache_path
            self._files._cache_file = IndexDataCacheFile(folder, self._name, sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = None
        if self._files is not None:
            try:
                # The public method first imports the whole compiler, which doubles a warm start.
                compiled = self._files._load_overload(signature, context)
            except Exception:  # unpickling a damaged file can raise anything
                with contextlib.suppress(OSError):
                    self._files.flush()
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._files is None:
            return
        with contextlib.suppress(OSError):
            self._files.save_overload(signature, compiled)
            for path in Path(self._files.cache_path).glob(f"{self._stem}*"):
                if not path.name.startswith(self._name):
                    path.unlink()


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("bots_env").warning(
        "bots-env: compiling kernels for this machine; this takes some seconds on a first run."
    )


@functools.cache
def _core_sources() -> str:
    return _digest(_sources_in(_PACKAGE, "*.py"), *map(_layer_sources, _LAYERS_WITH_KERNELS))


def _layer_sources(layer: str) -> str:
    return _sources_in(_PACKAGE / layer, "**/*.py")


def _sources_beside(function: Callable[..., Any]) -> str:
    """A digest of the package that defines `function`, or of the modules beside a lone one."""
    folder = Path(inspect.getfile(function)).parent
    if _PACKAGE in folder.parents:
        return ""
    if not (folder / "__init__.py").exists():
        return _sources_in(folder, "*.py")
    while (folder.parent / "__init__.py").exists():
        folder = folder.parent
    return _sources_in(folder, "**/*.py")


@functools.cache
def _sources_in(folder: Path, pattern: str) -> str:
    paths = sorted(path for path in folder.glob(pattern) if path.is_file())
    return _digest(*(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths))


def _digest(*parts: str) -> str:
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
