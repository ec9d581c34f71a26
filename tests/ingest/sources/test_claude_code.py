import json

import pytest

from tests.support.transcripts import (
    SESSION,
    assistant,
    chain,
    claude_session,
    iso,
    jsonl,
    micros,
    tool_call,
    tool_result,
    user,
    write_jsonl,
)

BLUE = "use the blue bucket instead"


def queue_row(operation, content=BLUE, **fields):
    row = {"type": "queue-operation", "operation": operation, "sessionId": SESSION}
    return row | {"timestamp": iso(2), "content": content} | fields


def queued_attachment(prompt=BLUE, mode="prompt", **fields):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": mode}
    return {
        "type": "attachment",
        "sessionId": SESSION,
        "timestamp": iso(3),
        "attachment": attachment,
    } | fields


def mid_turn(*rows, after=()):
    opening = [user("u1", "fetch water"), tool_call("a1", "Bash", {"command": "ls"}, at=iso(1))]
    closing = [tool_result("r1", "red blue", at=iso(4)), assistant("a2", "done", at=iso(5))]
    return chain([*opening, *rows, *closing, *after])


def test_a_long_reply_and_a_short_prompt_are_verbatim(read):
    reply = "\n".join(["  pump:", "    rate: 3", "", "---", "> quoted"] * 12)
    reply += "\nvalve code is teal-417\n"
    reading = read(claude_session(["how?", reply, "ok"]))
    assert reading.said == [("user", "how?"), ("assistant", reply), ("user", "ok")]
    assert [(m.at, m.position) for m in reading.speech] == [(micros(n), n + 1) for n in range(3)]
    assert {(m.conversation, m.project) for m in reading.speech} == {(SESSION, "kiln")}


@pytest.mark.parametrize("as_blocks", [False, True])
def test_tool_output_belongs_to_the_tool(read, as_blocks):
    lines = [f"line {n}" for n in range(300)]
    lines[149] = "E_KILN_OVERHEAT"
    content = [{"type": "text", "text": line} for line in lines] if as_blocks else "\n".join(lines)
    arguments = {"command": 'echo "a"\nls', "options": {"quiet": True}}
    call, result = read([tool_call("a", "Bash", arguments), tool_result("r", content)]).messages
    assert call.text == 'Bash\ncommand: echo "a"\nls\noptions.quiet: true'
    assert result.text == "\n".join(lines)
    assert (call.kind, result.kind) == ("tool_call", "tool_result")
    assert {(m.role, m.speaker, m.details.tool) for m in (call, result)} == {
        ("tool", "tool", "Bash")
    }


QUEUED = {
    "three copies": mid_turn(queue_row("enqueue"), queue_row("remove"), queued_attachment()),
    "attachment first": mid_turn(queue_row("enqueue"), queued_attachment(), queue_row("remove")),
    "absorbed": mid_turn(queue_row("enqueue"), queue_row("remove", reason="absorbed_mid_turn")),
    "unnamed removal": mid_turn(queue_row("enqueue"), queue_row("remove", None)),
    "only an attachment": mid_turn(queued_attachment(uuid="q1")),
    "only queue rows": [queue_row("enqueue"), queue_row("remove", reason="absorbed_mid_turn")],
    "delivered next turn": mid_turn(
        queue_row("enqueue"), after=[queue_row("dequeue", None), user("u2", BLUE)]
    ),
    "while idle": [queue_row("enqueue"), queue_row("dequeue", None), user("u2", BLUE)],
}


@pytest.mark.parametrize("records", QUEUED.values(), ids=QUEUED)
def test_a_queued_prompt_appears_once_whenever_the_file_is_read(read, records):
    ids = set()
    for length in range(1, len(records) + 1):
        reading = read(records[:length])
        ids |= {m.id for m in reading.messages if m.text == BLUE}
        assert len(ids - reading.retired) == (BLUE in json.dumps(records[:length]))
    assert reading.said.count(("user", BLUE)) == 1
    times = [m.at for m in reading.messages]
    assert times == sorted(times)


def test_a_prompt_that_waits_is_kept_and_gives_way_to_its_delivery(memory, tmp_path):
    opening = [user("u1", "fetch water"), queue_row("enqueue"), assistant("a1", "done", at=iso(3))]
    delivery = [queue_row("dequeue", None), user("u2", BLUE, at=iso(4))]
    for records, minute in ((opening, 2), (opening + delivery, 4), (opening, 4)):
        memory.mine(write_jsonl(tmp_path / f"{len(records)}-{minute}.jsonl", chain(records)))
        hits = [hit for hit in memory.search("bucket").results if hit.text == BLUE]
        assert [(hit.speaker, hit.at.minute) for hit in hits] == [("user", minute)]


