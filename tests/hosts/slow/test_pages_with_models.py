import pytest
from support.pages import PAGES, programs, run_page


@pytest.mark.parametrize(
    "page", [page for page in PAGES if programs(page, slow=True)], ids=lambda page: page.name
)
def test_a_page_s_programs_run_on_a_real_model(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, with_models=True)
