"""What is particular to the other assistants whose readers name their texts by turn."""

import html
import json
import time

import pytest

from tests.support import histories as built
from tests.support.histories import (
    COMMAND,
    DIALOGUE,
    EDITED,
    ERROR,
    FOLDER,
    MODEL,
    TEXTS,
    millis,
    text_block,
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


def test_aider_writes_local_time_which_is_no_part_of_an_id(read, monkeypatch):
    in_utc = read(built.aider_history(TEXTS))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Etc/GMT-2")
        time.tzset()
        further_east = read(built.aider_history(TEXTS))
    time.tzset()
    assert (in_utc.speech[0].at, further_east.speech[0].at) == (micros(0), micros(-120))
    assert further_east.ids == in_utc.ids


def test_cline_takes_only_tagged_words_for_the_users(read, tmp_path):
    task = built.cline_task(TEXTS, work=True)
    task[0]["content"][0]["text"] += (
        '\n\n<file_content path="a"><task>Not mine</task></file_content>'
    )
    task[2]["content"][1]["text"] += "\n<feedback>\nNor mine\n</feedback>"
    refusal = "The user denied this operation and provided the following feedback:"
    task[4]["content"][:1] = [
        text_block(f"[write_to_file for 'x'] Result:\n{refusal}\n<feedback>\nNo!\n</feedback>"),
        text_block("[ERROR] You did not use a tool in your previous response!"),
    ]
    task[1]["content"][0]["text"] = (
        f"<thinking>Hm.</thinking>\nSo.\n{task[1]['content'][0]['text']}"
    )
    screen = [{"say": "api_req_started", "ts": millis(n), "text": "{}"} for n in range(4)]
    write(tmp_path / "tasks/1/ui_messages.json", json.dumps(screen))
    reading = read(json.dumps(task), "tasks/1/api_conversation_history.json")
    assert reading.said == [DIALOGUE[0], ("assistant", "So."), ("user", "No!"), *DIALOGUE[1:]]
    assert [m.at for m in reading.speech] == [*map(micros, (0, 0, 2, 2, 3, 3))]
    assert [speaker for speaker, _ in labelled(reading)] == ["attachment"]
    assert of_kind(reading, "thinking") == ["Hm."]


def test_a_file_that_cline_writes_may_hold_the_tags_of_its_call(read):
    written = "<path>b</path>\n<content>c</content>"
    call = (
        f"<write_to_file>\n<path>a.xml</path>\n<content>\n{written}\n</content>\n</write_to_file>"
    )
    task = [built.cline_task(TEXTS)[0], {"role": "assistant", "content": call}]
    assert read(json.dumps(task)).texts[1] == f"write_to_file\npath: a.xml\ncontent: {written}"


def test_roo_with_tools_of_the_models_own(read):
    def call(id, name, **arguments):
        block = {"type": "tool_use", "id": id, "name": name, "input": arguments}
        return {"role": "assistant", "content": [block]}

    def result(id, content):
        block = {"type": "tool_result", "tool_use_id": id, "content": content}
        return {"role": "user", "content": [block]}

    task = [
        {"role": "user", "content": [text_block("<user_message>\nWhich cone?\n</user_message>")]},
        call("a", "use_mcp_tool", server_name="mnemolog", tool_name="search"),
        result("a", "a recalled memory"),
        call("b", "ask_followup_question", question="Cone six."),
        result("b", "<user_message>\nWhy?\n</user_message>"),
        call("c", "read_file", path="a"),
        result("c", json.dumps({"status": "denied", "feedback": "Stop."})),
        {"role": "user", "content": "We fired.", "isSummary": True},
    ]
    clock = f"Current time in ISO 8601 UTC format: {built.at(0).isoformat()}"
    task[0]["content"].append(text_block(f"<environment_details>\n{clock}\n</environment_details>"))
    reading = read(json.dumps(task), "x.roo-cline/tasks/1/api_conversation_history.json")
    assert (reading.formats, reading.said) == (["roo"], [*DIALOGUE[:3], ("user", "Stop.")])
    assert (of_kind(reading, "summary"), reading.speech[0].at) == (["We fired."], micros(0))
    assert "a recalled memory" not in reading.texts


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


def test_opencode_labels_what_nobody_typed_and_retires_what_was_reverted(read):
    main = built.opencode_export([*TEXTS, "Again", "No."], revert={"messageID": "msg_s_4"})
    messages = main[0]["messages"]
    messages[0]["parts"].append(text_block("<path>a</path>") | {"synthetic": True})
    messages[3]["info"]["summary"] = True
    child = built.opencode_export(["Count the pots"], session="sub", parentID="s")
    reading = read(built.database(built.opencode_tables(main, child)))
    assert reading.said == [*DIALOGUE[:3], ("assistant", "Count the pots")]
    assert {m.conversation for m in reading.messages} == {"s"}
    assert (reading.abandoned, of_kind(reading, "summary")) == (["Again", "No."], TEXTS[3:])
    assert labelled(reading) == [("attachment", "<path>a</path>")]


def test_opencodes_newer_layout(read):
    state = {"status": "error", "input": {"command": COMMAND}, "error": {"message": ERROR}}
    content = [text_block(TEXTS[1]), {"type": "tool", "name": "bash", "state": state}]
    rows = [
        {"id": f"m{n}", "session_id": "s", "type": kind, "time_created": millis(n), "data": data}
        for n, (kind, data) in enumerate(
            [
                ("user", {"text": TEXTS[0]}),
                ("assistant", {"content": content}),
                ("system", {"text": "x"}),
            ]
        )
    ]
    reading = read(built.database({"session_v2": [{"id": "s"}], "session_message": rows}))
    assert reading.texts == [*TEXTS[:2], f"bash\ncommand: {COMMAND}", ERROR]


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


@pytest.mark.parametrize(("named", "folder"), [("c:/shed", "c:/shed"), ("Primary: shed", FOLDER)])
def test_a_task_of_cline_moves_to_another_folder_but_not_wing(read, named, folder):
    messages = built.cline_task(["fire it", "ok"], work=True)
    state = f"<environment_details>\n# Current Working Directory ({named}) Files\n"
    for message in messages[2::2]:
        message["content"][-1] = text_block(state)
    stored = read(messages).messages
    assert [m.details.cwd for m in (stored[0], stored[-1])] == [FOLDER, folder]
    assert [path for m in stored for path in m.details.edited] == [f"{folder}/{EDITED}"]
    assert len({m.project for m in stored}) == 1
