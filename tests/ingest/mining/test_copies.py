"""One session found in two places is stored once."""

import json

import pytest

from tests.support import histories as built
from tests.support.queries import rows
from tests.support.stores import mine_as_the_first_release
from tests.support.transcripts import Reading, claude_session, jsonl, write

TEXTS = ["Which cone do we fire to?", "Cone six.", "Why not hotter?", "It is enough."]
SESSION = "0b0e7a52-1111-4222-8333-444455556666"
WORK = {"session": SESSION, "work": True}


def stored(memory, where="kind = 'message'"):
    return sorted(row[0] for row in rows(memory, f"SELECT text FROM chunks WHERE {where}"))


def pairs():
    """The fuller record of each session, and the other."""
    return {
        "cursor": (
            built.database(built.cursor_tables(TEXTS, **WORK)),
            jsonl(built.cursor_transcript(TEXTS, **WORK)),
        ),
        "copilot": (
            jsonl(built.copilot_chat(TEXTS, **WORK)),
            jsonl(built.copilot_events(TEXTS, **WORK, vscodeVersion="1")[:-1]),
        ),
        "opencode": (
            built.database(built.opencode_tables(built.opencode_export(TEXTS, **WORK))),
            jsonl(built.opencode_export(TEXTS, **WORK)),
        ),
        "specstory": (
            jsonl(claude_session(TEXTS, session=SESSION)),
            built.specstory_copy(TEXTS, **WORK),
        ),
    }


@pytest.mark.parametrize("name", pairs())
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_in_either_order_the_fuller_record_stands(memory, tmp_path, name, order):
    paths = [write(tmp_path / str(n) / SESSION, pairs()[name][n]) for n in (0, 1)]
    reports = [memory.mine(paths[n]) for n in order]
    assert sorted(
        hit.text for hit in memory.recall(limit=50).results if hit.kind == "message"
    ) == sorted(TEXTS)
    assert memory.status().chunks == len(Reading(paths[0]).messages)
    assert (reports[1].added if order == (0, 1) else 0, reports[1].problems) == (0, [])


def test_a_copy_adds_the_turns_that_its_original_lacks_and_lies_in_a_project(memory, tmp_path):
    write(tmp_path / "kiln/Makefile", "")
    for name in ("a.md", "a-with-a-title.md"):
        write(tmp_path / "kiln/.specstory/history" / name, built.specstory_copy(TEXTS))
    original = write(tmp_path / "s.jsonl", jsonl(claude_session(TEXTS[:2], session="s")))
    report = memory.mine(original, tmp_path / "kiln")
    assert (report.added, report.retired, report.ignored["copy of a stored conversation"]) == (
        4,
        0,
        4,
    )
    assert stored(memory, "true") == sorted(TEXTS)


def test_what_a_fallback_misread_gives_way_and_what_was_erased_stays_out(
    memory, tmp_path, monkeypatch
):
    path = write(tmp_path / "task.json", json.dumps(built.cline_task(TEXTS, work=True)))
    mine_as_the_first_release(memory, path, monkeypatch)
    assert any(built.ERROR in text for text in stored(memory, "role = 'user'"))
    memory.erase(memory.search("hotter").results[0].id)
    memory.mine(path)
    assert stored(memory) == sorted(set(TEXTS) - {"Why not hotter?"})


def stored_as_a_file(memory, tmp_path):
    """As the first release stored a history that lies in a project."""
    write(tmp_path / "kiln/Makefile", "all:")
    texts = [*TEXTS[:3], "So much clay. " * 100, "The gate code is heron-5521."]
    path = write(tmp_path / "kiln/.specstory/history/s.md", built.specstory_copy(texts))
    memory.mine(tmp_path / "kiln", mode="projects")
    return path


@pytest.mark.parametrize("named", [True, False])
def test_a_history_that_was_a_project_file_gives_way_to_its_messages(memory, tmp_path, named):
    path = stored_as_a_file(memory, tmp_path)
    memory.mine(path if named else tmp_path / "kiln")
    assert (stored(memory, "kind = 'file'"), len(stored(memory, "role = 'user'"))) == (["all:"], 3)
    memory.erase(text="heron-5521")
    path.write_text(path.read_text() + "_**Agent**_\n\nNoted.\n")
    memory.mine(path if named else tmp_path / "kiln")
    assert stored(memory, "text = 'Noted.' OR text LIKE '%heron%'") == ["Noted."]


@pytest.mark.parametrize("mode", ["auto", "convos"])
@pytest.mark.parametrize("removal", ["text", "source", "forget"])
def test_what_was_removed_from_a_project_file_does_not_return_as_messages(
    memory, tmp_path, removal, mode
):
    path = stored_as_a_file(memory, tmp_path)
    if removal == "forget":
        memory.forget(memory.search("heron").results[0].id)
    else:
        memory.erase(**{"text": "heron-5521"} if removal == "text" else {"source": path})
    before = stored(memory, "true")
    for mined in (path, tmp_path / "kiln"):
        report = memory.mine(mined, mode=mode)
        assert stored(memory, "true") == before
        assert "project file" in str((report.notices, report.problems))
    assert not any("heron" in text for text in before)


