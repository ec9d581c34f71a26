import json

import pytest

from cli.mcp.native import NATIVE
from cli.mcp.toolkit import Caller
from mnemolog import InvalidInputError, NotFoundError
from tests.support import histories
from tests.support.coding import Coding
from tests.support.queries import rows
from tests.support.repositories import Repository
from tests.support.transcripts import iso

PLAN = [
    {"content": "Add the cone table", "status": "completed"},
    {"status": "pending", "content": "Document the cones"},
]
TASK = "Add firing cones to the scheduler. Let's use SQLite for the table. Don't touch the docs."
ERROR = "fatal: no thermocouple"
PASTE = f"❯ ./fire.sh\nWe decided to warm up.\n{ERROR}\n❯ "
LAST = "I changed the probe's name. Try again."


@pytest.fixture
def worked(memory, tmp_path):
    session = (
        Coding("session-1")
        .ask(TASK)
        .edit("src/cones.py")
        .run("grep -r cone docs", "", exit_code=1)
        .run("pytest -q", "FAILED test_cones.py::test_six - KeyError", exit_code=1)
        .edit("src/table.py")
        .run("pytest -q | tail", "FAILED test_cones.py::test_ten - KeyError\n1 failed")
        .edit("src/cones.py")
        .run("uv run pytest", "2 passed")
        .call("Bash", {"command": "rm -r build"}, "The user doesn't want to proceed.", failed=True)
        .call("TodoWrite", {"todos": PLAN})
        .reply("The tests pass.")
        .ask("Thanks, I have merged it.")
        .ask(PASTE)
        .edit("fire.sh")
        .reply(LAST)
    )
    memory.mine(session.write(tmp_path))
    return memory


def texts(quotes):
    return [quote.text for quote in quotes]


def test_a_brief_tells_what_happened_and_every_id_leads_to_its_words(worked):
    brief = worked.conversations("session-1")

    assert texts(brief.asked) == [TASK]
    assert texts(brief.decided) == ["Let's use SQLite for the table."]
    assert texts(brief.instructed) == ["Don't touch the docs."]
    changed = [(file.path, file.edits) for file in brief.changed]
    assert changed == [("fire.sh", 1), ("src/cones.py", 2), ("src/table.py", 1)]
    solved, unsolved = brief.failed
    assert (solved.command, solved.attempts, solved.pasted) == ("pytest -q", 2, False)
    assert solved.then == ["changed src/table.py", "changed src/cones.py"]
    assert "uv run pytest" in worked.show(solved.passed).text
    assert str(unsolved) == (
        '`./fire.sh` failed for the user: "fatal: no thermocouple"; then changed fire.sh; '
        "not seen to pass since"
    )
    assert texts(brief.left) == ["Document the cones"]
    assert texts(brief.ended) == [LAST]
    assert brief.resume == "cd /home/ada/kiln && claude --resume session-1"
    cited = [(q.id, q.text) for q in (*brief.asked, *brief.decided, *brief.left, *brief.ended)]
    cited += [(f.id, f.path) for f in brief.changed] + [(f.id, f.error) for f in brief.failed]
    assert all(words in worked.show(id).text for id, words in cited)


def test_a_brief_of_then_knows_nothing_later(worked):
    brief = worked.conversations("session-1", as_of=iso(8))
    assert [(each.attempts, each.passed) for each in brief.failed] == [(1, None)]
    assert texts(brief.ended) == [TASK, "changed src/table.py"]


@pytest.mark.parametrize(
    ("answer", "passed"), [("That worked!", True), ("Still not working", False)]
)
def test_the_user_may_say_that_a_pasted_failure_is_over(memory, tmp_path, answer, passed):
    memory.mine(Coding("session-1").ask(PASTE).reply(LAST).ask(answer).write(tmp_path))
    assert bool(memory.conversations("session-1").failed[0].passed) == passed


@pytest.mark.parametrize(("paste", "command"), [(PASTE, "./fire.sh"), (PASTE[12:-2], None)])
def test_a_paste_that_the_host_sets_apart(memory, tmp_path, paste, command):
    prompt = f'Why does it stop?\n<pasted_content id="1">\n{paste}\n</pasted_content>'
    memory.mine(Coding("session-1").ask(prompt).write(tmp_path))
    brief = memory.conversations("session-1")
    assert [(each.command, each.error) for each in brief.failed] == [(command, ERROR)]
    assert (texts(brief.asked), brief.decided) == (["Why does it stop?"], [])


def test_tasks_that_change_one_by_one_and_an_error_without_its_command(memory, tmp_path):
    session = (
        Coding("session-1")
        .call("TaskCreate", {"subject": "Wire the probe", "description": "a"}, "Task #1 created")
        .call("TaskCreate", {"subject": "Test the probe"}, "Task #2 created")
        .call("TaskUpdate", {"taskId": "1", "status": "completed"})
        .ask('I get this:\nTraceback (most recent call last):\n  File "a.py"\nOSError: no probe')
    )
    memory.mine(session.write(tmp_path))
    brief = memory.conversations("session-1")
    assert texts(brief.left) == ["Test the probe"]
    assert [(each.command, each.error) for each in brief.failed] == [(None, "OSError: no probe")]


