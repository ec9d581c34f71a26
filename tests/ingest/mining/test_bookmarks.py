"""Mining only what was appended gives what reading the whole file again would."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import structs

from eventlog.log import EventLog
from ingest.sources import databases, json_stream
from ingest.sources.registry import open_transcripts
from ingest.sources.source import Bookmark, OutdatedBookmarkError
from mnemolog import Memory
from tests.support import histories
from tests.support.seeds import SEEDS
from tests.support.stores import files_holding
from tests.support.transcripts import (
    SESSION,
    assistant,
    chain,
    claude_session,
    codex_call,
    codex_line,
    codex_session,
    gemini_message,
    gemini_session,
    iso,
    jsonl,
    tool_call,
    tool_result,
    user,
    write,
)

TEXTS = ["wedge it", "wedged — naïvely", "throw it", "thrown", "wedge it", "again?"]
QUEUE = {"type": "queue-operation", "sessionId": SESSION, "timestamp": iso(4)}
TOKEN = "ghp_" + "Zq7Kx2Lm9Wv4" * 3


def spending(record, output):
    usage = {"input_tokens": 5, "output_tokens": output}
    return record | {"message": record["message"] | {"id": "msg_0123456789abcdef", "usage": usage}}


CLAUDE = [
    *chain(
        [
            user("u1", "wedge it", at=iso(0)),
            spending(assistant("a1", "wedging — naïvely", at=iso(1)), 1),
            spending(tool_call("c1", "Bash", {"command": "wedge"}, at=iso(2)), 9),
            tool_call("c2", "mcp__other__search", {"query": "clay"}, call="call-2", at=iso(3)),
            QUEUE | {"operation": "enqueue", "content": "then throw it"},
            tool_result("r1", "wedged", at=iso(5)),
            tool_result("r2", "no clay", call="call-2", at=iso(6)),
            {"type": "ai-title", "sessionId": SESSION, "aiTitle": "A bowl"},
            assistant("a2", "done", at=iso(7)),
            QUEUE | {"operation": "dequeue"},
            user("u2", "then throw it", at=iso(8)),
            assistant("a3", "thrown", at=iso(9), cwd="/home/ada/wheel"),
        ]
    ),
    user("u3", "no, coil it", at=iso(10), parent="a2"),
    {"type": "novelty", "text": "of an unknown type"},
    assistant("a4", "coiled", at=iso(11), parent="u3"),
    assistant("a4", "coiled", at=iso(11), parent="u3"),
    assistant("a5", "trimmed", at=iso(12), parent="a3"),
]
CALL = {"type": "function_call", "name": "shell", "call_id": "a", "arguments": '{"cmd": "ls"}'}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "Exit code: 2\nno bowl"}
SPENT = {"type": "token_count", "info": {"last_token_usage": {"output_tokens": 7}}}
CODEX = [
    *codex_session(TEXTS[:4]),
    codex_line("response_item", CALL, 4),
    codex_line("event_msg", SPENT, 4),
    codex_line("response_item", OUTPUT, 5),
    *codex_call("b", "exec_command", {"cmd": "fire"}, "running with session ID 7", minute=5),
    *codex_call("c", "write_stdin", {"session_id": 7}, "running with session ID 7", "hot", 5),
    *codex_call("d", "write_stdin", {"session_id": 7}, "exited with code 1", "cracked", 5),
    codex_line("event_msg", {"type": "thread_rolled_back", "num_turns": 1}, 6),
    *codex_session(TEXTS, paginated=True)[2:6],
]
REWOUND = histories.pi_entry("late", "e1", 9, role="user", content="coil it")
RUNNING = {"id": "g-1", "name": "run_shell_command", "args": {"command": "ls"}, "status": "running"}
GEMINI = [
    *gemini_session(TEXTS[:4]),
    gemini_message("m4", "gemini", "looking", 4, model="pro"),
    gemini_message("m4", "gemini", "looking", 4, tokens={"output": 7}, toolCalls=[RUNNING]),
    {"$set": {"lastUpdated": iso(5)}},
    gemini_message("m5", "user", "coil it", 5),
    gemini_message("m6", "gemini", "coiled", 6, model="pro"),
    {"$patch": {"updates": [{"id": "m1", "content": "cut"}]}},
    gemini_message("m7", "user", "no, pinch it", 7),
    {"$rewindTo": "m7"},
    {"$set": {"summary": "A bowl"}},
    gemini_message("", "user", "fire it", 8),
]
GEMINI_CHANGES = [
    gemini_message("m0", "user", "knead it"),
    {"$patch": {"id": "m1", "content": "wedged, and at greater length than before"}},
    {"$patch": {"id": "m4", "toolCalls": [{"id": "g-1", "result": "one bowl"}]}},
    {"$patch": {"removeIds": ["m6"]}},
    {"$rewindTo": "m2"},
    {"$set": {"messages": [gemini_message("m9", "user", "afresh", 9)]}},
    {"$set": {"kind": "subagent"}},
    {"sessionId": "another", "projectHash": "abc"},
]
FORMATS = {
    "gemini-cli": GEMINI,
    "claude-code": CLAUDE,
    "codex": CODEX,
    "pi": [*histories.pi_session(TEXTS, work=True), REWOUND],
    "copilot-cli": histories.copilot_events(TEXTS, work=True),
    "copilot-vscode": histories.copilot_events(TEXTS, work=True, vscodeVersion="1.99"),
    "cursor": histories.cursor_transcript(TEXTS, work=True),
}
NAME = "0a1b2c3d-0000-4000-8000-000000000000.jsonl"


@pytest.fixture(autouse=True)
def _small_files_get_bookmarks(monkeypatch):
    monkeypatch.setattr("ingest.mining.bookmarks.SMALLEST_BYTES", 0)
    monkeypatch.setattr("ingest.sources.gemini_cli.HELD_MESSAGES", 2)
    monkeypatch.setattr("ingest.sources.opencode.BOOKMARK_BYTES", 0)


@pytest.fixture
def decoded(monkeypatch):
    """The lines that have been parsed."""
    lines, decode = [], json_stream._decode_quickly
    monkeypatch.setattr(json_stream, "_decode_quickly", lambda s: lines.append(s) or decode(s))
    return lines


def lines_of(records):
    return [f"{json.dumps(record, ensure_ascii=False)}\n".encode() for record in records]


def outcome(memory, path, **options):
    """The report of a mine, and the events that it wrote."""
    report = memory.mine(path, **options)
    events = (e for e in EventLog(memory.path).events() if e.operation == report.operation)
    return structs.replace(report, operation=None), sorted(repr(e.payload) for e in events)


def mine_both(resuming, whole, path, **options):
    with patch("ingest.mining.miner.SETTLING_NANOSECONDS", 10**18):  # no file is skipped
        with patch("ingest.mining.bookmarks.SMALLEST_BYTES", 10**18):
            expected = outcome(whole, path, **options)
        assert outcome(resuming, path, **options) == expected


@settings(
    max_examples=5 * SEEDS,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(format=st.sampled_from(["claude-code", "codex", "gemini-cli", *FORMATS]), data=st.data())
def test_any_growth_rewriting_or_edit_gives_the_result_of_a_whole_read(format, data):
    lines = lines_of(FORMATS[format])
    place = st.integers(2, len(lines))
    for junk in data.draw(st.lists(st.sampled_from([b"{broken\n", b"\xff\n", *lines]), max_size=2)):
        lines.insert(data.draw(place), junk)
    cuts = [*sorted(data.draw(st.lists(place, min_size=2, max_size=4))), len(lines)]
    options = data.draw(st.sampled_from([{}, {"wing": "shed"}]))
    with (
        TemporaryDirectory() as folder,
        Memory(Path(folder, "resuming")) as resuming,
        Memory(Path(folder, "whole")) as whole,
    ):
        path = Path(folder, NAME)
        for cut in cuts:
            unfinished = b"".join(lines[cut : cut + 1])[: data.draw(st.sampled_from([0, 0, 9, -1]))]
            path.write_bytes(b"".join(lines[:cut]) + unfinished)
            mine_both(resuming, whole, path, **options)
            ids = keys_in(whole)
            match data.draw(st.sampled_from([*["grow"] * 4, "rewrite", "copy", "forget", "move"])):
                case "rewrite":
                    lines = [line.replace(b"wedge it", b"knead it") for line in lines]
                case "copy":
                    copy = Path(folder, "copy", NAME)
                    write(copy, b"".join(lines[: data.draw(place)]))
                    mine_both(resuming, whole, copy, **options)
                case "forget" if ids:
                    id = data.draw(st.sampled_from(ids))
                    resuming.forget(id), whole.forget(id)
                case "move" if ids:
                    resuming.move(*ids, wing="barn"), whole.move(*ids, wing="barn")


def keys_in(memory):
    with memory._store.reading() as view:
        rows = view.rows("SELECT DISTINCT key FROM spans WHERE recorded_to >= 1 << 62 ORDER BY 1")
    return [key for (key,) in rows]


@pytest.mark.parametrize("format", FORMATS)
def test_a_reader_goes_on_from_any_line_as_if_it_had_not_stopped(format, tmp_path):
    def read(content, after=None):
        transcript = next(open_transcripts(write(tmp_path / NAME, content)))
        file = transcript.appendable()
        assert not after or file.digest(after.offset) == after.digest
        return list(file.read(after)), list(transcript.records())

    lines = lines_of(FORMATS[format])
    for cut in range(3, len(lines)):
        first, _ = read(b"".join(lines[:cut]) + lines[cut][:9] * (format != "gemini-cli"))
        [place] = [n for n, record in enumerate(first) if isinstance(record, Bookmark)]
        rest, whole = read(b"".join(lines), first[place])
        assert first[:place] + [each for each in rest if not isinstance(each, Bookmark)] == whole


@pytest.mark.parametrize("format", FORMATS)
def test_only_the_new_line_is_parsed(format, tmp_path, decoded):
    lines, path = lines_of(FORMATS[format]), tmp_path / NAME
    with Memory(tmp_path / "resuming") as resuming, Memory(tmp_path / "whole") as whole:
        write(path, b"".join(lines[:-1]))
        mine_both(resuming, whole, path)
        write(path, b"".join(lines))
        decoded.clear()
        resuming.mine(path)
        assert decoded == lines[-1:]


@pytest.mark.parametrize("change", GEMINI_CHANGES)
@pytest.mark.parametrize("ending", ["\n", ""])
def test_a_line_of_geminis_that_changes_an_old_message_outdates_the_bookmark(
    change, ending, tmp_path
):
    [transcript] = open_transcripts(path := write(tmp_path / NAME, jsonl(GEMINI)))
    [bookmark] = (r for r in transcript.appendable().read(None) if isinstance(r, Bookmark))
    [transcript] = open_transcripts(write(path, jsonl(GEMINI) + json.dumps(change) + ending))
    file = transcript.appendable()
    assert file.digest(bookmark.offset) == bookmark.digest
    with pytest.raises(OutdatedBookmarkError):
        file.read(bookmark)
    whole = [record for record in file.read(None) if not isinstance(record, Bookmark)]
    assert whole == list(transcript.records())


def test_a_gemini_session_whose_old_messages_change(tmp_path):
    lines, path = lines_of(GEMINI + GEMINI_CHANGES), tmp_path / NAME
    with Memory(tmp_path / "resuming") as resuming, Memory(tmp_path / "whole") as whole:
        for cut in (6, 7, 10, 14, 17, 19, 22):
            mine_both(resuming, whole, write(path, b"".join(lines[:cut])))


def opencode_database(path, lengths, *changes):
    """With a session of each length. The changes are SQL, and leave the rows' times as they are."""
    exports = (
        histories.opencode_export([f"{t} {n}" for t in TEXTS[:length]], session=f"s{n}", work=True)
        for n, length in enumerate(lengths)
    )
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous = OFF")
        histories.fill(database, histories.opencode_tables(*exports))
        database.executescript(";".join(changes))
    return path


