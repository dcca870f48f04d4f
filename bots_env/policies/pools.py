"""A pool of policies, from which each world draws at the start of each episode."""

import weakref
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Protocol, TypeAlias

from bots_env.errors import UsageError, UsageTypeError, real_number, unknown
from bots_env.pickling import Restorable
from bots_env.policies.names import find, label_of, numbered
from bots_env.policies.specs import checked_label

Weights: TypeAlias = Mapping[str, float] | Iterable[float] | None

MAX_WEIGHT = 10**15

_users: "weakref.WeakKeyDictionary[Pool, weakref.WeakSet[PoolUser]]" = weakref.WeakKeyDictionary()


class PoolUser(Protocol):
    """An environment's seating, which has a bot for each member of its pools."""

    def make_members(self, pool: "Pool", label: str, policy: object) -> Any:
        """The bots for a new member, which may be refused. Nothing changes yet."""

    def admit(self, made: Any) -> None:
        """Take what `make_members` gave."""


class Pool(Restorable):
    """A value for `bots`: each world draws one member at the start of each episode.

    That member plays all the seats of the pool's key. Draws follow from the world's seed and the
    episode's number, so they do not depend on the batch. Environments can share a pool.

    Args:
        members: A list of policies, or a dict from a label to a policy; each as `bots` takes it.
        weights: From a label to its share of the draws, or a list of one for each member. A member
            that is left out has 1.

    Raises:
        UsageError: A member or a weight is bad, or no member has any weight.
    """

    _own_attributes = ("_members", "_weights")

    def __init__(
        self, members: Iterable[object] | Mapping[str, object], weights: Weights = None
    ) -> None:
        self._members = labelled(members, "A pool's members")
        for label, policy in self._members.items():
            _check_member(label, policy)
        self.weights = weights

    @property
    def names(self) -> list[str]:
        """The members' labels, in the order that `info["pool_blue"]` counts them."""
        return list(self._members)

    @property
    def members(self) -> dict[str, Any]:
        """A copy of the dict from label to policy."""
        return dict(self._members)

    @property
    def name(self) -> str:
        """What tables call it."""
        return f"pool({', '.join(self._members)})"

    @property
    def weights(self) -> MutableMapping[str, float]:
        """Each label's weight. A change applies from the next episodes on; 0 retires a member."""
        return _Weights(self)

    @weights.setter
    def weights(self, weights: Weights) -> None:
        given = {} if weights is None else weights
        if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
            listed = list(given)
            if len(listed) == len(self._members):
                given = dict(zip(self._members, listed, strict=True))
        if not isinstance(given, Mapping):
            raise UsageTypeError(
                f"weights must be a dict from label to number, or a list of {len(self._members)}, "
                f"not {weights!r:.80}."
            )
        checked = dict.fromkeys(self._members, 1.0)
        for label, weight in given.items():
            if label not in self._members:
                raise UsageError(unknown("member", label, self._members))
            checked[label] = _checked_weight(label, weight)
        if not any(checked.values()):
            raise UsageError("Some member of a pool must keep a weight over 0; raise one first.")
        self._weights = checked

    def weight_of(self, label: str) -> float:
        return self._weights[label]

    def add(self, label: str, policy: object, weight: float = 1) -> None:
        """Add a member, which worlds can draw from their next episodes on.

        Raises:
            UsageError: The label is taken, or an environment with this pool cannot seat the policy.
                Nothing has changed.
        """
        if checked_label(label) in self._members:
            raise UsageError(f"This pool has a member {label!r} already; choose another label.")
        weight = _checked_weight(label, weight)
        _check_member(label, policy)
        users = list(_users.get(self, ()))
        made = [(user, user.make_members(self, label, policy)) for user in users]
        for user, bots in made:
            user.admit(bots)
        self._members[label] = policy
        self._weights = self._weights | {label: weight}

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<Pool with the weights {self._weights}>"

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and name != "weights":
            raise UsageError(f"Of a pool only `weights` can be assigned, not {name}; it has `add`.")
        super().__setattr__(name, value)

    def _stored_state(self) -> dict[str, Any]:
        return {"members": self.members, "weights": dict(self._weights)}

    def _restore(self, members: dict[str, Any], weights: dict[str, float]) -> None:
        self._members, self._weights = members, weights


class _Weights(MutableMapping[str, float]):
    """What `Pool.weights` gives: a live view, which has the pool check each change."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def __getitem__(self, label: str) -> float:
        return self._pool.weight_of(label)

    def __setitem__(self, label: str, weight: float) -> None:
        self.update({label: weight})

    def update(self, *args: Any, **kwargs: Any) -> None:
        self._pool.weights = {**self, **dict(*args, **kwargs)}

    def __delitem__(self, label: str) -> None:
        raise UsageError(f"A member stays in its pool. To retire {label!r}, set its weight to 0.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._pool.names)

    def __len__(self) -> int:
        return len(self._pool)

    def __repr__(self) -> str:
        return repr(dict(self))


def join(pool: Pool, user: PoolUser) -> None:
    """Have `user` told of the pool's new members, for as long as it lives."""
    _users.setdefault(pool, weakref.WeakSet()).add(user)


def labelled(policies: object, what: str) -> dict[str, Any]:
    """A dict from label to policy, given one or a list. Instances of one class are numbered."""
    if isinstance(policies, str | set | frozenset) or not isinstance(policies, Iterable):
        raise UsageTypeError(f"{what} must be a list or a dict, not {policies!r:.80}.")
    if isinstance(policies, Mapping):
        labels, listed = list(map(checked_label, policies)), list(policies.values())
    else:
        listed = list(policies)
        labels = numbered(map(label_of, listed))
        if len({identity(policy) for policy in listed}) < len(listed):
            raise UsageError(
                f"{what} must differ, but one is listed twice: {list(map(label_of, listed))}. "
                "To enter a copy, give it a label of its own, as in copy=idle."
            )
    if not listed:
        raise UsageError(f"{what} must be at least one policy.")
    return dict(zip(labels, listed, strict=True))


def identity(choice: object) -> object:
    """Equal for two values of `bots` that are one policy."""
    return choice if isinstance(choice, str) else id(choice)


def _check_member(label: str, policy: object) -> None:
    if policy is None or isinstance(policy, Pool):
        raise UsageTypeError(f"The member {label!r} must be a policy, and not None or a pool.")
    find(policy)


def _checked_weight(label: str, weight: Any) -> float:
    if getattr(weight, "shape", None) == ():  # an array or a tensor of one number
        weight = weight.item()
    return real_number(f"The weight of {label!r}", weight, 0, MAX_WEIGHT)
