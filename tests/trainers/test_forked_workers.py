import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch

import bots_env
from bots_env.adapters.torch import torch_policy


class Noisy:
    def __init__(self):
        self.generator = torch.Generator().manual_seed(0)

    def __call__(self, observations):
        return torch.rand((*observations.shape[:-1], 3), generator=self.generator).numpy()


@pytest.fixture(scope="module")
def spawned():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_a_pool_that_forks_is_refused_before_it_does_and_one_that_spawns_plays(spawned):
    bots, options = {"red": torch_policy(torch.nn.Linear(93, 3))}, {"max_cycles": 5}
    here = bots_env.evaluate("gatherers", bots, **options)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        before = multiprocessing.active_children()
        with pytest.raises(bots_env.UsageError, match=r"get_context\('spawn'\)"):
            bots_env.evaluate("gatherers", bots, executor=pool, **options)
        assert multiprocessing.active_children() == before
        assert bots_env.evaluate("gatherers", executor=pool, **options).episodes == 200
    there = bots_env.evaluate("gatherers", bots, executor=spawned, **options)
    assert there.to_dict() == here.to_dict()


def test_each_job_has_other_draws_from_a_policys_torch_generator(spawned, tmp_path):
    options = {"episodes": 3, "batch_size": 1, "max_cycles": 1, "replays": tmp_path}
    result = bots_env.evaluate("tag", {"agent": Noisy()}, executor=spawned, **options)
    replays = map(bots_env.Replay.load, result.replays.values())
    assert len({replay.actions.tobytes() for replay in replays}) == 3
