"""The two kinds of compiled function: kernels, which Python calls, and their helpers.

Compiled code runs without numba's reference counting, which would cost more than the physics.
So it cannot allocate arrays. Nor does it check bounds: callers validate first.
"""

import abc
import functools
import inspect
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.registry import CPUDispatcher
from numba.extending import typeof_impl

from bots_env.compilation.cache import attach_cache
from bots_env.compilation.fingerprints import fingerprint, of_compiler
from bots_env.compilation.mistakes import explaining
from bots_env.compilation.pipeline import compiler_for, is_ours, without_collecting
from bots_env.errors import UsageError
from bots_env.interrupts import uninterrupted

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function for kernels and other helpers to call. It is inlined into them."""
    return _Helper(function, is_inlined=True)


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """As `helper`, but it is called, not inlined: for long code on a rare path."""
    return _Helper(function, is_inlined=False)


class _Helper(Generic[P, R]):
    """numba hears of it only when it compiles a caller, which with a full cache is never."""

    def __init__(self, function: Callable[P, R], is_inlined: bool) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self._is_inlined = function, is_inlined

    @functools.cached_property
    def _dispatcher(self) -> Any:
        dispatcher = numba.njit(
            self.py_func,
            forceinline=self._is_inlined,
            no_cpython_wrapper=True,
            pipeline_class=compiler_for(self.py_func, is_kernel=False),
            **_OPTIONS,
        )
        if is_ours(self.py_func):
            dispatcher.__class__ = _OneSignature
        return dispatcher

    @functools.cached_property
    def _as_kernel(self) -> "Kernel[P, R]":
        """A helper's own machine code has no entry for Python."""
        return Kernel(self.py_func)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._as_kernel(*args, **kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By its name, if another process could import that; else with its code."""
        module, name = self.py_func.__module__, self.py_func.__qualname__
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is self:
            return name
        return _load_helper, (serialize.dumps(self.py_func), self._is_inlined)


def _load_helper(function: bytes, is_inlined: bool) -> _Helper[..., Any]:
    return _Helper(pickle.loads(function), is_inlined)


class _OneSignature(CPUDispatcher):  # type: ignore[misc]
    """Takes every index as an int64, so as to be compiled once for all its callers."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        args = tuple(numba.int64 if _is_index(kind) else kind for kind in args)
        return super().get_call_template(args, kws)


def _is_index(kind: Any) -> bool:
    return isinstance(kind, numba.types.Integer) and kind != numba.uint64


def kernel(function: Callable[P, R]) -> "Kernel[P, R]":
    """Decorate a module-level function that Python calls.

    It is compiled on first use, cached on disk, and run without the GIL. It cannot allocate
    arrays, and nothing checks its indices unless `NUMBA_BOUNDSCHECK=1` is set.
    """
    return Kernel(function)


class Kernel(Generic[P, R]):
    """What `kernel` makes. Its cache lies beside `owner`, which by default is the function."""

    def __init__(self, function: Callable[P, R], owner: Callable[..., Any] | None = None) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._owner = owner or function

    @functools.cached_property
    def _dispatcher(self) -> Any:
        if numba.config.DISABLE_JIT:
            raise UsageError(
                "bots-env cannot run with NUMBA_DISABLE_JIT, for its kernels read records as only "
                "compiled code can. Unset it; NUMBA_BOUNDSCHECK=1 finds a kernel's bad indices."
            )
        version = functools.partial(fingerprint, self._function, _OPTIONS, of_compiler())
        first = version()
        # The linker goes by name, and would take cached code of another version for this one.
        function = _copy(self._function, self._function.__globals__)
        function.__qualname__ = f"{self._function.__qualname__}_{first}"
        dispatcher = numba.njit(
            function,
            nogil=True,
            pipeline_class=compiler_for(self._function, is_kernel=True),
            **_OPTIONS,
        )
        attach_cache(dispatcher, self._owner, first, version)
        # Inside LLVM's callbacks, Ctrl-C would become a compiler error.
        compile_ = functools.partial(without_collecting, dispatcher.compile)
        compile_ = functools.partial(explaining, self._owner, compile_)
        dispatcher.compile = functools.partial(uninterrupted, compile_)
        return dispatcher

    @functools.cached_property
    def _as_helper(self) -> Any:
        """What another kernel gets when it calls this one."""
        return helper(self._function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, self._dispatcher(*args, **kwargs))

    def compiled_for(self, *args: Any) -> Callable[P, R]:
        """The machine code for arguments like these, which skips the type checks of a call.

        The caller must only ever pass it arguments of the same dtypes, dimensions and order.
        """
        return cast(Callable[P, R], self._dispatcher.compile(tuple(map(numba.typeof, args))))

    def calling(self, name: str, replacement: Callable[..., Any]) -> "Kernel[P, R]":
        """A kernel like this one that calls the helper `replacement` for the global `name`.

        A helper that was passed as an argument would make numba compile in every process.
        """
        namespace = {**self._function.__globals__, name: replacement}
        return Kernel(_copy(self._function, namespace), inspect.unwrap(replacement))

    def __reduce__(self) -> str:
        return self._function.__qualname__


class HoldsKernels(abc.ABCMeta):
    """The kind of a class whose kernels compiled code can call, as `Game.conclude(...)`."""


@typeof_impl.register(_Helper)  # type: ignore[untyped-decorator]
def _type_of_helper(value: _Helper[..., Any], context: Any) -> Any:
    return typeof_impl(value._dispatcher, context)


@typeof_impl.register(Kernel)  # type: ignore[untyped-decorator]
def _type_of_kernel(value: Kernel[..., Any], context: Any) -> Any:
    return typeof_impl(value._as_helper, context)


@typeof_impl.register(HoldsKernels)  # type: ignore[untyped-decorator]
@functools.cache
def _type_of_holder(holder: HoldsKernels, context: Any) -> Any:
    """numba reads the attributes of a module, though not those of a class."""
    module = types.ModuleType(holder.__name__)
    vars(module).update(inspect.getmembers(holder, lambda member: isinstance(member, Kernel)))
    return numba.types.Module(module)


def _copy(function: Any, namespace: dict[str, Any]) -> Any:
    return types.FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )
