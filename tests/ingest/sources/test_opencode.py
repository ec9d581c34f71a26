"""The sessions of opencode and of Kilo Code, wherever they lie."""

import json

import pytest

from tests.support import histories as built
from tests.support.histories import COMMAND, DIALOGUE, ERROR, FOLDER, TEXTS, millis, text_block
from tests.support.queries import rows
from tests.support.transcripts import labelled, of_kind, write

TOKENS = "SELECT sum(input_tokens), sum(output_tokens), sum(cache_read_tokens) FROM usage"
SPEECH = "SELECT conversation, text FROM chunks WHERE kind = 'message' ORDER BY ALL"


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("gap", ["", "\n", "\r\n", "\x1b[0m\n"])
def test_an_export_may_open_with_what_the_command_said(read, gap, encoding):
    [export] = built.opencode_export(TEXTS, work=True)
    saved = read(
        f"{gap}Exporting session: ses_1{gap}{json.dumps(export, indent=2)}".encode(encoding)
    )
    assert (saved.messages, saved.problems) == (read(export).messages, [])


def test_a_share_reads_as_its_export(read):
    [export] = built.opencode_export(TEXTS, session="ses_1", work=True, title="Cones")
    items = [{"type": "session", "data": export["info"]}, {"type": "session_diff", "data": []}]
    for message in export["messages"]:
        id = message["info"]["id"]
        items.append({"type": "message", "data": message["info"] | {"sessionID": "ses_1"}})
        for n, part in enumerate(message["parts"]):
            owners = {"id": f"{id}_{n}", "messageID": id, "sessionID": "ses_1"}
            items.append({"type": "part", "data": part | owners})
    assert read(json.dumps(items[::-1])).messages == read(export).messages


@pytest.mark.parametrize(
    ("version", "message", "more", "counted"),
    [
        ("0.5.0", {}, {}, [40, 9, 60]),
        ("0.5.0", {"providerID": "google"}, {}, [40, 11, 60]),
        ("0.5.0", {}, {"input": 3}, [3, 9, 60]),
        ("1.0.90", {"finish": "stop"}, {}, [100, 9, 60]),
        ("0.5.0", {}, {"total": 171}, [100, 11, 60]),
        ("1.2.0", {}, {"total": 169}, [100, 9, 60]),
        ("1.1.0", {}, {"total": 171}, [100, 11, 60]),
        ("1.19.0", {}, {}, [100, 11, 60]),
    ],
)
def test_each_token_counts_once(memory, tmp_path, version, message, more, counted):
    [export] = built.opencode_export(TEXTS[:2], version=version)
    tokens = {"input": 100, "output": 9, "reasoning": 2, "cache": {"read": 60}} | more
    export["messages"][1]["info"] |= message | {"tokens": tokens}
    memory.mine(write(tmp_path / "s.json", json.dumps(export)))
    assert rows(memory, TOKENS) == [counted]


def test_a_newer_versions_fork_does_not_count_them_again(memory, tmp_path):
    for name, version, minute in (("a", "0.5.0", 0), ("b", "1.19.0", 2)):
        started = {"created": millis(minute)}
        [export] = built.opencode_export(TEXTS[:2], session=name, version=version, time=started)
        tokens = {"input": 100, "output": 9, "reasoning": 2, "cache": {"read": 60}}
        export["messages"][1]["info"]["tokens"] = tokens
        memory.mine(write(tmp_path / f"{name}.json", json.dumps(export)))
    assert rows(memory, TOKENS) == [[40, 9, 60]]


def test_a_log_with_an_id_like_opencodes_keeps_its_speech(read):
    messages = [{"role": role, "content": text} for role, text in DIALOGUE]
    assert read({"info": {"id": "ses_42"}, "messages": messages}).said == DIALOGUE


def test_each_step_of_a_message_is_a_request(memory, tmp_path):
    [export] = built.opencode_export(TEXTS[:2])
    for sent in (10, 20, 30):
        reply, tokens = export["messages"][1], {"input": sent, "output": 1}
        reply["info"]["tokens"] = tokens
        reply["parts"].append({"type": "step-finish", "tokens": tokens})
        memory.mine(write(tmp_path / "s.json", json.dumps(export)))
    assert rows(memory, TOKENS) == [[60, 3, 0]]


