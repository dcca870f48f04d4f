"""The Gymnasium spaces of observations and of the state."""

from typing import Any

import numpy as np
from gymnasium import spaces

from bots_env.batch import storage
from bots_env.scenarios.scenario import Scenario
from bots_env.scenarios.settings import Settings
from bots_env.scenarios.view import is_written, state_size


def make_observation_space(settings: Settings) -> spaces.Box:
    return spaces.Box(*settings.layout.bounds(), dtype=np.float32)


def make_state_space(scenario: Scenario[Any], pads_state: bool) -> spaces.Box:
    blank = storage.blank_view(scenario, pads_state)
    shape = (state_size(blank),) if is_written(blank) else blank.state().shape
    return spaces.Box(-1, 1, shape, np.float32)
