"""The settings of Couriers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from bots_env.authoring import MAX_DISCS, MAX_SLOTS, Layout, MessageSettings, UsageError, setting
from bots_env.scenarios.couriers.observation import make_layout
from bots_env.scenarios.couriers.state import Box, corner_boxes


@dataclass(frozen=True, kw_only=True)
class CouriersSettings(MessageSettings):
    """What can be set in Couriers. The game's page has each range and meaning."""

    max_cycles: int | None = 1024
    message_bits: int = 2
    n_agents: int = setting(4, "Agents, in pairs of partners", 2, MAX_DISCS, step=2)
    n_parcels: int = setting(12, "Parcels in the world", 1, MAX_DISCS)
    told: Literal["courier", "partner"] = setting(
        "courier", "Who is shown a parcel's address", choices=("courier", "partner")
    )
    shown_cycles: int | None = setting(
        None, "Cycles for which an address is shown; None for throughout", 1, optional=True
    )
    reward: Literal["dense", "sparse"] = setting(
        "dense", "Whether a carrier is also paid for progress", choices=("dense", "sparse")
    )
    depot_size: float = setting(50.0, "Side of each square depot", scales=True)
    reach: float = setting(2.0, "Widest gap across which a parcel is picked up", 0)
    load_cycles: int = setting(10, "Cycles for which an agent stands still to load", 0)
    slots: int = setting(3, "Parcels that are observed", 1, MAX_SLOTS)

    @property
    def teams(self) -> dict[str, int]:
        return {"agent": self.n_agents}

    @property
    def n_speakers(self) -> int:
        return 1

    @cached_property
    def layout(self) -> Layout:
        return self.with_heard(make_layout(self.slots), "What its partner has just said")

    @property
    def n_objects(self) -> int:
        return self.n_parcels

    @property
    def objects_move(self) -> bool:
        return False

    @property
    def keep_clear(self) -> tuple[Box, ...]:
        """The depots, with a margin, so that no agent in one can reach a parcel."""
        return corner_boxes(self.width, self.height, self.depot_size + 2 * self.radius + self.reach)

    def check(self) -> None:
        largest = min(self.width, self.height) / 2 - 2 * self.radius - self.reach
        if not self.radius < self.depot_size <= largest:
            raise UsageError(
                f"depot_size must be over radius ({self.radius:g}) and at most {largest:g}, so "
                f"that a width and height of {self.width:g} x {self.height:g} hold the depots, "
                f"each with a margin of 2 x radius + reach; not {self.depot_size:g}."
            )
        super().check()
