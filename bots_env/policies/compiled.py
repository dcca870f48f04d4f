"""The base of policies that run compiled, and their one loop over seats."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeAlias

import numpy as np

from bots_env.arrays import Array
from bots_env.compilation import Kernel, helper, kernel
from bots_env.compilation.simd import as_floats
from bots_env.errors import KernelError, PolicyError, UsageError, UsageTypeError, whole_number
from bots_env.physics.streams import MAX_SEED, STREAM
from bots_env.physics.worlds import AX, AY, EXTRA, INTERACT
from bots_env.pickling import Restorable
from bots_env.policies.actions import Action, clipped
from bots_env.scenarios.settings import Settings

Call: TypeAlias = tuple[Any, ...]
"""A function, and then its arguments."""


class Turn(NamedTuple):
    """The seats for which a compiled policy is to act. It touches no others."""

    worlds: Array
    seats: Array
    observations: Array  # (W, A, D)
    streams: Array  # (W, A)
    actions: Array  # (W, A, width)
    offsets: Array  # (1,) of the layout
    settings: Array  # (W,)


def _decide(*_: Any) -> Action:
    """Each policy's copy of `_play_seats` calls that policy's `decide` in place of this."""
    raise NotImplementedError


@helper
def _recall(memory: Any, w: int, k: int) -> tuple[Any, ...]:
    return (memory[w, k],)


@helper
def _recall_nothing(memory: None, w: int, k: int) -> tuple[Any, ...]:
    return ()


@kernel
def _play_seats(turn: Turn, memory: Array | None, arguments: tuple[Any, ...]) -> None:
    at = turn.offsets[0]
    for w in turn.worlds:
        settings = turn.settings[w]
        for k, seat in enumerate(turn.seats):
            seen, stream = turn.observations[w, seat], turn.streams[w, seat]
            rest = _recall(memory, w, k) + arguments
            chosen = as_floats(_decide(seen, at, settings, stream, *rest))
            action = turn.actions[w, seat]
            action[AX], action[AY] = clipped(chosen[AX]), clipped(chosen[AY])
            action[INTERACT] = clipped(chosen[INTERACT])
            for j in range(EXTRA, len(action)):
                action[j] = clipped(chosen[j]) if j < len(chosen) else 0


@functools.cache
def _kernel_for(decide: Callable[..., object], remembers: bool) -> Kernel[..., None]:
    loop = _play_seats.calling("_recall", _recall if remembers else _recall_nothing)
    return loop.calling("_decide", helper(inspect.unwrap(decide)))


class CompiledPolicy(Restorable):
    """A policy that is one compiled function, `decide`, from an observation to an action.

    Seated as a bot, it runs on the batch's threads, plays by each world's settings, stays
    continuous, and draws from its seat's own stream in each world. So an episode does not depend
    on which other worlds are in the batch.

    Args:
        settings: Those of the game that it is to play.
        seed: For its random draws when you call it yourself.

    Raises:
        UsageError: The settings are not of its `settings_type`, or the class has no `decide`.
    """

    settings_type: ClassVar[type] = Settings
    """The settings of the game that it can play. By default it plays any."""

    decide: ClassVar[Callable[..., tuple[float, ...] | Array]]
    """A `helper` from `(seen, at, settings, stream, *arguments)` to `(ax, ay, interact)`.

    Any further numbers are the extras, such as a message, of which the game takes as many as it
    has. Extras that it leaves out are 0.
    """

    memory_type: ClassVar[Any] = None
    """The fields of a record, such as `[("x", "f4")]`, that `decide` gets after `stream`.

    Each seat has its own, which is zeroed at a restart and pickled with the world.
    """

    _bits: np.random.PCG64 | None
    _called_memory: Array | None = None  # that of the rows which it is called with
    _own_attributes: ClassVar[tuple[str, ...]] = (
        *("_settings", "_record", "_offsets", "_seed", "_bits"),
        *("settings", "record", "offsets"),
    )

    def __init__(self, settings: Settings, seed: int | None = None) -> None:
        if not hasattr(self, "decide"):
            raise UsageTypeError(f"The compiled policy {type(self).__name__} needs a `decide`.")
        self._check_game(settings)
        blank_memory(self, ())
        seed = None if seed is None else whole_number("seed", seed, 0, MAX_SEED)
        CompiledPolicy._restore(self, settings, seed)

    @property
    def settings(self) -> Any:
        """Those that it plays by when you call it. Others of the same layout may be assigned."""
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if hasattr(self, "_settings"):
            self.check_can_play(settings)
        self._adopt(settings)

    def _adopt(self, settings: Settings) -> None:
        self._settings = settings
        self._record, self._offsets = settings.record(), settings.layout.offsets()

    @property
    def name(self) -> str:
        """What errors and tables call it."""
        return type(self).__name__.lower()

    @property
    def decides_every(self) -> int:
        """For how many cycles `decide` repeats each action. Results give this as its hold."""
        return 1

    def arguments(self) -> tuple[Any, ...]:
        """Numbers and arrays for `decide` to take last; by default none.

        Each thread asks for them in each step, so a new array here is that thread's scratch space.
        """
        return ()

    def __call__(self, observations: Any) -> Array:
        """Act on observations of shape (..., D).

        With a `memory_type`, each row has a memory until `forget`, and (D,) alone is refused.

        Returns:
            Actions (..., width), or (...) if the settings have discrete actions.

        Raises:
            UsageError: The observations have another shape, or are not all finite.
        """
        try:
            seen = np.array(observations, np.float32, order="C")
        except (TypeError, ValueError) as error:
            kind = type(observations).__name__
            message = f"The policy {self.name!r} takes an array of observations, not this {kind}."
            raise UsageTypeError(message) from error
        self.settings.layout.check_shape(seen.shape)
        if not np.isfinite(seen).all():
            raise UsageError(f"The policy {self.name!r} was given a NaN or infinite observation.")
        memory = self._memory_for(seen.shape[:-1])
        if self._bits is None:  # made late, so that unseeded copies differ
            self._bits = np.random.PCG64(self._seed)
        rows = seen.reshape(1, -1, seen.shape[-1])
        count = rows.shape[1]
        streams = self._bits.random_raw((1, count)).view(STREAM)
        layout = self.settings.action_layout
        actions = np.empty((1, count, layout.width), np.float32)
        seats = np.arange(count)
        turn = Turn(np.arange(1), seats, rows, streams, actions, self._offsets, self._record)
        play(self, turn, None if memory is None else memory.reshape(1, count))
        result = actions.reshape(*seen.shape[:-1], layout.width)
        return result if self.settings.continuous_actions else layout.nearest_discrete(result)[()]

    def _memory_for(self, rows: tuple[int, ...]) -> Array | None:
        if self.memory_type is None:
            return None
        if not rows:  # in a loop over agents, they would all share one memory
            raise UsageError(
                f"The policy {self.name!r} has a memory for each row, so pass all its agents' "
                "observations in one array, (agents, D), or seat it with `bots`."
            )
        if self._called_memory is None:
            self._called_memory = blank_memory(self, rows)
        elif self._called_memory.shape != rows:
            raise UsageError(
                f"The policy {self.name!r} remembers rows of shape {self._called_memory.shape}, "
                f"not {rows}. Call it with all its agents at once, or call forget() first."
            )
        return self._called_memory

    def forget(self, restarted: Any = None) -> None:
        """Zero the memory of your own calls: all of it, or where a mask of its first axis says."""
        if restarted is None or np.all(restarted):
            self._called_memory = None
        elif self._called_memory is not None:
            self._called_memory[np.asarray(restarted, bool)] = 0

    def check_can_play(self, settings: Settings) -> None:
        """Raise `UsageError` unless it can be seated in an environment with these settings."""
        if isinstance(settings, Settings) and not settings.layout.serves(
            self.settings.layout.slices
        ):
            raise UsageError(
                f"The policy {self.name!r} was made for another game or another number of slots. "
                "Make it from this environment's settings."
            )
        self._check_game(settings)

    def _check_game(self, settings: Settings) -> None:
        if not isinstance(settings, self.settings_type):
            raise UsageTypeError(
                f"The policy {self.name!r} needs {self.settings_type.__name__}, not "
                f"{type(settings).__name__}: pass the `settings` of a game that it can play."
            )

    def _stored_state(self) -> dict[str, Any]:
        generator = None if self._bits is None else self._bits.state
        return {"settings": self.settings, "seed": self._seed, "generator": generator}

    def _restore(self, settings: Settings, seed: int | None, generator: Any = None) -> None:
        self._adopt(settings)
        self._seed = seed
        self._bits = None
        if generator is not None:
            self._bits = np.random.PCG64(0)
            self._bits.state = generator

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        generator = attributes["_bits"] and attributes["_bits"].state
        return {
            "settings": attributes["settings"],
            "seed": attributes["_seed"],
            "generator": generator,
        }


def blank_memory(policy: CompiledPolicy, shape: tuple[int, ...]) -> Array | None:
    """Zeroed records of the policy's `memory_type`, if it has one."""
    fields = policy.memory_type
    if fields is None:
        return None
    rule = f"{type(policy).__name__}.memory_type must be named numbers, such as [('x', 'f4')]"
    try:
        record = np.dtype([*fields] if isinstance(fields, tuple) else fields)
    except (TypeError, ValueError) as error:
        raise UsageTypeError(f"{rule}: {error}") from error
    if not record.names or record.hasobject:
        raise UsageTypeError(f"{rule}, not {record}.")
    return np.zeros(shape, record)


