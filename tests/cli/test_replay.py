import json
import subprocess
import sys
from pathlib import Path

import pytest

from bots_env import Replay
from tests.manual import ROOT

RECORD = "evaluate gatherers --red raider --episodes 4 --max-cycles 150 --replays games"


def test_an_evaluation_names_its_worst_replay_and_that_has_the_reported_score(run, caplog):
    _, out, _ = run(f"{RECORD} --keep 1")
    worst = next(line for line in out.splitlines() if "lowest margin" in line).split()
    assert "Pick ups" in out
    status, out, _ = run(f"replay {worst[-1]}")
    assert (status, f"margin, red - blue: {worst[-2][:-1]}\n" in out) == (0, True)
    assert "--out replay.html" in caplog.text


def test_the_json_has_the_path_of_each_replay(run):
    for row in json.loads(run(f"{RECORD} --json")[1])["results"]:
        assert Replay.load(row["replay"]).scores == (row["red_score"], row["blue_score"])


def test_a_tournament_and_a_watched_match_are_recorded(run):
    _, out, _ = run("tournament tag --policies idle --episodes 2 --max-cycles 5 --replays t")
    assert out.endswith("Wrote 2 replays in t\n")
    _, out, _ = run("watch gatherers --seed 3 --max-cycles 9 --replays t")
    assert out.endswith(f"Wrote {Path('t/seed-3.replay.npz')}\n")
    assert Replay.load("t/idle-vs-idle/seed-1.replay.npz").length == 5


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("games", "is a folder. Name one replay in it"),
        ("games/seed-1", "Did you mean games/seed-1.replay.npz"),
        ("gatherers games/seed-1.replay.npz", "Name one replay first"),
        ("games/seed-0.replay.npz -o a.txt", "must end in .html"),
        ("games/seed-9.replay.npz", "No such file"),
        ("games/seed-0.replay.npz --figure time", "--figure is for a file"),
        ("games/seed-0.replay.npz --out a.html --size 300", "size is for .gif"),
        ("games/seed-0.replay.npz --start 1e3", "start must be from 0 to 150"),
        ("games/seed-0.replay.npz --game tag", "not tag_v0"),
    ],
)
def test_a_mistake_is_one_line(run, flags, reason):
    run(RECORD)
    status, out, err = run(f"replay {flags}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert reason in err


def test_another_process_imports_a_users_game_only_when_it_is_named(run, tmp_path):
    sys.path.insert(0, str(ROOT))
    run("evaluate tests.games:Race --episodes 1 --replays games")
    code = (
        "import sys; from bots_baselines.cli import main; sys.path.insert(0, sys.argv[1])\n"
        "for more in ([], ['--game', 'tests.games:Race']):\n"
        "    main(['replay', 'games/seed-0.replay.npz', '--out=a.html', '--overwrite', *more])\n"
        "    print('imported:', 'tests.games' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, ROOT], capture_output=True, text=True)
    assert [x for x in done.stdout.splitlines() if "imported" in x or "Wrote" in x] == [
        *("Wrote a.html", "imported: False", "Wrote a.html", "imported: True")
    ]
    assert done.stderr.count("if you trust 'tests.games:Race'") == 1
