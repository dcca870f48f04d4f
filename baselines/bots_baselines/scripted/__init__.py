"""Scripted policies. Each decides from its observations and a random stream, and nothing else."""

import sys

from bots_baselines.scripted import friendly, gatherers, tag

# Stored pickles look for each script in a module of its own name, such as `scripted.raider`.
for _module, _scripts in (
    (gatherers, ("gatherer", "raider", "guard", "camper", "gang")),
    (friendly, ("shy", "polite")),
    (tag, ("tagger", "dodger", "sidestepper")),
):
    sys.modules.update({f"{__name__}.{script}": _module for script in _scripts})
