import pytest

from bots_env.render.drawing.text import render_text


@pytest.fixture
def written(monkeypatch):
    """The words that the sidebar, the time line and the names in the arena have asked for."""
    words = []

    def noting(text, *arguments, **keywords):
        words.append(text)
        return render_text(text, *arguments, **keywords)

    for module in ("sidebar", "timeline", "inspection"):
        monkeypatch.setattr(f"bots_env.viewer.{module}.render_text", noting)
    return words
