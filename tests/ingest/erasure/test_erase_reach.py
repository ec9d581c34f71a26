"""Erasure beyond the log: imported copies, the hooks' files and servers that keep running."""

import os
from datetime import UTC, datetime
from itertools import count

import httpx2
import pytest

from ingest.erasure.late_text import ERASE_AGAIN
from mnemolog import Memory
from tests.support.coding import Coding
from tests.support.hosts import Host
from tests.support.palaces import drawer, write_palace
from tests.support.queries import rows
from tests.support.repositories import Repository
from tests.support.servers import server
from tests.support.stores import files_holding, found
from tests.support.transcripts import claude_session, epoch, write, write_jsonl
from tests.support.webserver import bearer, web_server

SECRET = "heron-5521"
TALK = [
    "What is the code for the gate of the yard?",
    f"We decided that the gate code is {SECRET}.",
    "And what colour did we paint the gate?",
    "The gate was painted green last spring.",
]


@pytest.mark.parametrize("suffix", ["", "\nA line that the transcript no longer has."])
@pytest.mark.parametrize("number", [0, 1], ids=["question", "answer"])
def test_an_imported_excerpt_goes_with_any_message_that_it_holds(memory, tmp_path, number, suffix):
    talk = write_jsonl(tmp_path / "session-1.jsonl", claude_session(TALK))
    mined = {"ingest_mode": "convos", "source_file": str(talk)}
    rows = {
        "first": drawer(f"> {TALK[0]}\n{TALK[1]}{suffix}", chunk_index=0, **mined),
        "second": drawer(f"> {TALK[2]}\n{TALK[3]}", chunk_index=1, **mined),
    }
    palace = write_palace(tmp_path / "palace", rows)
    memory.import_(palace)
    memory.mine(talk)
    [[key]] = memory.sql(f"SELECT key FROM events WHERE text = '{TALK[number]}'").rows

    assert [match.kind for match in memory.erase(key).matches] == ["message", "excerpt"]
    memory.import_(palace)
    assert files_holding(memory.path, TALK[number]) == []
    assert files_holding(memory.path, f"> {TALK[2]}")
    assert TALK[1 - number] in found(memory, "gate")


def test_an_imported_excerpt_goes_with_a_chunk_of_its_file(memory, tmp_path):
    file = write(tmp_path / "kiln" / "gate.md", TALK[1])
    rows = {
        "ours": drawer(TALK[1], source_file=str(file), source_mtime=1.7e9),
        "other": drawer(TALK[3], source_file=str(file.with_name("paint.md")), source_mtime=1.7e9),
    }
    memory.import_(write_palace(tmp_path / "palace", rows))
    memory.mine(file.parent)
    memory.erase(memory.search(SECRET, kind="file").results[0].id)
    assert files_holding(memory.path, SECRET) == []
    assert found(memory, "gate") == [TALK[3]]