def test_only_the_last_turns_of_opencodes_sessions_are_parsed(memory, tmp_path, monkeypatch):
    path, parsed = tmp_path / "opencode.db", []
    memory.mine(opencode_database(path, [4, 5]))
    monkeypatch.setattr(databases, "parse_json", lambda s: parsed.append(s) or json.loads(s))
    assert memory.mine(opencode_database(path, [6, 6])).added == 3
    texts = [text for row in parsed if (text := json.loads(row).get("text"))]
    assert set(texts) == {*(f"{text} 0" for text in TEXTS[2:]), "wedge it 1", "again? 1"}


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE part SET data = replace(data, 'wedged', 'wadded')",
        "UPDATE part SET data = replace(data, 'thrown', 'thrown, and more')",
        "UPDATE part SET data = '{broken' WHERE id = 'msg_s0_1_1'",
        "UPDATE message SET data = json_set(data, '$.tokens.output', 900) WHERE id = 'msg_s0_1'",
        "DELETE FROM message WHERE id = 'msg_s0_0'",
        "UPDATE session SET revert = json_object('messageID', 'msg_s0_1')",
        "UPDATE session SET directory = '/home/ada/wheel'",
    ],
)
def test_an_opencode_session_that_grows_and_is_rewritten(change, tmp_path):
    path = tmp_path / "opencode.db"
    with Memory(tmp_path / "resuming") as resuming, Memory(tmp_path / "whole") as whole:
        mine_both(resuming, whole, opencode_database(path, [4]))
        mine_both(resuming, whole, opencode_database(path, [5], change))
        mine_both(resuming, whole, opencode_database(path, [6], change))


