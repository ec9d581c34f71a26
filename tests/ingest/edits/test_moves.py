import json
import time
from functools import partial

import pytest

from eventlog import times
from ingest.mining.router import OPENING_RECORDS
from mnemolog import InvalidInputError, NotFoundError
from tests.support.coding import Coding
from tests.support.queries import rows
from tests.support.transcripts import chatgpt_conversation, claude_session, write, write_jsonl

UUID = "6f1c2a90-4b7e-4c1d-9a35-0e8d7b6c5f42"


def sizes(memory, **options):
    return {wing.wing: wing.chunks for wing in memory.wings(**options).wings}


def places(memory, **options):
    return {(room.wing, room.room): room.chunks for room in memory.rooms(**options).rooms}


def export(path, **conversations):
    chats = [chatgpt_conversation(texts, session=name) for name, texts in conversations.items()]
    return write(path / "conversations.json", json.dumps(chats))


def test_labels_are_counted_and_filter_search(memory):
    decided = memory.add("We decided that Maria runs the launch of Project Orion.", at="2022").id
    liked = memory.add("I prefer a quiet launch, as David said.", wing="home", at="2024").id
    found = memory.taxonomy()
    assert found.halls == {"facts": 1, "preferences": 1}
    assert (found.people, found.projects) == ({"David": 1, "Maria": 1}, {"Orion": 1})
    assert memory.taxonomy(as_of="2023").people == {"Maria": 1}
    assert "did you mean 'home'" in memory.rooms("hmoe").notices[0]
    filters = [
        ("hall", "facts", decided),
        ("person", "david", liked),
        ("project", "orion", decided),
    ]
    for name, value, expected in filters:
        assert [hit.id for hit in memory.search("launch", **{name: value}).results] == [expected]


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


def test_changed_room_keywords_relabel_without_touching_the_log(memory, store):
    memory.add("The glaze cracked.")
    memory.add("The glaze held.", room="chosen")
    log = {path: path.read_bytes() for path in (store / "log").rglob("*.parquet")}
    with (store / "config.toml").open("a") as config:
        config.write('\n[rooms]\npottery = ["glaze"]\n')
    assert places(memory) == {("general", "pottery"): 1, ("general", "chosen"): 1}
    assert len(memory.search("glaze", room="pottery").results) == 1
    assert {path: path.read_bytes() for path in (store / "log").rglob("*.parquet")} == log


def test_a_move_holds_at_every_as_of_and_can_be_undone(memory):
    note = memory.add("The flue is blocked. " * 80, wing="kiln", room="fuel", at="2020")
    before = times.iso(times.now())
    assert memory.move(note.id, room="air", dry_run=True).operation is None
    moved = memory.move(f"{note.id}-1", wing="depot")
    assert places(memory, as_of="2021") == {("depot", "fuel"): note.chunks}
    assert sizes(memory, known_at=before) == {"kiln": note.chunks}
    assert memory.search("flue", wing="depot").results
    assert not memory.move(note.id, wing="depot").changed
    memory.undo(moved.operation)
    assert sizes(memory) == {"kiln": note.chunks}


def test_a_moved_conversation_grows_in_its_new_wing(memory, tmp_path):
    memory.mine(export(tmp_path, a=["one", "two"], b=["other"]))
    assert memory.move(conversation="a", wing="boat").moved == 2
    path = export(tmp_path, a=["one", "two", "three"], b=["other", "more"])
    memory.mine(path)
    assert sizes(memory) == {"boat": 3, "chatgpt": 2}
    assert memory.move(source=str(path), from_wing="chatgpt", room="misc").moved == 2


def ids(memory):
    return [key for (key,) in rows(memory, "SELECT id FROM chunks ORDER BY position")]


def readable(memory, wing):
    sql = "SELECT text FROM events WHERE text IS NOT NULL"
    return {text for (text,) in rows(memory.restricted(wing=wing), sql)}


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


def test_undoing_a_move_names_the_turns_that_stay(memory, tmp_path):
    session = Coding("s").ask("One.")
    memory.mine(session.write(tmp_path))
    assert memory.undo(memory.move(conversation="s", wing="boat").operation).notices == []
    moved = memory.move(conversation="s", wing="boat")
    memory.mine(session.reply("Two.").write(tmp_path))
    [notice] = memory.undo(moved.operation).notices
    memory.mine(session.ask("Three.").write(tmp_path))
    assert ("stay in boat, in s;" in notice, sizes(memory)) == (True, {"kiln": 2, "boat": 1})


