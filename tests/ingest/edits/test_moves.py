import time
from functools import partial

import pytest

from eventlog import times
from mnemolog import InvalidInputError, NotFoundError
from tests.support.coding import Coding
from tests.support.queries import rows
from tests.support.transcripts import claude_session, write, write_jsonl
from tests.support.wings import ids, sizes


def places(memory, **options):
    return {(room.wing, room.room): room.chunks for room in memory.rooms(**options).rooms}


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


def readable(memory, wing):
    sql = "SELECT text FROM events WHERE text IS NOT NULL"
    return {text for (text,) in rows(memory.restricted(wing=wing), sql)}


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