def test_a_session_saved_after_every_other_line(tmp_path):
    lines, path = lines_of(CLAUDE), tmp_path / NAME
    with Memory(tmp_path / "resuming") as resuming, Memory(tmp_path / "whole") as whole:
        for cut in range(1, len(lines) + 1, 2):
            mine_both(resuming, whole, write(path, b"".join(lines[:cut])))


def test_a_change_of_one_letter_that_keeps_the_size_and_the_time_is_noticed(memory, tmp_path):
    records = claude_session([f"firing {number}" for number in range(9)])
    path = write(tmp_path / NAME, jsonl(records[:8]))
    memory.mine(path)
    before = path.stat()
    path.write_text(jsonl(records).replace("firing 4", "wiring 4"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert memory.mine(path).added == 2


def test_an_undone_mine_is_read_again_from_the_start(memory, tmp_path):
    records = claude_session(TEXTS)
    memory.undo(memory.mine(path := write(tmp_path / NAME, jsonl(records[:4]))).operation)
    assert memory.mine(write(path, jsonl(records))).added == len(TEXTS)


def test_a_dry_run_leaves_no_bookmark(memory, tmp_path):
    records = claude_session(TEXTS)
    memory.mine(path := write(tmp_path / NAME, jsonl(records[:2])))
    assert memory.mine(write(path, jsonl(records)), dry_run=True).added == 4
    assert memory.mine(path).added == 4


def test_a_bookmark_shows_no_secret_and_no_erased_word(memory, store, tmp_path):
    title = {"type": "ai-title", "sessionId": SESSION, "aiTitle": "Zanzibar"}
    waiting = QUEUE | {"operation": "enqueue", "content": f"use {TOKEN}"}
    memory.mine(path := write(tmp_path / NAME, jsonl([user("u1", "hi"), title, waiting])))
    memory.erase(text="Zanzibar")
    memory.mine(write(path, path.read_text() + jsonl([assistant("a1", "hello", parent="u1")])))
    [catalog] = store.glob("projections/catalog/*/catalog.sqlite")
    with closing(sqlite3.connect(catalog)) as database:
        assert database.execute("SELECT count(*) FROM bookmarks").fetchone() == (1,)
    assert files_holding(store, "Zanzibar", TOKEN) == []


def test_another_process_goes_on_from_a_bookmark(memory, store, tmp_path):
    """Its `hash` of a text is another, and a repeated record must still be known as one."""
    records = claude_session(["glaze " * 12_000, "fired"])
    memory.mine(path := write(tmp_path / NAME, jsonl(records)))
    write(path, jsonl([*records, records[1]]))
    program = (
        "import sys, mnemolog; from ingest.sources import json_stream as s; n = []; "
        "decode = s._decode_quickly; s._decode_quickly = lambda l: n.append(l) or decode(l); "
        "print(mnemolog.Memory(sys.argv[1]).mine(sys.argv[2]).added, len(n))"
    )
    done = subprocess.run([sys.executable, "-c", program, store, path], capture_output=True)
    assert done.stdout.split() == [b"0", b"1"], done.stderr
