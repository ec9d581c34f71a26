"""`show` tells what a commit changed."""

import os
import shutil
from datetime import UTC, datetime

import pytest

from cli.mcp.native import NATIVE
from cli.mcp.toolkit import Caller
from tests.support.repositories import Repository
from tests.support.transcripts import write

HOTTER = "@@ -1,2 +1,2 @@\n # Kiln\n-cone = 6\n+cone = 10"


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "kiln")
    repo.start = repo.commit("2023-01-10", {"a.toml": "# Kiln\ncone = 6\n", "b.md": "Wood\n"})
    return repo


def diffs(memory, commit):
    return {patch.path: patch.diff for patch in memory.show(commit).patches}


def test_a_commit_shows_its_changes_without_the_repository(memory, repo, mnemolog):
    files = {"a.toml": "# Kiln\ncone = 10\n", "b.md": None, "docs/a.toml": "gas = true\n"}
    commit = repo.commit("2023-02-10", files, "Fix #4")
    repo.commit("2023-03-10", {"a.toml": "# Kiln\ncone = 4\n"})
    memory.mine(repo.path, git_history=True)
    shutil.rmtree(repo.path)
    shown = memory.show(commit)
    assert [(patch.path, patch.since, patch.diff) for patch in shown.patches] == [
        ("a.toml", repo.start, HOTTER),
        ("b.md", repo.start, "@@ -1 +0,0 @@\n-Wood"),
        ("docs/a.toml", None, "@@ -0,0 +1 @@\n+gas = true"),
    ]
    assert (shown.text, shown.notices) == ("Fix #4", [])
    assert memory.show(shown.patches[0].id).text == "# Kiln\ncone = 4\n"
    assert "    -cone = 6\n    +cone = 10\n" in mnemolog("show", commit).stdout
    reply = Caller(memory).call(NATIVE.find("show"), {"id": commit})
    heading = f"[{shown.patches[0].id}] a.toml, since commit {repo.start[:12]}:"
    assert f"Fix #4\n{heading}\n{HOTTER}\n" in NATIVE.prose(reply)


def test_a_version_that_was_mined_before_it_was_committed_hides_nothing(memory, repo):
    edited = datetime(2023, 2, 9, tzinfo=UTC).timestamp()
    os.utime(write(repo.path / "a.toml", "# Kiln\ncone = 10\n"), (edited, edited))
    memory.mine(repo.path, git_history=True)
    commit = repo.commit("2023-02-10", {})
    memory.mine(repo.path, git_history=True)
    assert diffs(memory, commit) == {"a.toml": HOTTER}


@pytest.mark.parametrize("verb", ["forget", "erase", "move"])
def test_a_file_that_is_out_of_sight_does_not_show_through_its_commit(memory, repo, verb):
    memory.mine(repo.path, git_history=True)
    [hit] = memory.search("Wood").results
    getattr(memory, verb)(hit.id, **({"wing": "private"} if verb == "move" else {}))
    shown = memory.restricted(wing="kiln").show(repo.start)
    assert [patch.path for patch in shown.patches] == ["a.toml"]
    assert shown.notices == [
        f"1 of its 2 changed files not shown; `git show {repo.start[:12]}` has all"
    ]


def test_a_large_commit_is_cut_and_says_so(memory, repo):
    files = {f"{n:02}.txt": "x " * 200 + "\nline\n" * 50 for n in range(12)}
    commit = repo.commit("2023-02-10", files)
    memory.mine(repo.path, git_history=True)
    shown = memory.show(commit)
    assert shown.notices[0].startswith("2 of its 12 changed files")
    lines = shown.patches[0].diff.splitlines()
    assert (len(lines), shown.patches[0].omitted, lines[1][-1]) == (60, 41, "…")


def test_a_branchs_commit_is_not_given_the_changes_of_its_merge(memory, repo):
    repo.git("switch", "-c", "side")
    first = repo.commit("2023-02-10", {"b.md": "Gas\n"})
    repo.commit("2023-02-11", {"b.md": "Coal\n"})
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "-m", "Merge", "side", date="2023-03-10")
    memory.mine(repo.path, git_history=True)
    assert diffs(memory, first) == {} and "git show" in memory.show(first).notices[0]


def test_lines_end_where_git_ends_them(memory, repo):
    commit = repo.commit("2023-02-10", {"b.md": "Wood\r\n", "c.md": "one\u2028two\n"})
    memory.mine(repo.path, git_history=True)
    assert diffs(memory, commit) == {
        "b.md": "@@ -1 +1 @@\n-Wood\n+Wood",
        "c.md": "@@ -0,0 +1 @@\n+one\u2028two",
    }
