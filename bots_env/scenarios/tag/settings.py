"""The settings of Tag."""

from dataclasses import dataclass
from functools import cached_property

from bots_env.authoring import MAX_DISCS, MAX_SLOTS, Layout, Settings, UsageError, setting
from bots_env.scenarios.tag.observation import make_layout


@dataclass(frozen=True, kw_only=True)
class TagSettings(Settings):
    """What can be set in Tag. The game's page has each range and meaning."""

    n_agents: int = setting(12, "Agents in the world", 2, MAX_DISCS)
    n_it: int = setting(1, "How many of them are it", 1, MAX_DISCS, scales=True)
    it_speed: float = setting(0.8, "The share of max_speed that is left to one who is it", 0.001, 1)
    wait_cycles: int = setting(10, "Cycles for which a new it cannot accelerate", 0)
    start_speed: float = setting(0.5, "The share of max_speed at which each agent starts", 0, 1)
    slots: int = setting(4, "Discs observed in each group", 1, MAX_SLOTS)

    @property
    def teams(self) -> dict[str, int]:
        return {"agent": self.n_agents}

    @cached_property
    def layout(self) -> Layout:
        return make_layout(self.slots)

    def check(self) -> None:
        if self.n_it >= self.n_agents:
            raise UsageError(
                f"n_it must be under n_agents ({self.n_agents:,}), so that there is somebody to "
                f"tag; not {self.n_it:,}."
            )
        super().check()
