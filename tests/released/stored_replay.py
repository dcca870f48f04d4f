"""The program that made the sample of version 1 of the replay. Never run it over the sample."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from bots_env import Between, Pool, RecordReplays, gatherers_v0


def main(samples: Path) -> None:
    bots = {"red": "raider", "blue": Pool(["gatherer", "learned"])}
    vary = {"n_blue": [2], "sight": Between(70, 90)}
    env = gatherers_v0.parallel_env(bots=bots, vary=vary, n_red=3, n_blue=3, max_cycles=150)
    with tempfile.TemporaryDirectory() as folder:
        env.reset(seed=7)
        env.step({})
        RecordReplays(env, folder).reset()
        simulation, events, rewards = env.simulation, [], 0.0
        for cycle in range(1, 151):
            before = env.world.events
            rewards += float(simulation.step().sum())
            for k, name in enumerate(simulation.scenario.event_names):
                seats = (env.world.events - before)[:, k].nonzero()[0]
                events += [[cycle, env.settings.seats[seat], name, 1] for seat in seats]
        shutil.copy(f"{folder}/seed-7-episode-1.replay.npz", samples / "gatherers-v1.replay.npz")
    world, blue = env.world, bots["blue"].names[simulation.seating.draws()["pool_blue"][0]]
    contents = {
        "environment_id": "bots/gatherers_v0",
        "seed": 7,
        "episode": 1,
        "line_up": {seat: "raider" if "red" in seat else blue for seat in env.settings.seats},
        "length": 150,
        "payoff": int(world.scores[0] - world.scores[1]),
        "drawn": {name: world.drawn[name] for name in vary},
        "events": events,
        "positions": world.positions[world.present].tolist(),
        "scores": world.scores.tolist(),
        "rewards": rewards,
    }
    (samples / "replay-v1-contents.json").write_text(json.dumps(contents), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
