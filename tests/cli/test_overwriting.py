"""One rule for every file: one that exists is refused before the work, unless --overwrite."""

from pathlib import Path

import pytest

from bots_env import Replay, UsageError
from bots_env.files import replacing

REPLAY = Path(__file__).parents[1] / "samples/gatherers-v1.replay.npz"
FAILS = "tests.cli.test_overwriting:fails"


def fails(observations):
    raise AssertionError("the work has begun")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("watch tag --max-cycles 2 --record a.gif --agents {}", "a.gif"),
        ("watch tag --max-cycles 2 --record a.mp4 --agents {}", "a.mp4"),
        ("tournament tag --max-cycles 2 --episodes 2 --heat-map a.png --policies {}", "a.png"),
        ("behaviours --only F1 --effort 0.01 --plots .", "F1.png"),
        *((f"replay {REPLAY} --stop 2 --out a.{x}", f"a.{x}") for x in ("html", "gif", "svg")),
    ],
)
def test_a_file_is_replaced_only_when_asked(run, command, name):
    Path(name).write_bytes(b"mine")
    status, _, err = run(command.format(FAILS))
    assert (status, Path(name).read_bytes()) == (2, b"mine")
    assert f"{name} exists already" in err
    assert run(f"{command.format('idle')} --overwrite")[0] == 0
    assert Path(name).read_bytes() != b"mine"
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize("more", ["", "--keep 1"])
@pytest.mark.parametrize("command", ["evaluate tag --agents", "tournament tag --policies"])
def test_replays_are_replaced_only_when_asked(run, command, more):
    command = f"{command} idle --episodes {2 + bool(more)} --replays games --max-cycles"
    assert run(f"{command} 2")[0] == 0
    status, _, err = run(f"{command} 3")
    assert (status, "--overwrite" in err) == (2, True)
    assert run(f"{command} 3 --overwrite {more}")[0] == 0
    assert [Replay.load(path).length for path in Path().rglob("*.npz")] == [3, 3]


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_work(tmp_path):
    def write():
        with replacing(tmp_path / "a.txt", overwrite=False) as scratch:
            scratch.write_bytes(b"ours")
            (tmp_path / "a.txt").write_bytes(b"theirs")

    with pytest.raises(UsageError, match=r"made meanwhile\. It is in"):
        write()
    assert (tmp_path / "a.txt").read_bytes() == b"theirs"
    assert sorted(path.read_bytes() for path in tmp_path.iterdir()) == [b"ours", b"theirs"]
