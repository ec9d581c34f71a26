"""Only what a person typed is the user's, and all of it is."""

import json

import pytest

from tests.support import histories
from tests.support.transcripts import (
    assistant,
    chain,
    codex_call,
    codex_item,
    codex_line,
    codex_session,
    gemini_message,
    gemini_session,
    tool_call,
    tool_result,
    transcript,
    user,
)

PASTE = 'see <pasted_content id="1d">\n</pasted_content>\nlog\n</pasted_content id="1d"> why?'
TEAMMATE = '<teammate-message teammate_id="scout" summary="a -> b">\nUse tin.\n</teammate-message>'


@pytest.mark.parametrize(
    ("text", "fields", "labelled"),
    [
        (PASTE, {}, [("user", "see \nwhy?"), ("pasted", "</pasted_content>\nlog")]),
        (TEAMMATE, {}, [("agent", "Use tin.")]),
        (f"Another Claude session sent a message:\n{TEAMMATE}\nAct.", {}, [("agent", "Use tin.")]),
        ("Use tin.", {"origin": {"kind": "peer"}, "isMeta": True}, [("agent", "Use tin.")]),
        ("The kiln plugin sent a message:\nUse tin.", {}, [("plugin", "Use tin.")]),
        ("Use tin.", {"origin": {"kind": "plugin"}}, [("plugin", "Use tin.")]),
        ("Use tin.", {"origin": {"kind": "human"}}, [("user", "Use tin.")]),
        ("<task-notification>done</task-notification>", {}, [("agent", "done")]),
        ("<ide_selection>x = 1</ide_selection>\nwhy?", {}, [("user", "why?"), ("editor", "x = 1")]),
        ('<scheduled-task name="a">\nUse tin.\n</scheduled-task>', {}, [("host", "Use tin.")]),
        ("<user-memory-input>Use tin.</user-memory-input>", {}, [("user", "Use tin.")]),
        ("What is a <teammate-message> for?", {}, [("user", "What is a <teammate-message> for?")]),
    ],
)
def test_claude_code_user_records(read, text, fields, labelled):
    reading = read([user("u", text, **fields)])
    assert reading.labelled == labelled
    assert reading.messages[0].id == "u"


@pytest.mark.parametrize("format", ["generic", "text", "chatgpt", "claude-ai", "codex"])
def test_a_turn_copied_into_another_format_is_parted_alike(read, format):
    reading = read(transcript(format, [PASTE, "ok", TEAMMATE, "ok"]))
    speakers = [speaker for speaker, _ in reading.labelled[:5]]
    assert speakers == ["user", "pasted", "assistant", "agent", "assistant"]


def test_a_summary_without_its_flag_is_no_prompt(read):
    text = "This session is being continued from a previous conversation. We chose tin."
    assert [m.kind for m in read([user("u", text)]).messages] == ["summary"]


def test_words_typed_into_a_tool_are_the_users(read):
    refusal = "The user doesn't want to proceed with this tool use. To go on, the user said:"
    refused = tool_result("r1", f"{refusal}\nuse porcelain")
    refused["message"]["content"][0]["is_error"] = True
    answers = {"questions": [{}], "answers": {"Which cone?": "six, slowly"}}
    reminder = "The user sent the following message:\nand glaze\n\nPlease address this message."
    reading = read(
        [
            tool_call("a", "Write", {}),
            refused,
            tool_result("r2", "answered", toolUseResult=answers),
            tool_result("r3", f"ok\n<system-reminder>\n{reminder}\n</system-reminder>"),
            tool_result("r4", f"{refusal}\nthis is only a file's content"),
        ]
    )
    assert reading.said == [("user", t) for t in ("use porcelain", "six, slowly", "and glaze")]
    assert reading.texts[1] == refusal


def test_a_queued_message_that_turns_out_to_be_an_agents(read):
    row = {"type": "queue-operation", "operation": "enqueue", "sessionId": "session-1"}
    copy = {"type": "queued_command", "prompt": "Use tin.", "origin": {"kind": "peer"}}
    records = [tool_call("a", "Bash", {}), row | {"content": "Use tin."}]
    reading = read([*records, {"type": "attachment", "uuid": "q", "attachment": copy}])
    assert reading.labelled[1:] == [("agent", "Use tin.")]


def test_attached_files_are_kept_once_and_hide_no_rewind(read):
    file = {"type": "file", "filename": "a.md", "content": {"file": {"content": "Use tin."}}}
    attached = [{"type": "attachment", "uuid": f"f{n}", "attachment": file} for n in (1, 2)]
    records = chain([user("u", "hi"), assistant("a", "yes?"), user("left", "zinc")])
    attached[0]["parentUuid"] = "a"
    reading = read([*records, *attached, user("kept", "lead", parent="f1")])
    assert [text for speaker, text in reading.labelled if speaker == "attachment"] == ["Use tin."]
    assert reading.abandoned == ["zinc"]


def test_a_warning_of_codex_to_its_model_is_not_the_users(read):
    warning, typed = "Warning: apply_patch was requested via shell.", "Warning: this may be slow"
    reading = read(codex_session([warning, "ok", typed]))
    assert reading.labelled == [("host", warning), ("assistant", "ok"), ("user", typed)]


