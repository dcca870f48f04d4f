"""The defaults of a fresh training that follow from its game and its other flags."""

import dataclasses
import logging
from typing import Any

from bots_baselines.cli.flags import Request
from bots_baselines.cli.line_up import LEARNER
from bots_baselines.training.league import LEAGUE
from bots_baselines.training.recipe import Recipe
from bots_env import Between, CouriersSettings


def with_defaults(request: Request[Recipe]) -> Request[Recipe]:
    """A flag that was typed keeps its value."""
    recipe, settings, line_up = request.options, request.scenario.settings, dict(request.line_up)
    defaults: dict[str, Any] = {}
    *others, last = line_up
    if recipe.league and others and last not in request.typed:
        line_up[last] = LEAGUE
    # A fresh critic could undo what a start knows, and a local one's values are noisy.
    if recipe.start is not None or recipe.critic == "local":
        defaults["rate"] = 1e-3
    if recipe.start is not None:
        defaults["fade"] = 0
    if isinstance(settings, CouriersSettings):
        defaults["sparse_share"] = 0.0  # the reward has the score, and its progress is the lesson
        if _must_tell(settings, request):
            defaults |= {"team_share": 0.8, "fade": 0}  # a speaker earns by its partner's progress
            if last not in request.typed and not recipe.league:
                line_up[last] = _with_teacher(settings, request.scenario.baseline)
    untyped = {name: value for name, value in defaults.items() if name not in request.typed}
    recipe = dataclasses.replace(recipe, **untyped)
    return dataclasses.replace(request, options=recipe, line_up=line_up)


def _must_tell(settings: CouriersSettings, request: Request[Recipe]) -> bool:
    """Whether an address may be shown to the partner, and a message can get through."""
    told: Any = request.vary.get("told", [settings.told])
    noise: Any = request.vary.get("message_noise", [settings.message_noise])
    least_noise = noise.low if isinstance(noise, Between) else min(noise)
    return "partner" in told and settings.message_bits > 0 and least_noise < 0.5


def _with_teacher(settings: CouriersSettings, script: str) -> str:
    logging.getLogger("bots_env").warning(
        "In half of the worlds each learner's partner is `%s`, so that there is a language to "
        "learn. To learn from scratch, add --agents %s",
        script,
        LEARNER,
    )
    return f"{LEARNER}+" + ",".join([LEARNER, script] * (settings.n_agents // 2))
