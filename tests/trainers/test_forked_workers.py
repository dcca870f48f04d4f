import subprocess
import sys

PROGRAM = """
import multiprocessing, signal
from concurrent.futures import ProcessPoolExecutor
import torch, bots_env
from bots_env.adapters.torch import torch_policy

torch.set_num_threads(2)
network = torch.nn.Sequential(torch.nn.Linear(93, 256), torch.nn.Tanh(), torch.nn.Linear(256, 3))
bots, options = {"red": torch_policy(network)}, {"episodes": 200, "max_cycles": 5}
here = bots_env.evaluate("gatherers", bots, **options)
# A worker that hangs is ended by its alarm.
with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), signal.alarm, (60,)) as pool:
    there = bots_env.evaluate("gatherers", bots, executor=pool, **options)
print(there.to_dict()["results"] == here.to_dict()["results"])
"""


def test_a_forked_worker_plays_a_network_that_has_run_on_threads_here():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    assert done.stdout.split() == [b"True"]
