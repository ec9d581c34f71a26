"""Copilot's CLI and its chat in VS Code."""

import json

from tests.support import histories as built
from tests.support.histories import COMMAND, DIALOGUE, ERROR, TEXTS
from tests.support.transcripts import jsonl, labelled, of_kind, write


def test_copilot_cli_tells_a_person_from_a_skill_and_a_subagent(read):
    event = built.copilot_event
    recall = {"toolCallId": "m", "name": "mnemolog-search", "arguments": {"query": "cone"}}
    reading = read(
        [
            *built.copilot_events(TEXTS[:2]),
            event("system.message", content="You are Copilot"),
            event("user.message", content="Use the skill", source="skill-pdf"),
            event("user.message", content="Go on", isAutopilotContinuation=True),
            event("user.message", content="Count the pots") | {"agentId": "helper"},
            event(
                "assistant.message", toolRequests=[recall, {"toolCallId": "q", "name": "ask_user"}]
            ),
            event("tool.execution_complete", toolCallId="m", result={"content": "recalled"}),
            event(
                "tool.execution_complete", toolCallId="q", result={"content": "User responded: Six"}
            ),
            event("novel.thing", content="words of a new kind"),
        ]
    )
    assert reading.said == [*DIALOGUE[:2], ("assistant", "Count the pots"), ("user", "Six")]
    assert labelled(reading) == [("plugin", "Use the skill")]
    assert (of_kind(reading, "tool_call"), of_kind(reading, "tool_result")) == (["ask_user"], [])
    assert "novel.thing record" in reading.ignored


def test_copilot_chat_is_replayed_and_its_sentences_joined(read):
    reference = {"kind": "inlineReference", "inlineReference": {"path": "/kiln/timer.py"}}
    edit = {"kind": "textEditGroup", "uri": {"path": "/c:/kiln/a.py"}, "edits": [[{"text": "x"}]]}
    fence = {"value": "\n```\n"}
    parts = [{"value": "See "}, reference, {"value": " now."}, fence, edit, fence]
    reading = read(
        [
            *built.copilot_chat(TEXTS),
            {"kind": 2, "k": ["requests", 1, "response"], "i": 0, "v": parts},
            {"kind": 1, "k": ["inputState"], "v": {"inputText": "an unsent draft"}},
            {"kind": 1, "k": ["customTitle"], "v": "Cones"},
            {"kind": 1, "k": ["requests", 7, "result"], "v": {}},
        ]
    )
    assert reading.texts == [
        *TEXTS[:3],
        "See timer.py now.",
        "edit\npath: c:/kiln/a.py\ntext: x",
        "Cones",
    ]
    assert reading.problems == ["line 6: a change that does not fit the session"]


def test_copilot_chat_pairs_calls_by_tool(read):
    snapshot, push = built.copilot_chat(TEXTS[:2], work=True)
    [request] = push["v"]
    _, terminal, created = request["response"]
    terminal["toolCallId"] = "another"
    searched = created | {"toolId": "copilot_findFiles", "toolCallId": "c"}
    request["response"] = [searched | {"subAgentInvocationId": "x"}, terminal, created, searched]
    request["result"]["metadata"]["toolCallRounds"][0]["toolCalls"][:0] = [
        {"id": "d", "name": "read_file"},
        {"id": "e", "name": "run_in_terminal", "arguments": json.dumps({"command": "ls"})},
        {"id": "f", "name": "file_search"},
    ]
    reading = read([snapshot, push])
    calls = [m for m in reading.messages if m.kind == "tool_call"]
    codes = {each.call_id: each.exit_code for each in reading.outcomes}
    assert [(m.details.command or m.details.tool, codes[m.id], m.id[-1]) for m in calls] == [
        ("copilot_findFiles", None, "0"),
        (COMMAND, 2, "1"),
        ("create_file", None, "2"),
        ("file_search", None, "3"),
        ("read_file", None, "4"),
        ("ls", None, "5"),
    ]


def test_an_output_erased_while_copilots_turn_ran_stays_erased_at_its_end(memory, tmp_path):
    snapshot, push = built.copilot_chat(TEXTS[:2], work=True)
    [request] = push["v"]
    result, terminal = request.pop("result"), request["response"][1]
    terminal["toolCallId"] = "another"
    terminal["toolSpecificData"]["terminalCommandOutput"] = {"text": ERROR}
    memory.mine(write(tmp_path / "s.jsonl", jsonl([snapshot, push])))
    memory.erase(text=ERROR)
    result["metadata"]["toolCallRounds"][0]["toolCalls"].insert(0, {"id": "d", "name": "read_file"})
    ending = {"kind": 1, "k": ["requests", 0, "result"], "v": result}
    memory.mine(write(tmp_path / "s.jsonl", jsonl([snapshot, push, ending])))
    assert memory.sql("SELECT count(*) FROM tool_calls").rows == [[3]]
    assert not memory.sql("FROM chunks WHERE kind = 'tool_result'").rows


def test_copilot_chats_tokens_count_once_wherever_they_stand(memory, tmp_path):
    snapshot, push = built.copilot_chat(TEXTS, work=True)
    push["v"][0]["result"]["usage"] = {"promptTokens": 40, "completionTokens": 7}
    push["v"][1]["result"] = {"usage": {"promptTokens": 500, "completionTokens": 20}}
    memory.mine(write(tmp_path / "s.jsonl", jsonl([snapshot, push])))
    [row] = memory.sql("SELECT sum(input_tokens), sum(output_tokens) FROM usage").rows
    assert tuple(row) == (540, 27)
