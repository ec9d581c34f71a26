import pytest

from query.context.quotations import excerpt
from tests.support.coding import Coding
from tests.support.histories import aider_history
from tests.support.transcripts import iso, write
from tests.support.wake_ups import section, stopped


def test_a_wake_up_opens_with_where_the_work_stopped(memory, tmp_path):
    session = (
        Coding("s")
        .ask("Read the notes on cones.")
        .run("curl example.org/cones", "curl: no route", exit_code=7)
        .ask("Add cones to the scheduler.")
        .edit("cones.py")
        .call("TodoWrite", {"todos": [{"content": "Document the cones", "status": "pending"}]})
        .run("make test", "cones.py:3: error: no cone six", exit_code=2)
        .reply("One test fails. Want me to fix it?")
        .ask("yes, go ahead")
        .call("Bash", {"command": "git stash"}, "The user doesn't want to proceed.", failed=True)
    )
    memory.mine(session.write(tmp_path))

    assert memory.wake_up(wing="kiln").text.split("\n")[2] == "## Where the work stopped"
    assert stopped(memory) == [
        "Last conversation: 2026-01-02 03:13, on the branch main",
        "- Task: Add cones to the scheduler.",
        '- Unsolved: `make test` failed: "cones.py:3: error: no cone six"; not seen to pass since',
        "- Files changed, latest first: cones.py",
        "- Left to do: Document the cones",
        "- Last reply: One test fails. Want me to fix it?",
        "- Then the user said: yes, go ahead",
        "- Cut off after: `git stash`, which was refused",
        "- First request: Read the notes on cones.",
    ]
    assert "curl" in stopped(memory, as_of=iso(2))[2]


def test_a_request_that_only_steers_is_no_task_and_comes_with_its_question(memory, tmp_path):
    session = (
        Coding("s")
        .ask("Add cones to the scheduler.")
        .reply("I found the bug. Shall I begin with the table?")
        .ask("no, write the plan")
        .edit("plan.md")
        .reply("Written:\n```\none\ntwo\n```\nIt has two steps.")
    )
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[1:] == [
        "- Task: Add cones to the scheduler.",
        "- Last request: no, write the plan",
        "- In answer to: Shall I begin with the table?",
        "- Files changed, latest first: plan.md",
        "- Last reply: Written: … It has two steps.",
    ]
    assert "found the bug" not in memory.wake_up(wing="kiln").text


def test_a_file_on_windows_is_one_file_however_it_is_spelt(memory, tmp_path):
    session = Coding("s", cwd="C:\\kiln").ask("Mend the flue.").edit("c:\\kiln\\flue.py")
    memory.mine(session.edit("C:/kiln/flue.py").edit("/c/kiln/flue.py").write(tmp_path))
    memory.mine(Coding("unix", cwd="/c/loom").edit("/c/loom/weft.py").write(tmp_path))
    assert [(f.path, f.edits) for f in memory.conversations("s").changed] == [("flue.py", 3)]
    counts = [(file.path, file.edits) for file in memory.stats().files]
    assert counts == [("C:/kiln/flue.py", 3), ("/c/loom/weft.py", 1)]
    assert [file.edits for file in memory.blame("C:\\kiln\\flue.py").files] == [3]


def test_a_command_that_the_user_ran_cut_nothing_off(memory, tmp_path):
    session = Coding("s").ask("Build the kiln.").reply("The kiln is built now.")
    memory.mine(session.ask("<bash-input>make</bash-input>").write(tmp_path))
    assert memory.conversations("s").tool_calls == 1
    assert stopped(memory)[-1] == "- Last reply: The kiln is built now."


def test_a_first_request_about_another_conversation_is_left_out(memory, tmp_path):
    session = Coding("s").ask("commit this").ask("Add cones to the scheduler.").edit("a.py")
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[1] == "- Task: Add cones to the scheduler."
    assert "commit this" not in memory.wake_up(wing="kiln").text


def test_a_reply_is_not_repeated_by_what_it_adds_at_any_budget(memory, tmp_path):
    reply = f"The {'flue, the door, ' * 14}are done. Still to do: the glaze."
    memory.mine(Coding("s").ask("Build a kiln.").edit("a.py").reply(reply).write(tmp_path))
    for budget in range(150, 400, 10):
        assert memory.wake_up(wing="kiln", budget=budget).text.count("the glaze") <= 1


def test_a_moment_of_the_assistants_work_is_no_lasting_event(memory, tmp_path):
    event = "We shipped the glaze release yesterday."
    session = Coding("old").ask("Hello there.").reply(event.replace("glaze", "cone")).ask(event)
    memory.mine(session.write(tmp_path))
    memory.mine(Coding("new", minute=9).ask("Fix the cache.").edit("a").write(tmp_path))
    text = memory.wake_up(wing="kiln").text
    assert event in text and "cone" not in text


def test_unsolved_is_each_error_once_and_none_that_the_work_has_left_behind(memory, tmp_path):
    session = Coding("s").ask("Fire the kiln.").run("make lint", "error: soot", exit_code=1)
    for name in ("door", "flue", "shelf", "burner"):
        session.ask(f"Clean the kiln's {name}.").edit(f"{name}.py")
    for command in ("npm run publish", "npm run build"):
        session.run(command, "error: no cone six", exit_code=1)
    memory.mine(session.write(tmp_path))
    assert [line for line in stopped(memory) if "Unsolved" in line] == [
        '- Unsolved: `npm run publish` failed: "error: no cone six"; not seen to pass since'
    ]


def test_questions_about_a_failure_do_not_leave_it_behind(memory, tmp_path):
    session = Coding("s").ask("Fire the kiln.").run("pytest -c ci.ini", "1 failed", exit_code=1)
    for name in ("door", "flue", "shelf", "burner"):
        session.edit(f"{name}.py").ask(f"Why does the {name} test fail?")
    memory.mine(session.write(tmp_path))
    assert any("Unsolved: `pytest" in line for line in stopped(memory))


