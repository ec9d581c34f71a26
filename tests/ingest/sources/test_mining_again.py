"""What a second mine adds, for every format."""

import json
from dataclasses import replace

import pytest

from ingest.sources import registry
from ingest.sources.source import Message
from mnemolog.sources import Source
from tests.support import queries
from tests.support.transcripts import FORMATS, transcript, write

TURNS = ["Which tin?", "The Cornish tin.", "ok", "Ordered.", "ok", "Anything else?"]


def stored(memory):
    return sorted(queries.rows(memory, "SELECT text FROM chunks WHERE kind = 'message'"))


# test_histories.py grows the other formats, all in one store.
GROWN = ("claude-code", "codex", "gemini-cli", "chatgpt", "claude-ai", "slack", "generic", "text")


@pytest.mark.parametrize(
    ("format", "lengths"), [*((f, (4, 6)) for f in GROWN), *((f, (6, 4)) for f in FORMATS)]
)
def test_a_later_export_adds_only_its_new_turns(memory, tmp_path, format, lengths):
    reports = [
        memory.mine(write(tmp_path / str(n) / "a" / "talk.md", transcript(format, TURNS[:n])))
        for n in lengths
    ]
    assert (reports[1].added, reports[1].retired) == (len(TURNS) - lengths[0], 0)
    assert [row[0].strip() for row in stored(memory)] == sorted(TURNS)


def test_an_unknown_export_is_read_after_an_upgrade(memory, tmp_path, monkeypatch):
    path = write(tmp_path / "conversations.json", json.dumps([{"thread": [{"said": "tin?"}]}]))
    for _ in range(2):
        [problem] = memory.mine(path).problems
        assert "no format known" in problem.reason
    assert stored(memory) == []
    said = Message(id="1", conversation="c", position=1, role="user", speaker="user", text="tin?")
    newer = Source(format="new", version=1, recognises=lambda _: True, read=lambda _: iter([said]))
    monkeypatch.setattr(registry, "_sources", lambda: (newer,))
    assert memory.mine(path).added == 1


def test_a_newer_parser_reads_what_an_older_one_missed(memory, tmp_path, monkeypatch):
    path = write(tmp_path / "rollout.jsonl", transcript("codex", TURNS))
    [source] = [each for each in registry._sources() if each.format == "codex"]

    def prompts_only(file):
        return (r for r in source.read(file) if getattr(r, "role", None) == "user")

    older = replace(source, version=0, read=prompts_only)
    with monkeypatch.context() as patch:
        patch.setattr(registry, "_sources", lambda: (older,))
        assert memory.mine(path).added == 3
    assert memory.mine(path).added == 3
    assert [row[0] for row in stored(memory)] == sorted(TURNS)