@pytest.mark.parametrize("paste", [PASTE, ERROR])
def test_a_pasted_error_is_followed_by_its_next_five_steps(memory, tmp_path, paste):
    session = Coding("s").ask(paste)
    for name in "abcdefg":
        session.edit(name)
    memory.mine(session.write(tmp_path))
    assert memory.conversations("s").failed[0].then == [f"changed {name}" for name in "abcde"]


def test_what_followed_a_failure_is_its_next_steps_and_no_later_work(memory, tmp_path):
    session = (
        Coding("s")
        .ask("/model")
        .ask("Publish the glazes.")
        .run("git config user.name", "", exit_code=1)
        .run("git push", "fatal: no upstream", exit_code=128)
        .run("git push -u origin glazes")
        .run("curl example.org/glazes", "curl: no route", exit_code=7)
        .ask("Now add the cones.")
        .edit("cones.py")
    )
    memory.mine(session.write(tmp_path))
    brief = memory.conversations("s")
    assert [(each.command, each.then, each.passed_as) for each in brief.failed] == [
        ("git push", [], "git push -u origin glazes"),
        ("curl example.org/glazes", [], None),
    ]
    assert brief.title == "Publish the glazes."


def test_picking_an_option_is_a_decision_that_only_its_conversation_tells(memory, tmp_path):
    picks = ["ok, option 2, the gas kiln", "I think B) is fine, with a flue"]
    session = Coding("s").ask("Option 1 doesn't hold the heat.").ask("A. or the gas kiln?").ask("A")
    session.ask("I think option A is a bad idea.").ask("A. Smith says that it cracks.")
    for pick in picks:
        session.ask(pick)
    memory.mine(session.write(tmp_path))
    assert [quote.text for quote in memory.conversations("s").decided] == picks
    assert "Recent decisions" not in memory.wake_up(wing="kiln").text


def test_the_answer_to_a_tools_question_is_a_decision_and_no_task(memory, tmp_path):
    session = Coding("s").ask("Build a kiln.").call("AskUserQuestion", {"question": "Which fuel?"})
    answer = "Natural gas from the street main"
    session.records[-1]["toolUseResult"] = {"questions": [], "answers": {"Which fuel?": answer}}
    memory.mine(session.edit("burner.py").write(tmp_path))
    decided = memory.conversations("s").decided
    assert [(quote.text, quote.answers.text) for quote in decided] == [(answer, "Which fuel?")]
    assert "Task: Build a kiln." in memory.wake_up(wing="kiln").text
    assert memory.blame("burner.py").changes[0].request.text == "Build a kiln."


def test_a_bare_choice_comes_with_the_option_that_it_picked(memory, mnemolog, tmp_path):
    session = Coding("s").ask("Build a kiln.").reply("Which fuel?\nA) Gas\nB) Wood").ask("B")
    memory.mine(session.write(tmp_path))
    (choice,) = memory.conversations("s").decided
    assert (choice.text, choice.answers.text) == ("B", "Which fuel? … B) Wood")
    assert "B) Wood" in memory.show(choice.answers.id).text
    line = f'B (in answer to "Which fuel? … B) Wood" [{choice.answers.id}]) [{choice.id}]'
    assert line in mnemolog("conversations", "s").stdout
    assert f"- The user chose: {line}" in memory.wake_up(wing="kiln").text


@pytest.mark.parametrize("hide", ["forget", "erase", "move"])
@pytest.mark.parametrize("answer", ["B", "ok, with wide hinges"])
def test_an_answer_is_not_given_to_an_earlier_question(memory, tmp_path, hide, answer):
    session = Coding("s").ask("Build a kiln.").reply("A) Gas\nB) Wood\nWhich fuel?").edit("a.py")
    memory.mine(session.reply("A) Steel\nB) Brick\nWhich door?").ask(answer).write(tmp_path))
    ((door,),) = rows(memory, "SELECT id FROM chunks WHERE text LIKE '%Which door?'")
    getattr(memory, hide)(door, **({"wing": "private"} if hide == "move" else {}))
    assert memory.conversations("s", wing="kiln").decided == []
    assert "in answer to" not in memory.wake_up(wing="kiln").text.lower()


def test_an_answer_that_was_given_anew_keeps_its_question(memory, tmp_path):
    session = Coding("s").ask("Build a kiln.").reply("Which fuel?\nA) Gas\nB) Wood")
    session.ask("A").reply("Gas it is.").instead("B").reply("Wood it is.")
    memory.mine(session.write(tmp_path))
    decided = memory.conversations("s").decided
    assert [(each.text, each.answers.text) for each in decided] == [("B", "Which fuel? … B) Wood")]


