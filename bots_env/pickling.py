"""How environments and policies are pickled and copied: as named state, with a version."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from bots_env.arrays import Array
from bots_env.errors import UsageError

FORMAT_VERSION = 2


class Restorable:
    """Pickles as what `_stored_state` returns, which come back as the keywords of `_restore`.

    So attributes can be renamed or derived afresh. New state is a new keyword with a default, and
    only a change of meaning needs a new version. Attributes that a subclass, a library or a user
    has added are kept as they are.
    """

    _own_attributes: ClassVar[tuple[str, ...]] = ()
    """Those that `_stored_state` accounts for. Each class lists the ones that it adds."""

    def _stored_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, *args: Any, **state: Any) -> None:
        raise NotImplementedError

    def _from_version_1(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """The state of a version 1 pickle. What it needs is removed from the attributes."""
        raise NotImplementedError

    @classmethod
    def from_state(cls, **state: Any) -> Self:
        """For migrations: an instance with this state, which `__init__` could not give it."""
        instance = cls.__new__(cls)
        instance._restore(**state)
        return instance

    def __getstate__(self) -> dict[str, Any]:
        attributes = self._without_own(vars(self))
        return {"format": FORMAT_VERSION, "state": self._stored_state(), "attributes": attributes}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if not {"format", "state"} <= stored.keys():
            attributes = dict(stored)
            state = self._from_version_1(attributes)
        elif stored["format"] > FORMAT_VERSION:
            raise newer_pickle(f"format {stored['format']}")
        else:
            state, attributes = stored["state"], stored["attributes"]
        try:
            inspect.signature(self._restore).bind_partial(**state)
        except TypeError as error:
            raise newer_pickle(f"{type(self).__name__} {error}") from None
        self._restore(**state)
        vars(self).update(self._without_own(attributes))

    def _without_own(self, attributes: dict[str, Any]) -> dict[str, Any]:
        own = {name for cls in type(self).__mro__ for name in vars(cls).get("_own_attributes", ())}
        return {name: value for name, value in attributes.items() if name not in own}


def newer_pickle(sign: str) -> UsageError:
    return UsageError(f"This was pickled by a newer bots-env ({sign}); upgrade to load it.")


def named_fields(name: str, array: Array) -> Iterator[tuple[str, Array]]:
    """A view of each field of an array of records, with a name such as "discs.x"."""
    if array.dtype.names is None:
        yield name, array
    for field in array.dtype.names or ():
        yield from named_fields(f"{name}.{field}", array[field])


def fill(targets: Mapping[str, Array], stored: Mapping[str, Array]) -> None:
    """Copy each stored array to the target of its name. Refuse one that would be lost.

    A target that an older pickle lacks keeps its values, so arrays and fields can be added.
    """
    for name, array in stored.items():
        target = targets.get(name)
        if (
            target is None
            or array.shape != target.shape
            or not np.can_cast(array.dtype, target.dtype)
        ):
            raise UsageError(
                f"This pickle holds {name} as {array.dtype} {array.shape}, and the game has no "
                "place for that. It was made by a newer bots-env or another version of the game."
            )
        target[...] = array
