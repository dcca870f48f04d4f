"""Prints each dependency of the base install, pinned to the lowest version that it allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
for requirement in project["project"]["dependencies"]:
    print(re.sub(r">=([\d.]+).*", r"==\1", requirement))
