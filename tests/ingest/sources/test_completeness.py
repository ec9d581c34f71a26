"""Nothing with text is dropped in silence, and nothing is stored twice."""

import io
import json
import zipfile
from uuid import uuid4

import pytest

from tests.support.transcripts import (
    assistant,
    chatgpt_conversation,
    claude_ai_conversation,
    claude_session,
    codex_item,
    codex_line,
    codex_session,
    gemini_message,
    gemini_session,
    iso,
    jsonl,
    slack_message,
    tool_call,
    tool_result,
    user,
    write,
    write_jsonl,
)


def previewed(path):
    preview = f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\nPreview: a"
    return [tool_call("a", "Bash", {}), tool_result("r", preview)]


@pytest.mark.parametrize("name", ["s.jsonl", "s/subagents/agent-1.jsonl"])
@pytest.mark.parametrize("named", ["/gone/s/tool-results/b.txt", r"C:\x\s\tool-results\b.txt"])
def test_saved_output_is_found_where_the_transcript_is_now(read, tmp_path, name, named):
    write(tmp_path / "s/tool-results/b.txt", "all of it")
    assert read(previewed(named), name).texts[1] == "all of it"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr(name, jsonl(previewed(named)))
        members.writestr("s/tool-results/b.txt", "zipped")
    assert read(archive.getvalue()).texts[1] == "zipped"


def test_a_transcript_cannot_name_any_other_file(read, tmp_path):
    private = write(tmp_path / "private.txt", "diary")
    (tmp_path / "s/tool-results").mkdir(parents=True)
    (tmp_path / "s/tool-results/b.txt").symlink_to(private)
    for path in (private, "/s/tool-results/../../private.txt", "/s/tool-results/b.txt"):
        assert read(previewed(path)).texts[1].endswith("Preview: a")


def test_a_projects_folder_stores_output_once_and_notes_in_its_wing(memory, tmp_path):
    folder = tmp_path / "projects/-home-ada-kiln"
    write_jsonl(folder / "s.jsonl", previewed(write(folder / "s/tool-results/b.txt", "all of it")))
    write(folder / "memory/MEMORY.md", "Ada likes Celsius.")
    problems = memory.mine(tmp_path / "projects", mode="convos").problems
    assert any("a note of Claude Code's" in problem.reason for problem in problems)
    memory.mine(tmp_path / "projects")
    rows = memory.sql("SELECT wing, kind, text FROM chunks WHERE kind != 'tool_call'").rows
    assert sorted(map(tuple, rows)) == [
        ("kiln", "file", "Ada likes Celsius."),
        ("kiln", "tool_result", "all of it"),
    ]


@pytest.mark.parametrize("folder", ["{}/tool-results", "tool-outputs/session-{}"])
def test_output_whose_transcript_is_gone_is_stored_only_on_request(memory, tmp_path, folder):
    write(tmp_path / "history" / folder.format(uuid4()) / "b.txt", "It may have been erased.")
    report = memory.mine(tmp_path / "history")
    assert (report.added, "--mode projects" in report.problems[0].reason) == (0, True)
    assert memory.mine(tmp_path / "history", mode="projects").added == 1


def test_output_that_gemini_masked_is_stored_without_its_wrapping(read, tmp_path):
    saved = write(tmp_path / "tool-outputs/b.txt", json.dumps({"output": 'a "b"\nc'}))
    preview = f"<tool_output_masked>\nFull output available at: {saved}\n</tool_output_masked>"
    call = {"name": "glob", "result": [{"functionResponse": {"response": {"output": preview}}}]}
    lines = [*gemini_session(["look"]), gemini_message("a", "gemini", "", toolCalls=[call])]
    assert read(lines, "chats/s.jsonl").texts[-1] == 'a "b"\nc'


