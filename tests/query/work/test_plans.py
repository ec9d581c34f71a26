import pytest

from tests.support.coding import Coding
from tests.support.transcripts import iso
from tests.support.wake_ups import stopped


@pytest.mark.parametrize(
    ("files", "is_replied", "prompts", "is_left"),
    [
        ("aaaaa", True, 3, True),
        ("ab", False, 0, True),
        ("ab", False, 1, True),
        ("ab", True, 0, False),
        ("", True, 4, False),
    ],
)
def test_a_list_that_the_work_went_on_without_leaves_nothing_to_do(
    memory, tmp_path, files, is_replied, prompts, is_left
):
    steps = [{"content": step, "status": "pending"} for step in ("Lay bricks", "Hang the door")]
    session = Coding("s").ask("Build the kiln.").call("TodoWrite", {"todos": steps})
    for name in files:
        session.edit(f"{name}.py")
    session = session.reply("So far, so good.") if is_replied else session
    for number in range(prompts):
        session.ask(f"Why cone {number}?").reply("It melts.")
    memory.mine(session.write(tmp_path))
    assert bool(memory.conversations("s").left) == is_left


def test_a_later_list_replaces_one_that_another_tool_kept(memory, tmp_path):
    session = Coding("s").ask("Build the kiln.")
    session.call("TaskCreate", {"subject": "Lay bricks"}, "Task #1 created")
    session.call("TodoWrite", {"todos": [{"content": "Hang the door", "status": "pending"}]})
    memory.mine(session.write(tmp_path))
    assert [step.text for step in memory.conversations("s").left] == ["Hang the door"]
    assert [step.text for step in memory.conversations("s", as_of=iso(2)).left] == ["Lay bricks"]


def test_a_checklist_that_rides_on_a_call_is_open_until_the_reply(memory, tmp_path):
    steps = "- [x] Dig the pit\n- [ ] Lay the bricks\n- [ ] Hang the door"
    session = Coding("s").ask("Build the kiln.")
    session.call("read_file", {"path": "pit.md", "task_progress": steps}).edit("wall.py")
    memory.mine(session.reply("The kiln is built.").write(tmp_path))
    assert "- Left to do: Lay the bricks; Hang the door" in stopped(memory, as_of=iso(4))
    assert "Left to do" not in memory.wake_up(wing="kiln").text
