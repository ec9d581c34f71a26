"""The other files of a history's folder, and where `init` looks for histories."""

import json

from ingest.mining import miner
from ingest.sources.layouts import UNREAD
from ingest.sources.locations import locations
from tests.support import histories as built
from tests.support.transcripts import jsonl, write

TEXTS = ["Which cone?", "Cone six."]


def reasons(report):
    return {problem.path.rpartition("/")[2]: problem.reason for problem in report.problems}


def test_opencodes_folders_grow_by_a_part_and_its_keys_stay_out(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(miner, "SETTLING_NANOSECONDS", 0)
    root = built.opencode_folders(tmp_path / "opencode", built.opencode_export(TEXTS))
    part = root / "storage/part/msg_s_1/0.json"
    write(root / "auth.json", '{"key": "hush"}')
    write(root / "log/today.log", "hush")
    report = memory.mine(root)
    assert report.added == 2
    assert set(reasons(report)) == {"auth.json", "today.log"}
    for number in range(20):
        write(root / f"snapshot/{number}", "hush")
    report = memory.mine(root)
    assert (len(report.problems), report.files.skipped) == (10, 22)
    assert "12 more files" in report.notices[0]
    write(part.with_name("2.json"), json.dumps(built.text_block("Or seven.")))
    assert memory.mine(root).added == 1
    assert "session; mine that" in reasons(memory.mine(part.parent))["0.json"]


def test_an_unknown_history_is_named_and_other_json_is_stored(memory, tmp_path):
    events = [{"kind": "user_turn", "body": "Hi"}, {"kind": "agent_turn", "body": "Hello"}]
    write(tmp_path / "all/a/log.jsonl", jsonl(events))
    write(tmp_path / "all/threads/1.json", '{"v": 3}')
    write(tmp_path / "all/store.db", built.database({"blobs": [{"id": 1}]}))
    write(tmp_path / "all/glazes.json", '{"tenmoku": "brown"}')
    report = memory.mine(tmp_path / "all")
    assert reasons(report) == dict.fromkeys(
        ("log.jsonl", "1.json", "store.db"), f"skipped: {UNREAD}"
    )
    assert report.added == 1
    assert memory.mine(tmp_path / "all", mode="projects").added == 2


def test_an_unknown_history_need_not_be_json(memory, tmp_path):
    write(tmp_path / "all/a.yaml", "- role: user\n  say: Hi\n- role: assistant\n  say: Hello\n")
    write(tmp_path / "all/b.xml", '<log><turn from="human">Hi</turn><turn from="bot"/></log>')
    write(tmp_path / "all/staff.yaml", "- name: Ada\n  role: user\n")
    report = memory.mine(tmp_path / "all")
    assert reasons(report) == dict.fromkeys(("a.yaml", "b.xml"), f"skipped: {UNREAD}")
    assert report.added == 1


def test_a_folders_name_does_not_make_a_history_of_a_persons_notes(memory, tmp_path):
    write(tmp_path / "sessions/monday.yaml", "wheel: two bowls\n")
    write(tmp_path / "sessions/tuesday.toml", 'kiln = "cone six"\n')
    write(tmp_path / "sessions/friday.xml", "<glaze>tenmoku</glaze>")
    report = memory.mine(tmp_path / "sessions")
    assert (report.added, report.problems) == (3, [])


def test_a_result_under_an_unknown_key_is_named(memory, tmp_path):
    result = {"type": "tool_result", "run": {"result": "The kiln is cold."}}
    turns = [{"role": "user", "content": "Is it on?"}, {"role": "user", "content": [result]}]
    report = memory.mine(write(tmp_path / "talk.jsonl", jsonl(turns)))
    assert report.unread == {"generic tool_result block": 1}


def test_a_history_that_git_ignores_is_pointed_out(memory, tmp_path):
    write(tmp_path / "kiln/.gitignore", ".aider*")
    write(tmp_path / "kiln/Makefile", "all:")
    history = write(tmp_path / "kiln/.aider.chat.history.md", built.aider_history(TEXTS))
    notice = memory.mine(tmp_path / "kiln").notices[0]
    assert notice.endswith(f"mine {history}")
    assert memory.mine(history).wings == {"kiln": 2}


def test_histories_are_found_in_their_usual_places(memory, home):
    code = ".config/Code/User"
    places = {
        "opencode": ".local/share/opencode/opencode.db",
        "Cursor": ".config/Cursor/User/globalStorage/state.vscdb",
        "Copilot Chat": f"{code}/workspaceStorage/ab/chatSessions/s.jsonl",
        "Roo Code": f"{code}/globalStorage/rooveterinaryinc.roo-cline/tasks/1/a.json",
        "Copilot CLI": ".copilot/session-state/s/events.jsonl",
        "Cline": ".cline/data/sessions/s/s.messages.json",
        "Pi": ".pi/agent/sessions/--kiln--/s.jsonl",
        "Continue": ".continue/sessions/s.json",
        "Aider": "kiln/.aider.chat.history.md",
        "SpecStory": "kiln/.specstory/history/s.md",
    }
    for path in (*places.values(), ".continue/sessions/sessions.json"):
        write(home / path, "{}")
    found = memory.survey(home / "kiln").transcripts
    assert {each.tool: each.files for each in found} == dict.fromkeys(places, 1)
    assert all(str(home / places[each.tool]).startswith(each.paths[0]) for each in found)


def test_editors_are_looked_for_where_macos_keeps_them(home, monkeypatch):
    from platformdirs.macos import MacOS

    monkeypatch.setattr("platformdirs.PlatformDirs", MacOS)
    assert home / "Library/Application Support/Cursor/User" in [each.root for each in locations()]