def compile_for(policy: CompiledPolicy, settings: Settings) -> None:
    """Play a turn of no seats."""
    nobody, nothing = np.zeros(0, np.int64), np.zeros((0, 0, 0), np.float32)
    records = (settings.layout.offsets(), settings.record())
    turn = Turn(nobody, nobody, nothing, np.zeros((0, 0), STREAM), nothing, *records)
    play(policy, turn, blank_memory(policy, (0, 0)))


def play(policy: CompiledPolicy, turn: Turn, memory: Array | None) -> None:
    """Write the policy's action for each seat of each world of the turn."""
    function, *arguments = call_for(policy, turn, memory)
    try:
        function(*arguments)
    except Exception as error:
        blame(policy, error)


def call_for(policy: CompiledPolicy, turn: Turn, memory: Array | None) -> Call:
    """The call that `play` makes. Give any error that it raises to `blame`."""
    try:
        kernel = _kernel_for(type(policy).decide, memory is not None)
        return kernel.dispatcher, turn, memory, policy.arguments()
    except Exception as error:
        blame(policy, error)


def blame(policy: CompiledPolicy, error: Exception) -> NoReturn:
    """Raise an error that came out of a policy, with the policy's name."""
    if isinstance(error, KernelError):
        memory = "" if policy.memory_type is None else "memory, "
        raise PolicyError(
            f"The policy {policy.name!r} cannot be compiled. Its `decide` takes (seen, at, "
            f"settings, stream, {memory}*arguments()), allocates nothing and returns three "
            f"floats, and then any extras.\n{error.cause}"
        ) from error
    if isinstance(error, UsageError | MemoryError | IndexError):
        raise error
    raise PolicyError(f"The policy {policy.name!r} failed", error) from error
