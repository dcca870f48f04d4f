"""A game whose action has numbers of its own."""

from dataclasses import dataclass

import numpy as np
import pytest

from bots_env import ParallelEnv, RecordReplays, Replay, UsageError
from bots_env import authoring as bots
from bots_env.replays import tape
from tests.games import Race, RaceSettings
from tests.replays.episodes import assert_plays_again, edited, loaded


@dataclass(frozen=True, kw_only=True)
class CheeringSettings(RaceSettings):
    @property
    def action_layout(self):
        return bots.ActionLayout(("cheer", "boo"))


@bots.kernel
def pay_for_cheers(worlds, state, settings):
    for w in worlds.active:
        for i in range(3):
            cheer, boo = worlds.actions[w, i, bots.EXTRA], worlds.actions[w, i, bots.EXTRA + 1]
            worlds.rewards[w, i] = cheer - 2 * boo


class Cheering(Race):
    name = "cheering_v0"
    settings_type = CheeringSettings
    conclude = pay_for_cheers


def play(folder, continuous=True):
    """Returns the actions and the rewards of one recorded episode."""
    env = ParallelEnv(Cheering(max_cycles=20, continuous_actions=continuous))
    RecordReplays(env, folder).reset(seed=0)
    rng = np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (20, 3, 5)) if continuous else rng.integers(72, size=(20, 3))
    steps = [env.step(dict(zip(env.agents, row, strict=True))) for row in actions]
    return actions, [list(rewards.values()) for _, rewards, *_ in steps]


@pytest.mark.parametrize("buffer", [2**20, 1])
@pytest.mark.parametrize("continuous", [True, False])
def test_the_file_and_the_data_set_have_every_number(tmp_path, monkeypatch, continuous, buffer):
    monkeypatch.setattr(tape, "BUFFER_BYTES", buffer)
    actions, rewards = play(tmp_path, continuous)
    replay = loaded(tmp_path)["seed-0"]
    data = replay.dataset()
    assert replay.actions.shape == data["actions"].shape == (20, 3, 5)
    chosen = data["actions" if continuous else "discrete_actions"]
    assert (chosen == actions.astype(chosen.dtype)).all()
    assert (data["rewards"] == rewards).all()
    assert_plays_again(replay)


def test_it_opens_without_its_game_but_not_as_a_game_of_another_width(tmp_path):
    actions, _ = play(tmp_path)
    path = tmp_path / "seed-0.replay.npz"
    plain = Replay.load(edited(path, environment_id="lost_v0", game_class=""))
    assert (plain.actions == actions.astype(np.float32)).all()
    assert "lost_v0, seed 0" in plain._repr_html_()
    with pytest.raises(UsageError, match="an action has 5 numbers, not 3"):
        Replay.load(edited(path, environment_id="race_v0"), game=Race)