def test_a_tools_question_that_the_user_turns_down_decides_nothing(memory, tmp_path):
    refusal = "The user doesn't want to proceed. To go on, the user said:\nShow me the old kiln."
    session = Coding("s").ask("Build a kiln.")
    session.call("AskUserQuestion", {"question": "Which fuel?"}, refusal, failed=True)
    memory.mine(session.write(tmp_path))
    brief = memory.conversations("s")
    assert (texts(brief.asked)[1:], brief.decided) == (["Show me the old kiln."], [])


def test_the_list_and_the_ways_to_name_a_conversation(memory, tmp_path):
    for number, name in enumerate(("kiln-a", "kiln-b", "loom")):
        memory.mine(Coding(name, minute=60 * number).ask(f"Fix the {name}.").write(tmp_path))
    said = memory.conversations("lo").asked[0].id

    def listed(**options):
        found = memory.conversations(**options)
        return [each.conversation for each in found.conversations], found.truncated

    assert listed() == (["loom", "kiln-b", "kiln-a"], False)
    assert listed(limit=1, offset=1) == (["kiln-b"], True)
    assert listed(since=iso(30), as_of=iso(90)) == (["kiln-b"], False)
    assert "did you mean 'kiln'" in memory.conversations(wing="klin").notices[0]
    assert memory.conversations(said[:8]).conversation == "loom"
    for id, cause in {"kiln": "kiln-a, kiln-b", " ": "empty"}.items():
        with pytest.raises(InvalidInputError, match=cause):
            memory.conversations(id)
    for id in ("oven", "\udcff", memory.add("A note.").id):
        with pytest.raises(NotFoundError, match="no conversation"):
            memory.conversations(id)


def test_a_long_conversation_keeps_its_first_request_and_counts_the_rest(memory, tmp_path):
    session = Coding("session-1")
    for number in range(30):
        session.ask(f"Fire batch {number}.")
    memory.mine(session.write(tmp_path))
    brief = memory.conversations("session-1")
    assert texts(brief.asked)[:2] == ["Fire batch 0.", "Fire batch 11."]
    assert brief.omitted == {"asked": 10}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("kilo/opencode.db", "opencode --session s"),
        ("kilo.db", "kilo --session s"),
        ("s/s.messages.json", "cline --id s"),
        ("tasks/s/api_conversation_history.json", None),
    ],
)
def test_programs_that_share_a_format_each_resume_their_own(memory, tmp_path, name, command):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".db"):
        tables = histories.opencode_tables(histories.opencode_export(histories.TEXTS))
        path.write_bytes(histories.database(tables))
    elif command:
        path.write_text(json.dumps(histories.cline_session(histories.TEXTS)[0]))
    else:
        path.write_text(json.dumps(histories.cline_task(histories.TEXTS)))
    memory.mine(path)
    resume = memory.conversations("s").resume
    assert (resume and resume.rpartition(" && ")[2]) == command


def test_a_folder_or_an_id_cannot_add_to_the_resume_command(memory, tmp_path):
    for session in (Coding("session-1", cwd="/home/a b/$(kiln)"), Coding("a; rm b")):
        memory.mine(session.ask("Fix the kiln.").write(tmp_path))
    assert memory.conversations("session-1").resume.startswith("cd '/home/a b/$(kiln)' && ")
    assert memory.conversations("a;").resume is None


def test_the_command_and_the_tool(worked, mnemolog):
    assert "session-1  2026-01-02 03:24  kiln  main" in mnemolog("conversations").stdout
    shown = mnemolog("conversations", "session").stdout
    assert "    - src/cones.py, 2 edits [" in shown and "claude --resume session-1\n" in shown

    tool = NATIVE.find("conversations")
    assert Caller(worked).call(tool, {})["conversations"][0]["files"] == 3
    reply = Caller(worked).call(tool, {"id": "session-1"})
    prose = NATIVE.prose(reply)
    assert "fatal: no thermocouple" in prose and len(prose) < len(json.dumps(reply))


@pytest.mark.parametrize(
    ("reply", "is_left"),
    [("No open threads remaining.", False), ("Two threads remain open.", True)],
)
def test_nothing_remaining_is_not_left(memory, tmp_path, reply, is_left):
    memory.mine(Coding("s").ask("Answer the review.").reply(reply).write(tmp_path))
    assert bool(memory.conversations("s").left) == is_left


def test_the_work_that_carries_out_a_decision_does_not_replace_it(memory, tmp_path):
    decision = "Use `glaze_source_batch` as the field, please."
    report = "All is green. I ran the tests. Updated the field to use `load_cones()` now."
    memory.mine(Coding("s").ask(decision).reply(report).write(tmp_path))
    repository = Repository(tmp_path / "kiln")
    repository.commit("2026-06-01", {"a.py": "x"}, "feat(firing): change the source batch field")
    memory.mine(repository.path, git_history=True)
    assert [(q.text, q.outdated) for q in memory.conversations("s").decided] == [(decision, False)]


def test_a_report_that_gives_the_decision_up_replaces_it(memory, tmp_path):
    report = "Redis would not start. I switched the cache from Redis to Memcached. All tests pass."
    memory.mine(Coding("s").ask("Let's use Redis for the cache.").reply(report).write(tmp_path))
    assert memory.conversations("s").decided[0].outdated
