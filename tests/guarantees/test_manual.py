"""The docs, the demo and the package say and hold what the code does."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distributions

import pytest

from cli.mcp.native import NATIVE
from mnemolog import Memory
from tests.guarantees.newcomer import BLOCK, check_options, follow
from tests.support.processes import ROOT
from tests.support.transcripts import write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_page_is_listed_and_its_links_lead_somewhere(page):
    assert page == PAGES[0] or f"(docs/{page.name})" in text_of(PAGES[0])
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_every_method_and_tool_is_documented():
    methods = [name for name in dir(Memory) if name[0] != "_" and callable(getattr(Memory, name))]
    assert [name for name in methods if f"`{name}`" not in text_of("docs/python.md")] == []
    assert [name for name in NATIVE.tools if f"`{name}`" not in text_of("docs/mcp.md")] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_the_examples_do_what_the_page_says(page, real_model, home):
    follow(text_of(page), home)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_is_not_run_shows_no_output_and_names_real_options(page, home):
    check_options(text_of(page))
    assert re.findall(r"^(?:\$|>>>) .*", BLOCK.sub("", text_of(page)), re.MULTILINE) == []


HONEST_PAGE = """
```console
$ mnemolog add "The kiln burns gas." --store ~/kiln
added 1111111111111111 (operation 2222222222222222)
$ mnemolog history 1111111111111111 --store ~/kiln
2026-01-01T00:00:00.000000Z  added from ... (you, operation 2222222222222222)
    The kiln burns gas.
$ mnemolog mine examples/team/transcripts/orion-2025-02-18.jsonl
...
$ mnemolog search E_LEDGER_LOCK --mode keyword --limit 1
 1. 2025-02-18 10:40  user  orion/billing  4a6d77fea6b72b69
    The nightly invoice job failed with E_LEDGER_LOCK again.
    /home/you/mnemolog/examples/team/transcripts/orion-2025-02-18.jsonl
```
```python
from mnemolog import Memory

with Memory() as memory:
    chunks = memory.status().chunks
assert chunks > 0
```
```pycon
>>> chunks
3
```
"""
LIES = {
    "a word": ("    The kiln burns gas", "    The kiln burns wood"),
    "a line left out": ("    The kiln burns gas.\n", ""),
    "another operation": ("(you, operation 2222222222222222", "(you, operation 1111111111111111"),
    "a mined id": ("4a6d77fea6b72b69", "4a6d77fea6b72b60"),
    "a date": ("2025-02-18 10:40", "2025-02-19 10:40"),
    "a path": ("/home/you/mnemolog", "/home/you"),
    "an unknown option": ("18.jsonl\n...", "18.jsonl --quickly\n..."),
    "a failing command": ("mine examples/team", "mine examples/crew"),
    "another program": ("$ mnemolog mine", "$ mempalace mine"),
    "an assertion": ("chunks > 0", "chunks > 3"),
    "a value": (">>> chunks\n3", ">>> chunks\n4"),
}


def test_an_honest_page_passes(home):
    follow(HONEST_PAGE, home)


@pytest.mark.parametrize("lie", LIES)
def test_a_page_that_lies_fails(lie, home):
    with pytest.raises(AssertionError):
        follow(HONEST_PAGE.replace(*LIES[lie]), home)


@pytest.mark.parametrize(
    "line", ["serach gas", "search gas --limt 1", "kg set a b c [--form 2025]"]
)
def test_an_invented_command_or_option_fails(line):
    with pytest.raises(AssertionError):
        check_options(f"```sh\nmnemolog {line}\n```")


def test_the_demo_answers_for_today_and_for_february(real_model):
    output = subprocess.check_output([sys.executable, "-P", ROOT / "examples/demo.py"], text=True)
    today, february = (part for part in output.split("\n$ mnemolog ") if part.startswith("search"))
    assert today.index("switch our auth provider to Clerk") < today.index("(inferred)")
    timeline = output.partition("$ mnemolog timeline")[2]
    assert (
        timeline.index("Auth0") < timeline.index("held until 2025-04-08") < timeline.index("Clerk")
    )
    assert "mnemolog kg" not in output
    assert "Auth0" in february and "Clerk" not in february


def test_the_plugin_has_the_package_s_version_author_and_licence():
    project = tomllib.loads(text_of("pyproject.toml"))["project"]
    plugin = json.loads(text_of("plugin/.claude-plugin/plugin.json"))
    assert (plugin["version"], plugin["license"]) == (project["version"], project["license"])
    assert [plugin["author"]] == project["authors"]


@pytest.mark.slow
def test_the_sdist_builds_a_whole_wheel_that_works_outside_the_checkout(tmp_path):
    def build(target, source):
        command = [sys.executable, "-P", "-m", "hatchling", "build", "-t", target, "-d", tmp_path]
        subprocess.run(command, cwd=source, check=True, capture_output=True)

    build("sdist", ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.tar.gz")), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    assert (source / "examples/team/facts.csv").exists() and not (source / ".venv").exists()
    build("wheel", source)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    for package in ("cli", "mnemolog", "ingest", "query", "projections", "eventlog"):
        files = (f for f in (ROOT / package).rglob("[!.]*.*") if "__pycache__" not in f.parts)
        assert [f for f in files if not (tmp_path / "site" / f.relative_to(ROOT)).exists()] == []
    (package,) = distributions(path=[str(tmp_path / "site")])
    assert package.metadata["License-Expression"] == "MIT"
    assert package.read_text("licenses/LICENSE") == text_of("LICENSE")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, "-P", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert str(tmp_path / "site") in run("-c", "import query; print(query.__file__)")
    write(tmp_path / "notes" / "kiln.md", "the kiln burns gas")
    run("-m", "mnemolog", "--store", "store", "mine", "notes")
    found = json.loads(run("-m", "mnemolog", "--store", "store", "search", "kiln", "--json"))
    assert found["results"][0]["text"] == "the kiln burns gas"
