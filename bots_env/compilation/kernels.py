"""The two kinds of compiled function: kernels, which Python calls, and their helpers.

Compiled code runs without numba's reference counting, which would cost more than the physics.
So it cannot allocate arrays. Nor does it check bounds: callers validate first.
"""

import abc
import contextlib
import functools
import gc
import inspect
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.core import event, serialize, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.extending import typeof_impl

from bots_env.compilation.cache import attach_cache
from bots_env.compilation.errors import explaining
from bots_env.compilation.fingerprints import fingerprint, of_compiler
from bots_env.compilation.linking import address_of
from bots_env.errors import UsageError, UsageTypeError

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> "Kernel[P, R]":
    """Decorate a module-level function that Python calls.

    It is compiled on first use, cached on disk, and run without the GIL. It cannot allocate
    arrays, and nothing checks its indices unless `NUMBA_BOUNDSCHECK=1` is set.
    """
    return Kernel(function)


def by_seats(observe: "Kernel[P, R]") -> "Kernel[P, R]":
    """Mark a kernel that writes only for the seats of `worlds.observers`.

    Several threads may then run it on one large world at once, each for its own seats.
    """
    if not isinstance(observe, Kernel):
        raise UsageTypeError("@by_seats goes above @kernel.")
    observe.is_by_seats = True
    return observe


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function for kernels and other helpers to call. It is inlined into them."""
    return _Helper(function, is_inlined=True)


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """As `helper`, but it is called, not inlined: for long code on a rare path."""
    return _Helper(function, is_inlined=False)


class Kernel(Generic[P, R]):
    """What `kernel` makes. Its cache lies beside `owner`, which by default is the function."""

    is_by_seats = False

    stages: tuple["Kernel[..., None]", ...] = ()
    """Kernels that do the same when they run in turn, of which some are `by_seats`."""

    def __init__(self, function: Callable[P, R], owner: Callable[..., object] | None = None):
        functools.update_wrapper(self, function)
        self._function = function
        self._owner = owner or function
        self.addresses: dict[Callable[..., object], int] = {}
        """For `call_at`: where each piece of code lies that `compiled_for` has given."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, self.dispatcher(*args, **kwargs))

    def compiled_for(self, *args: object) -> Callable[P, R]:
        """The machine code for arguments like these, which skips the type checks of a call.

        The caller must only ever pass it arguments of the same dtypes, dimensions and order.
        """
        return cast(Callable[P, R], self.dispatcher.compile(tuple(map(numba.typeof, args))))

    def only_for(self, *args: object) -> Callable[P, R]:
        """The kernel for arguments like these. For others it raises `TypeError`."""
        own = Kernel(self._function, self._owner)
        own.compiled_for(*args)
        own.dispatcher.disable_compile()
        return cast(Callable[P, R], own.dispatcher)

    def calling(self, name: str, replacement: Callable[..., object]) -> "Kernel[P, R]":
        """A kernel like this one that calls the helper `replacement` for the global `name`.

        A helper that was passed as an argument would make numba compile in every process.
        """
        namespace = {**self._function.__globals__, name: replacement}
        return Kernel(_copy(self._function, namespace), inspect.unwrap(replacement))

    @functools.cached_property
    def as_helper(self) -> Callable[P, R]:
        """What another kernel gets when it calls this one."""
        return helper(self._function)

    @functools.cached_property
    def dispatcher(self) -> Dispatcher:
        if numba.config.DISABLE_JIT:
            raise UsageError(
                "bots-env cannot run with NUMBA_DISABLE_JIT, for its kernels read records as only "
                "compiled code can. Unset it; NUMBA_BOUNDSCHECK=1 finds a kernel's bad indices."
            )
        find_version = functools.partial(fingerprint, self._function, of_compiler())
        version = find_version()
        # The linker goes by name, and would take cached code of another version for this one.
        function = _copy(self._function, self._function.__globals__)
        function.__qualname__ = f"{self._function.__qualname__}_{version}"
        dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
        attach_cache(dispatcher, self._owner, version, find_version)
        load_or_compile = dispatcher.compile

        def compile_safely(signature: tuple[types.Type, ...]) -> Callable[P, R]:
            explained = explaining(self._owner, signature)
            with _holding_signals(), _without_collecting(), explained, global_compiler_lock:
                entry: Callable[P, R] = load_or_compile(signature)
                if entry not in self.addresses:
                    self.addresses[entry] = address_of(dispatcher, entry)
                return entry

        dispatcher.compile = compile_safely
        return dispatcher

    def __reduce__(self) -> str:
        return self._function.__qualname__


