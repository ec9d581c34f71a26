"""The wing that newly mined text goes to, above all the later turns of a conversation."""

import pytest

from ingest.mining.router import OPENING_RECORDS
from tests.support.coding import Coding
from tests.support.queries import rows
from tests.support.transcripts import claude_session, write, write_jsonl
from tests.support.wings import export, ids, sizes

UUID = "6f1c2a90-4b7e-4c1d-9a35-0e8d7b6c5f42"


def test_keywords_route_conversations_that_name_no_project(memory, store, tmp_path):
    write(store / "config.toml", '[wings]\ngarden = ["compost", "raised bed"]\nboat = ["keel"]')
    chats = {"a": ["Where does the Compost go?", "In the raised beds."], "b": ["Hello there"]}
    named = write_jsonl(tmp_path / "s.jsonl", claude_session(["compost", "yes", "keel"]))
    memory.mine(export(tmp_path, **chats), named)
    assert sizes(memory) == {"garden": 2, "chatgpt": 1, "kiln": 3}
    chats["b"] += ["About the keel"]
    memory.mine(export(tmp_path, **chats, c=["The keel leaks"]))
    assert sizes(memory) == {"garden": 2, "chatgpt": 2, "kiln": 3, "boat": 1}
    memory.mine(export(tmp_path, d=["More compost"]), wing="chosen")
    assert sizes(memory)["chosen"] == 1


def test_a_moved_conversation_grows_in_its_new_wing(memory, tmp_path):
    memory.mine(export(tmp_path, a=["one", "two"], b=["other"]))
    assert memory.move(conversation="a", wing="boat").moved == 2
    path = export(tmp_path, a=["one", "two", "three"], b=["other", "more"])
    memory.mine(path)
    assert sizes(memory) == {"boat": 3, "chatgpt": 2}
    assert memory.move(source=str(path), from_wing="chatgpt", room="misc").moved == 2


@pytest.mark.parametrize("whole_to", [None, "boat"])
@pytest.mark.parametrize("alone", [0, -1])
def test_a_message_moved_alone_takes_no_later_turn_along(memory, tmp_path, whole_to, alone):
    session = Coding("s").ask("One.").reply("Two.")
    memory.mine(session.write(tmp_path), export(tmp_path, a=["One.", "Two."]))
    for name in ("s", "a"):
        if whole_to:
            memory.move(conversation=name, wing=whole_to)
        sql = f"SELECT id FROM chunks WHERE conversation = '{name}' ORDER BY position"
        memory.move(*rows(memory, sql)[alone], wing="team")
    memory.mine(session.ask("Three.").write(tmp_path), export(tmp_path, a=["One.", "Two.", "3"]))
    assert sizes(memory) == {"team": 2} | ({"boat": 4} if whole_to else {"kiln": 2, "chatgpt": 2})


@pytest.mark.parametrize(
    ("then", "wing"),
    [
        (lambda memory, _: memory.rename_wing("kiln", "oven"), "oven"),
        (lambda memory, rest: memory.move(rest, room="misc"), "kiln"),
        (lambda memory, rest: memory.forget(rest), "kiln"),
        (lambda memory, rest: (memory.forget(rest), memory.rename_wing("team", "crew")), "kiln"),
        (lambda memory, rest: memory.move(rest, wing="shop"), "kiln"),
        (lambda memory, rest: memory.move(rest, wing="team"), "team"),
        (lambda memory, _: memory.move(conversation="s", wing="team"), "team"),
    ],
)
def test_nor_whatever_happens_to_the_rest(memory, tmp_path, then, wing):
    session = Coding("s").ask("One.").reply("Two.")
    memory.mine(session.write(tmp_path))
    first, rest = ids(memory)
    memory.move(first, wing="team")
    then(memory, rest)
    assert memory.mine(session.ask("Three.").write(tmp_path)).wings == {wing: 1}


def test_a_move_does_not_reach_what_is_mined_anew_after_an_undo(memory, tmp_path):
    memory.add("Stays.", wing="kiln")
    memory.undo(memory.mine(path := Coding("s").ask("Mine.").write(tmp_path)).operation)
    memory.move(from_wing="kiln", wing="team")
    memory.mine(path, wing="private")
    assert sizes(memory) == {"team": 1, "private": 1}


