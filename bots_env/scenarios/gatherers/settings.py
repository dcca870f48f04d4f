"""The settings of Gatherers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from bots_env.errors import UsageError
from bots_env.scenarios.gatherers.observation import make_layout
from bots_env.scenarios.layout import Layout
from bots_env.scenarios.settings import MAX_DISCS, MAX_SLOTS, Box, Settings, setting


@dataclass(frozen=True, kw_only=True)
class GatherersSettings(Settings):
    """What can be set in Gatherers. The game's page has each range and meaning."""

    n_red: int = setting(5, "Agents in the red team", 0, MAX_DISCS)
    n_blue: int = setting(5, "Agents in the blue team", 0, MAX_DISCS)
    n_food: int = setting(10, "Pieces of food", 1, MAX_DISCS)
    stationary_food: bool = setting(True, "Food is an obstacle if true, else it drifts")
    base_size: float = setting(60.0, "Side of each team's square base")
    reach: float = setting(2.0, "Widest gap across which food can be picked up", 0)
    carry_cycles: int = setting(20, "Cycles for which food is carried", 1)
    rest_cycles: int = setting(10, "Cycles of rest after a drop", 0)
    drop_angle: float = setting(0.0, "Degrees from the carrier's velocity to the drop", -360, 360)
    slots: int = setting(3, "Discs observed in each group", 1, MAX_SLOTS)
    reward: Literal["dense", "sparse"] = setting(
        "dense", "Whether carrying is rewarded, or only the margin", choices=("dense", "sparse")
    )

    @property
    def teams(self) -> dict[str, int]:
        return {"red": self.n_red, "blue": self.n_blue}

    @cached_property
    def layout(self) -> Layout:
        return make_layout(self.slots)

    @property
    def n_objects(self) -> int:
        return self.n_food

    @property
    def objects_move(self) -> bool:
        return not self.stationary_food

    @property
    def keep_clear(self) -> tuple[Box, Box]:
        """Red's base and blue's."""
        side, width, height = self.base_size, self.width, self.height
        return (0, 0, side, side), (width - side, height - side, width, height)

    def check(self) -> None:
        shorter, longer = sorted((self.width, self.height))
        largest = min(shorter, longer / 2)
        if not self.radius < self.base_size <= largest:
            raise UsageError(
                f"base_size must be over radius ({self.radius:g}), to hold food, and at most "
                f"{largest:g}, so that the bases fit a width and height of {self.width:g} x "
                f"{self.height:g} without overlap; not {self.base_size:g}."
            )
        super().check()