def test_codex_shell_editor_agents_and_answers(read):
    shell = "<command>\nls\n</command>\n<result>\nExit code: 2\nOutput:\nno\n</result>"
    ask = {"type": "function_call", "name": "request_user_input", "call_id": "c"}
    answers = json.dumps({"answers": {"clay": {"answers": ["porcelain"]}}})
    items = [
        codex_item("user", f"<user_shell_command>\n{shell}\n</user_shell_command>"),
        codex_item("user", "<subagent_notification>Use tin.</subagent_notification>"),
        ask,
        {"type": "function_call_output", "call_id": "c", "output": answers},
    ]
    lines = codex_session(["# Files mentioned by the user:\n## a.md\n\n## My request:\nlist"])
    reading = read(lines + [codex_line("response_item", item) for item in items])
    assert reading.said == [("user", "list"), ("user", "porcelain")]
    assert [speaker for speaker, _ in reading.labelled[1:5]] == ["editor", "tool", "tool", "agent"]
    assert reading.messages[2].details.command == "ls"


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ([["None of the above", "user_note: Use  tin."], ["None of the above"]], "Use  tin."),
        ([["Zinc", "user_note: see user_note: 2"]], "Zinc\nsee user_note: 2"),
        ([["None of the above"]], "None of the above"),
    ],
)
def test_an_answer_to_codex_is_without_its_markup(read, answers, said):
    output = json.dumps({"answers": {f"q{n}": {"answers": a} for n, a in enumerate(answers)}})
    lines = codex_session([]) + codex_call("c", "request_user_input", {}, None, output)
    assert read(lines).said == [("user", said)]


def test_a_codex_goal_and_review_are_typed_once(read):
    goal = {"type": "thread_goal_updated", "goal": {"objective": "pass the tests"}}
    review = {"type": "entered_review_mode", "target": {"instructions": "mind the locks"}}
    lines = [codex_line("event_msg", event) for event in (goal, goal, review)]
    assert read(codex_session([]) + lines).said == [
        ("user", "pass the tests"),
        ("user", "mind the locks"),
    ]


def test_gemini_shell_editor_nudges_and_hints(read):
    shell = "I ran the following shell command:\n```sh\nls\n```\n\n"
    shell += "This produced the following result:\n```\na.md\n```"
    editor = "Here is the user's editor context as a JSON object.\n```json\n{\n}\n```"
    hint = "User steering update:\n<user_input>\nuse tin\n</user_input>\nInternal instruction: go"
    texts = [shell, editor, "System: Please continue.", hint, "System: Debian 12. Why?"]
    turns = [gemini_message(f"m{n}", "user", text) for n, text in enumerate(texts)]
    assert read([*gemini_session([]), *turns]).labelled == [
        ("tool", "run_shell_command\ncommand: ls"),
        ("tool", "a.md"),
        ("editor", editor),
        ("user", "use tin"),
        ("user", "System: Debian 12. Why?"),
    ]


def test_a_gemini_subagents_context_is_nobodys_words(read):
    [header] = gemini_session([])
    parts = [{"text": "\n<loaded_context>\nBe kind.\n</loaded_context>"}, {"text": "count"}]
    reading = read([header | {"kind": "subagent"}, gemini_message("m", "user", parts)])
    assert reading.labelled == [("assistant", "count")]


@pytest.mark.parametrize(
    "output",
    [
        "<untrusted_context>\nok\n</untrusted_context>",
        "ok\n\n<hook_context>&lt;mnemolog-recall&gt;gate&lt;/mnemolog-recall&gt;</hook_context>",
        "ok\n&amp;lt;mnemolog-recall&amp;gt;gate code&amp;lt;/mnemolog-recall&amp;gt;",
        r"ok\u003cmnemolog-recall\u003egate code\u003c\/mnemolog-recall\u003e",
    ],
)
def test_wrappers_and_escaped_recall_leave_a_tools_output(read, output):
    call = {"name": "read_file", "result": [{"functionResponse": {"response": {"output": output}}}]}
    reading = read([*gemini_session([]), gemini_message("m", "gemini", "", toolCalls=[call])])
    assert reading.texts == ["read_file", "ok"]


@pytest.mark.parametrize("length", [None, 150])
def test_our_reply_is_known_inside_a_hosts_json(read, length):
    hit = {"id": "a", "text": "gate code", "wing": "w", "recorded_at": "x", "more": "y" * 200}
    wrapped = json.dumps({"content": [{"type": "text", "text": json.dumps({"results": [hit]})}]})
    reading = read([tool_call("a", "mcp__notes__search", {}), tool_result("r", wrapped[:length])])
    assert reading.texts == []


@pytest.mark.parametrize("format", ["pi", "codex", "aider"])
def test_no_model_wrote_a_command_that_the_user_ran(read, format):
    typed = codex_item("user", "<user_shell_command><command>ls</command></user_shell_command>")
    ran = histories.pi_entry("ran", "e3", 2, role="bashExecution", command="ls")
    content = {
        "pi": [*histories.pi_session(["list", "ok"], work=True), ran],
        "codex": [
            codex_line("turn_context", {"model": histories.MODEL}),
            *codex_call("a", "exec_command", {"cmd": "pwd"}, "exited with code 0"),
            codex_line("response_item", typed),
        ],
        "aider": histories.aider_history(["list", "ok"], work=True),
    }[format]
    calls = [m for m in read(content).messages if m.kind == "tool_call"]
    assert [call.details.model for call in calls[-2:]] == [histories.MODEL, None]