def test_unknown_types_are_named_if_they_hold_text(memory, tmp_path):
    records = [
        user("u", "hi", cwd="/my work"),
        {"type": "whisper", "body": "use tin, not zinc"},
        {"type": "tick", "count": 1, "cwd": "/my work"},
        {"type": "last-prompt", "lastPrompt": "hi there"},
        assistant("a", [{"type": "poem", "lines": ["tin is bright"]}, {"type": "image"}]),
    ]
    codex = [*codex_session(["hi"]), codex_line("event_msg", {"type": "aside", "text": "tin"})]
    write_jsonl(tmp_path / "in/a.jsonl", records)
    write_jsonl(tmp_path / "in/b.jsonl", codex)
    report = memory.mine(tmp_path / "in")
    names = ["claude-code poem block", "claude-code whisper record", "codex aside event"]
    assert report.unread == dict.fromkeys(names, 1)
    assert any(all(name in notice for name in names) for notice in report.notices)


@pytest.mark.parametrize("together", [False, True])
def test_unrelated_conversations_may_share_ids(memory, tmp_path, together):
    for n, name in enumerate(("tin", "zinc")):
        place = {"session": name, "at": iso(n)}
        records = [user("u", "hi", **place), tool_call("a", "Bash", {"command": name}, **place)]
        path = write_jsonl(tmp_path / f"in/{name}", [*records, tool_result("r", name, **place)])
        memory.mine(path, dry_run=together)
    memory.mine(tmp_path / "in")
    assert memory.sql("SELECT count(*) FROM chunks").rows[0][0] == 6
    joined = "SELECT command, text FROM tool_calls c JOIN chunks r ON r.id = c.result ORDER BY 1"
    assert [tuple(row) for row in memory.sql(joined).rows] == [("tin", "tin"), ("zinc", "zinc")]
    assert memory.mine(write(tmp_path / "copy", path.read_bytes())).operation is None


def test_a_fork_that_renames_its_records_keeps_their_ids(read):
    parent = claude_session(["hi", "yes?"])
    fork = [
        each | {"uuid": f"new-{n}", "forkedFrom": {"messageUuid": each["uuid"]}}
        for n, each in enumerate(parent)
    ]
    assert read(fork).ids == read(parent).ids


def test_a_codex_fork_of_a_fork_names_each_turn_as_its_author_did(read):
    def id(number):
        return f"0000000{number}-0000-7000-8000-000000000000"

    headers, turns, known = [], [], set()
    for n in (1, 3, 5):
        meta = {"id": id(n), "forked_from_id": id(n - 2) if n > 1 else None}
        headers.insert(0, codex_line("session_meta", meta))
        turns.append(codex_line("event_msg", {"type": "task_started", "turn_id": id(n + 1)}))
        turns.append(codex_line("event_msg", {"type": "user_message", "message": "go on"}))
        ids = read(headers + turns).ids
        assert ids > known and len(ids) == len(known) + 1
        known = ids


def test_a_codex_summary_is_not_also_speech(read):
    summary = "Another language model started to solve this problem:\nWe chose tin."
    reply = codex_line("response_item", codex_item("assistant", "We chose tin."))
    lines = [*codex_session(["hi", "yes?"]), reply, codex_line("compacted", {"message": summary})]
    assert read(lines).texts == ["hi", "yes?", summary]


@pytest.mark.parametrize("as_patch", [False, True])
def test_a_gemini_compression_repeats_nothing(read, as_patch):
    session = gemini_session(["tin?", "Tin.", "zinc?", "Zinc."])
    summary = "<state_snapshot>metals</state_snapshot>"
    texts = [summary, "Got it. Thanks for the additional context!", "zinc?", "Zinc."]
    new = [
        gemini_message(f"n{n}", "gemini" if n % 2 else "user", [{"text": text}])
        for n, text in enumerate(texts)
    ]
    patch = {"$patch": {"removeIds": ["m0", "m1", "m2", "m3"]}}
    compression = [*new, patch] if as_patch else [{"$set": {"messages": new}}]
    reading = read([*session, *compression, gemini_message("again", "user", "zinc?")])
    assert reading.texts == ["tin?", "Tin.", "zinc?", "Zinc.", summary, "zinc?"]
    assert reading.messages[4].kind == "summary"


def test_a_gemini_patch_adds_text_but_takes_none(read):
    updates = [{"id": "m0", "content": "t…"}, {"id": "m1", "content": [{"text": "Tin it is."}]}]
    reading = read([*gemini_session(["tin?", "Tin"]), {"$patch": {"updates": updates}}])
    assert reading.texts == ["tin?", "Tin it is."]