@pytest.mark.parametrize("shown_in", ["kiln", "boat", "shop"])
def test_a_conversation_takes_what_is_hidden_from_any_wing(memory, tmp_path, shown_in):
    session = Coding("s").ask("Shown.").reply("Forgotten.")
    memory.mine(session.write(tmp_path))
    shown, forgotten = ids(memory)
    memory.forget(forgotten)
    memory.move(shown, wing=shown_in)
    assert memory.move(conversation="s", wing="boat").notices == []
    assert (readable(memory, "kiln"), len(readable(memory, "boat"))) == (set(), 2)
    assert not memory.move(conversation="s", wing="boat").changed


@pytest.mark.parametrize("by", ["conversation", "source", "from_wing"])
def test_what_is_out_of_sight_moves_along(memory, tmp_path, by):
    session = Coding("s").ask("Mend the door.").reply("Done.").ask("Sell it.").reply("Sold.")
    path = session.instead("Keep it.").write(tmp_path)
    memory.mine(path, Coding("t", cwd="/shop").ask("Till.").reply("Yes.").write(tmp_path))
    for words in ("mend", "till"):
        memory.forget(memory.search(words, mode="keyword").results[0].id)
    selection = {"conversation": "s", "source": str(path), "from_wing": "kiln"}
    texts = partial(readable, memory)
    assert memory.move(wing="boat", **{by: selection[by]}).moved == 2
    assert (texts("kiln"), len(texts("boat")), texts("shop")) == (set(), 5, {"Till.", "Yes."})
    assert not memory.move(conversation="s", wing="boat").changed


def test_another_wings_forgotten_file_of_that_name_stays(memory, tmp_path):
    for wing in ("kiln", "private"):
        memory.mine(write(tmp_path / wing / "a.md", f"About {wing}").parent)
    memory.forget(memory.search("private", wing="private").results[0].id)
    memory.move(source="a.md", wing="team")
    texts = memory.restricted(wing="team").sql("SELECT text FROM events WHERE text IS NOT NULL")
    assert texts.rows == [["About kiln"]]


def test_files_move_by_path_and_folder(memory, tmp_path):
    for name in ("kiln/a.md", "kiln/docs/b.md", "kiln/docs2/c.md", "depot/a.md"):
        write(tmp_path / name, f"text of {name}")
    memory.mine(tmp_path / "kiln", tmp_path / "depot")
    with pytest.raises(InvalidInputError, match="depot, kiln each have"):
        memory.move(source="a.md", room="x")
    assert memory.move(source=str(tmp_path / "depot/a.md"), room="x").moved == 1
    assert memory.move(source="docs/", wing="manual").moved == 1
    memory.mine(write(tmp_path / "kiln/docs/b.md", "changed"))
    assert sizes(memory) == {"kiln": 2, "manual": 1, "depot": 1}


def test_bad_moves_change_nothing(memory):
    own, other = (memory.add("text", wing=wing).id for wing in ("kiln", "depot"))
    kiln = memory.restricted(wing="kiln")
    for error, reason, call in [
        (InvalidInputError, "to move to", lambda: memory.move(own)),
        (InvalidInputError, "what to move", lambda: memory.move(wing="x")),
        (InvalidInputError, "blank", lambda: memory.move(wing="x", source="", from_wing="kiln")),
        (NotFoundError, "no memory", lambda: memory.move(own, "missing", wing="x")),
        (NotFoundError, "conversation 'c'", lambda: memory.move(conversation="c", wing="x")),
        (NotFoundError, "no memory", lambda: kiln.move(other, room="x")),
        (InvalidInputError, "only the wing", lambda: kiln.move(own, wing="depot")),
        (InvalidInputError, "every wing", lambda: kiln.rename_wing("kiln", "x")),
        (NotFoundError, "no wing 'x'", lambda: memory.rename_wing("x", "y")),
    ]:
        with pytest.raises(error, match=reason):
            call()
    assert kiln.move(from_room="general", room="x").moved == 1
    assert places(memory) == {("kiln", "x"): 1, ("depot", "general"): 1}


def facts(memory, wing):
    found = memory.restricted(wing=wing).kg_timeline("kiln").facts
    return [(f.object, f.valid_from, f.valid_to, f.sources, f.confidence) for f in found]


