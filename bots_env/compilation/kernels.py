"""The two kinds of compiled function: kernels, which Python calls, and their helpers.

Compiled code runs without numba's reference counting, which would cost more than the physics.
So it cannot allocate arrays. Nor does it check bounds: callers validate first.
"""

import abc
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic, typeof_impl

from bots_env.compilation.cache import attach_cache
from bots_env.compilation.fingerprints import fingerprint
from bots_env.compilation.mistakes import explaining
from bots_env.errors import UsageError
from bots_env.interrupts import uninterrupted

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function for kernels and other helpers to call. It is inlined into them."""
    inlined = numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    if not numba.config.DISABLE_JIT:  # which the first kernel refuses
        inlined.__class__ = _Helper
    return cast(Callable[P, R], inlined)


class _Helper(CPUDispatcher):  # type: ignore[misc]
    """Its own machine code has no entry for Python, which would crash in calling it."""

    @functools.cached_property
    def _as_kernel(self) -> "Kernel[..., Any]":
        return Kernel(self.py_func)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._as_kernel(*args, **kwargs)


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
        version = functools.partial(fingerprint, self._function, _OPTIONS)
        first = version()
        # The linker goes by name, and would take cached code of another version for this one.
        function = _copy(self._function, self._function.__globals__)
        function.__qualname__ = f"{self._function.__qualname__}_{first}"
        dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
        attach_cache(dispatcher, self._owner, first, version)
        # Inside LLVM's callbacks, Ctrl-C would become a compiler error.
        compile_ = functools.partial(explaining, self._owner, dispatcher.compile)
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


def _count_trailing_zeros(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return bits(bits), generate


lowest_bit: Callable[[Any], int] = intrinsic(_count_trailing_zeros)
"""In compiled code: the index of an integer's lowest set bit."""
