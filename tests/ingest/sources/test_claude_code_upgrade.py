"""Claude Code's notices, stray titles and subagents' progress, in a new store and in an old one."""

from dataclasses import replace

import pytest

from eventlog.keys import derive_key
from ingest.sources import registry
from ingest.sources.conversation import Conversation
from tests.support.transcripts import (
    SESSION,
    assistant,
    chain,
    claude_session,
    iso,
    tool_call,
    tool_result,
    user,
    write_jsonl,
)

POINTER = "Read the output file to retrieve the result: /tmp/tasks/b1.output"
NOTIFICATION = f"<task-notification>fired</task-notification>\n{POINTER}"
QUEUE = {"type": "queue-operation", "sessionId": SESSION, "timestamp": iso(1)}


@pytest.fixture
def mine_as_before(memory, monkeypatch):
    """Mines a file with a reader of version 2 that yields these records."""

    def mine(path, records):
        [source] = [each for each in registry._sources() if each.format == "claude-code"]
        older = replace(source, version=2, read=lambda _: iter(records), appendable=None)
        with monkeypatch.context() as patch:
            patch.setattr(registry, "_sources", lambda: (older,))
            memory.mine(path)

    return mine


def rows(memory, query):
    return [tuple(row) for row in memory.sql(query).rows]


def id_of(memory, text):
    [(id,)] = rows(memory, f"SELECT id FROM chunks WHERE text = '{text}'")
    return id


@pytest.mark.parametrize(
    "pointer", [POINTER, "Full transcript available at: C:\\My Tasks\\a1.output"]
)
def test_the_line_after_a_notification_is_the_hosts(read, pointer):
    text = f"<task-notification>fired</task-notification>\n{pointer}"
    reading = read([user("u", text, permissionMode="default")])
    assert reading.labelled == [("host", pointer), ("agent", "fired")]
    assert [m.id for m in reading.messages] == ["u", "u#aside0"]
    assert read([user("u", f"{text}\nnow glaze")]).said == [("user", "now glaze")]
    assert read([user("u", pointer)]).said == [("user", pointer)]


@pytest.mark.parametrize(
    "text",
    [
        "Operation stopped by hook: The kiln is hot.\n\nWait.",
        "Operation stopped by hook",
        "SubagentStop hook feedback:\nRun the tests.",
        "Unknown skill: glaze",
        'Background agent "Fire it" was stopped by the user.',
    ],
)
def test_a_notice_is_the_hosts_unless_it_was_typed(read, text):
    assert read([user("u", text)]).labelled == [("host", text)]
    assert read([user("u", text, thinkingMetadata={})]).labelled == [("user", text)]
    assert read([user("u", f"why {text}")]).said == [("user", f"why {text}")]


def test_a_notification_is_no_rewind(read):
    records = chain([user("u", "fire it"), assistant("a", "firing"), user("v", "and glaze")])
    assert read([*records, user("n", NOTIFICATION, parent="a")]).abandoned == []


@pytest.mark.parametrize("is_old", [False, True])
def test_a_notification_that_a_prompt_overtakes_is_stored_once(
    memory, tmp_path, mine_as_before, is_old
):
    records = [
        tool_call("c", "Bash", {"command": "fire"}),
        QUEUE | {"operation": "enqueue", "content": NOTIFICATION},
        QUEUE | {"operation": "enqueue", "content": "and glaze"},
        QUEUE | {"operation": "remove"},
        tool_result("r", "started"),
        assistant("a", "glazed"),
        user("n", NOTIFICATION),
    ]
    path, talk = write_jsonl(tmp_path / "s.jsonl", chain(records)), Conversation(SESSION)
    if is_old:
        double = [*talk.say("n", "user", POINTER), *talk.aside("n#aside0", "fired", "agent")]
        mine_as_before(path, double)
    memory.mine(path)
    query = "SELECT speaker, text FROM chunks WHERE role IN ('user', 'system') ORDER BY 1"
    assert rows(memory, query) == [("agent", "fired"), ("host", POINTER), ("user", "and glaze")]


def test_mining_again_relabels_a_notice_and_keeps_an_erasure(memory, tmp_path, mine_as_before):
    path, talk = write_jsonl(tmp_path / "s.jsonl", [user("n", NOTIFICATION)]), Conversation(SESSION)
    mine_as_before(
        path, [*talk.say("n", "user", POINTER), *talk.aside("n#aside0", "fired", "agent")]
    )
    id = id_of(memory, POINTER)
    memory.pin(id)
    memory.erase(id_of(memory, "fired"))
    memory.mine(path)
    assert rows(memory, "SELECT id, speaker, text FROM chunks") == [(id, "host", POINTER)]


SUMMARY = {"type": "summary", "summary": "Kiln plans", "leafUuid": "kiln-1"}
TITLE_ID = derive_key("title", "kiln-1", "Kiln plans")
KILN = claude_session(["fire it", "fired"], session="kiln")
WHEEL = claude_session(["throw it", "thrown"], session="wheel")


def titles(memory):
    return dict(rows(memory, "SELECT conversation, title FROM conversations"))


def test_a_summary_titles_the_conversation_of_its_leaf(read):
    reading = read([SUMMARY, *WHEEL])
    assert reading.texts == ["throw it", "thrown"]
    assert reading.ignored == ["title of a conversation in another file"]
    title = read([SUMMARY, *WHEEL, *KILN]).messages[-1]
    assert (title.id, title.conversation) == (TITLE_ID, "kiln")


def test_a_summary_waits_for_its_leaf_in_a_growing_file(memory, tmp_path):
    long = claude_session(["fire it " * 10_000, "fired"], session="kiln")  # gets a bookmark
    for count in range(3):
        memory.mine(write_jsonl(tmp_path / "kiln.jsonl", [SUMMARY, *long[:count]]))
        assert ("Kiln plans" in titles(memory).values()) == (count == 2)
    memory.mine(write_jsonl(tmp_path / "older copy.jsonl", [SUMMARY, long[0]]))
    assert titles(memory) == {"kiln": "Kiln plans"}


@pytest.mark.parametrize(("holder", "records"), [("wheel", WHEEL), ("kiln-1", [])])
@pytest.mark.parametrize("order", [("stray",), ("stray", "own"), ("own", "stray")])
def test_mining_again_takes_a_title_from_the_wrong_conversation(
    memory, tmp_path, mine_as_before, holder, records, order
):
    stray = write_jsonl(tmp_path / "stray.jsonl", [SUMMARY, *records])
    write_jsonl(tmp_path / "own.jsonl", [SUMMARY, *KILN])
    mine_as_before(stray, list(Conversation(holder).title(TITLE_ID, "Kiln plans")))
    for name in order:
        memory.mine(tmp_path / f"{name}.jsonl")
    expected = {"wheel": "throw it"} if records else {}
    assert titles(memory) == expected | ({"kiln": "Kiln plans"} if "own" in order else {})
    copy = write_jsonl(tmp_path / "copy.jsonl", [SUMMARY, *(KILN if "own" in order else records)])
    assert memory.mine(copy).added == 0
