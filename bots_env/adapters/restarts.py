"""What SuperSuit's vector needs from a reset, so that the end of an episode reaches its trainer.

At an end it writes "terminal_observation" into the step's infos, resets, and returns
`{**step_info, **reset_info}`. The new episode's measures would so replace the final ones. It also
reports a time limit as any other end, where SB3 bootstraps only on "TimeLimit.truncated".
"""

from collections.abc import Mapping
from typing import Any


class RestartInfo(dict[str, Any]):
    """Lists only what is to be merged. A wrapper on the way can still look the measures up."""

    def __init__(self, start: Mapping[str, float], truncated: bool) -> None:
        super().__init__({"TimeLimit.truncated": truncated})
        self._start = start

    def __missing__(self, name: str) -> float:
        return self._start[name]

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, self._start.get(name, default))


def is_restart(final_infos: list[dict[str, float]]) -> bool:
    """Whether SuperSuit has marked the infos that the last step of an episode returned."""
    return any("terminal_observation" in info for info in final_infos)
