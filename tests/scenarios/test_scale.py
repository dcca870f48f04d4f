import dataclasses
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bots_env
from bots_baselines.cli import main
from bots_env import CouriersSettings, FriendlySettings, GatherersSettings, TagSettings, UsageError
from bots_env.authoring import setting
from tests.games import RaceSettings


def changed(settings, before):
    return {n: v for n, v in dataclasses.asdict(settings).items() if v != getattr(before, n)}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (GatherersSettings(), {"n_red": 20, "n_blue": 20, "n_food": 40, "base_size": 120}),
        (CouriersSettings(), {"n_agents": 16, "n_parcels": 48, "depot_size": 100}),
        (TagSettings(), {"n_agents": 48, "n_it": 4}),
        (FriendlySettings(sight=9), {"n_agents": 120}),
    ],
)
def test_a_scale_multiplies_counts_and_areas_and_nothing_else(settings, expected):
    assert changed(settings.scaled(4), settings) == {"width": 600, "height": 600} | expected


@given(st.integers(1, 1000), st.sampled_from([GatherersSettings(n_obstacles=3), TagSettings()]))
def test_the_density_stays_and_a_scale_can_be_undone(k, settings):
    large = settings.scaled(k)
    assert large.n_discs == k * settings.n_discs
    assert large.width * large.height == pytest.approx(k * settings.width * settings.height)
    assert dataclasses.asdict(large.scaled(1 / k)) == pytest.approx(dataclasses.asdict(settings))


def test_a_user_s_number_scales_only_if_it_adds_discs_or_says_so():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Own(TagSettings):
        width: float = setting(400.0, "Declared again")
        n_lives: int = setting(3, "Lives", 1)
        balls: int = setting(2, "Balls", 1)
        goal: float = setting(10.0, "Side of the goal", scales=True)

        @property
        def n_objects(self):
            return self.balls

    large = Own().scaled(9)
    assert (large.n_lives, large.balls, large.goal, large.width) == (3, 18, 30, 1200)
    with pytest.raises(UsageError, match="has no count of discs"):
        RaceSettings().scaled(9)


@pytest.mark.parametrize(
    ("k", "reason"),
    [
        (0.5, "would make n_red 2.5"),
        (0, "scale must be from"),
        (math.nan, "scale must be from"),
        ("4", "must be a number"),
        (100_000, "at most 1,000,000 discs"),
    ],
)
def test_a_scale_that_cannot_keep_the_density_is_refused(k, reason):
    with pytest.raises(UsageError, match=reason):
        GatherersSettings().scaled(k)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--scale 4", GatherersSettings().scaled(4)),
        ("--n-red 5 --scale 4", dataclasses.replace(GatherersSettings().scaled(4), n_red=5)),
        ("--scale=4 --base_size 200", GatherersSettings().scaled(4, base_size=200)),
        ("--scale 0.5 --n-red 2 --n-blue 3", GatherersSettings().scaled(0.5, n_red=2, n_blue=3)),
    ],
)
def test_the_flag_comes_before_the_settings_beside_it(flags, expected, capsys):
    assert main(f"evaluate gatherers --episodes 1 --max-cycles 2 --json {flags}".split()) == 0
    found = json.loads(capsys.readouterr().out)["settings"]
    assert found == dataclasses.asdict(expected) | {"max_cycles": 2}


@pytest.mark.slow
def test_raiders_beat_the_script_by_more_than_4_at_four_times_the_size():
    settings = dataclasses.asdict(GatherersSettings().scaled(4))
    assert bots_env.evaluate("gatherers", {"red": "raider"}, episodes=50, **settings).margin.low > 4
