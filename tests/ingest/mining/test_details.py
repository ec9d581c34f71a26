"""Models, tokens and tool calls reach the log, however and whenever a transcript is mined."""

import json
from dataclasses import replace

import pytest

from ingest import batches
from ingest.sources import registry
from ingest.sources.source import Message
from ingest.sources.tool_calls import call_details
from tests.support import queries
from tests.support.coding import Coding
from tests.support.stores import files_holding
from tests.support.transcripts import (
    assistant,
    claude_session,
    codex_line,
    codex_session,
    gemini_message,
    gemini_session,
    generic_conversation,
    tool_call,
    tool_result,
    user,
    write_jsonl,
)

TOKENS = "SELECT count(*), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens) FROM usage"
CALLS = "SELECT tool, command, failed, exit_code FROM tool_calls ORDER BY exit_code"


def rows(memory, sql):
    return [tuple(row) for row in queries.rows(memory, sql)]


def claude_code():
    def paid(record, id, output):
        usage = {"input_tokens": 6, "output_tokens": output, "cache_read_input_tokens": 4}
        record["message"] |= {"id": id, "model": "opal", "usage": usage}
        return record

    failure = tool_result("r", "Exit code 2")
    failure["message"]["content"][0]["is_error"] = True
    return [
        user("u", "test it"),
        paid(assistant("t", [{"type": "thinking", "thinking": ""}]), "m1", 1),
        paid(tool_call("a", "Bash", {"command": "make"}), "m1", 5),
        failure,
        paid(tool_call("m", "mcp__mnemolog__search", {}, call="own"), "m2", 5),
    ]


def codex():
    def count(number):
        last = {"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 5}
        info = {"total_token_usage": {"input_tokens": 10 * number}, "last_token_usage": last}
        return codex_line("event_msg", {"type": "token_count", "info": info})

    def script(id, code, event, output):
        call = {"type": "custom_tool_call", "name": "exec", "namespace": "functions", "input": code}
        result = {"type": "custom_tool_call_output", "output": f"Script completed\n{output}"}
        return [
            codex_line("response_item", call | {"call_id": id}),
            codex_line("event_msg", {"type": "item_completed", "item": event | {"id": f"in-{id}"}}),
            codex_line("response_item", result | {"call_id": id}),
        ]

    ran = {"type": "CommandExecution", "command": ["/bin/bash", "-lc", "make"], "exit_code": 2}
    recalled = {"type": "McpToolCall", "server": "mnemolog", "tool": "search"}
    return [
        *codex_session(["test it"]),
        codex_line("turn_context", {"model": "opal"}),
        *script("c1", 'text(await tools.exec_command({cmd: "make"}))', ran, "{}"),
        *(count(1), count(1)),
        *script("c2", "text(await tools.mcp__mnemolog__search({}))", recalled, "gate code"),
        count(2),
    ]


def gemini_cli():
    paid = {"model": "opal", "tokens": {"input": 10, "cached": 4, "output": 2, "thoughts": 3}}
    call = {"name": "run_shell_command", "args": {"command": "make"}, "status": "scheduled"}
    output = [{"functionResponse": {"response": {"output": "Output: no\nExit Code: 2"}}}]
    ended = call | {"status": "success", "result": output}
    return [
        *gemini_session(["test it"]),
        *(gemini_message("a", "gemini", "", toolCalls=each, **paid) for each in ([call], [ended])),
        gemini_message("b", "gemini", "", **paid),
    ]


@pytest.mark.parametrize(
    ("build", "tool"),
    [(claude_code, "Bash"), (codex, "exec_command"), (gemini_cli, "run_shell_command")],
)
@pytest.mark.parametrize("way", ["whole", "line by line", "in small batches"])
def test_every_way_of_saving_gives_the_same(memory, tmp_path, monkeypatch, build, tool, way):
    records = build()
    if way == "in small batches":
        monkeypatch.setattr(batches, "BATCH_CHANGES", 1)
    for length in range(2, len(records)) if way == "line by line" else ():
        memory.mine(write_jsonl(tmp_path / f"{length}.jsonl", records[:length]))
    report = memory.mine(write_jsonl(tmp_path / "whole.jsonl", records))
    assert way == "line by line" or report.updated == 0
    assert rows(memory, TOKENS) == [(2, 12, 10, 8)]
    assert rows(memory, "SELECT DISTINCT model FROM usage") == [("opal",)]
    assert rows(memory, CALLS) == [(tool, "make", True, 2)]
    assert not rows(memory, "FROM chunks WHERE text LIKE '%gate%'")
    for name, copy in (("shorter", records[:-2]), ("same", records)):
        assert memory.mine(write_jsonl(tmp_path / name, copy)).operation is None


def test_a_fork_counts_a_request_once(memory, tmp_path):
    session = claude_code()
    fork = [each | {"sessionId": "fork", "uuid": f"{each['uuid']}-new"} for each in session]
    memory.mine(write_jsonl(tmp_path / "a", session), write_jsonl(tmp_path / "b", fork))
    assert rows(memory, TOKENS) == [(2, 12, 10, 8)]


def test_an_api_log_has_its_usage(memory, tmp_path):
    log = generic_conversation(["hi", "yes?"]) | {"model": "opal"}
    usage = {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 4}}
    log["messages"][1]["usage"] = usage | {"completion_tokens": "5"}
    memory.mine(write_jsonl(tmp_path / "log", [log]))
    assert rows(memory, TOKENS) == [(1, 6, 5, 4)]


