from pathlib import Path

from frugalzero.settings import reference
from frugalzero.settings.authors import IGNORED

DOCS = Path(__file__).parents[2] / "docs"


def test_the_settings_page_matches_the_schema():
    page = (DOCS / "settings.md").read_text(encoding="utf-8")
    assert page == reference.renewed(page), reference.MARK


def test_the_page_on_the_authors_files_names_every_ignored_key():
    page = (DOCS / "authors-files.md").read_text(encoding="utf-8")
    assert [name for name in IGNORED if f"`{name}`" not in page] == []
