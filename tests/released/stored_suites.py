"""What version 1 of the suites froze. `python -m tests.released.stored_suites` made its sample."""

import dataclasses
import hashlib
import json

import bots_env
from bots_env.evaluation.suites import Suite
from tests.released.golden import RULES

PLAYERS = {
    "gatherers": ["guard", "camper", "gang", "champion", "finisher"],
    "friendly": ["shy", "polite"],
    "tag": ["dodger", "sidestepper", "learned"],
}


def _fields_of(frozen):
    """`policy_per_task` counts only where it is true, as the first suites had no such field."""
    return {name: value for name, value in dataclasses.asdict(frozen).items() if value is not False}


def digests(players=PLAYERS):
    found = {}
    for game, names in players.items():
        frozen = Suite.of(game, 1)
        found[frozen.name] = json.dumps(_fields_of(frozen)).encode()
        for name in names:
            entries = getattr(bots_env, f"{game}_v0")
            bots = dict.fromkeys(entries.batch_env(1).settings.teams, name)
            batch = entries.batch_env(3, bots=bots, **RULES.get(game, {}))
            batch.reset(seed=0)
            for _ in range(400):
                batch.step()
            found[f"{game} {name}"] = batch.world.positions.tobytes()
    return {name: hashlib.sha256(contents).hexdigest() for name, contents in found.items()}


if __name__ == "__main__":
    print(json.dumps(digests(), indent=1))
