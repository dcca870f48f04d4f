"""Sphinx's configuration. The sources are the README and the pages that it links to."""

import re

import bots_env

project = "bots-env"
release = bots_env.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "docs/*.rst"]
myst_heading_anchors = 3
default_role = "code"

autodoc_default_options = {"members": True, "inherited-members": "object,tuple,BaseException"}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_mock_imports = ["benchmarl", "skrl", "stable_baselines3", "tensordict", "torch", "torchrl"]

html_theme = "furo"
html_show_copyright = False


def add_contents(app, name, source):
    """The README's table of pages is the manual's too. A page that it lacks fails the build."""
    if name == root_doc:
        pages = re.findall(r"\]\(([\w/-]+)\.(?:md|rst)\)", source[0].partition("## Docs")[2])
        source[0] += "\n```{toctree}\n:hidden:\n" + "\n".join(pages) + "\n```\n"


def setup(app):
    app.connect("source-read", add_contents)
