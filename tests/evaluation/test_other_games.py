"""Evaluation and the command line learn all that they know of a game from its declarations."""

import json
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import bots_env
from bots_baselines import Learned
from bots_baselines.cli import main
from bots_baselines.policy_file import PolicyFile
from bots_env import GatherersGame, UsageError, registry
from bots_env.authoring import EXTRA, ActionLayout, Entries, Outcome, kernel
from docs.kicker import KickerGame
from tests.games import Race, RaceSettings, eager, race_v0
from tests.released.golden import SAMPLES

EAGER = "tests.games:eager"


@pytest.mark.parametrize("game", ["race", "race_v0", "tests/race_v0", Race, race_v0])
def test_a_registered_game_gets_its_own_payoff_and_wins(game):
    result = bots_env.evaluate(game, {"hares": eager, "tortoises": eager}, episodes=5)
    assert result.environment_id == "tests/race_v0"
    assert (result.payoffs.tolist(), result.lengths.tolist()) == ([3] * 5, [3] * 5)
    assert (result.hares_wins, result.tortoises_wins, result.draws) == (5, 0, 0)
    assert result.to_dict()["results"][0] == {
        **{"seed": 0, "length": 3, "hares_score": 6, "tortoises_score": 3},
        **{"margin": 3, "winner": "hares"},
    }


def test_an_episode_that_ends_level_or_at_the_time_limit_is_a_draw():
    bots = {"hares": "idle", "hares_0": eager, "tortoises": eager}
    level = bots_env.evaluate("race", bots, episodes=2)
    assert (level.terminated.all(), level.draws, level.margin.mean) == (True, 2, 0)
    cut = bots_env.evaluate("race", bots | {"hares_0": "idle"}, episodes=2, max_cycles=4)
    assert (cut.draws, cut.shares["tortoises_ahead"].mean, cut.margin.mean) == (2, 1, -4)


def test_its_tournament_is_of_margins():
    table = bots_env.tournament("race_v0", [eager, "idle"], episodes=3, max_cycles=10)
    means = [[table.score(row, column).mean for column in table.policies] for row in table.policies]
    assert means == [[3, 6], [-6, 0]]
    assert table.matches["idle", "eager"].wins == {"hares": 0, "tortoises": 3}


def test_the_commands_print_its_teams_and_its_payoff(capsys):
    assert main(["tournament", "race_v0", "--policies", EAGER, "idle", "--episodes", "3"]) == 0
    heading, header, _, first, second, *_ = filter(str.strip, capsys.readouterr().out.splitlines())
    assert heading.startswith("Margin of the row's policy")
    assert header.split()[:3] == ["hares", "\\", "tortoises"]
    assert (first.split()[2:6:2], second.split()[2:6:2]) == (["+3.00", "+6.00"], ["-6.00", "+0.00"])

    command = ["evaluate", "race", "--hares", "idle", "--tortoises", EAGER, "--episodes", "10"]
    assert main(command) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert "Tortoises wins outright 100.0%" in out
    assert "Margin, hares - tortoises -6.00" in out
    assert "An outright win is reaching the goal first" in out
    assert "Tortoises does better" in out
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tortoises_wins"] == 10


@pytest.fixture
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_games", dict(registry._games))


@pytest.mark.parametrize(("payoff", "value"), [("reward", -0.25), ("points", 6)])
def test_another_payoff_is_called_by_its_name(payoff, value, own_registry, capsys):
    game = type("Plain", (Race,), {"name": f"{payoff}_v0", "payoff_name": payoff})
    Entries(game).register("tests")
    result = bots_env.evaluate(game, {"hares": eager, "tortoises": "idle"}, episodes=2)
    assert result.payoffs.tolist() == [value] * 2
    main(["tournament", payoff, "--episodes", "2"])
    assert capsys.readouterr().out.startswith(f"{payoff.capitalize()} of the row's policy")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"payoff_name": "pionts"}, "Did you mean 'points'"),
        ({"team_outcome": lambda self, world: None}, "A margin needs a `team_outcome`"),
        ({"team_outcome": lambda self, world: Outcome(world.points[0], False)}, r"shape \(2, 2\)"),
        (
            {"team_outcome": lambda self, world: Outcome(world.points, world.points >= 0)},
            "both teams",
        ),
    ],
)
def test_a_faulty_declaration_is_explained(fault, message):
    with pytest.raises(UsageError, match=message):
        bots_env.evaluate(type("Faulty", (Race,), fault), episodes=2)


