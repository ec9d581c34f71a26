import json

import pytest

from tests.support.transcripts import (
    codex_item,
    codex_line,
    codex_script,
    codex_session,
    gemini_message,
    gemini_session,
    iso,
    micros,
    write,
    write_jsonl,
)

EXCHANGE = ["rename the pump module", "renamed"]
SAID = [("user", EXCHANGE[0]), ("assistant", EXCHANGE[1])]


@pytest.mark.parametrize("paginated", [False, True])
def test_codex_speech_appears_once_however_far_the_file_is_written(read, paginated):
    lines = codex_session(EXCHANGE * 2, paginated=paginated)
    whole = read(lines)
    assert (whole.said, len(whole.ids)) == (SAID * 2, 4)
    assert {m.project for m in whole.messages} == {"kiln"}
    for length in range(1, len(lines)):
        assert read(lines[:length]).ids <= whole.ids


def test_also_a_prompt_whose_event_joins_its_blocks(memory, tmp_path):
    blocks = ["judge this:\n", "<codex_delegation>rename it</codex_delegation>\n", "be brief"]
    content = [{"type": "input_text", "text": text} for text in blocks]
    item = codex_line("response_item", {"type": "message", "role": "user", "content": content})
    event = codex_line("event_msg", {"type": "user_message", "message": "".join(blocks)})
    for lines in ([item], [item, event]):
        memory.mine(write_jsonl(tmp_path / "s.jsonl", [*codex_session([]), *lines]))
        kinds = memory.sql("SELECT kind FROM chunks ORDER BY kind").rows
        assert kinds == [["attachment"], ["message"]]


def test_codex_without_events_falls_back_to_items(read):
    assert (
        read([line for line in codex_session(EXCHANGE) if line["type"] != "event_msg"]).said == SAID
    )


def test_codex_first_generation(read):
    reading = read(
        [
            {"id": "s", "timestamp": iso(3), "instructions": None},
            {"record_type": "state"},
            codex_item("user", "<environment_context><cwd>/src/pump</cwd></environment_context>"),
            codex_item("user", "# AGENTS.md instructions for /src/pump\nbe kind"),
            *(codex_item(role, text) for role, text in SAID),
        ]
    )
    assert reading.said == SAID
    assert {(m.at, m.inferred, m.project) for m in reading.messages} == {(micros(3), True, "pump")}


def test_codex_ide_prompt_tools_and_reasoning(read):
    output = json.dumps({"output": "a.py\n", "metadata": {"exit_code": 0}})
    items = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "look first"}]},
        {"type": "function_call", "name": "shell", "arguments": '{"cmd": "ls"}', "call_id": "c"},
        {"type": "function_call_output", "call_id": "c", "output": output},
    ]
    lines = codex_session(["# Context from my IDE setup:\n\n## My request for Codex:\nlist"])
    reading = read(lines + [codex_line("response_item", item) for item in items])
    assert [(m.kind, m.text) for m in reading.messages] == [
        ("message", "list"),
        ("attachment", "# Context from my IDE setup:"),
        ("thinking", "look first"),
        ("tool_call", "shell\ncmd: ls"),
        ("tool_result", "a.py\n"),
    ]


def test_codex_subagent_replays_its_parent_without_doubling_it(read):
    parent = codex_session(EXCHANGE, session="parent")
    meta = {"id": "child", "forked_from_id": "parent", "source": {"subagent": {}}}
    replay = [line | {"timestamp": iso(5)} for line in parent]
    task = codex_line("event_msg", {"type": "user_message", "message": "count words"}, 6)
    child = read([codex_line("session_meta", meta, 5), *replay, task])
    assert child.said == [*SAID, ("assistant", "count words")]
    assert {m.conversation for m in child.messages} == {"child"}
    assert len(child.ids - read(parent).ids) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_nor_its_parents_edits_and_requests(memory, tmp_path, order):
    tokens = {"total_token_usage": {"input_tokens": 5}, "last_token_usage": {"input_tokens": 5}}
    count = codex_line("event_msg", {"type": "token_count", "info": tokens})
    patch = {"type": "patch_apply_end", "call_id": "exec-1", "changes": {"/a.py": {"type": "add"}}}
    call, output = codex_script("await tools.apply_patch(patch)", "Script completed")
    opening = [*codex_session(EXCHANGE, session="parent"), count]
    event = codex_line("event_msg", patch)
    meta = {"id": "child", "forked_from_id": "parent", "source": {"subagent": {}}}
    replay = [line | {"timestamp": iso(5)} for line in (*opening, event)]
    parent = write_jsonl(tmp_path / "parent", [*opening, call, event, output])
    child = write_jsonl(tmp_path / "child", [codex_line("session_meta", meta, 5), *replay])
    for path in (parent, child)[::order]:
        memory.mine(path)
    calls = memory.sql("SELECT conversation, changed FROM tool_calls")
    assert calls.rows == [["parent", ["/a.py"]]]
    assert memory.sql('SELECT conversation, minute("at") FROM usage').rows == [["parent", 0]]