def test_slack_beyond_text(read):
    def rich(*elements):
        section = {"type": "rich_text_section", "elements": list(elements)}
        return [{"type": "rich_text", "elements": [section]}]

    alert = {"type": "section", "fields": [{"type": "mrkdwn", "text": "Kiln *7* is cold"}]}
    forward = {"is_share": True, "author_name": "Bo", "text": "Use tin."}
    messages = [
        slack_message("U1", "*tin* it is", 0, blocks=rich({"type": "text", "text": "tin it is"})),
        slack_message("B", "Alert", 1, bot_id="B", blocks=[alert], attachments=[{"text": "again"}]),
        slack_message("U1", "see", 2, attachments=[forward], files=[{"name": "a", "preview": "b"}]),
        slack_message("U1", "", 3, attachments=[forward]),
        slack_message("U1", "", 4, comment={"comment": "late"}, files=[{"subject": "Gas bill"}]),
    ]
    reading = read(json.dumps(messages))
    assert reading.labelled == [
        ("U1", "*tin* it is"),
        ("B", "Alert\nKiln *7* is cold\nagain"),
        ("U1", "see"),
        ("forwarded", "Use tin."),
        ("attachment", "a\nb"),
        ("forwarded", "Use tin."),
        ("U1", "late"),
        ("attachment", "Gas bill"),
    ]
    assert [m.role for m in reading.speech] == ["user", "assistant", "user", "user"]


def test_chatgpt_marks_become_what_was_shown(read):
    cite, lost = "\ue200cite\ue202turn0search3\ue201", "\ue200cite\ue202turn1view0\ue201"
    entity = '\ue200entity\ue202["city","Stoke","England"]\ue201'
    text = f"【6†source】 \ue203Fire\ue204 in {entity}. {cite}{lost}"
    export = chatgpt_conversation([f"why {lost}?", text])
    page = {"title": "Clay", "url": "https://clay.example"}
    export["mapping"]["n1"]["message"]["metadata"] = {
        "model_slug": "opal",
        "citations": [{"start_ix": 0, "end_ix": 10, "metadata": page}],
        "content_references": [{"matched_text": cite, "items": [page]}, {"matched_text": " "}],
    }
    asked, answered = read(export).messages
    link = "([Clay](https://clay.example))"
    assert (asked.text, answered.text) == (f"why {lost}?", f"{link} Fire in Stoke. {link}")
    assert answered.details.model == "opal"


def test_chatgpts_other_content(read):
    contents = [
        {
            "content_type": "user_editable_context",
            "user_instructions": "They said:\n```Be brief.```",
        },
        {"content_type": "citable_code_output", "output_str": "42"},
        {"content_type": "hologram", "caption": "a tin kiln"},
    ]
    exports = [chatgpt_conversation(["a", "b", "c"], session=name) for name in "xy"]
    for export in exports:
        for n, content in enumerate(contents):
            export["mapping"][f"n{n}"]["message"]["content"] = content
    reading = read(json.dumps(exports))
    assert reading.labelled == [("user", "Be brief."), ("tool", "42"), ("tool", "42")]
    assert set(reading.unread) == {"hologram message without text"}


def test_an_unpacked_claude_ai_export_has_its_projects_and_memories(memory, tmp_path):
    document = {"uuid": "d", "filename": "lease.md", "content": "It ends in May."}
    project = {"uuid": "p", "name": "Studio", "prompt_template": "Use Celsius.", "docs": [document]}
    conversation = claude_ai_conversation(["hi", "Cone 6."])
    cited = [{"details": {"url": "https://clay.example"}}]
    conversation["chat_messages"][1]["content"][0]["citations"] = cited
    for name, value in {
        "conversations": conversation,
        "projects": project,
        "memories": {"conversations_memory": "Ada is a potter."},
    }.items():
        write(tmp_path / f"export/{name}.json", json.dumps([value]))
    assert memory.mine(tmp_path / "export").files.mined == 3
    assert {tuple(row) for row in memory.sql("SELECT speaker, text FROM chunks").rows} > {
        ("user", "Use Celsius."),
        ("attachment", "It ends in May."),
        ("system", "Ada is a potter."),
        ("citation", "https://clay.example"),
    }
