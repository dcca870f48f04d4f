"""This made the samples of a replay that is scored by its reward. Never run it over a sample.

Version 1 is from commit 6ad22f5.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from bots_env import Replay, evaluate

if __name__ == "__main__":
    stem, bots = sys.argv[1], {"agent": "tagger", "agent_0": "dodger", "agent_1": "dodger"}
    with tempfile.TemporaryDirectory() as folder:
        rules = {"n_agents": 6, "width": 120, "height": 120, "max_cycles": 150}
        result = evaluate("tag", bots, episodes=1, replays=folder, **rules)
        shutil.copy(result.replays[0], f"{stem}.replay.npz")
    rewards = Replay.load(f"{stem}.replay.npz").dataset().rewards
    contents = {
        "policies": {name: own["reward"].mean for name, own in result.policies.items()},
        "returns_at_100": rewards[:100].sum(axis=0, dtype=float).tolist(),
    }
    Path(f"{stem}-contents.json").write_text(json.dumps(contents), "utf-8")
