import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch

import bots_env
from bots_env.adapters.torch import torch_policy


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