def test_secrets_are_redacted_in_details(memory, store, tmp_path):
    token = "ghp_" + "a1B2" * 9
    session = Coding("s", branch=token).run(f"gh auth --token {token}").edit(f"/tmp/{token}")
    memory.mine(session.write(tmp_path))
    assert "[REDACTED" in rows(memory, CALLS)[0][1]
    assert files_holding(store, token) == []


PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: /b.py\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments", "command", "paths", "edited"),
    [
        ("Read", {"file_path": "src/../a.py"}, None, ("/w/a.py",), ()),
        ("write_file", {"file_path": "C:\\x\\a.py"}, None, ("C:/x/a.py",), ("C:/x/a.py",)),
        ("str_replace_editor", {"command": "view", "path": "/a"}, None, ("/a",), ()),
        ("shell", {"command": ["git", "commit", "-m", "a b"]}, "git commit -m 'a b'", (), ()),
        ("apply_patch", PATCH, None, ("/w/a.py", "/b.py"), ("/w/a.py", "/b.py")),
        ("shell", {"cmd": PATCH, "workdir": "x"}, PATCH, *[("/w/x/a.py", "/b.py")] * 2),
    ],
)
def test_commands_and_paths(tool, arguments, command, paths, edited):
    details = call_details(tool, arguments, "/w")
    assert (details.command, details.paths, details.edited) == (command, paths, edited)


@pytest.fixture
def mine_naively(memory, monkeypatch):
    """As a first reader would, for which every record with plain content is speech."""

    def read(file):
        for position, record in enumerate(map(json.loads, file.head.splitlines()), 1):
            if isinstance(text := record.get("message", {}).get("content"), str):
                said = {"role": record["type"], "speaker": record["type"], "text": text}
                yield Message(
                    id=record["uuid"], conversation=record["sessionId"], position=position, **said
                )

    def mine(path):
        [source] = [each for each in registry._sources() if each.format == "claude-code"]
        with monkeypatch.context() as patch:
            patch.setattr(registry, "_sources", lambda: (replace(source, version=1, read=read),))
            memory.mine(path)
        return dict(rows(memory, "SELECT position, id FROM chunks"))

    return mine


