"""What a release promises: the code of its manual still runs as it was written."""

import pytest

from tests.manual import RELEASED_PAGES, needs_trainers, run_page


@pytest.mark.parametrize(
    "page",
    [page for page in RELEASED_PAGES if not needs_trainers(page)],
    ids=lambda page: page.name,
)
def test_every_code_block_of_a_release_runs(page, tmp_path, monkeypatch):
    assert run_page(page, tmp_path, monkeypatch) > 0
