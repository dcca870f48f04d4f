"""The settings of Gatherers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

from bots_env.errors import UsageError
from bots_env.scenarios.gatherers.observation import make_layout
from bots_env.scenarios.layout import Layout
from bots_env.scenarios.messages import MessageSettings
from bots_env.scenarios.settings import MAX_DISCS, MAX_SLOTS, MIN_SHARE, Box, setting


@dataclass(frozen=True, kw_only=True)
class GatherersSettings(MessageSettings):
    """What can be set in Gatherers. The game's page has each range and meaning."""

    n_red: int = setting(5, "Agents in the red team", 0, MAX_DISCS)
    n_blue: int = setting(5, "Agents in the blue team", 0, MAX_DISCS)
    n_food: int = setting(10, "Pieces of food", 1, MAX_DISCS)
    stationary_food: bool = setting(True, "Food is an obstacle if true, else it drifts")
    base_size: float = setting(60.0, "Side of each team's square base", scales=True)
    reach: float = setting(2.0, "Widest gap across which food can be picked up", 0)
    carry_cycles: int = setting(20, "Cycles for which food is carried", 1)
    rest_cycles: int = setting(10, "Cycles of rest after a drop", 0)
    drop_angle: float = setting(0.0, "Degrees from the carrier's velocity to the drop", -360, 360)
    slots: int = setting(3, "Discs observed in each group", 1, MAX_SLOTS)
    reward: Literal["net", "dense", "sparse", "potential", "zero_sum"] = setting(
        "net",
        "How moving the food is paid for, besides the margin",
        choices=("net", "dense", "sparse", "potential", "zero_sum"),
    )
    margin_weight: float = setting(0.1, "Reward for each point of margin, unless sparse", 0)
    win_reward: float = setting(0.0, "Paid to each winner, and taken from each loser", 0)
    blocked_drop: Literal["beyond", "hold"] = setting(
        "beyond",
        "Whether a carrier with no room beside it drops further out, or waits",
        choices=("beyond", "hold"),
    )
    red_speed: float = setting(1.0, "Red's share of max_speed", MIN_SHARE, 1)
    blue_speed: float = setting(1.0, "Blue's share of max_speed", MIN_SHARE, 1)
    red_sight: float = setting(1.0, "Red's share of sight", MIN_SHARE, 1)
    blue_sight: float = setting(1.0, "Blue's share of sight", MIN_SHARE, 1)
    n_obstacles: int = setting(0, "Fixed discs that nobody can carry", 0, MAX_DISCS)

    former_defaults: ClassVar[Mapping[str, Any]] = {"reward": "dense", "blocked_drop": "hold"}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """A stored set, which names every setting that there was, keeps the rules of its day."""
        names = GatherersSettings.names()
        of_the_first_release = set(names[: names.index("reward")]) - {
            "message_bits",
            "message_noise",
        }
        is_stored = values.keys() >= of_the_first_release
        return super().from_dict({**cls.former_defaults, **values} if is_stored else values)

    @property
    def teams(self) -> dict[str, int]:
        return {"red": self.n_red, "blue": self.n_blue}

    @property
    def n_speakers(self) -> int:
        return self.slots

    @cached_property
    def layout(self) -> Layout:
        layout = make_layout(self.slots, self.n_obstacles > 0)
        return self.with_heard(layout, "What the mate in each slot has just said")

    @property
    def n_objects(self) -> int:
        return self.n_food + self.n_obstacles

    @property
    def object_counts(self) -> tuple[int, int]:
        return self.n_food, self.n_obstacles

    @property
    def objects_move(self) -> bool:
        return not self.stationary_food

    @property
    def n_movable(self) -> int:
        is_fenced = self.objects_move and self.n_obstacles
        return self.n_seats + self.n_food if is_fenced else super().n_movable

    @property
    def keep_clear(self) -> tuple[Box, Box]:
        """Red's base and blue's."""
        side, width, height = self.base_size, self.width, self.height
        return (0, 0, side, side), (width - side, height - side, width, height)

    def sight_of(self, team: str) -> float:
        return self.sight * (self.red_sight if team == "red" else self.blue_sight)

    def check(self) -> None:
        shorter, longer = sorted((self.width, self.height))
        largest = min(shorter, longer / 2)
        if not self.radius < self.base_size <= largest:
            raise UsageError(
                f"base_size must be over radius ({self.radius:g}), to hold food, and at most "
                f"{largest:g}, so that the bases fit a width and height of {self.width:g} x "
                f"{self.height:g} without overlap; not {self.base_size:g}."
            )
        if self.reward == "sparse" and self.margin_weight != GatherersSettings.margin_weight:
            raise UsageError(
                f'reward="sparse" is the change in margin itself, so margin_weight='
                f"{self.margin_weight:g} would have no effect."
            )
        if self.n_obstacles and ("mates", "obstacles") not in pairwise(self.layout.slices):
            raise UsageError(
                "With obstacles, the layout needs the group `obstacles` straight after `mates`. "
                "Make it with super().layout.extended(...)."
            )
        super().check()