@pytest.mark.parametrize(("removal", "title"), [("text", ""), ("text", "heron-5521"), ("file", "")])
def test_nor_what_was_removed_from_the_file_of_one_of_its_turns(memory, tmp_path, removal, title):
    export = built.opencode_export(["The pin is heron-5521.", "Noted."], title=title)
    memory.mine(built.opencode_folders(tmp_path / "opencode", export), mode="projects")
    [part] = (path for path in tmp_path.glob("opencode/**/*.json") if "The pin" in path.read_text())
    memory.erase(**{"text": "heron-5521"} if removal == "text" else {"source": part})
    before = stored(memory, "true")
    for _ in range(2):
        report = memory.mine(tmp_path / "opencode")
        assert (stored(memory, "true"), "heron" in str(before)) == (before, False)
        assert "its turns stay project files" in str(report.problems)


def test_a_refresh_keeps_such_a_file_and_a_new_history_in_its_place_is_read(memory, tmp_path):
    path = stored_as_a_file(memory, tmp_path)
    memory.erase(text="Why not hotter?")
    write(tmp_path / "kiln/Makefile", "all: pots")
    memory.mine(tmp_path / "kiln")
    path.write_text(path.read_text() + "_**Agent**_\n\nNoted.\n")
    memory.refresh(tmp_path / "kiln")
    assert len(stored(memory, "kind = 'file' AND text LIKE '%Noted.%'")) == 1
    path.write_text(built.specstory_copy(["Afresh"], session="t"))
    memory.mine(tmp_path / "kiln")
    assert stored(memory, "true") == ["Afresh", "all: pots"]


def test_naming_a_document_with_turns_does_not_end_it_as_a_file(memory, tmp_path):
    write(tmp_path / "kiln/Makefile", "all:")
    path = write(tmp_path / "kiln/p.md", "User: Which cone?\n\nAssistant: Six.\n")
    memory.mine(tmp_path / "kiln")
    assert memory.mine(path).retired == 0


def test_only_the_calls_of_an_erased_reply_stay_out_of_a_new_reading(memory, tmp_path, monkeypatch):
    call = "Saving.\n[Tool call] Write\n  path: /home/ada/kiln/notes/glazes.md\n  contents: {}"
    texts = ["One", "```bash\ncd\n```\n" + call.format("pin 552199"), "Two", call.format("tenmoku")]
    path = write(tmp_path / "s.txt", built.cursor_text(texts))
    mine_as_the_first_release(memory, path, monkeypatch)
    memory.erase(text="552199")
    memory.mine(write(path, built.cursor_text([*texts, "Three", "Later:\n```bash\nls\n```"])))
    [kept] = stored(memory, "kind = 'tool_call'")
    assert (kept[-7:], stored(memory, "text LIKE '%552199%'")) == ("tenmoku", [])
    assert stored(memory, "text LIKE 'Later%'")


def test_so_does_an_argument_that_was_erased_as_xml(memory, tmp_path, monkeypatch):
    call = "Hm.\n<execute_command>\n<command>login 552199</command>\n</execute_command>"
    path = write(tmp_path / "task.json", json.dumps(built.cline_task(["Log in", call])))
    mine_as_the_first_release(memory, path, monkeypatch)
    memory.erase(text="552199")
    assert memory.mine(path).ignored["erased, forgotten or edited before"]
    assert stored(memory, "true") == ["Log in"]


def test_and_one_that_is_short_without_its_name(memory, tmp_path, monkeypatch):
    path = write(tmp_path / "s.txt", built.cursor_text(["Pay", "Ok.\n[Tool call] Pay\n  cvv: 731"]))
    mine_as_the_first_release(memory, path, monkeypatch)
    memory.erase(text="cvv: 731")
    memory.mine(path)
    assert stored(memory, "text LIKE '%731%'") == []


def test_a_later_turn_may_repeat_a_forgotten_one_without_its_return(memory, tmp_path, monkeypatch):
    call = "\n[Tool call] Shell\n  command: cat results.txt"
    texts = ["Go", f"The glaze has lead.{call}"]
    path = write(tmp_path / "s.txt", built.cursor_text(texts))
    mine_as_the_first_release(memory, path, monkeypatch)
    memory.forget(memory.search("lead", mode="keyword").results[0].id)
    later = ["You said:\nThe glaze has lead.", f"Again.{call}"]
    memory.mine(write(path, built.cursor_text(texts + later)))
    assert stored(memory, "kind = 'message'") == sorted(["Go", later[0], "Again."])
    assert memory.sql("SELECT position FROM chunks WHERE kind = 'tool_call'").rows == [[6]]
