import dataclasses
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bots_baselines
import bots_env
from bots_baselines import Learned
from bots_baselines.policy_file import PolicyFile
from bots_env import UsageError, friendly_v0, gatherers_v0
from tests.released.golden import FORMER

SETTINGS = gatherers_v0.parallel_env().settings
SAMPLE = Path(__file__).parents[1] / "samples/policy-v1.npz"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("policies") / "policy.npz"


def rewrite(path, header=None, **arrays):
    with np.load(SAMPLE) as sample:
        contents = dict(sample)
    contents["header"] = json.dumps(json.loads(contents["header"].item()) | (header or {}))
    np.savez(path, **{k: v for k, v in (contents | arrays).items() if v is not None})


def test_a_version_1_file_plays_its_network_with_its_spread():
    observations = gatherers_v0.batch_env(1).reset(seed=0)[0][0]
    with np.load(SAMPLE, allow_pickle=False) as file:
        hidden = np.maximum(observations @ file["weights_0"] + file["biases_0"], 0)
        mean, spread = hidden @ file["weights_1"] + file["biases_1"], file["spread"]
    actions = Learned(SETTINGS, seed=0, file=SAMPLE)(np.tile(observations, (2000, 1, 1)))
    assert actions.mean(axis=0) == pytest.approx(mean, abs=0.005)
    assert actions.std(axis=0) == pytest.approx(np.tile(spread, (10, 1)), rel=0.1)


def test_a_saved_file_loads_whole(scratch):
    policy = PolicyFile.load(SAMPLE, SETTINGS)
    policy.save(scratch)
    np.testing.assert_equal(vars(PolicyFile.load(scratch, SETTINGS)), vars(policy))
    assert policy.settings.items() <= (dataclasses.asdict(SETTINGS) | FORMER).items()
    assert len(policy.settings) == 19  # those of release 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": {"format_version": 3}}, "format version 3.*upgrade"),
        ({"header": {"layers": 99}}, "99 layers"),
        ({"header": {"layers": 1}}, "does not end in the 3 numbers"),
        ({"biases_1": None}, "lacks 'biases_1'"),
        ({"weights_0": np.zeros((92, 4), np.float32)}, r"layer 0 has shape \(92, 4\)"),
        ({"spread": np.float32([0, np.nan, 0])}, "spread is not all finite"),
        ({"spread": np.array([0, 1e300, 0])}, "spread is not all finite"),
        ({"spread": np.array([print] * 3)}, "allow_pickle"),
        ({"extra": np.zeros(2**26 + 1, np.uint8)}, "limit of 64 MiB"),
    ],
)
def test_a_damaged_file_is_refused_with_the_reason(scratch, change, message):
    rewrite(scratch, **change)
    with pytest.raises(UsageError, match=message):
        Learned(SETTINGS, file=scratch)


@pytest.mark.parametrize("dtype", ["<f8", ">f4"])
def test_weights_of_another_float_type_load(scratch, dtype):
    with np.load(SAMPLE) as sample:
        rewrite(scratch, **{n: a.astype(dtype) for n, a in sample.items() if n != "header"})
    np.testing.assert_equal(*(vars(PolicyFile.load(f, SETTINGS)) for f in (scratch, SAMPLE)))


def test_an_array_that_claims_to_be_huge_is_refused_before_it_is_allocated(scratch):
    claim = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(claim, header)
    with zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("spread.npy", claim.getvalue())
    with pytest.raises(UsageError, match="cut short"):
        Learned(SETTINGS, file=scratch)


def test_a_missing_or_mismatched_file_is_refused_with_the_reason(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        Learned(SETTINGS, file=tmp_path / "none.npz")
    with pytest.raises(UsageError, match="plays bots/gatherers_v0, not bots/friendly_v0"):
        Learned(friendly_v0.parallel_env().settings, file=SAMPLE)
    with pytest.raises(UsageError, match=r"slots=3.*slots=4"):
        Learned(dataclasses.replace(SETTINGS, slots=4), file=SAMPLE)


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.binary(max_size=4), st.sampled_from([0, 1, 4, 10**6]))
def test_any_corruption_is_refused_or_harmless(scratch, place, junk, removed):
    whole = SAMPLE.read_bytes()
    place %= len(whole)
    scratch.write_bytes(whole[:place] + junk + whole[place + removed :])
    try:
        policy = PolicyFile.load(scratch, SETTINGS)
    except UsageError:
        return
    np.testing.assert_equal(vars(policy), vars(PolicyFile.load(SAMPLE, SETTINGS)))