def test_a_command_that_the_user_ran_has_no_model(read):
    [export] = built.opencode_export(TEXTS, work=True)
    said = text_block("The following tool was executed by the user") | {"synthetic": True}
    export["messages"][0]["parts"] = [said]
    export["messages"][3]["info"]["modelID"] = built.MODEL
    messages = read(export).messages
    assert [m.details.model for m in messages if m.details.command] == [None]
    assert messages[-1].details.model == built.MODEL


def test_the_earliest_folders_and_their_migrated_copy_are_one_session(memory, home):
    [export] = built.opencode_export(TEXTS, session="ses_1", title="Cones")
    del export["info"]["directory"]
    export["messages"][1]["info"]["path"] = {"cwd": FOLDER}
    data = home / ".local/share/opencode"
    built.opencode_folders(data / "project/kiln", [export], earliest=True)
    [found] = memory.survey(None).transcripts
    assert memory.mine(*found.paths).wings == {"old-kiln": 5}
    write(data / "project/kiln/storage/session/part/ses_1/msg_ses_1_3/1.json", "{}")
    report = memory.mine(built.opencode_folders(data, [export]))
    assert (report.added, report.problems) == (0, [])


@pytest.mark.parametrize("has_original", [True, False])
def test_a_fork_leaves_its_copies_to_the_original_though_its_name_sorts_first(
    memory, tmp_path, has_original
):
    fork = built.opencode_export(TEXTS, session="a", time={"created": millis(2)})
    original = built.opencode_export(TEXTS[:2], session="b")
    memory.mine(built.opencode_folders(tmp_path / "opencode", fork, *[original] * has_original))
    holders = "bbaa" if has_original else "aaaa"
    assert rows(memory, SPEECH) == sorted(map(list, zip(holders, TEXTS, strict=True)))


def test_in_the_database_a_fork_keeps_the_turns_that_its_original_took_back(memory, tmp_path):
    texts = [*TEXTS, "And the glaze?"]
    fork = built.opencode_export(texts, session="a", time={"created": millis(4)})
    original = built.opencode_export(TEXTS, session="b", revert={"messageID": "msg_b_2"})
    write(tmp_path / "opencode/opencode.db", built.database(built.opencode_tables(fork, original)))
    memory.mine(tmp_path / "opencode")
    assert sorted(text for _, text in rows(memory, SPEECH)) == sorted(texts)


def test_a_fork_brings_nothing_back_that_was_erased_from_its_originals_files(memory, tmp_path):
    folder = built.opencode_folders(
        tmp_path / "opencode", built.opencode_export(TEXTS, session="b")
    )
    memory.mine(folder, mode="projects")
    memory.erase(
        *(id for id, text in rows(memory, "SELECT id, text FROM chunks") if TEXTS[0] in text)
    )
    fork = built.opencode_export(
        [*TEXTS, "And the glaze?"], session="a", time={"created": millis(4)}
    )
    memory.mine(built.opencode_folders(folder, fork))
    assert rows(memory, SPEECH) == [["a", "And the glaze?"]]


def test_kilos_copy_of_an_older_task_is_left_to_that_task(read):
    [export] = built.opencode_export(TEXTS, title="Cones")
    for message in export["messages"][:2]:
        message["info"]["id"] = message["info"]["id"].replace("msg", "msg_migrated")
    assert read(export).said == DIALOGUE[2:]
    assert read(export | {"messages": export["messages"][:2]}).messages == []


def test_of_kilos_folder_only_the_sessions_are_stored(memory, home):
    data = home / ".local/share/kilo"
    write(data / "kilo.db", built.database(built.opencode_tables(built.opencode_export(TEXTS))))
    write(data / "log/today.log", "hush")
    write(home / ".kilocode/cli/global/tasks/1/a.json", "{}")
    write(home / ".config/Code/User/globalStorage/kilocode.kilo-code/tasks/1/a.json", "{}")
    assert [each.tool for each in memory.survey(None).transcripts] == ["Kilo Code"] * 3
    assert memory.mine(data).wings == {"old-kiln": 4}
