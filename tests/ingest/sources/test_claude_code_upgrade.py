"""Claude Code's notices, stray titles and subagents' progress, in a new store and in an old one."""

from dataclasses import replace

import pytest

from eventlog.keys import derive_key
from ingest.sources import registry
from ingest.sources.conversation import Conversation
from tests.support import queries
from tests.support.transcripts import (
    SESSION,
    assistant,
    chain,
    claude_record,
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
    return [tuple(row) for row in queries.rows(memory, query)]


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
        "Tool loaded.",
        'Background agent "Fire it" was stopped by the user.',
    ],
)
def test_a_notice_is_the_hosts_unless_it_was_typed(read, text):
    assert read([user("u", text)]).labelled == [("host", text)]
    assert read([user("u", text, thinkingMetadata={})]).labelled == [("user", text)]
    assert read([user("u", f"why {text}")]).said == [("user", f"why {text}")]


def test_the_record_of_a_tasks_start_is_nobodys_prompt(memory, tmp_path, mine_as_before):
    started = '{"task_id":"b1","tool_use_id":"c","description":"Fire","task_type":"local_bash"}'
    asked = f"what is {started}"
    queued = [QUEUE | {"operation": "enqueue", "content": text} for text in (started, asked)]
    path = write_jsonl(tmp_path / "s", [tool_call("c", "Bash", {"command": "fire"}), *queued])
    id = derive_key("queued", SESSION, started, "1")
    mine_as_before(path, list(Conversation(SESSION).say(id, "user", started)))
    assert memory.mine(path).retired == 1
    assert rows(memory, "SELECT text FROM chunks WHERE role != 'tool'") == [(asked,)]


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


@pytest.mark.parametrize(
    ("so_far", "typed"),
    [
        ("(No answer provided)", []),
        ("Answer: six,\nslowly", ["six,\nslowly"]),
        ("(No answer provided)\n  User notes: ask Ines", ["ask Ines"]),
        ("Answer: six\n  User notes: ask Ines", ["six\nask Ines"]),
    ],
)
def test_of_a_wish_to_clarify_only_the_answers_are_the_users(
    memory, tmp_path, mine_as_before, so_far, typed
):
    wish = (
        "The user wants to clarify these questions.\n    Questions asked:\n"
        f'- "Which cone?"\n  {so_far}\n- "Which glaze?"\n  (No answer provided)'
    )
    refused = tool_result("r", f"The user doesn't want to go on. And the user said:\n{wish}")
    refused["message"]["content"][0]["is_error"] = True
    path = write_jsonl(tmp_path / "s.jsonl", [tool_call("a", "AskUserQuestion", {}), refused])
    mine_as_before(path, [*Conversation(SESSION).say("r#reply", "user", wish)])
    memory.mine(path)
    said = rows(memory, "SELECT text FROM chunks WHERE kind = 'message'")
    assert [text for (text,) in said] == typed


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


def paid(record, request, output):
    usage = {"id": f"msg_{request:016}", "usage": {"output_tokens": output}}
    return record | {"message": record["message"] | usage}


def progress(record):
    inner = {key: record[key] for key in ("type", "message", "uuid", "timestamp")}
    data = {"type": "agent_progress", "agentId": "scout", "message": inner}
    outer = claude_record("progress", f"p-{record['uuid']}", "", data=data, parentToolUseID="task")
    return {key: value for key, value in outer.items() if key != "message"}


SCOUT = [
    record | {"isSidechain": True, "agentId": "scout", "timestamp": iso(minute)}
    for minute, record in enumerate(
        [
            user("s0", "find the cones"),
            paid(assistant("s1", "looking"), 2, 10),
            paid(tool_call("s2", "Bash", {"command": "ls"}), 2, 20),
            tool_result("s3", "cone six"),
        ],
        1,
    )
]
DELEGATION = paid(tool_call("t", "Task", {"prompt": "cones"}, call="task"), 1, 1)
PARENT = chain(
    [
        user("u", "which cones?"),
        DELEGATION,
        *(progress(SCOUT[n]) for n in (0, 2, 3)),
        paid(assistant("silent", [], at=iso(5)), 3, 300),  # has no message to carry its tokens
        tool_result("r", "six", call="task", at=iso(6)),
    ]
)


@pytest.mark.parametrize("order", [("parent",), ("parent", "scout"), ("scout", "parent")])
def test_a_subagents_work_counts_once(memory, tmp_path, order):
    for name in order * 2:
        records = PARENT if name == "parent" else SCOUT
        path = write_jsonl(tmp_path / f"{name}.jsonl", records)
        memory.mine(path)
    assert rows(memory, "SELECT count(*), sum(output_tokens) FROM usage") == [(3, 321)]
    calls = rows(memory, "SELECT tool, exit_code FROM tool_calls ORDER BY 1")
    assert calls == [("Bash", 0), ("Task", None)]
    found = rows(memory, "SELECT position % 100000, text FROM chunks WHERE position > 100000")
    texts = ["find the cones", *["looking"] * ("scout" in order), "Bash\ncommand: ls", "cone six"]
    assert sorted(found) == list(enumerate(texts, 1))
    assert rows(memory, "SELECT text FROM chunks WHERE speaker = 'user'") == [("which cones?",)]


@pytest.mark.parametrize("order", [("parent", "scout"), ("scout", "parent")])
def test_erasing_a_subagents_file_takes_what_its_parent_repeats(memory, tmp_path, order):
    paths = {"parent": write_jsonl(tmp_path / "parent.jsonl", PARENT)}
    paths["scout"] = write_jsonl(tmp_path / "scout.jsonl", SCOUT)
    for name in order:
        memory.mine(paths[name])
    memory.erase(source=paths["scout"])
    memory.mine(paths["parent"])
    assert rows(memory, "SELECT text FROM chunks WHERE position > 100000") == []


def test_progress_stays_out_if_its_calls_result_was_erased(memory, tmp_path):
    plain = chain([record for record in PARENT if record["type"] != "progress"])
    memory.mine(write_jsonl(tmp_path / "s.jsonl", plain))
    memory.erase(text="six")
    memory.mine(write_jsonl(tmp_path / "s.jsonl", PARENT))
    assert rows(memory, "SELECT text FROM chunks WHERE text LIKE '%six%'") == []


def test_progress_does_not_bring_back_an_erased_conversation(memory, tmp_path):
    memory.mine(write_jsonl(tmp_path / "s.jsonl", PARENT[:2]))
    memory.erase(conversation=SESSION)
    memory.mine(write_jsonl(tmp_path / "s.jsonl", PARENT[:5]))
    assert rows(memory, "SELECT text FROM chunks") == []


def test_progress_that_could_count_twice_is_reported(read):
    reading = read([DELEGATION, progress(SCOUT[2] | {"uuid": None})])
    assert (reading.ids, reading.unread) == ({"t"}, ["subagent progress without an id"])