@given(
    st.sampled_from(["format_version", "environment_id", "settings", "layout", "layers"]),
    st.one_of(st.none(), st.floats(), st.integers(3), st.text(max_size=2), st.just([1])),
)
def test_any_wrong_header_is_refused(scratch, key, value):
    if (key, value) != ("format_version", 1):
        rewrite(scratch, {key: value})
        with pytest.raises(UsageError):
            Learned(SETTINGS, file=scratch)


def test_weights_that_overflow_cannot_harm_a_world(scratch):
    huge = np.float32(3e38) * np.float32([1, -1, 1, -1])
    rewrite(scratch, weights_0=np.tile(huge, (93, 1)), weights_1=np.tile(huge, (3, 1)).T)
    env = gatherers_v0.batch_env(
        2, bots=dict.fromkeys(SETTINGS.teams, Learned(SETTINGS, file=scratch))
    )
    env.reset(seed=0)
    env.step()
    assert np.isfinite(env.state()).all()


def test_the_shipped_policies_are_small():
    files = list((Path(bots_baselines.__file__).parent / "policies").glob("*/*"))
    assert len(files) == 6
    assert all(file.stat().st_size < 500_000 for file in files)


def documented(corner, row, column):
    """A cell's figure, from the table of baselines.md whose heading begins with `corner`."""
    page = (Path(__file__).parents[2] / "docs/baselines.md").read_text("utf-8")
    lines = page[page.index(f"| {corner} |") :].split("\n\n")[0].splitlines()
    heading, *rows = ([cell.strip(" `") for cell in line.split("|")[1:]] for line in lines)
    (cells,) = (cells for cells in rows if cells[0] == row)
    return float(cells[heading.index(column)].split()[0].rstrip("%"))


@pytest.mark.parametrize(
    ("red", "blue", "at_least"),
    [
        ("learned", "raider", 1),
        ("learned", "gatherer", 4),
        ("champion", "gatherer", 4.5),
        ("champion", "raider", 2),
        ("champion", "learned", 0.8),
    ],
)
@pytest.mark.slow
def test_a_shipped_network_leads_by_the_margin_in_the_docs(red, blue, at_least):
    episodes = 1000 if (red, blue) == ("learned", "gatherer") else 400  # its target is close
    margin = bots_env.evaluate("gatherers", {"red": red, "blue": blue}, episodes=episodes).margin
    assert at_least < margin.low <= documented("red \\ blue", red, blue) <= margin.high


@pytest.mark.parametrize(("n_blue", "at_least"), [(2, 0.8), (3, 0.45)])
@pytest.mark.slow
def test_finisher_takes_all_the_food_as_often_as_the_docs_say(n_blue, at_least):
    wins = bots_env.evaluate(
        "gatherers", {"red": "finisher"}, episodes=400, n_blue=n_blue, max_cycles=3000
    ).shares["red_wins"]
    assert at_least < wins.low <= documented("Red", "finisher", f"5 v {n_blue}") / 100 <= wins.high


@pytest.mark.parametrize(("game", "own"), [("friendly", "friendly"), ("tag", "tagger")])
def test_learned_scores_above_the_script_among_the_scripts_agents(game, own):
    learned, script = (
        bots_env.evaluate(game, {"agent_0": name}, episodes=40) for name in ("learned", own)
    )
    assert learned.compare(script).low > 0


@pytest.mark.parametrize(
    "task",
    [{}, {"shown_cycles": 5, "message_noise": 0.5}, {"told": "partner", "shown_cycles": 5}],
)
def test_learned_remembers_and_tells_in_couriers(task):
    result = bots_env.evaluate("couriers", {"agent": "learned"}, episodes=20, **task)
    assert result.payoffs.mean() > 30
    assert result.success_rates["accuracy"].low > 0.9


def test_a_winning_games_actions_lose_on_other_seeds():
    env = gatherers_v0.batch_env(1, bots={"blue": "gatherer"})
    policy, actions = Learned(env.settings, seed=0), []
    observations, _ = env.reset(seed=0)
    for _ in range(999):
        actions.append(policy(observations))
        observations, *_, info = env.step(actions[-1])
    assert info["margin"][0, 0] > 0

    replay = iter([*actions, actions[-1]])
    bots = {"red": lambda seen: np.broadcast_to(next(replay), (len(seen), 5, 3))}
    assert bots_env.evaluate("gatherers", bots, episodes=400, seed=1).margin.high < 0
