"""What is particular to the other assistants whose readers name their texts by turn."""

import html
import json
import re
import time

import pytest

from tests.support import histories as built
from tests.support.histories import (
    COMMAND,
    DIALOGUE,
    EDITED,
    MODEL,
    TEXTS,
    millis,
)
from tests.support.transcripts import Reading, jsonl, labelled, micros, of_kind, write


def test_every_history_fills_the_views_and_adds_only_what_is_new(memory, tmp_path):
    for length in (2, 4):
        for name, files in built.busy_histories(TEXTS[:length]).items():
            for path, content in files.items():
                write(tmp_path / "all" / name / path, content)
        report = memory.mine(tmp_path / "all")
        assert (report.problems, report.unread, report.retired) == ([], {}, 0)
    names = list(built.busy_histories(TEXTS))
    assert report.added == 2 * len(names)

    def by_history(columns, view):
        sql = f"""SELECT split_part(text, ':', 1), {columns} FROM {view} JOIN (
            SELECT conversation, text FROM chunks WHERE role = 'user' AND text LIKE '%cone?'
        ) USING (conversation) GROUP BY 1"""
        return {name: values for name, *values in memory.sql(sql).rows}

    speech = by_history(
        "count(*), min(wing)", "(SELECT conversation, wing FROM chunks WHERE kind = 'message')"
    )
    assert speech == {
        name: [4, name.split()[0] if name.startswith(("open-", "gemini")) else "old-kiln"]
        for name in names
    }
    coding = [name for name in names if not name.startswith("gemini")]
    calls = by_history("count(*), max(command), bool_or(failed), max(paths[1])", "tool_calls")
    assert {
        name: (n, command, path[-8:]) for name, (n, command, _, path) in calls.items()
    } == dict.fromkeys(coding, (2, COMMAND, EDITED))
    without_outcomes = {"aider", "cursor", "cursor text"}
    assert {name for name in coding if not calls[name][2]} == without_outcomes
    tokens = "sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), max(model)"
    uncached = ("copilot-vscode", "cursor database")
    assert by_history(tokens, "usage") == {
        name: [40, 7, 0 if name in uncached else 60, MODEL]
        for name in coding
        if name not in ("cursor", "cursor text", "specstory")
    }
    assert memory.sql("SELECT count(*) FROM events WHERE contains(events::text, 'hush')").rows == [
        [0]
    ]


def test_aider_tells_its_own_marks_from_those_in_a_reply(read):
    reply = "Plan:\n\n#### Load\n> Quoted advice\n```\n#### comment\n> prompt\n```"
    history = built.aider_history(["two\nlines", reply]) + (
        "\n#### /ask is it hot?  \n\n#### is it hot?  \n\n"
        "<thinking-content-1a>\nHm.\n</thinking-content-1a>\n\nYes.\n\n"
        "> Commit 1a2b3c4 first line\nsecond line  \n\n#### /add timer.py  \n\n"
        "#### # Fix any errors below, if possible.  \n####   \n#### E501  \n"
    )
    reading = read(history)
    assert [text for _, text in reading.said] == ["two\nlines", reply, "is it hot?", "Yes."]
    assert of_kind(reading, "thinking") == ["Hm."]
    assert labelled(reading) == [
        ("host", "Commit 1a2b3c4 first line\nsecond line"),
        ("host", "# Fix any errors below, if possible.\n\nE501"),
    ]


def test_aider_with_its_line_ends_trimmed(read):
    texts = ["Which cone?", "Thus:\n\n#### Load\n```\n#### comment\n```", "Why?", "Heat."]
    trimmed = built.aider_history(texts).replace("  \n", "\n")
    assert read(trimmed).messages == read(built.aider_history(texts)).messages


def test_aider_after_a_formatter_that_kept_some_line_ends(read):
    history = built.aider_history(["two\nlines", "Yes.", "/add a.py"]) + "\n#### Why?  \n"
    formatted = re.sub(r"  \n(?=\n|\Z)", "\n", history.replace("  \n#", "\n\n#"))
    assert "  \n>" in formatted
    assert read(formatted).messages == read(history).messages


