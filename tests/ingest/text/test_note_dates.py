from pathlib import Path

import pytest

from eventlog import times
from ingest.text.note_dates import note_date
from tests.support.repositories import Repository
from tests.support.transcripts import write


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.md", "---\ntitle: Call\ndate: 2024-03-15T14:30:00\n---\nHi", "2024-03-15T13:30"),
        ("a.md", "\r\n---\r\nDate: '15 March 2024'\r\n---\r\n", "2024-03-14T23:00"),
        ("a.md", "---\ndate: 2024-03-15 14:30:00 -0500 # call\n...\n", "2024-03-15T19:30"),
        ("a.md", "---\nupdated: 2025-01-01\ncreatedAt: 15.03.2024\n---", "2024-03-14T23:00"),
        ("a.md", "---\ndate created: Friday, March 15th 2024, 2:30:00 pm\n---", "2024-03-15T13:30"),
        ("a.md", "---\ndate: [[2024-03-15]]\n---", "2024-03-14T23:00"),
        ("a.md", "---\npublished: true\ndate:\ncreated: 1710513000000\n---", "2024-03-15T14:30"),
        ("a.md", "+++\ndate = 2024-03-15T14:30:00Z\n+++\n", "2024-03-15T14:30"),
        ("a.org", "#+TITLE: Call\n#+DATE: <2024-03-15 Fri>\n", "2024-03-14T23:00"),
        ("2020-01-01.md", "---\ndate: 2024-03-15\n---", "2024-03-14T23:00"),
        ("2024-03-15.md", "---\ndate: 03/04/2024\n---", "2024-03-14T23:00"),
        *(
            (name, "Hi", "2024-03-14T23:00")
            for name in ("2024-03-15-call.md", "call 2024_03_15.txt", "202403151430 call.md")
        ),
        *((n, "Hi", "2024-03-14T23:00") for n in ("2024/03/15.md", "March 15th, 2024.md")),
        ("Call 2024 March 15.md", "Hi", "2024-03-14T23:00"),
        *((n, "Hi", None) for n in ("2025 budget Dec 30.md", "2024 review yesterday.md")),
        ("15.03.2024.md", "Hi", "2024-03-14T23:00"),
        ("a.md", "---\ndate: 2999-01-01\n---", None),
        ("a.md", "Text\n---\ndate: 2024-03-15\n---", None),
        ("a.md", '---\ndate: "{{date}}"\nid: 1234\n---', None),
        *((n, "Hi", None) for n in ("2024-03-15.sql", "plan 2024.md", "issue-20249999.md")),
    ],
)
def test_the_date_of_a_note(name, text, expected):
    at = note_date(Path(name), text, "Europe/Oslo")
    assert (at and times.iso(at)[:16]) == expected


def dated(memory, **when):
    return [(hit.date[:10], hit.text[-5:]) for hit in memory.search("clay", **when).results]


def test_only_the_first_version_takes_it(memory, tmp_path):
    for end in ("one.\n", "two.\n"):
        memory.mine(
            write(tmp_path / "vault/a.md", f"---\ndate: 2024-03-15\n---\nClay {end}").parent
        )
    assert dated(memory, as_of="2024") == [("2024-03-15", "one.\n")]
    assert memory.mine(tmp_path / "vault").operation is None


def test_mining_again_dates_a_note_that_was_dated_by_its_file(memory, tmp_path, monkeypatch):
    vault = write(tmp_path / "vault/2024-03-15.md", "Clay one.\n").parent
    with monkeypatch.context() as earlier:
        earlier.setattr("ingest.mining.miner.stated_date", lambda *_: None)
        earlier.setattr("ingest.mining.miner.FILE_READERS", "1")
        memory.mine(vault)
    assert memory.mine(vault).added == 0
    assert dated(memory) == [("2024-03-15", "one.\n")]


def test_a_date_that_cannot_be_read_is_reported(memory, tmp_path):
    report = memory.mine(write(tmp_path / "vault/a.md", "---\ndate: 03/04/2024\n---\nClay").parent)
    assert (report.added, report.files.failed) == (1, 0)
    assert "ambiguous" in report.problems[0].reason


@pytest.mark.parametrize("plain_first", [False, True])
def test_with_history_the_oldest_text_takes_it(memory, tmp_path, plain_first):
    vault = Repository(tmp_path / "vault")
    vault.commit("2024-06-01", {"2024-03-15.md": "Clay one.\n"})
    vault.commit("2025-01-01", {"2024-03-15.md": "Clay two.\n"})
    if plain_first:
        memory.mine(vault.path)
    memory.mine(vault.path, git_history=True)
    assert dated(memory, as_of="2024-04") == [("2024-03-15", "one.\n")]
    assert dated(memory) == [("2025-01-01", "two.\n")]
    assert memory.mine(vault.path, git_history=True).operation is None