def test_it_reaches_the_details_of_calls_and_commits(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2025-01-01", {f"{SECRET}/gate.py": ""})
    repository.commit("2025-01-02", {f"{SECRET}/gate.py": None})
    talk = Coding("talk").ask("Lock the gate.").run(f"lock {SECRET}").edit("gate.py")
    talk.cwd += f"/{SECRET}"  # which no text names
    talk.edit("gate.py")

    def mine():
        memory.mine(talk.write(tmp_path))
        memory.mine(repository.path, git_history=True)

    def answers():
        views = ("conversations", "tool_calls", "commits")
        found = [
            memory.stats(),
            memory.blame("gate.py"),
            *(rows(memory, f"FROM {v}") for v in views),
        ]
        return [SECRET in str(answer) for answer in found]

    mine()
    assert answers() == [True] * 5
    memory.erase(text=SECRET)
    mine()
    assert answers() == [False] * 5
    assert files_holding(memory.path, SECRET) == []
    assert [file.path for file in memory.blame("gate.py").files] == ["gate.py"]
    memory.erase(conversation="talk")
    assert rows(memory, "FROM usage") == memory.blame("gate.py").changes == []


def test_a_number_is_not_looked_for_in_token_counts(memory, tmp_path):
    talk = Coding("talk").ask("The PIN is 4821.").reply("Noted.", output=14821)
    memory.mine(talk.write(tmp_path))
    assert memory.erase(text="4821").erased == 1
    assert memory.stats().total.output_tokens == 14821


def test_hooks_neither_keep_nor_store_again_what_was_erased(memory, store, tmp_path):
    host, talk = Host(store), write_jsonl(tmp_path / "talk.jsonl", claude_session(TALK[:2]))
    host("session-end", talk, last_assistant_message=TALK[1])
    host.settle()
    memory.pin(memory.search(SECRET).results[0].id)
    assert SECRET in host("session-start")
    host.settle()
    assert files_holding(store / "hooks", SECRET)

    memory.erase(text=SECRET)
    assert files_holding(store, SECRET) == []
    host("session-end", write_jsonl(talk, claude_session(TALK)), last_assistant_message=TALK[1])
    host.settle()
    assert SECRET not in host("session-start")
    host.settle()
    assert TALK[3] in found(memory, "gate")
    assert files_holding(store, SECRET) == []


def test_a_mine_tells_of_text_that_an_erasure_came_too_early_for(memory, tmp_path):
    def mined(texts, session, **fields):
        talk = claude_session(texts, session=session, **fields)
        report = memory.mine(write_jsonl(tmp_path / f"{session}.jsonl", talk))
        return report.predating_erasure, [n for n in report.notices if "erase --text" in n]

    memory.kg_add("gate", "colour", "green")
    memory.erase(fact=("gate", "colour", "green"))
    assert mined(TALK[:2], "first") == (0, [])
    memory.erase(text=SECRET)
    assert mined(TALK[:2], "first") == (0, [])
    assert mined(TALK[2:], "later", at=datetime.now(UTC).isoformat()) == (0, [])

    added, notices = mined(["Say it again.", f"It is {SECRET}."], "overlooked")
    assert (added, len(notices)) == (2, 1)
    memory.erase(text=SECRET)
    assert files_holding(memory.path, SECRET) == []


@pytest.mark.parametrize("way", ["sync", "jsonl", "amcp"])
def test_so_do_a_sync_and_an_import(memory, tmp_path, way):
    def reminders(source, target):
        if way == "sync":
            source.sync(tmp_path / "remote", init=True)
            notices = target.sync(tmp_path / "remote", init=True).notices
        else:
            source.export(file := tmp_path / f"{next(names)}.json", format=way)
            notices = target.import_(file).notices
        return notices.count(ERASE_AGAIN)

    names = count()
    with Memory(tmp_path / "laptop") as laptop, Memory(tmp_path / "new") as new:
        laptop.add(f"It is {SECRET}.")
        assert reminders(laptop, memory) == 0
        laptop.add(f"As I said, {SECRET}.")
        memory.erase(text=SECRET)
        assert reminders(laptop, memory) == 1
        memory.erase(text=SECRET)
        laptop.add("The gate is green.")
        assert reminders(laptop, memory) == 0
        assert reminders(memory, new) == 0
    assert files_holding(memory.path, SECRET) == []


def test_doctor_tells_when_the_hooks_stored_such_text(memory, mnemolog, store, tmp_path):
    def warnings():
        checks = mnemolog.json("doctor")["checks"]
        return [check["state"] for check in checks if "erase --text" in check["detail"]]

    memory.add(TALK[1])
    memory.erase(text=SECRET)
    assert warnings() == []
    host, talk = Host(store), write_jsonl(tmp_path / "talk.jsonl", claude_session(TALK[:2]))
    host("session-end", talk, last_assistant_message=TALK[1])
    host.settle()
    assert warnings() == ["warning"]
    mnemolog("doctor", "--clear")
    assert warnings() == []


def test_doctor_tells_when_a_refresh_stored_such_text(memory, mnemolog, store, tmp_path):
    project = write(tmp_path / "yard" / "README.md", "The yard.").parent
    memory.mine(project)
    memory.add(TALK[1])
    os.utime(write(project / "gate.md", TALK[1]), (epoch(0), epoch(0)))
    memory.erase(text=SECRET)
    now = claude_session(TALK[2:], at=datetime.now(UTC).isoformat())
    host = Host(store)
    host("session-end", write_jsonl(tmp_path / "talk.jsonl", now), cwd=str(project))
    host.settle()
    assert found(memory, SECRET)
    assert "erase --text" in mnemolog("doctor").stdout


def test_such_text_is_told_of_though_another_file_of_the_save_fails(memory, store, tmp_path):
    memory.add(TALK[1])
    memory.erase(text=SECRET)
    talk = write_jsonl(tmp_path / "session-1.jsonl", claude_session(TALK[:2]))
    write(tmp_path / "session-1" / "subagents" / "agent-a.jsonl", '{"type": "user", "mess\n' * 3)
    host = Host(store)
    host("session-end", talk, last_assistant_message=TALK[1])
    host.settle()
    assert host.failures() and found(memory, SECRET)
    assert host.folder.erase_again.exists()


def test_running_servers_stop_answering_with_it(memory, store):
    told = memory.add(TALK[1]).id
    memory.add(TALK[3])
    memory.kg_add("gate", "code", SECRET, source=told)
    then = memory.log().batches[0].recorded_at.isoformat()
    with server(store) as call, web_server(store) as web:

        def answers():
            page = httpx2.post(
                f"{web.base}/api/search",
                json={"query": "gate"},
                headers=bearer(web.token),
                trust_env=False,
                timeout=120,
            )
            return [
                page.raise_for_status().text,
                str(call("search", query="gate", known_at=then)),
                str(call("facts", entity="gate", known_at=then)),
                str(call("sql", query="SELECT * FROM events")),
            ]

        assert [SECRET in answer for answer in answers()] == [True] * 4
        memory.erase(told)
        assert [SECRET in answer for answer in answers()] == [False] * 4
        assert files_holding(store, SECRET) == []


@pytest.mark.parametrize("typed", ["C:\\Users\\ada\\heron.py", "c:/users/ada/heron.py"])
def test_a_windows_path_is_erased_in_each_spelling(memory, tmp_path, typed):
    session = Coding("s", cwd="C:\\Users\\ada").ask("Go.").edit("other.py").edit("heron.py")
    for path in ("C:\\Users\\ada\\heron.py", "C:/Users/ada/heron.py", r"C:\\Users\\ada\\heron.py"):
        session.edit(path)
    memory.mine(session.reply("See C:\\Users\\ada\\heron.py").write(tmp_path))
    unrelated = memory.add("See bindings/c/users/ada/heron.py")
    memory.erase(text=typed)
    assert rows(memory, "SELECT id FROM chunks WHERE text LIKE '%heron%'") == [[unrelated.id]]
    assert len(rows(memory, "FROM tool_calls")) == 1
