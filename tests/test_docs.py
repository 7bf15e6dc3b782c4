import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Each is padded to its place in the page, so that a traceback shows the right line."""
    text = page.read_text("utf-8")
    for found in re.finditer(r"(?ms)^```python\n(.*?)^```", text):
        yield compile("\n" * text.count("\n", 0, found.start(1)) + found[1], page, "exec")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    yield tmp_path
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_in_order_and_draw_the_pictures_of_their_page(page, folder):
    namespace = {}
    for code in examples(page):
        exec(code, namespace)
    for name in re.findall(r"\]\(pictures/(.*?)\)", page.read_text("utf-8")):
        assert (folder / name).exists()


def test_pictures_are_small_and_shown():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    for picture in (ROOT / "docs" / "pictures").iterdir():
        assert picture.stat().st_size < 100_000
        assert f"(pictures/{picture.name})" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        text = (page.parent / name if name else page).read_text("utf-8", "replace")
        headings = [title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in headings
