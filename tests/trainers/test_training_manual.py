import pytest

from tests.manual import PAGES, needs_trainers, run_page


@pytest.mark.parametrize(
    "page",
    [*filter(needs_trainers, PAGES)],
    ids=lambda page: f"{page.parent.name}/{page.name}",
)
def test_every_code_block_runs(page, tmp_path, monkeypatch):
    assert run_page(page, tmp_path, monkeypatch) > 0
