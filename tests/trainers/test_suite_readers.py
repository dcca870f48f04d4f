import json

import numpy as np
import torch
from marl_eval.utils import data_processing_utils as marl_eval
from marl_eval.utils.diagnose_data_errors import DiagnoseData
from pytest import approx  # noqa: PT013

import bots_env
from bots_env.adapters.torch import torch_policy


def test_marl_eval_reads_the_scores_of_torch_networks():
    runs = [torch_policy(torch.nn.Linear(93, 3)) for _ in range(2)]
    result = bots_env.suite("gatherers", runs, episodes=2)
    stored, name = json.loads(json.dumps(result.to_marl_eval("Linear"))), result.suite.name
    assert all(DiagnoseData(stored).check_data()[name].values())
    processed = marl_eval.data_process_pipeline(stored, metrics_to_normalize=[])
    matrices, _ = marl_eval.create_matrices_for_rliable(processed, name, metrics_to_normalize=[])
    expected = [each.task.score(each.figures.mean(axis=1)) for each in result.tasks.values()]
    assert matrices["mean_score"]["linear"] == approx(np.transpose(expected))
