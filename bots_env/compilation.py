"""How kernels are compiled and cached. This is the only module that imports numba.

Compiled code runs without numba's reference counting, which would cost more than the physics.
So it cannot allocate arrays. Nor does it check bounds: callers validate first.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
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
_LAYERS_WITH_KERNELS = ("physics", "scenarios", "batch", "render")

lowest_bit: Callable[[Any], int] = trailing_zeros
"""In compiled code: the index of an integer's lowest set bit."""


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels and other helpers call. It is inlined into them."""
    inlined = numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    inlined.sources = _sources_beside(function)
    return cast(Callable[P, R], inlined)


class Kernel(Generic[P, R]):
    """A module-level function that Python calls: compiled on first use, run without the GIL."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._sources = _core_sources() + _sources_beside(function)

    @functools.cached_property
    def _dispatcher(self) -> Any:
        dispatcher = numba.njit(self._function, nogil=True, **_OPTIONS)
        sources = _digest(self._sources, *_dependencies(self._function, set()))
        dispatcher._cache = _DiskCache(self._function, sources)
        dispatcher.compile = _holding_ctrl_c()(dispatcher.compile)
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


@contextlib.contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Deliver Ctrl-C after the block. Inside LLVM's callbacks it would become a compiler error."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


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
            stamp = self._files._impl.locator.get_source_stamp()  # covers a notebook's cell
            self._files._cache_file = IndexDataCacheFile(self._files.cache_path, self._name, stamp)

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


def _dependencies(function: Callable[..., Any], visited: set[object]) -> Iterator[str]:
    """The sources of the helpers that a function reaches, and the constants that they all read."""
    names = function.__code__.co_names
    values = [function.__globals__.get(name) for name in names]
    modules = [vars(value) for value in values if inspect.ismodule(value)]
    for value in values + [module.get(name) for module in modules for name in names]:
        if isinstance(value, int | float | tuple):
            yield repr(value)
        elif hasattr(value, "py_func") and value not in visited:
            visited.add(value)
            yield getattr(value, "sources", "")
            yield from _dependencies(cast(Any, value).py_func, visited)


@functools.cache
def _core_sources() -> str:
    layers = (path for layer in _LAYERS_WITH_KERNELS for path in (_PACKAGE / layer).rglob("*.py"))
    return _digest_of([*_PACKAGE.glob("*.py"), *layers])


def _sources_beside(function: Callable[..., Any]) -> str:
    """A digest of the package that defines `function`, or of its file if that stands alone."""
    path = Path(inspect.getfile(function))
    if _PACKAGE in path.parents or not path.is_file():
        return ""
    return _sources_around(path, path.stat().st_mtime_ns)


@functools.cache
def _sources_around(path: Path, modified: int) -> str:
    """`modified` is there so that a module that is edited and reloaded is read again."""
    package = path
    while (package.parent / "__init__.py").exists():
        package = package.parent
    return _digest_of([path] if package == path else list(package.rglob("*.py")))


def _digest_of(paths: list[Path]) -> str:
    files = (path for path in sorted(paths) if path.is_file())
    return _digest(*(hashlib.sha256(path.read_bytes()).hexdigest() for path in files))


def _digest(*parts: str) -> str:
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