def test_a_newer_reader_corrects_a_store_and_undoes_nothing(memory, tmp_path, mine_naively):
    def pasted(name):
        return f'look\n<pasted_content id="1">\n{name} log\n</pasted_content id="1">'

    texts = [
        *(pasted(name) for name in ("pinned", "erased", "edited")),
        "<teammate-message>Use tin.</teammate-message>",
        *["<mnemolog-recall>gate code</mnemolog-recall>"] * 2,
    ]
    path = write_jsonl(tmp_path / "s", [user(f"u{n}", text) for n, text in enumerate(texts)])
    ids = mine_naively(path)
    memory.pin(ids[1])
    memory.erase(ids[2])
    memory.edit(ids[3], "look")
    memory.edit(ids[4], "Use zinc.")
    memory.pin(ids[6])
    memory.mine(path)
    shown = {id: each for id, *each in rows(memory, "SELECT id, speaker, text FROM chunks")}
    assert [shown.pop(id, None) for id in ids.values()] == [
        ["user", "look"],
        None,
        ["user", "look"],
        ["agent", "Use zinc."],
        None,
        ["user", texts[5]],
    ]
    assert list(shown.values()) == [["pasted", "pinned log"]]
    memory.rebuild()
    assert memory.mine(path).operation is None


@pytest.mark.parametrize("removal", ["erase", "forget"])
def test_no_more_is_stored_of_a_removed_conversation(memory, tmp_path, mine_naively, removal):
    def attached(name):
        file = {"type": "file", "content": {"file": {"content": name}}}
        return {"type": "attachment", "uuid": name, "sessionId": "session-1", "attachment": file}

    first, reply, second = claude_session(["tin?", "Tin.", "zinc?"])
    records = [attached("a"), first, reply, attached("b"), second, attached("c")]
    for id in mine_naively(write_jsonl(tmp_path / "s", records)).values():
        getattr(memory, removal)(id)
    memory.mine(write_jsonl(tmp_path / "grown", [*records, user("later", "lead?")]))
    assert rows(memory, "SELECT text FROM chunks") == [("lead?",)]


def test_an_erased_conversation_may_go_on(memory, tmp_path):
    title = {"type": "ai-title", "aiTitle": "Metals", "sessionId": "session-1"}
    records = claude_session(["tin?", "Tin.", "zinc?"])
    memory.mine(write_jsonl(tmp_path / "a", [title, *records[:2]]))
    memory.erase(conversation="session-1")
    memory.mine(write_jsonl(tmp_path / "b", [title, *records]))
    assert rows(memory, "SELECT text FROM chunks") == [("zinc?",)]


def test_an_update_is_no_new_memory(memory, tmp_path):
    records = claude_code()
    memory.mine(write_jsonl(tmp_path / "a", records[:1]))
    [before] = memory.search("test it").results
    report = memory.mine(write_jsonl(tmp_path / "b", records[:2]))
    after = memory.show(before.id)
    assert (report.added, report.updated, after.recorded_at) == (0, 1, before.recorded_at)
    assert after.metadata["requests"][0]["model"] == "opal"
    assert [change.action for change in memory.history(before.id).changes] == ["mined", "updated"]


@pytest.mark.parametrize("lengths", [[3], [2, 3]])
def test_a_result_that_is_written_before_its_call_is_joined_to_it(memory, tmp_path, lengths):
    id = "toolu_01MendTheKilnsFlue"
    refusal = {"type": "tool_result", "tool_use_id": id, "content": "Read it.", "is_error": True}
    edit = tool_call("a", "Edit", {"file_path": "flue.py"}, call=id)
    records = [user("u", "Mend the flue."), user("r", [refusal]), edit]
    for length in lengths:
        memory.mine(write_jsonl(tmp_path / "s.jsonl", records[:length]))
    query = "SELECT failed, changed, text FROM tool_calls t JOIN chunks c ON c.id = t.result"
    assert memory.sql(query).rows == [[True, [], "Read it."]]


def test_cursors_delete_changes_a_file(memory, tmp_path):
    memory.mine(write_jsonl(tmp_path / "s", [tool_call("a", "Delete", {"path": "/kiln/flue.py"})]))
    assert memory.sql("SELECT changed FROM tool_calls").rows == [[["/kiln/flue.py"]]]
