"""The README and the manual: their examples run, and their reference matches the code.

Every `python` and `sh` block runs, unless the line above it is ``<!-- not run: the reason -->``.
`mkdocs build --strict` checks the manual's links.
"""

import contextlib
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest
from matplotlib import pyplot

from maxmargin.cli.arguments import parser
from maxmargin.cli.main import main
from maxmargin.cli.old.flags import COMMANDS
from tests.test_help import PUBLIC

ROOT = Path(__file__).parents[1]
DOCS, README = ROOT / "docs", ROOT / "README.md"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
PAGES.remove(DOCS / "performance.md")  # Its commands are the benchmarks, which take hours.
FENCE = re.compile(r"(?ms)^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    language: str
    runs: bool
    code: str
    """Padded to its place in the page, so that a traceback shows the right line."""


def blocks(page):
    text = page.read_text("utf-8")
    return [
        Block(found[2], not found[1], "\n" * text.count("\n", 0, found.start(3)) + found[3])
        for found in FENCE.finditer(text)
    ]


def run_line(line):
    """In this process where it can be, since a new one would import everything again."""
    program, *words = shlex.split(line, comments=True)
    if program.startswith("PATH="):
        subprocess.run(line, shell=True, check=True)
        return
    assert program == "maxmargin", f"Mark this block as not run: {line}"
    with contextlib.ExitStack() as stack:
        if words[-2:-1] == [">"]:
            *words, _, name = words
            stack.enter_context(contextlib.redirect_stdout(stack.enter_context(open(name, "w"))))
        assert main(words) == 0, line


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    page, path = DOCS / "command-line.md", tmp_path_factory.mktemp("samples")
    (code,) = (block.code for block in blocks(page) if block.language == "python")
    with contextlib.chdir(path):
        exec(compile(code, page, "exec"), {})
    return path


@pytest.fixture
def folder(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path, dirs_exist_ok=True))
    matplotlib.use("Agg")
    yield tmp_path
    pyplot.close("all")


@each_page
@pytest.mark.filterwarnings("ignore:::mlflow")
def test_examples_run_in_order_and_draw_the_pictures_of_their_page(page, folder):
    namespace = {}
    for language, runs, code in blocks(page):
        if runs and language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif runs and language == "sh":
            for line in filter(None, code.splitlines()):
                run_line(line)
    for name in re.findall(r"\]\(pictures/(.*?)\)", page.read_text("utf-8")):
        assert (folder / name).exists() or name == "scale.png"  # `make bench` draws that.


@each_page
def test_no_example_escapes_by_its_markup(page):
    assert {block.language for block in blocks(page)} <= {"python", "sh", "text"}
    prose = FENCE.sub("", page.read_text("utf-8"))
    assert not re.findall(r"\n\n {4}.*|.*```.*", prose), "Fence it as python, sh or text."


def test_commands_that_are_not_run_still_parse():
    skipped = "".join(block.code for page in PAGES for block in blocks(page) if not block.runs)
    lines = re.findall(r"(?m)^maxmargin (.*)", skipped)
    assert lines
    for line in lines:
        parser().parse_args(shlex.split(line, comments=True))


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"(?m)^::: maxmargin\.(.*)", (DOCS / "api.md").read_text("utf-8"))
    assert sorted(listed) == sorted(PUBLIC)


def test_the_manual_names_every_command_and_flag():
    text = "".join(
        (DOCS / name).read_text("utf-8") for name in ("command-line.md", "old-tools.md")
    ).replace("--[no-]", "--")
    (commands,) = (action.choices for action in parser()._actions if action.dest == "command")
    named = set(re.findall(r"(?<![\w-])-[\w-]+", text))
    for name, command in commands.items():
        assert f"maxmargin {name}" in text
        if name not in COMMANDS:
            flags = [action.option_strings for action in command._actions if action.option_strings]
            assert [spellings for spellings in flags if named.isdisjoint(spellings)] == []


def test_pictures_are_small_and_shown():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    for picture in (DOCS / "pictures").iterdir():
        assert picture.stat().st_size < 100_000
        assert f"(pictures/{picture.name})" in text


def test_the_readme_leads_to_every_page_and_to_nothing_that_is_missing():
    links = re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", README.read_text("utf-8"))
    assert {ROOT / name for name, _ in links} >= set(DOCS.glob("*.md"))
    for name, anchor in links:
        text = (ROOT / (name or README)).read_text("utf-8", "replace")
        headings = [title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in headings