def test_a_name_that_several_games_have_needs_an_id_unless_it_is_ours(own_registry):
    later, mine = type("Later", (Race,), {"name": "race_v1"}), type("Mine", (GatherersGame,), {})
    Entries(later).register("tests")
    Entries(mine).register("tests")
    Entries(type("Theirs", (Race,), {"name": "race_v1"})).register("theirs")
    with pytest.raises(UsageError, match="tests/race_v1, theirs/race_v1"):
        registry.find_game("race")
    found = map(registry.find_game, ["tests/race_v1", "gatherers_v0", "tests/gatherers_v0"])
    assert [*found] == [later, GatherersGame, mine]


def test_a_policy_file_names_its_game_and_not_the_owner_of_its_settings(own_registry, tmp_path):
    game = type("Heist", (GatherersGame,), {"name": "heist_v0"})
    Entries(game).register("tests")
    sample = PolicyFile.load(SAMPLES / "policy-v1.npz", game().settings)
    PolicyFile.of(game(), sample.weights, sample.biases, sample.spread).save(tmp_path / "a.npz")
    assert PolicyFile.load(tmp_path / "a.npz", game().settings).environment_id == "tests/heist_v0"
    with pytest.raises(UsageError, match="No learned policy ships for RaceSettings"):
        Learned(Race().settings)


def test_a_policy_file_of_an_unregistered_game_plays_in_that_game(tmp_path):
    game, arrays = KickerGame(), [np.zeros(shape, np.float32) for shape in ((36, 3), 3, 3)]
    with mock.patch.object(registry, "_games", {}):
        PolicyFile.of(game, arrays[:1], arrays[1:2], arrays[2]).save(tmp_path / "a.npz")
        assert Learned(game.settings, file=tmp_path / "a.npz")(np.zeros(36)).tolist() == [0, 0, 0]


def test_an_outcome_needs_to_make_sense_only_for_finished_worlds():
    class LastStanding(Race):
        def team_outcome(self, world):
            return Outcome(world.points, world.points[:, ::-1] < self.settings.goal)

    bots = {"hares": eager, "tortoises": "idle"}
    assert bots_env.evaluate(LastStanding, bots, episodes=5, batch_size=3).hares_wins == 5


@kernel
def red_wins_at_once(worlds, state, settings):
    for w in worlds.active:
        worlds.measures[w, 0, 0], worlds.measures[w, 0, 1] = 3, 1
        worlds.clocks[w].terminated = True


def test_a_variant_of_gatherers_is_scored_by_its_own_measures_and_ending():
    result = bots_env.evaluate(type("Quick", (GatherersGame,), {"conclude": red_wins_at_once}))
    assert (result.red_wins, result.scores[0].tolist()) == (200, [3, 2])


class SprintSettings(RaceSettings):
    action_layout = ActionLayout(("sprint",))


@kernel
def pays_for_sprinting(worlds, state, settings):
    for w in worlds.active:
        for i in range(3):
            worlds.rewards[w, i] = worlds.actions[w, i, EXTRA]


class Sprint(Race):
    settings_type, conclude, payoff_name = SprintSettings, pays_for_sprinting, "reward"


def test_a_game_with_a_wider_action_is_evaluated():
    def jog(observations):
        return np.broadcast_to([0, 0, 0, 0.5], (*observations.shape[:-1], 4))

    def sprint(observations):
        return np.full(observations.shape[:-1], 18)  # a discrete action with only the extra on

    with ThreadPoolExecutor(2) as threads:
        options = {"episodes": 2, "max_cycles": 3, "executor": threads}
        table = bots_env.tournament(Sprint, [jog, sprint, eager, "idle"], **options)
    assert [table.overall(name).mean for name in table.policies] == [0.5, 1, 0, 0]