@pytest.mark.parametrize("wing", [None, "private"])
def test_the_report_says_where_an_earlier_move_puts_what_is_mined_anew(memory, tmp_path, wing):
    paths = Coding("s").ask("Mine.").write(tmp_path), write(tmp_path / "kiln/a.md", "text").parent
    mined = memory.mine(*paths)
    memory.move(from_wing="kiln", wing="team")
    memory.undo(mined.operation)
    report = memory.mine(*paths, wing=wing, embed=False)
    assert report.wings == sizes(memory) == {"team": 2}
    said = ["stays where it is (2 messages or files in 'team')" in each for each in report.notices]
    assert said == ([True] if wing else [])


def chat(tmp_path, turns):
    """ChatGPT's, which names no folder."""
    return export(tmp_path, **{UUID: [f"Turn {number}." for number in range(turns)]})


def test_a_conversation_without_a_folder_grows_where_it_was_mined(memory, tmp_path):
    memory.mine(chat(tmp_path, 2), wing="private")
    memory.move(ids(memory)[0], wing="team")
    assert memory.mine(chat(tmp_path, 3)).wings == {"private": 1}


def test_it_does_not_go_back_to_a_wing_that_it_has_left(memory, tmp_path):
    memory.mine(chat(tmp_path, 1), wing="team")
    memory.mine(chat(tmp_path, 2), wing="private")
    assert memory.mine(chat(tmp_path, 3)).wings == {"chatgpt": 1}


def test_it_keeps_its_new_wing_when_the_moved_turns_are_forgotten(memory, tmp_path):
    memory.mine(chat(tmp_path, 1))
    [moved] = ids(memory)
    memory.move(conversation=UUID, wing="private")
    memory.mine(chat(tmp_path, 2))
    memory.forget(moved)
    assert memory.mine(chat(tmp_path, 3)).wings == {"private": 1}


def test_a_turn_that_comes_to_name_a_folder_goes_to_its_wing(memory, tmp_path):
    session = Coding(UUID, cwd="/")
    for _ in range(OPENING_RECORDS):
        session.ask("Anything.")
    memory.mine(session.write(tmp_path), wing="team")
    session.cwd = "/home/ada/diary"
    assert memory.mine(session.ask("Dear diary.").write(tmp_path)).wings == {"diary": 1}


def test_a_namesake_does_not_follow_it(memory, tmp_path):
    memory.mine(export(tmp_path / "work", a=["Hi.", "The roadmap."]), wing="team")
    report = memory.mine(export(tmp_path / "home", a=["Hi.", "The roadmap.", "My diagnosis."]))
    assert report.wings == {"chatgpt": 1}


def test_one_with_a_common_name_still_follows_a_rename(memory, tmp_path):
    memory.mine(export(tmp_path, a=["one"]), wing="acme")
    memory.rename_wing("acme", "private")
    assert memory.mine(export(tmp_path, a=["one", "two"])).wings == {"private": 1}


def test_a_conversation_that_is_gathered_in_its_first_wing_grows_there(memory, tmp_path):
    session = Coding("s").ask("One.")
    session.cwd = "/home/ada/depot"
    memory.mine(session.reply("Two.").write(tmp_path))
    assert memory.move(conversation="s", wing="kiln").moved == 1
    for turn in ("Three.", "Four."):
        assert memory.mine(session.ask(turn).write(tmp_path)).wings == {"kiln": 1}


def test_a_rename_takes_no_turn_of_another_folder_along(memory, tmp_path):
    session = Coding("s").ask("One.")
    memory.mine(session.write(tmp_path))
    memory.rename_wing("kiln", "oven")
    session.reply("Two.").cwd = "/home/ada/depot"
    assert memory.mine(session.ask("Three.").write(tmp_path)).wings == {"oven": 1, "depot": 1}


def test_a_conversation_keeps_its_new_wing_when_all_of_it_is_forgotten(memory, tmp_path):
    session = Coding("s").ask("One.")
    memory.mine(session.write(tmp_path))
    memory.move(conversation="s", wing="boat")
    memory.forget(*ids(memory))
    memory.mine(session.reply("Two.").write(tmp_path))
    assert sizes(memory) == {"boat": 1}


def test_a_project_stays_in_the_wing_it_was_given(memory, tmp_path):
    folder = write(tmp_path / "kiln/a.md", "one").parent
    memory.mine(folder, wing="oven")
    write(folder / "a.md", "two")
    write(folder / "b.md", "three")
    memory.mine(folder)
    assert sizes(memory) == {"oven": 2}