def test_a_command_that_aider_was_allowed_to_run_is_a_call(read):
    asked = "> make  \n> Run shell command? (Y)es/(N)o [Yes]: y  \n> Running make  \n"
    reading = read(built.aider_history(TEXTS[:2]) + "> Running late  \n" + asked)
    assert (of_kind(reading, "tool_call"), reading.outcomes) == (["shell\ncommand: make"], [])


@pytest.mark.parametrize("build", [built.aider_history, built.continue_session])
def test_thinking_in_a_tag_is_no_reply(read, build):
    reading = read(build([TEXTS[0], f"<think>\nHm.\n</think>\n\n{TEXTS[1]}", "Why?", "<think>So"]))
    assert reading.said == [*DIALOGUE[:2], ("user", "Why?")]
    assert of_kind(reading, "thinking") == ["Hm.", "So"]


def test_aider_writes_local_time_which_is_no_part_of_an_id(read, monkeypatch):
    in_utc = read(built.aider_history(TEXTS))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Etc/GMT-2")
        time.tzset()
        further_east = read(built.aider_history(TEXTS))
    time.tzset()
    assert (in_utc.speech[0].at, further_east.speech[0].at) == (micros(0), micros(-120))
    assert further_east.ids == in_utc.ids


def test_continue_keeps_attachments_apart_and_is_dated_by_its_index(read, tmp_path):
    [session] = built.continue_session(TEXTS)
    session["history"][0] |= {
        "contextItems": [{"name": "a.py", "content": "x = 1"}],
        "editorState": "Which",
    }
    write(
        tmp_path / "sessions.json", json.dumps([{"sessionId": "s", "dateCreated": str(millis(5))}])
    )
    reading = read(session)
    assert (reading.said, labelled(reading)) == (DIALOGUE, [("attachment", "x = 1")])
    assert reading.speech[0].at == micros(5)


def test_continues_cli_counts_each_request(memory, tmp_path):
    [session] = built.continue_session(TEXTS)
    for entry in session["history"][1::2]:
        entry["message"]["usage"] = {"prompt_tokens": 90, "completion_tokens": 7, "model": MODEL}
    session |= {"usage": {"promptTokens": 180, "completionTokens": 14}, "title": "<think>\nOkay"}
    memory.mine(write(tmp_path / "s.json", json.dumps(session)))
    [used] = memory.stats().models
    assert (used.name, used.requests, used.tokens) == (MODEL, 2, 194)
    assert memory.conversations("s").title == TEXTS[0]


@pytest.mark.parametrize(
    ("status", "output", "outcome"),
    [
        ("done", {"status": "Command failed with exit code 2"}, (True, 2)),
        ("errored", {"content": "Error executing tool Bash: Error (exit code 3): no"}, (True, 3)),
        ("done", {"content": "Command failed with exit code 2"}, (False, None)),
        ("canceled", {}, (True, None)),
    ],
)
def test_continue_tells_how_a_call_ended(read, status, output, outcome):
    [session] = built.continue_session(TEXTS, work=True)
    session["history"][1]["toolCallStates"][0] |= {"status": status, "output": [output]}
    ended = read(session).outcomes[0]
    assert (ended.failed, ended.exit_code) == outcome


def test_a_subagent_of_pi_belongs_to_its_parent_and_its_prompt_is_the_assistants(read):
    parent = "0b0e7a52-1111-4222-8333-444455556666"
    path = f"2026-01-02T03-00-00-000Z_{parent}/ab12/run-0/session.jsonl"
    reading = read(built.pi_session(TEXTS[:2]), path)
    assert {(m.conversation, m.role) for m in reading.speech} == {(parent, "assistant")}
    header, *entries = built.pi_session(TEXTS)
    forked = read([header | {"timestamp": built.at(2).isoformat()}, *entries], path)
    assert [m.role for m in forked.speech] == ["user", "assistant", "assistant", "assistant"]


def test_an_answer_to_pis_question_is_the_users(read):
    call = {"type": "toolCall", "id": "q", "name": "ask_user", "arguments": {"question": "Cone?"}}
    result = {"toolCallId": "q", "toolName": "ask_user", "content": "User answered: Six"}
    asking = built.pi_entry("f", "e1", 5, role="assistant", content=[call])
    answer = built.pi_entry("g", "f", 6, role="toolResult", **result)
    assert read([*built.pi_session(TEXTS[:2]), asking, answer]).said[2:] == [("user", "Six")]


