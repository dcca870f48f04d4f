"""Couriers, version 0. Its dynamics, observations and rewards never change."""

from bots_env.adapters.entries import Entries
from bots_env.scenarios.couriers import CouriersGame

__all__ = ["batch_env", "env", "parallel_env", "raw_env"]

entries = Entries(CouriersGame)
parallel_env, env, batch_env = entries.parallel_env, entries.env, entries.batch_env
raw_env = env  # it has no wrappers to leave out
