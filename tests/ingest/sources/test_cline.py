"""The tasks of Cline and Roo Code."""

import json

import pytest

from tests.support import histories as built
from tests.support.histories import (
    DIALOGUE,
    EDITED,
    FOLDER,
    TEXTS,
    millis,
    text_block,
)
from tests.support.queries import rows
from tests.support.stores import files_holding, mine_as_the_first_release
from tests.support.transcripts import Reading, labelled, micros, of_kind, write

PUSH = "<execute_command>\n<command>git push</command>\n</execute_command>"
STATE = "<environment_details>\n</environment_details>"
CALLS = "SELECT command, exit_code, text FROM tool_calls t JOIN chunks c ON c.id = t.result"


class RooTask:
    """Both of its files, as Roo Code wrote them in the spring of 2025."""

    def __init__(self, folder):
        self.path = folder / "x.roo-cline/tasks/t/api_conversation_history.json"
        self.history, self.screen, self._minute = [], [], 0
        self.show("text", "Ship it.")
        self.send("<task>\nShip it.\n</task>")

    def show(self, kind, text):
        self.screen.append({"ts": self._now(), "say": kind, "text": text})

    def send(self, *texts):
        request = {"request": "\n\n".join([*texts, STATE]), "tokensIn": 10, "tokensOut": 1}
        self.show("api_req_started", json.dumps(request))
        self.add("user", *texts, STATE)

    def push(self, output):
        self.show("command", "git push")
        self.add("assistant", PUSH)
        self.send("[execute_command for 'git push'] Result:", output)
        return self

    def finish(self, result, feedback):
        self.show("completion_result", result)
        self.add(
            "assistant",
            f"<attempt_completion>\n<result>\n{result}\n</result>\n</attempt_completion>",
        )
        self.show("user_feedback", feedback)
        self.send("[attempt_completion] Result:", f"<feedback>\n{feedback}\n</feedback>")
        return self

    def write(self, *, cut=0):
        write(self.path.with_name("ui_messages.json"), json.dumps(self.screen))
        return write(self.path, json.dumps(self.history[:1] + self.history[1 + cut :]))

    def add(self, role, *texts):
        self.history.append({"role": role, "content": [*map(text_block, texts)], "ts": self._now()})

    def _now(self):
        self._minute += 1
        return millis(self._minute)


@pytest.fixture
def task(tmp_path):
    task = RooTask(tmp_path).push("Exit code: 1\nheron-1").finish("It was refused.", "Use force.")
    return task.push("Exit code: 0\nheron-2").push("Exit code: 0\nheron-3")


def stored(memory):
    return [
        rows(memory, "SELECT speaker, text FROM chunks WHERE kind = 'message' ORDER BY position"),
        rows(memory, f"{CALLS} ORDER BY text"),
        rows(memory, "SELECT count(*), sum(input_tokens) FROM usage"),
    ]


WHOLE = [
    [["user", "Ship it."], ["assistant", "It was refused."], ["user", "Use force."]],
    [["git push", code, f"Exit code: {code}\nheron-{n}"] for n, code in ((2, 0), (3, 0), (1, 1))],
    [[5, 50]],
]


@pytest.mark.parametrize("cut", [0, 2, 3, 6])
def test_turns_that_roo_cut_out_are_taken_from_its_screen(memory, task, cut):
    memory.mine(task.write(cut=cut))
    assert stored(memory) == WHOLE


@pytest.mark.parametrize("length", [1, 3, 5, 9])
def test_those_stored_before_the_cut_are_not_stored_again(memory, task, length):
    history, screen = task.history, task.screen
    task.history = history[:length]
    task.screen = [each for each in screen if each["ts"] < task.history[-1]["ts"]]
    memory.mine(task.write())
    task.history, task.screen = history, screen
    for cut in (4, 6):
        memory.mine(task.write(cut=cut))
        assert stored(memory) == WHOLE


