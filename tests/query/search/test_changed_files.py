"""A hit says when the files that it names have changed since."""

from tests.support.coding import Coding
from tests.support.repositories import Repository
from tests.support.transcripts import iso


def changed(memory, query, **options):
    hit = memory.search(query, **options).results[0]
    return {file.path: file.date for file in hit.changed_files}


def test_a_later_version_or_deletion_counts_from_its_own_time(memory, mnemolog, tmp_path):
    repository = Repository(tmp_path / "kiln")
    files = ["src/fire.py", "cool.py", "same.py", "a/index.js", "b/index.js"]
    repository.commit("2024-01-01", dict.fromkeys(files, "one\n"))
    repository.commit("2024-05-01", {"src/fire.py": "two\n", "a/index.js": "two\n"})
    repository.commit("2024-07-01", {"cool.py": None})
    memory.mine(repository.path, git_history=True)
    text = "Celadon is set in `fire.py:3`, cool.py, same.py and index.js."
    memory.add(text, wing="kiln", at="2024-03-01")
    memory.add("Tenmoku is set in fire.py.", wing="other", at="2024-03-01")
    memory.add("Shino is set in a/index.js, not in lib/fire.py.", wing="kiln", at="2024-03-01")

    assert changed(memory, "celadon") == {"src/fire.py": "2024-05-01", "cool.py": "2024-07-01"}
    assert changed(memory, "celadon", as_of="2024-06") == {"src/fire.py": "2024-05-01"}
    assert changed(memory, "celadon", as_of="2024-04") == {}
    assert changed(memory, "tenmoku") == {}
    assert changed(memory, "shino") == {"a/index.js": "2024-05-01"}
    assert "changed since: a/index.js (2024-05-01)" in mnemolog("search", "shino").stdout


def test_a_turns_own_edit_and_its_commit_are_no_change(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2020-01-01", {"fire.py": "one\n"})
    repository.commit(iso(60).replace(".000", ""), {"fire.py": "two\n"})
    memory.mine(repository.path, git_history=True)
    turn = Coding("a").ask("Add celadon to fire.py.").edit("fire.py")
    memory.mine(turn.reply("Now fire.py has tenmoku too.").write(tmp_path))
    assert changed(memory, "celadon") == changed(memory, "tenmoku") == {}

    repository.commit("2026-11-01", {"fire.py": "three\n"})
    memory.mine(repository.path)
    assert changed(memory, "tenmoku") == {"fire.py": "2026-11-01"}


def test_a_later_edit_counts_without_a_mined_project(memory, tmp_path):
    session = Coding("a").reply("Celadon is in fire.py and cool.py.").ask("Drop it.")
    memory.mine(session.edit("fire.py").edit("cool.py", failed=True).write(tmp_path))
    assert list(changed(memory, "celadon")) == ["fire.py"]
    assert changed(memory, "celadon", as_of=iso(1)) == {}
    memory.forget(memory.search("fire.py", kind="tool_call").results[0].id)
    assert changed(memory, "celadon") == {}


def test_not_if_it_has_changed_back(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    files = ["cool.py", "tests/fire.py"]
    repository.commit("2024-01-01", dict.fromkeys(files, "one\n"))
    repository.commit("2024-05-01", {"cool.py": "two\n", "tests/fire.py": "two\n"})
    repository.commit("2024-07-01", {"cool.py": "one\n"})
    memory.mine(repository.path, git_history=True)
    memory.add("Celadon is set in cool.py and tests/fire.py.", wing="kiln", at="2024-03-01")
    assert changed(memory, "celadon") == {"tests/fire.py": "2024-05-01"}
    assert "cool.py" in changed(memory, "celadon", as_of="2024-06")
