"""Run on commit 6ad22f5, this made the sample of a replay whose last team was drawn empty."""

import shutil
import sys
import tempfile

from bots_env import evaluate

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rules = {"n_red": 3, "n_blue": 3, "n_food": 6, "max_cycles": 120, "vary": {"n_blue": [0]}}
        result = evaluate("gatherers", {"red": "raider"}, episodes=1, replays=folder, **rules)
        shutil.copy(result.replays[0], f"{sys.argv[1]}/empty-team-v1.replay.npz")