PASTE = 'see <pasted_content id="1d">\nthe pump log\n</pasted_content id="1d">'
NOTICE = "<task-notification>built</task-notification>\nRead the output file to retrieve the result"


@pytest.mark.parametrize("text", [PASTE, NOTICE])
def test_so_does_what_came_with_it(memory, tmp_path, text):
    opening = [user("u1", "fetch water"), queue_row("enqueue", text)]
    delivery = [queue_row("dequeue", None), user("u2", text, at=iso(4))]
    for records in (opening, opening + delivery):
        memory.mine(write_jsonl(tmp_path / "s.jsonl", chain(records)))
        assert memory.sql("SELECT count(*), count(DISTINCT text) FROM chunks").rows == [[3, 3]]


def test_a_queued_paste_is_taken_back_with_its_prompt(read):
    reading = read([queue_row("enqueue", PASTE), queue_row("popAll")])
    assert (reading.abandoned, reading.labelled) == (["see ", "the pump log"], [])


def test_and_is_rewound_with_it(read):
    rows = queue_row("enqueue", PASTE), queue_row("remove", PASTE)
    turn = mid_turn(*rows, queued_attachment(PASTE, uuid="q1"))
    again = user("u2", "fetch wood", parent="a0", at=iso(6))
    reading = read(chain([assistant("a0", "hello"), *turn, again]))
    assert reading.labelled == [("assistant", "hello"), ("user", "fetch wood")]


def test_a_prompt_reworded_on_delivery_is_one_message(read):
    rows = [queue_row("enqueue", "see [Pasted text #1]"), queue_row("dequeue", None)]
    assert read([*rows, user("u", "see this log")]).texts == ["see this log"]


def test_prompts_left_in_the_queue_outlast_later_turns(read):
    rows = [queue_row("enqueue", f"task {n}") for n in range(120)]
    reading = read([*rows, user("u", "something else"), assistant("a", "done")])
    assert reading.texts[2:] == [f"task {n}" for n in range(120)]


def test_a_prompt_withdrawn_while_idle_is_kept_but_not_live(read):
    assert read([queue_row("enqueue"), queue_row("popAll")]).abandoned == [BLUE]


def test_a_fork_without_queue_rows_gives_the_same_ids(read):
    records = QUEUED["three copies"]
    assert read([r for r in records if r["type"] != "queue-operation"]).ids == read(records).ids


def test_the_same_words_queued_twice_and_typed_later_are_three_messages(read):
    rows = [queue_row("enqueue")] * 2 + [queue_row("remove")] * 2 + [queued_attachment()] * 2
    reading = read(mid_turn(*rows, after=[user("u2", BLUE)]))
    assert len({m.id for m in reading.messages if m.text == BLUE}) == 3


def test_queued_notices_and_withdrawn_prompts_are_not_live(read):
    notice = "<task-notification>built</task-notification>"
    rows = [queue_row("enqueue", notice), queued_attachment("built", "task-notification")]
    reading = read(mid_turn(*rows, queue_row("enqueue"), queue_row("popAll")))
    assert reading.said == [("user", "fetch water"), ("assistant", "done")]
    assert reading.abandoned == [BLUE]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<system-reminder>be brief</system-reminder>", None),
        ("<ide_opened_file>a.py</ide_opened_file> fix this", "fix this"),
        ("fix this\n\n<system-reminder>\nx\n</system-reminder>\n", "fix this"),
        ("<command-message>go</command-message>\n<command-name>/go</command-name>", "/go"),
        ("<command-name>/mcp</command-name>\n  <command-args></command-args>", None),
        ("<command-name>/plan</command-name><command-args>new kiln</command-args>", "new kiln"),
        ("[Request interrupted by user]", None),
        ("[Request interrupted by user]\nno, the other", "no, the other"),
        ("Stop hook feedback:\nsave now", None),
        ("why is `<system-reminder>x</system-reminder>` here?",) * 2,
        ("<system-reminder> is never closed",) * 2,
    ],
)
def test_machine_text_is_not_speech(read, text, words):
    assert read([user("u", text)]).said == ([("user", words)] if words else [])


