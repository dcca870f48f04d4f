"""Another import path for `bots_env.watch`, which programs written for release 0.1 use."""

from bots_env.viewer import watch

__all__ = ["watch"]
