"""Helpers make a large mine faster, and change nothing else."""

import io
import json
import time
import zipfile

import pytest
from msgspec import structs

from eventlog.log import EventLog
from ingest.mining import helpers, indexer, miner, read_ahead
from mnemolog import Memory
from projections.text import text_index
from tests.support import histories
from tests.support.stores import found
from tests.support.transcripts import (
    claude_session,
    codex_session,
    jsonl,
    tool_call,
    transcript,
    write,
)

TOKEN = "ghp_" + "Zq7Kx2Lm9Wv4" * 3
TEXTS = [f"Maya said to deploy with {TOKEN}", "We decided on cone six. " * 90, "\ud800 glaze", "ok"]


@pytest.fixture
def started(monkeypatch):
    """The helpers, which here start for any mine."""
    made, start = [], helpers.Helper.__init__
    monkeypatch.setattr(helpers.Helper, "__init__", lambda h, *a: made.append(h) or start(h, *a))
    monkeypatch.setattr(read_ahead, "SMALLEST_BYTES", 1)
    monkeypatch.setattr(read_ahead, "FIRST_BYTES", 0)
    monkeypatch.setattr(indexer, "SMALLEST_CHUNKS", 1)
    monkeypatch.setattr("ingest.batches.BATCH_CHANGES", 20)
    for module in (read_ahead, indexer):
        monkeypatch.setattr(module, "spare_cores", lambda: 1)
    yield made
    assert all(helper._child.returncode is not None for helper in made)


def sessions(folder, count):
    paths = [
        write(folder / f"{n}.jsonl", jsonl(claude_session([f"bowl {n}", "fired"], session=f"s{n}")))
        for n in range(count)
    ]
    time.sleep(0.03)  # a fresher file is not read ahead
    return paths


def everything(memory, report):
    events = [event.payload for event in EventLog(memory.path).events()]
    rows = memory.sql("SELECT id, text, wing, room, hall, people FROM chunks ORDER BY id").rows
    return structs.replace(report, operation=None), events, rows, sorted(found(memory, "cone"))


def test_the_log_the_labels_and_the_report_are_the_same(tmp_path, started, monkeypatch):
    folder, packed = tmp_path / "sources", io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a/conversations.json", transcript("chatgpt", TEXTS)[:-1] + ",{]")
        archive.writestr("b/s.jsonl", jsonl(histories.pi_session(TEXTS, session="zipped")))
        archive.writestr("c/chats.db", histories.database(histories.cursor_tables(TEXTS[:2])))
    write(folder / "export.zip", packed.getvalue())
    write(folder / "cut.zip", packed.getvalue()[:200])
    write(folder / "claude.jsonl", jsonl(claude_session([*TEXTS, "wide " * 14_000])) + "{broken\n")
    call = tool_call("c1", "Bash", {"command": f"deploy {TOKEN}"}, session="tools")
    call["message"] |= {"model": TOKEN, "usage": {"output_tokens": 7}}
    write(folder / "tools.jsonl", jsonl([call]))
    write(folder / "codex.jsonl", jsonl(codex_session(TEXTS)))
    write(folder / "cursor.jsonl", jsonl(histories.cursor_transcript(TEXTS, work=True)))
    write(folder / "sessions-index.json", json.dumps(claude_session(["never read"])))
    write(folder / "stray.json", '{"kiln": 1}')
    write(folder / "notes.md", "cone ten is too hot")
    sessions(folder, 9)
    with Memory(tmp_path / "helped") as memory, monkeypatch.context() as patch:
        patch.setattr("ingest.mining.transcripts.revision_of", None)  # so the helper must do it
        helped = everything(memory, memory.mine(folder))
        with memory._store.reading() as view:
            assert view.value("SELECT count(*) FROM bookmarks") == 1
    assert len(started) == 2
    for module in (read_ahead, indexer):
        monkeypatch.setattr(module, "spare_cores", lambda: 0)
    with Memory(tmp_path / "alone") as memory:
        assert everything(memory, memory.mine(folder)) == helped
    assert len(started) == 2 and helped[0].redactions and helped[0].files.failed
    assert TOKEN not in repr(helped[1])


def test_the_miner_reads_the_first_half_itself(memory, tmp_path, started, monkeypatch):
    own, opening = [], miner.open_transcripts
    monkeypatch.setattr(read_ahead, "FIRST_BYTES", 10**6)
    monkeypatch.setattr(miner, "open_transcripts", lambda p, **k: own.append(p) or opening(p, **k))
    paths = sessions(tmp_path, 9)
    assert (memory.mine(*paths).added, own) == (18, paths[:4])


def test_the_index_is_written_by_its_helper(memory, tmp_path, started, monkeypatch):
    monkeypatch.setattr(text_index, "_write", None)
    memory.mine(*sessions(tmp_path, 25))
    assert len(found(memory, "bowl")) == 25


def test_a_file_that_grew_after_it_was_read_ahead_is_read_again(memory, tmp_path, started):
    last = sessions(tmp_path / "sources", 15)[9]

    def grow(*_):
        if "late" not in last.read_text():
            write(last, jsonl(claude_session(["bowl 9", "fired", "late"], session="s9")))
            time.sleep(0.03)

    assert memory.mine(last.parent, progress=grow).added == 31


def test_a_mine_outlives_its_helpers(memory, tmp_path, started, monkeypatch):
    monkeypatch.setattr(helpers, "_PROGRAM", "raise SystemExit(9)")
    report = memory.mine(*sessions(tmp_path, 25))
    assert (report.added, report.problems, len(started)) == (50, [], 2)
    assert len(found(memory, "bowl")) == 25