def test_each_kind_of_record(read):
    blocks = [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "yes"}]
    reading = read(
        [
            {"type": "summary", "summary": "Kiln plans", "leafUuid": "a"},
            user("m", "skill text", isMeta=True),
            assistant("e", "API Error: 529", isApiErrorMessage=True),
            assistant("a", blocks),
            user("c", "Earlier we talked", isCompactSummary=True),
            user("s", "search the repo", isSidechain=True, agentId="x"),
            user("b", "<bash-input>make</bash-input>"),
            user("o", "<bash-stdout>built</bash-stdout><bash-stderr></bash-stderr>"),
            {"type": "hologram"},
        ]
    )
    assert [(m.kind, m.speaker, m.text) for m in reading.messages] == [
        ("thinking", "assistant", "hmm"),
        ("message", "assistant", "yes"),
        ("summary", "system", "Earlier we talked"),
        ("message", "assistant", "search the repo"),
        ("tool_call", "tool", "Bash\ncommand: make"),
        ("tool_result", "tool", "built"),
        ("title", "system", "Kiln plans"),
    ]
    assert len(reading.ids) == len({m.position for m in reading.messages}) == 7
    assert "hologram record" in reading.ignored


def test_a_rewind_abandons_the_whole_branch(read):
    records = claude_session(["plan", "sure", "use coal", "coal it is", "more coal", "fine"])
    records += [{"type": "system", "uuid": "s", "parentUuid": "session-1-1"}]
    reading = read([*records, user("gas", "use gas", parent="s")])
    assert reading.abandoned == ["use coal", "coal it is", "more coal", "fine"]


def test_other_sibling_branches_are_not_rewinds(read):
    records = [
        user("u1", "look"),
        tool_call("a1", "Read", {"path": "a"}, call="1", parent="u1"),
        tool_call("a2", "Read", {"path": "b"}, call="2", parent="a1"),
        tool_result("r1", "A", call="1", parent="a1"),
        tool_result("r2", "B", call="2", parent="a2"),
        assistant("failed", "API Error", isApiErrorMessage=True, parent="r2"),
        assistant("a3", "seen", parent="r2"),
        user("u2", "first terminal", parent="a3"),
        user("side", "subtask", isSidechain=True, parent="a3"),
        user("u3", "second terminal", parent="a3"),
        assistant("a4", "the first goes on", parent="u2"),
        user("u4", "a new root"),
    ]
    reading = read(records)
    assert (reading.abandoned, len(reading.messages)) == ([], 11)


def test_the_project_follows_the_folder_but_not_into_subfolders(read):
    folders = ["C:\\src\\kiln", "C:\\src\\kiln\\docs", "C:\\src\\kiln-two\\"]
    reading = read([user(f"u{n}", "hi", cwd=cwd) for n, cwd in enumerate(folders)])
    assert [m.project for m in reading.messages] == ["kiln", "kiln", "kiln-two"]
    subagent = [user("u", "look", isSidechain=True, cwd="/home/ada/kiln/docs")]
    assert read(subagent, "-home-ada-kiln/s/subagents/agent-1.jsonl").messages[0].project == "kiln"


def test_broken_lines_are_named_and_a_partial_last_line_is_not(read):
    first, second, third = (json.dumps(r) for r in claude_session(["one", "two", "three"]))
    reading = read(f"{first[20:]}\n{first}\n{second[:50]}\n42\n{second}{third}\n{first[:40]}")
    assert reading.texts == ["one", "two", "three"]
    assert [reason.partition(":")[0] for reason in reading.problems] == [
        "line 1",
        "line 3",
        "line 4",
    ]


def test_lone_surrogates_and_unicode_line_breaks_lose_nothing(read):
    text = jsonl([user("a", "cut \ud83d")]) + json.dumps(
        user("b", "a\u2028b\x85c"), ensure_ascii=False
    )
    assert read(text).texts == ["cut \ud83d", "a\u2028b\x85c"]


def test_a_reused_uuid_keeps_both_texts_and_a_repeat_adds_nothing(read):
    reading = read([user("u", "one"), user("u", "two"), user("u", "one")])
    assert (reading.texts, len(reading.ids)) == (["one", "two"], 2)


def test_a_missing_or_unreadable_time_is_inherited(read):
    reading = read([user("a", "one", at=iso(7)), user("b", "two", at="03/04/2026")])
    assert [(m.at, m.inferred) for m in reading.messages] == [(micros(7), False), (micros(7), True)]
    assert reading.ignored == ["unreadable time (message kept)"]


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_huge_first_line_is_still_recognised(read, sort_keys):
    text = "x" * 300_000
    assert read(json.dumps(user("u", text), sort_keys=sort_keys) + "\n").texts == [text]


def test_a_file_without_messages_is_recognised(read):
    reading = read([{"type": "file-history-snapshot", "messageId": "m", "snapshot": {}}])
    assert (reading.formats, reading.messages) == (["claude-code"], [])