def test_pi_retires_a_branch_that_was_left(read):
    attached = '<file name="a.py">\nx = 1\n</file>\nWhat now?'
    reading = read(
        [
            *built.pi_session(TEXTS),
            built.pi_entry("f", "e1", 5, role="user", content=attached),
            built.pi_entry("g", "f", 6, role="bashExecution", command="ls", output="a.py"),
            {"type": "custom_message", "id": "h", "parentId": "g", "content": "Mind the lint"},
            {"type": "compaction", "id": "i", "parentId": "h", "summary": "We fired."},
        ]
    )
    assert (reading.said, reading.abandoned) == ([*DIALOGUE[:2], ("user", "What now?")], TEXTS[2:])
    assert labelled(reading) == [("attachment", "x = 1\n"), ("plugin", "Mind the lint")]
    assert (of_kind(reading, "tool_result"), of_kind(reading, "summary")) == (
        ["a.py"],
        ["We fired."],
    )


def test_takeouts_page_and_list_give_the_same_messages(read):
    texts = ["Is 1 < 2 & so on?", "Yes <really>.", *TEXTS[2:]]
    listed = read(jsonl([built.takeout_list(texts)]))
    assert [text for _, text in listed.said] == texts
    assert read(built.takeout_page(texts, styles=20_000)).messages == listed.messages
    unknown_zone = read(built.takeout_page(texts).replace("CET", "XYZT"))
    assert unknown_zone.ids == listed.ids
    assert "ask Takeout for JSON" in unknown_zone.problems[0]


@pytest.mark.parametrize("day", ["13.01.2026", "13 janvier 2026", "13 Jan 2026", "2026/01/13"])
def test_takeouts_page_in_other_languages(read, day):
    page = built.takeout_page(TEXTS[:2], session="0")
    page = page.replace("Jan 02, 2026, 04:00:00 AM CET", f"{day}, 05:00:00 GMT+02:00")
    assert read(page).messages[0].at == micros(11 * 24 * 60)


def test_takeout_groups_by_pauses_and_leaves_out_what_is_no_prompt(read):
    def activity(minute, title, header="Gemini Apps"):
        return {"header": header, "title": title, "time": built.at(minute).isoformat()}

    reading = read(
        json.dumps(
            [
                activity(90, "Eingegebener Prompt: Wie heiß?", "Gemini-Apps"),
                activity(7, "Gave feedback: Good response"),
                activity(6, "Searched for clay", "Search"),
                activity(5, "Prompted Why?"),
                activity(0, "Prompted Which cone?"),
            ]
        )
    )
    first, second, third = (m.conversation for m in reading.messages)
    assert reading.texts == ["Which cone?", "Why?", "Wie heiß?"]
    assert first == second != third


def test_open_webui_unfolds_a_reply_and_retires_an_edited_prompt(read):
    arguments, result = (html.escape(json.dumps(value)) for value in ('{"q": "<cone>"}', "1222 °C"))
    folded = (
        '<details type="reasoning" done="true">\n'
        "<summary>Thought</summary>\n> Hm &amp; ha.\n</details>\n"
        f'<details type="tool_calls" name="find" arguments="{arguments}" result="{result}">\n'
        "<summary>Tool Executed</summary>\n</details>\nCone six."
    )
    [export] = built.open_webui_export([TEXTS[0], folded])
    export["chat"]["history"]["messages"]["old"] = {"role": "user", "content": "Wich cone?"}
    reading = read(export["chat"])
    assert reading.texts == [
        TEXTS[0],
        "Hm & ha.",
        "find\nq: <cone>",
        "1222 °C",
        TEXTS[1],
        "Wich cone?",
    ]
    assert (reading.said, reading.abandoned) == (DIALOGUE[:2], ["Wich cone?"])


@pytest.mark.parametrize("build", [built.pi_session, built.opencode_export])
def test_a_fork_shares_the_ids_of_the_turns_that_it_copies(tmp_path, build):
    origin = Reading(write(tmp_path / "a", jsonl(build(TEXTS[:2]))))
    fork = Reading(write(tmp_path / "b", jsonl(build(TEXTS, session="fork"))))
    assert origin.ids < fork.ids
