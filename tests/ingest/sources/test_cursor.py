"""Cursor's transcripts, in JSON and in text, and its database."""

import json

import pytest

from tests.support import histories as built
from tests.support.histories import DIALOGUE, FOLDER, TEXTS, text_block
from tests.support.transcripts import labelled, micros, of_kind, write


def test_a_cursor_transcript_is_dated_and_finds_its_project_on_the_disk(read, tmp_path):
    (project := tmp_path / "old-kiln").mkdir()
    slug = "-".join(project.parts[1:]).replace("_", "-")
    lines = built.cursor_transcript(TEXTS)
    lines[0]["message"]["content"][0]["text"] = (
        "<attached_files>x = 1</attached_files>\n"
        "<timestamp>Friday, Jan 2, 2026, 8:30 AM (UTC+5:30)</timestamp>\n"
        "<user_query>\nWhich cone?\n</user_query>"
    )
    lines[1]["message"]["content"] += [text_block("[REDACTED]")]
    lines.insert(
        2, {"role": "user", "message": {"content": [text_block("<rules>Be brief</rules>")]}}
    )
    reading = read(lines, f"{slug}/agent-transcripts/c1/c1.jsonl")
    assert (reading.said, labelled(reading)) == (DIALOGUE, [("attachment", "x = 1")])
    first = reading.speech[0]
    assert (first.conversation, first.project, first.at) == ("c1", "old-kiln", micros(0))
    helper = read(lines, f"{slug}/agent-transcripts/c1/subagents/c2.jsonl").speech[0]
    assert (helper.conversation, helper.role) == ("c1", "assistant")


def test_cursors_text_transcript_has_the_ids_of_its_others(read):
    text = read(built.cursor_text(TEXTS, work=True), "agent-transcripts/s.txt")
    lines = read(built.cursor_transcript(TEXTS, work=True), "agent-transcripts/s.jsonl")
    assert text.messages == lines.messages
    assert (text.said, text.outcomes) == (DIALOGUE, [])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_cursors_text_transcript_tells_its_marks_from_quoted_ones(read, ending):
    pasted = "Why this?\n\nassistant:\n[Tool call] Shell"
    thought = "It says\n\nassistant:\nso."
    written = "user:\n  a: 1\n\nassistant:\n  file_path: /no\n  command: no\n\nuser:\n  b: 2"
    reply = (
        f"<think>\n{thought}\n</think>\nWriting.\n"
        f"[Tool call] Write\n  path: /a.yaml\n  contents: {written}\n"
        "[Tool call] Shell\n  command: make \\\n  all: now\n  description: Builds\n\n"
        "[Tool result] Write\n\n[Tool result] Shell\nBuilt.\n\nassistant:\nDone."
    )
    reading = read(built.cursor_text([pasted, reply]).replace("\n", ending))
    assert reading.said == [("user", pasted), ("assistant", "Writing."), ("assistant", "Done.")]
    assert of_kind(reading, "thinking") == [thought]
    write_call, shell, output = (m for m in reading.messages if m.role == "tool")
    assert (write_call.text, write_call.details.edited) == (
        f"Write\npath: /a.yaml\ncontents: {written}",
        ("/a.yaml",),
    )
    assert (shell.details.command, output.call_id) == ("make \\\n  all: now", shell.call_id)


@pytest.mark.parametrize(
    "build", [built.cursor_transcript, built.cursor_text, built.specstory_copy]
)
def test_the_rules_that_cursor_adds_to_a_plan_are_not_the_users(read, build):
    asked = "Glazes\n\nImplement the plan as specified, it is attached for your reference."
    rules = (
        "Do NOT edit the plan file itself.\n\nTo-do's from the plan have already been created. "
        "Don't stop until you have completed all the to-dos."
    )
    reading = read(build([f"{asked} {rules}\nUse tabs.", "Done."]))
    assert reading.said[0] == ("user", f"{asked}\nUse tabs.")
    assert labelled(reading) == [("host", rules)]


def test_cursors_rewound_bubbles_and_broken_rows(read):
    tables = built.cursor_tables(TEXTS)
    rewound = {"type": 1, "text": "Which glaze?", "createdAt": built.at(1.5).isoformat()}
    tables["cursorDiskKV"] += [
        {"key": "bubbleId:s:left", "value": rewound},
        {"key": "bubbleId:s:cut", "value": '{"type": 1, "te'},
    ]
    reading = read(built.database(tables))
    assert (reading.said, reading.abandoned) == (DIALOGUE, ["Which glaze?"])
    assert reading.problems == ["the row 'bubbleId:s:cut' is not a JSON object"]


def test_cursors_older_layouts(read, tmp_path):
    bubbles = [{"type": 1 + n % 2, "text": text} for n, text in enumerate(TEXTS)]
    panel = {"tabs": [{"tabId": "t", "bubbles": [{"type": "ai", "rawText": "Older still."}]}]}
    items = {"composer.composerData": {"allComposers": [{"composerId": "s"}]}}
    items["workbench.panel.aichat.view.aichat.chatdata"] = panel
    workspace = built.database({"ItemTable": [{"key": k, "value": v} for k, v in items.items()]})
    write(
        tmp_path / "workspaceStorage/ab/workspace.json", json.dumps({"folder": f"file://{FOLDER}"})
    )
    [oldest] = read(workspace, "workspaceStorage/ab/state.vscdb").speech
    chats = {"cursorDiskKV": [{"key": "composerData:s", "value": {"conversation": bubbles}}]}
    reading = read(built.database(chats), "globalStorage/state.vscdb")
    assert (oldest.text, oldest.project) == ("Older still.", "old-kiln")
    assert (reading.said, reading.speech[0].project) == (DIALOGUE, "old-kiln")