class _Helper(Generic[P, R]):
    """What `helper` makes. numba is given the function only when it compiles a caller."""

    def __init__(self, function: Callable[P, R], is_inlined: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._is_inlined = function, is_inlined

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._as_kernel(*args, **kwargs)

    @functools.cached_property
    def dispatcher(self) -> Dispatcher:
        """What compiled code calls. It has no entry for Python, which would be slow to compile."""
        return numba.njit(
            self._function, forceinline=self._is_inlined, no_cpython_wrapper=True, **_OPTIONS
        )

    @functools.cached_property
    def _as_kernel(self) -> Kernel[P, R]:
        return Kernel(self._function)

    def __reduce__(self) -> str | tuple[object, ...]:
        """Pickle it by its name if another process could import that, or else with its code."""
        module, name = self._function.__module__, self._function.__qualname__
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is self:
            return name
        return _load_helper, (serialize.dumps(self._function), self._is_inlined)


def _load_helper(function: bytes, is_inlined: bool) -> Callable[..., object]:
    return _Helper(pickle.loads(function), is_inlined)


def _copy(function: Callable[P, R], namespace: dict[str, Any]) -> Callable[P, R]:
    return FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )


class HoldsKernels(abc.ABCMeta):
    """The metaclass of a class whose kernels compiled code can call, as `Game.conclude(...)`."""


@functools.cache
def _type_of_holder(holder: HoldsKernels) -> types.Type:
    """Present the class as a module, for numba can read the attributes of only those."""
    module = ModuleType(holder.__name__)
    vars(module).update(inspect.getmembers(holder, lambda member: isinstance(member, Kernel)))
    return types.Module(module)


# What numba sees when compiled code names one of these.
typeof_impl.register(_Helper, lambda value, _: numba.typeof(value.dispatcher))
typeof_impl.register(Kernel, lambda value, _: numba.typeof(value.as_helper))
typeof_impl.register(HoldsKernels, lambda value, _: _type_of_holder(value))


@contextlib.contextmanager
def _holding_signals() -> Iterator[None]:
    """Deliver Ctrl-C and SIGTERM after the block.

    LLVM calls back into Python to store and load machine code. An exception that a signal's
    handler raised there would be lost, and the machine code with it.
    """
    handlers = {}
    held: dict[int, FrameType | None] = {}
    try:
        with contextlib.suppress(ValueError):  # this is not the main thread, so it gets no signals
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    signal.signal(number, held.__setitem__)
                    handlers[number] = handler
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, handler in handlers.items():
            if number in held:
                handler(number, held[number])


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """The compiler makes millions of objects, and searching them for garbage slows it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Tuning(event.Listener):  # type: ignore[misc]
    """Sets how LLVM optimises the games' own code, which makes a step about a tenth quicker.

    Their loops have few rounds, so vectorising or unrolling one only adds jumps, while doing x and
    y in one instruction (SLP) pays. There are only global switches for these, so they are set while
    each function compiles, under numba's lock. Drawing and users' code get the program's own.
    """

    def __init__(self) -> None:
        self._outer: list[tuple[int, int, object]] = []  # a function's callees compile within it

    def on_start(self, compilation: event.Event) -> None:
        config = numba.config
        config.reload_config()  # or numba would do so later, and undo this
        options = llvm.create_pipeline_tuning_options
        self._outer.append((config.LOOP_VECTORIZE, config.SLP_VECTORIZE, options))
        module = str(compilation.data["dispatcher"].__module__)
        is_a_games = module.startswith("bots_env.") and not module.startswith("bots_env.render.")
        self._set(*(0, 1, _without_unrolling) if is_a_games else self._outer[0])

    def on_end(self, compilation: event.Event) -> None:
        self._set(*self._outer.pop())

    def _set(self, loops: int, slp: int, options: object) -> None:
        numba.config.LOOP_VECTORIZE, numba.config.SLP_VECTORIZE = loops, slp
        llvm.create_pipeline_tuning_options = options


def _without_unrolling(*args: int, **kwargs: int) -> llvm.PipelineTuningOptions:
    options = llvm.PipelineTuningOptions(*args, **kwargs)
    options.loop_unrolling = options.loop_interleaving = False
    return options


event.register("numba:compile", _Tuning())
