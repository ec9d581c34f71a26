"""The sessions of Cline's CLI."""

import json
import shutil

import pytest

from tests.support import histories as built
from tests.support.histories import DIALOGUE, FOLDER, TEXTS, millis, text_block
from tests.support.queries import rows
from tests.support.stores import files_holding
from tests.support.transcripts import Reading, labelled, of_kind, write

SPEECH = "SELECT conversation, text FROM chunks WHERE kind = 'message' ORDER BY ALL"
FIRST, SECOND, THIRD = (f"{millis(n)}_k" for n in (0, 2, 4))


def turns(texts):
    [session] = built.cline_session(texts)
    for n, message in enumerate(session["messages"]):
        message |= {"id": f"m{n}"} | ({"metrics": {"inputTokens": 10}} if n % 2 else {})
    return session["messages"]


def save(folder, id, messages, **manifest):
    session = {"version": 1, "agent": "lead", "sessionId": id, "messages": messages}
    write(folder / f"sessions/{id}/{id}.json", json.dumps({"cwd": FOLDER} | manifest))
    return write(folder / f"sessions/{id}/{id}.messages.json", json.dumps(session))


@pytest.fixture
def used(tmp_path):
    def use(tool, arguments, content):
        call = {"type": "tool_use", "id": "a", "name": tool, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": "a", "content": content}
        messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        return Reading(save(tmp_path, "s", messages))

    return use


FINE = {"query": "ls", "result": "pots", "success": True}


@pytest.mark.parametrize(
    ("results", "outcomes"),
    [
        ([FINE], [(False, 0)]),
        ([FINE, FINE | {"success": False, "error": "Command exited with code 3"}], [(True, 3)]),
        ([{"result": "", "success": False, "error": "It timed out"}], [(True, None)]),
        ([FINE | {"result": '{"status": "error"}'}], [(False, 0)]),
        ([FINE | {"result": "The user chose to proceed while it runs."}], []),
    ],
)
def test_a_call_fails_if_any_of_its_commands_does(used, results, outcomes):
    reading = used("run_commands", {"commands": ["ls"]}, results)
    assert [(each.failed, each.exit_code) for each in reading.outcomes] == outcomes


@pytest.mark.parametrize(
    ("arguments", "command"),
    [
        ({"commands": ["ls -a", {"command": "cat", "args": ["a b"]}]}, "ls -a\ncat 'a b'"),
        ({"commands": "ls -a"}, "ls -a"),
        ({"cmd": "ls -a"}, "ls -a"),
        (["ls -a"], "ls -a"),
    ],
)
def test_commands_come_in_several_shapes(used, arguments, command):
    assert used("run_commands", arguments, [FINE]).messages[0].details.command == command


def test_an_edits_result_is_json_in_a_text(used):
    result = {"query": "edit:a", "result": "", "error": "Not\nfound", "success": False}
    reading = used("editor", {"path": "a"}, json.dumps(result))
    assert (of_kind(reading, "tool_result"), reading.outcomes[0].failed) == (["Not\nfound"], True)


@pytest.mark.parametrize(
    ("answer", "said"), [("Gas.", [("user", "Gas.")]), ("[User dismissed the question]", [])]
)
def test_an_answer_is_the_users(used, answer, said):
    assert used("ask_question", {"question": "Gas?"}, answer).said == said


def test_what_is_submitted_is_the_last_reply(used):
    reading = used("submit_and_exit", {"summary": "Fired."}, "Recorded: Fired.")
    assert reading.labelled == reading.said == [("assistant", "Fired.")]


def test_what_cline_writes_is_not_the_users(tmp_path):
    switched = '<user_input mode="act"><mode_notice>To act.</mode_notice>\nWhy?</user_input>'
    texts = ("[SYSTEM] Go on.", "Detected 3 consecutive identical calls", switched, "It broke.")
    messages = [{"role": "user", "content": [text_block(text)]} for text in texts]
    messages[3]["metadata"] = {"displayRole": "system"}
    reading = Reading(save(tmp_path, "s", messages))
    assert (reading.said, labelled(reading)) == ([("user", "Why?")], [("host", "It broke.")])


def test_a_subagent_joins_its_session_with_its_folder_and_branch(memory, tmp_path):
    path = save(tmp_path, FIRST, turns(TEXTS[:2]), metadata={"git": {"branch": "glaze"}})
    child = {"agent": "subagent", "sessionId": f"{FIRST}__a", "messages": turns(TEXTS[2:])}
    write(path.with_name("a.messages.json"), json.dumps(child))
    memory.mine(path.parent)
    assert rows(memory, "SELECT wing, branch FROM conversations") == [["old-kiln", "glaze"]]
    assert rows(memory, "SELECT conversation, count(*) FROM usage GROUP BY 1") == [[FIRST, 2]]


def test_copied_turns_and_their_tokens_are_stored_once(memory, tmp_path):
    texts = [*TEXTS, TEXTS[2], "Because."]
    for id, length in ((FIRST, 2), (SECOND, 4), (THIRD, 6)):
        save(tmp_path, id, turns(texts[:length]))
    memory.mine(tmp_path / "sessions")
    owners = (FIRST, FIRST, SECOND, SECOND, THIRD, THIRD)
    assert rows(memory, SPEECH) == sorted(map(list, zip(owners, texts, strict=True)))
    assert rows(memory, "SELECT sum(input_tokens) FROM usage") == [[30]]


@pytest.mark.parametrize("is_mined_before", [False, True])
def test_a_fork_brings_nothing_erased_back_once_alone(memory, tmp_path, is_mined_before):
    original = save(tmp_path, FIRST, turns(["heron", "egret"]))
    fork = save(tmp_path, SECOND, turns(["heron", "egret", *TEXTS[2:]]))
    memory.mine(original, *[fork] * is_mined_before)
    memory.erase(conversation=FIRST)
    shutil.rmtree(original.parent)
    memory.mine(write(fork, fork.read_text() + "\n"))
    assert (len(rows(memory, SPEECH)), files_holding(memory.path, "heron")) == (2, [])


def test_a_fork_with_no_turn_of_its_own_is_no_conversation(memory, tmp_path):
    for id in (FIRST, SECOND):
        memory.mine(save(tmp_path, id, turns(TEXTS[:2]), metadata={"title": "Cones"}))
    assert rows(memory, "SELECT DISTINCT conversation FROM chunks") == [[FIRST]]


def test_a_user_may_quote_a_reminder(tmp_path):
    asked = "[SYSTEM] disk full, says the log. Why?"
    texts = [f"<user_input>{text}</user_input>" for text in (asked, "[TASK RESUMPTION] Go on.")]
    messages = [{"role": "user", "content": [text_block(text)]} for text in texts]
    assert Reading(save(tmp_path, "s", messages)).said == [("user", asked)]


def test_a_log_with_one_of_a_compactions_keys_keeps_its_speech(read):
    messages = [{"role": role, "content": text} for role, text in DIALOGUE]
    assert read({"source_message_count": 4, "messages": messages}).said == DIALOGUE


def test_a_compaction_adds_only_its_summary(memory, tmp_path):
    summary = {"role": "user", "content": "So far: cones", "metadata": {"summary": "Cones."}}
    for id in (FIRST, SECOND):
        path = save(tmp_path, id, turns(TEXTS[:2]))
        kept = {"conversation_id": id, "source_message_count": 2}
        kept["messages"] = [summary, *turns(TEXTS[:2])]
        write(path.with_name(f"{id}.compaction.json"), json.dumps(kept))
    memory.mine(tmp_path / "sessions")
    assert rows(memory, "SELECT kind, text FROM chunks ORDER BY ALL") == [
        ["message", TEXTS[1]],
        ["message", TEXTS[0]],
        ["summary", "Cones."],
    ]


def test_a_resumed_task_keeps_its_turns_and_leaves_their_tokens_to_its_own_file(memory, tmp_path):
    messages = turns(TEXTS)
    for message in messages[:2]:
        del message["ts"]
    messages.insert(2, {"role": "user", "content": "Warning: this is a legacy conversation."})
    path = save(tmp_path, "1", messages)
    assert Reading(path).said == DIALOGUE
    memory.mine(path)
    assert rows(memory, "SELECT sum(input_tokens) FROM usage") == [[10]]


def test_turns_that_cline_dates_at_a_later_run_stay_the_same_turns(memory, tmp_path):
    warning = {"role": "user", "content": "Warning: this is a legacy conversation."}
    dated = turns(["heron", "Noted.", "egret"])
    undated = [{"role": each["role"], "content": each["content"]} for each in dated]
    memory.mine(save(tmp_path, "1", [*undated[:2], warning, undated[2] | {"id": "m2"}]))
    for word in ("heron", "egret"):
        memory.erase(text=word)
    memory.mine(save(tmp_path, "1", [*dated[:2], warning | {"ts": millis(1)}, dated[2]]))
    assert rows(memory, SPEECH) == [["1", "Noted."]]
