"""Passing on what a user assigns to another library's wrapper, as in `wrapped.vary = {...}`.

Those wrappers would keep the value, and the environment inside would never hear of it. No library
has a hook for this, so their base classes get a `__setattr__`. Around any environment but ours it
is an ordinary assignment.
"""

import functools
import inspect
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from pettingzoo.utils.conversions import aec_to_parallel_wrapper, parallel_to_aec_wrapper

from bots_env.batch.base import ASSIGNABLE, Environment
from bots_env.scenarios.settings import Settings

_WRAPPERS = {
    "gymnasium": ("Wrapper",),
    "gymnasium.vector": ("VectorEnv",),
    "pettingzoo.utils": ("BaseWrapper", "BaseParallelWrapper"),
    "pettingzoo.utils.conversions": ("aec_to_parallel_wrapper", "parallel_to_aec_wrapper"),
    "stable_baselines3.common.vec_env": ("VecEnv",),
    "torchrl.envs": ("TransformedEnv",),
}

# The attributes in which a wrapper keeps its environment, or a list of them.
_INSIDE = ("env", "aec_env", "par_env", "venv", "envs", "vec_envs", "batch")

_ARGUMENTS = (*ASSIGNABLE, "bots", "hold")

_hooked: set[type] = set()
_names = set(_ARGUMENTS)  # and the settings of each game that has been made


def hook_wrappers(settings: Settings) -> None:
    """Hook each library that the program has imported, and any other as soon as it does."""
    _names.update(settings.names())
    _hook_imported()
    if _LateImports not in sys.meta_path:
        sys.meta_path.insert(0, _LateImports)


class _LateImports:
    """A finder for `import`. SuperSuit, for one, imports SB3 only after making its environments."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None, /) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _WRAPPERS else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            _hook_imported()

        spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


def _hook_imported() -> None:
    for module, names in _WRAPPERS.items():
        for name in names:
            kind = getattr(sys.modules.get(module), name, None)
            if kind is not None and kind not in _hooked:
                _hooked.add(kind)
                _hook(kind)


def _hook(kind: type) -> None:
    assign = kind.__setattr__

    def __setattr__(wrapper: object, name: str, value: object) -> None:
        envs = _takers(wrapper, name) if name in _names else []
        for env in envs:
            setattr(env, name, value)
        if envs and name == "vary":
            value = envs[0].vary  # which is read-only, where a change to a dict would be lost
        # A wrapper keeps the value too, unless it can read it back from the environment.
        if not envs or name in vars(wrapper) or not hasattr(wrapper, name):
            assign(wrapper, name, value)  # type: ignore[arg-type, call-arg]

    kind.__setattr__ = __setattr__  # type: ignore[assignment]


def _takers(wrapper: object, name: str) -> list[Environment]:
    """The environments of ours inside a wrapper for which an assignment to `name` is meant."""
    if name in _own_names(type(wrapper)):  # type: ignore[arg-type]
        return []
    return [env for env in _ours_in(wrapper) if name in (*_ARGUMENTS, *env.settings.names())]


def _ours_in(wrapper: object) -> list[Environment]:
    if isinstance(wrapper, Environment):
        return [wrapper]
    attributes = getattr(wrapper, "__dict__", {})
    inside = next((attributes[name] for name in _INSIDE if name in attributes), None)
    if inside is None:
        inside = attributes.get("_modules", {}).get("base_env", [])  # TorchRL's is a torch module
    envs = inside if isinstance(inside, list | tuple) else [inside]
    return [ours for env in envs for ours in _ours_in(env)]


@functools.lru_cache(maxsize=256)
def _own_names(kind: type) -> set[str]:
    """The names that a wrapper's own code uses, such as the `hold` of one that repeats actions."""
    members = (member for base in kind.__mro__ for member in vars(base).values())
    functions = (inspect.unwrap(member) for member in members if inspect.isfunction(member))
    names = {name for function in functions for name in function.__code__.co_names}
    if issubclass(kind, aec_to_parallel_wrapper | parallel_to_aec_wrapper):
        names.discard("render_mode")  # they only copy it
    return names - {"vary"}
