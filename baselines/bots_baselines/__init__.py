"""Policies for bots-env, and the studies, training and command line that use them."""

from bots_baselines.learned import Learned
from bots_baselines.scripted.friendly import Friendly
from bots_baselines.scripted.gatherer import Gatherer
from bots_baselines.scripted.raider import Raider
from bots_baselines.scripted.trivial import Idle, Random

__all__ = ["Friendly", "Gatherer", "Idle", "Learned", "Raider", "Random"]
