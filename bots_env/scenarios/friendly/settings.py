"""The settings of Friendly."""

from dataclasses import dataclass
from functools import cached_property

from bots_env.scenarios.friendly.observation import make_layout
from bots_env.scenarios.layout import Layout
from bots_env.scenarios.settings import MAX_DISCS, MAX_SLOTS, Settings, setting


@dataclass(frozen=True, kw_only=True)
class FriendlySettings(Settings):
    """What can be set in Friendly. The game's page has each range and meaning."""

    n_agents: int = setting(30, "Agents in the world", 1, MAX_DISCS)
    slots: int = setting(8, "Discs observed in each group", 1, MAX_SLOTS)
    collision_penalty: float = setting(0.5, "Reward lost in a cycle with a collision", 0)

    @property
    def teams(self) -> dict[str, int]:
        return {"agent": self.n_agents}

    @cached_property
    def layout(self) -> Layout:
        return make_layout(self.slots, self.n_agents)