def test_everything_follows_a_rename_and_its_undo(memory, tmp_path):
    session = tmp_path / "s.jsonl"
    memory.mine(write_jsonl(session, claude_session(["one", "two"])))
    memory.mine(write(tmp_path / "kiln/a.md", "text").parent)
    tunnel = memory.tunnel_add("kiln", "fuel", "depot", "stock", valid_from="2022", label="coal")
    memory.kg_set("kiln", "fuel", "coal", valid_from="2020", wing="kiln", source="a memo")
    memory.kg_set("kiln", "fuel", "gas", valid_from="2024", wing="kiln", confidence=0.7)
    memory.undo(memory.kg_add("kiln", "fuel", "peat", wing="kiln").operation)
    memory.kg_add("kiln", "owner", "Birch", wing="depot")
    known = facts(memory, "kiln")

    renamed = memory.rename_wing("kiln", "oven")
    assert (renamed.moved, renamed.facts, renamed.tunnels, renamed.merged) == (3, 2, 1, False)
    assert (facts(memory, "kiln"), facts(memory, "oven"), len(known)) == ([], known, 2)
    (carried,) = memory.tunnels(every_interval=True).tunnels
    assert (carried.wing, carried.period, carried.label) == ("oven", "since 2022", "coal")
    assert carried.aliases == [tunnel.id]
    assert memory.restricted(wing="kiln").taxonomy().chunks == 0

    memory.undo(renamed.operation)
    assert (sizes(memory), facts(memory, "kiln"), facts(memory, "oven")) == ({"kiln": 3}, known, [])
    assert memory.tunnels().tunnels == tunnel.tunnels


def test_later_mining_follows_a_chain_of_renames(memory, tmp_path):
    def mine(name):
        memory.mine(write_jsonl(tmp_path / f"{name}.jsonl", claude_session([name], session=name)))

    mine("a")
    memory.rename_wing("kiln", "oven")
    memory.rename_wing("oven", "forge")
    memory.add("unrelated", wing="kiln")
    memory.rename_wing("kiln", "notes")
    mine("b")
    assert sizes(memory) == {"forge": 2, "notes": 1}
    memory.tunnel_add("forge", "general", "notes", "general")
    assert memory.rename_wing("notes", "forge").merged
    assert memory.tunnels().tunnels == []
    memory.rename_wing("forge", "kiln")
    mine("c")
    assert sizes(memory) == {"kiln": 4}


def test_mining_into_another_wing_says_what_stays(memory, tmp_path):
    folder = write(tmp_path / "kiln/a.md", "text").parent
    write_jsonl(folder / "s.jsonl", claude_session(["one", "two"]))
    time.sleep(0.05)  # older files are remembered as unchanged
    for wing in (None, "kiln"):
        assert memory.mine(folder, wing=wing, embed=False).notices == []
    for _ in range(2):
        (notice,) = memory.mine(folder, wing="oven", embed=False).notices
        assert "stays where it is (3 messages or files in 'kiln')" in notice
        assert "mnemolog move" in notice
    assert sizes(memory) == {"kiln": 3}


def test_a_project_stays_in_the_wing_it_was_given(memory, tmp_path):
    folder = write(tmp_path / "kiln/a.md", "one").parent
    memory.mine(folder, wing="oven")
    write(folder / "a.md", "two")
    write(folder / "b.md", "three")
    memory.mine(folder)
    assert sizes(memory) == {"oven": 2}


def test_unknown_json_is_stored_only_as_part_of_a_project(memory, tmp_path):
    unknown = '{"threads": [{"utterance": "teal valve"}]}'
    lone = write(tmp_path / "chats/a.json", unknown)
    report = memory.mine(lone)
    assert report.files.failed == 1
    assert "--mode projects" in report.problems[0].reason
    write_jsonl(tmp_path / "chats/z/s.jsonl", claude_session(["one"]))
    for _ in range(2):
        counts = memory.mine(lone.parent).files
        assert (counts.seen, counts.skipped) == (2, 1)
    assert memory.search("teal").results == []
    assert memory.mine(lone, mode="projects").added == 1
    assert memory.mine(write(tmp_path / "data/a.json", unknown).parent).added == 1
    write(tmp_path / "code/package.json", "{}")
    assert memory.mine(write(tmp_path / "code/deep/a.json", unknown)).added == 1


def test_the_commands(memory, mnemolog):
    note = memory.add("We decided that Maria uses OAuth.", wing="kiln")
    assert "moved 1 memory" in mnemolog("move", note.id, "--room", "door").stdout
    assert "renamed kiln to oven: 1 memory" in mnemolog("rename-wing", "kiln", "oven").stdout
    assert "door 1" in mnemolog("wings").stdout
    assert "facts 1" in mnemolog("rooms", "oven").stdout
    assert "Maria 1" in mnemolog("taxonomy").stdout