@pytest.mark.parametrize(
    ("command", "is_unsolved"),
    [("pytest", False), ("mkdir -p tests", True), ("ruff check .", True)],
)
def test_a_check_that_passes_settles_a_pasted_error(memory, tmp_path, command, is_unsolved):
    session = Coding("s").ask("Look:\nKeyError: 'cone'").edit("cones.py").run(command)
    memory.mine(session.write(tmp_path))
    assert any("Unsolved" in line for line in stopped(memory)) == is_unsolved


def test_an_edit_that_aider_applies_after_its_reply_is_no_interruption(memory, tmp_path):
    history = aider_history(["Ring twice.", "The timer now rings twice."])
    path = write(tmp_path / ".aider.chat.history.md", f"{history}> Applied edit to timer.py  \n")
    memory.mine(path, wing="kiln")
    assert stopped(memory)[2:] == [
        "- Files changed, latest first: timer.py",
        "- Last reply: The timer now rings twice.",
    ]


def test_each_branch_has_its_own_last_work_which_mere_talk_does_not_hide(memory, tmp_path):
    for session in (
        Coding("a").ask("Add the cones.").edit("cones.py"),
        Coding("b", minute=10, branch="glaze").ask("Mix the glaze.").edit("glaze.py"),
        Coding("c", minute=20).ask("What is bisque?").reply("Clay that was fired once."),
    ):
        memory.mine(session.write(tmp_path))

    assert stopped(memory, branch="glaze")[1] == "- Task: Mix the glaze."
    assert stopped(memory)[1:4] == [
        "- Asked: What is bisque?",
        "Before it, the last work was in conversation: 2026-01-02 03:02, on the branch main",
        "- Task: Add the cones.",
    ]
    assert stopped(memory, branch="main") == stopped(memory, branch="new") == stopped(memory)
    assert memory.wake_up(wing="kiln").other_branches == ["glaze"]


def test_rules_outlast_their_conversation_but_limits_and_pasted_logs_do_not(memory, tmp_path):
    old = "Always run ruff before a commit. Don't touch the docs. Let's use SQLite for the cones."
    memory.mine(Coding("old").ask("Set up the project.").ask(old).write(tmp_path))
    log = "Why?\n2026-01-02 03:04:05 INFO We decided to evict the cache.\n"
    memory.mine(Coding("new", minute=9).ask(log).ask("Fix the cache.").edit("a").write(tmp_path))

    made = memory.wake_up(wing="kiln")

    assert "Always run ruff before a commit. [" in section(made, "The user's standing instructions")
    assert "Let's use SQLite for the cones. [" in section(made, "Recent decisions")
    assert "docs" not in made.text and "evict" not in made.text


def test_only_the_decisions_that_hold_at_the_asked_time_are_given(memory, tmp_path):
    old = "We decided to use Auth0 as our auth provider."
    new = "We switched our auth provider to Clerk."
    for session in (
        Coding("old", branch="auth").ask(old).edit("auth.py"),
        Coding("new", minute=2000).ask(new).reply("Noted."),
        Coding("last", minute=4000).ask("Fix the cache.").edit("cache.py"),
    ):
        memory.mine(session.write(tmp_path))
    (replaced,), (holding,) = (memory.conversations(id).decided for id in ("old", "new"))

    today, then = memory.wake_up(wing="kiln"), memory.wake_up(wing="kiln", as_of=iso(9))

    assert new in section(today, "Recent decisions") and "Auth0" not in today.text
    assert f"- Task: {old}" in then.text
    mark = f"outdated: replaced by {holding.id}, inferred"
    assert stopped(memory, branch="auth")[1] == f"- Task ({mark}): {old}"
    assert (replaced.replaced_by, holding.outdated) == (holding.id, False)
    memory.pin(replaced.id)
    assert f"{old} [{mark}]" in section(memory.wake_up(wing="kiln"), "Pinned")
    memory.dismiss(replaced.id)
    assert "outdated" not in memory.wake_up(wing="kiln", branch="auth").text


def test_a_decision_goes_when_its_fact_has_ended(memory):
    note = memory.add("We decided to fire with propane.", at="2024").id
    memory.kg_add("kiln", "burns", "propane", valid_from="2024", valid_to="2024", source=note)
    assert "propane" not in memory.wake_up().text
    assert "We decided to fire with propane." in memory.wake_up(as_of="2024-06").text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Short\nand whole.", "Short and whole."),
        ("The first sentence is here. The second is too long.", "The first sentence is here. …"),
        ("Done. See:\n```py\na = 1\nb = 2\n```", "Done. See: …"),
        ("Run\n```\nmake\n```\nand wait.", "Run ``` make ``` and wait."),
        ("窯" * 50, "窯" * 13 + " …"),
    ],
)
def test_an_excerpt_is_the_texts_own_start(text, shown):
    assert excerpt(text, 40) == shown


@pytest.mark.parametrize(
    "note", ["/home/ada/.claude/plans/a.md", r"C:\Users\ada\.claude\projects\kiln\memory\a.md"]
)
def test_a_hosts_own_notes_are_named_only_if_nothing_else_changed(memory, tmp_path, note):
    session = Coding("s").ask("Widen the flue.").edit(note)
    memory.mine(session.write(tmp_path))
    assert any(line.endswith("a.md") for line in stopped(memory) if "Files changed" in line)
    memory.mine(session.edit("flue.py").edit(note).write(tmp_path))
    assert "- Files changed, latest first: flue.py" in stopped(memory)
    assert len(memory.conversations("s").changed) == 2
