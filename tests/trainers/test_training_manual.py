import pytest

from tests.manual import NEEDS_TRAINERS, run_page


@pytest.mark.parametrize("page", NEEDS_TRAINERS, ids=lambda page: page.name)
def test_every_code_block_runs(page, tmp_path, monkeypatch):
    assert run_page(page, tmp_path, monkeypatch) > 0