def review(kind="guardian"):
    header, *lines = codex_session([f"Assess this: {EXCHANGE}", "allow"], session="review")
    header["payload"] |= {"parent_thread_id": "parent", "source": {"subagent": {"other": kind}}}
    return [header, *lines]


def test_a_reviews_copy_that_was_stored_as_a_subagents_prompt_is_retired(memory, tmp_path):
    for kind, chunks in (("unknown", 2), ("guardian", 1)):
        memory.mine(write_jsonl(tmp_path / "review", review(kind)))
        assert memory.status().chunks == chunks


def test_an_approval_review_joins_its_session_without_its_copy_of_it(memory, tmp_path):
    parent = write_jsonl(tmp_path / "parent", codex_session(EXCHANGE, session="parent"))
    memory.mine(write_jsonl(tmp_path / "review", review()), parent)
    stored = memory.sql("SELECT conversation, text FROM chunks ORDER BY position")
    assert stored.rows == [["parent", text] for text in (*EXCHANGE, "allow")]
    assert [quote.text for quote in memory.conversations("parent").ended] == EXCHANGE[1:]


def test_codex_rollback_abandons_turns(read):
    rollback = codex_line("event_msg", {"type": "thread_rolled_back", "num_turns": 1})
    reading = read([*codex_session([*EXCHANGE, "delete it", "deleted"]), rollback])
    assert (reading.said, reading.abandoned) == (SAID, ["delete it", "deleted"])


def test_gemini_log_is_replayed(read):
    reading = read(
        [
            *gemini_session(["<session_context>today is Monday</session_context>"]),
            gemini_message("m1", "user", [{"text": "plant barley"}]),
            gemini_message("m2", "gemini", "Barley"),
            gemini_message("m2", "gemini", "Barley is sown."),
            gemini_message("m3", "user", "plant rye"),
            {"$rewindTo": "m3"},
            gemini_message("i", "info", "Request cancelled"),
            gemini_message("m4", "user", "plant oats"),
        ]
    )
    assert reading.said == [
        ("user", "plant barley"),
        ("assistant", "Barley is sown."),
        ("user", "plant oats"),
    ]
    assert reading.abandoned == ["plant rye"]


def test_gemini_snapshot_legacy_file_and_log_agree(read):
    header, *messages = gemini_session(EXCHANGE)
    log = read([header, *messages])
    assert log.said == SAID
    assert read([header, {"$set": {"messages": messages}}]).messages == log.messages
    assert read(header | {"messages": messages}).messages == log.messages
    assert read([header, *messages, {"$set": {"messages": []}}]).said == SAID


def test_gemini_keeps_what_was_typed_not_what_was_inlined(read):
    inlined = "read @a\n--- Content from referenced files ---\nA"
    shown = gemini_message("d", "user", "You are an agent", displayContent=[{"text": "/init"}])
    assert read([*gemini_session([inlined]), shown]).labelled == [
        ("user", "read @a"),
        ("attachment", "A"),
        ("user", "/init"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tmp/farm/.project_root", "/src/barn\n"),
        ("projects.json", '{"projects": {"/src/barn": "farm"}}'),
    ],
)
def test_gemini_project_is_found_beside_the_chats(read, tmp_path, name, content):
    write(tmp_path / name, content)
    assert read(gemini_session(["hi"]), "tmp/farm/chats/s.jsonl").messages[0].project == "barn"


def test_a_subagent_of_gemini_has_no_title_and_cannot_be_resumed(memory, tmp_path):
    header, *messages = gemini_session(["Which tin?", "Cornish."])
    header["summary"] = '{"answer": "Corn...'
    for kind in ("main", "subagent"):  # the first stores the title, as an older reader did
        memory.mine(write_jsonl(tmp_path / kind, [header | {"kind": kind}, *messages]))
    brief = memory.conversations("session-1")
    assert "answer" not in (brief.title or "")
    assert brief.resume is None
