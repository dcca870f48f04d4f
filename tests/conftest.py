import os

import pytest
from hypothesis import HealthCheck, settings

from bots_env import couriers_v0, friendly_v0, gatherers_v0, tag_v0

os.environ["SDL_VIDEODRIVER"] = "dummy"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


GAMES = {"friendly": friendly_v0, "gatherers": gatherers_v0, "tag": tag_v0, "couriers": couriers_v0}


@pytest.fixture(params=GAMES.values(), ids=GAMES)
def game(request):
    return request.param


def pytest_sessionstart(session):
    """Compile once, before the workers would each do so."""
    if not hasattr(session.config, "workerinput"):
        for module in GAMES.values():
            module.batch_env(1).reset()