@pytest.mark.parametrize(
    "erased", [{"text": "heron-1"}, {"text": "heron-3"}, {"conversation": "t"}]
)
@pytest.mark.parametrize("cut", [6, 8])
def test_a_cut_brings_nothing_erased_back(memory, task, erased, cut):
    memory.mine(task.write())
    memory.erase(**erased)
    before = stored(memory)
    task.show("text", "Pushed.")
    task.add("assistant", " ")
    memory.mine(task.write(cut=cut))
    assert stored(memory)[:2] == before[:2]
    assert files_holding(memory.path, erased.get("text", "heron")) == []


@pytest.mark.parametrize("cut_before", [0, 6])
def test_nor_what_was_erased_in_the_first_release(memory, task, monkeypatch, cut_before):
    mine_as_the_first_release(memory, task.write(cut=cut_before), monkeypatch)
    memory.erase(**({"source": str(task.path)} if cut_before else {"text": "heron-1"}))
    memory.mine(task.write(cut=6))
    assert files_holding(memory.path, "heron-1") == []


def test_nor_what_was_forgotten_there(memory, task, monkeypatch):
    mine_as_the_first_release(memory, task.write(), monkeypatch)
    memory.forget(*rows(memory, "SELECT id FROM chunks WHERE text LIKE '%heron-1%'")[0])
    memory.mine(task.write(cut=6))
    assert rows(memory, "SELECT id FROM chunks WHERE text LIKE '%heron-1%'") == []


def test_nor_what_was_erased_before_the_mine_was_undone(memory, task):
    mined = memory.mine(task.write())
    memory.erase(text="heron-1")
    memory.undo(mined.operation)
    memory.mine(task.write(cut=6))
    assert files_holding(memory.path, "heron-1") == []


@pytest.mark.parametrize("is_undone", [False, True])
def test_an_earlier_reading_keeps_no_cut_turn_out(memory, task, monkeypatch, is_undone):
    if is_undone:
        memory.undo(memory.mine(task.write(cut=6)).operation)
    else:
        mine_as_the_first_release(memory, task.write(cut=6), monkeypatch)
    memory.mine(task.write(cut=6))
    assert stored(memory) == WHOLE


def test_a_subtasks_prompt_is_an_agents_even_if_that_is_known_only_later(tmp_path):
    task = RooTask(tmp_path)
    [early] = Reading(task.write()).messages
    task.show("tool", json.dumps({"tool": "finishTask"}))
    [late] = Reading(task.write()).messages
    assert (early.speaker, late.speaker, late.id) == ("user", "agent", early.id)


def test_a_notice_after_a_reply_is_not_the_models(read):
    reply = {"role": "assistant", "content": "Cone\n\n[Response interrupted by user]"}
    assert read(json.dumps([built.cline_task(TEXTS)[0], reply])).said[1] == ("assistant", "Cone")


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("<error_details>\nDiff 1 failed for file: a", True),
        ("<file><path>a</path><error>Error reading file: File not found</error></file>", True),
        ("<file><path>a</path>\n<content>\n<error>x</error>", False),
    ],
)
def test_roo_words_a_failure_in_several_ways(tmp_path, output, failed):
    [outcome] = Reading(RooTask(tmp_path).push(output).write()).outcomes
    assert outcome.failed is failed


def test_what_the_user_adds_to_an_approval_is_the_users(tmp_path):
    lead = "The user approved this operation and provided the following context:"
    task = RooTask(tmp_path).push(f"{lead}\n<feedback>\nTo main.\n</feedback>")
    assert Reading(task.write()).said[-1] == ("user", "To main.")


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


def test_kilo_puts_the_editors_state_and_a_new_prompt_inside_a_result(read):
    call = {"type": "tool_use", "id": "a", "name": "read_file", "input": {"path": "a"}}
    resumed = "\n\nNew instructions for task continuation:\n<user_message>\nWhy?\n</user_message>"
    state = "<environment_details>\n<model>other</model>\n</environment_details>"
    blocks = [*map(text_block, ("cone = 6", resumed, state))]
    result = {"type": "tool_result", "tool_use_id": "a", "content": blocks}
    task = [
        built.cline_task(TEXTS)[0],
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": TEXTS[3]},
    ]
    reading = read(json.dumps(task))
    assert reading.said == [DIALOGUE[0], *DIALOGUE[2:]]
    assert of_kind(reading, "tool_result") == ["cone = 6"]
    assert reading.speech[-1].details.model == "other"
