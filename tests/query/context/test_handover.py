import pytest

from query.context.quotations import excerpt
from query.work.directives import directives_in
from tests.support.coding import Coding, template
from tests.support.histories import aider_history
from tests.support.transcripts import iso, write


def section(wake_up, heading):
    return wake_up.text.partition(f"## {heading}\n")[2].partition("\n\n")[0]


def stopped(memory, **options):
    """The lines of that section, without their ids."""
    text = section(memory.wake_up(wing="kiln", **options), "Where the work stopped")
    return [line.rpartition(" [")[0] for line in text.splitlines()]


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


@pytest.mark.parametrize(
    "remark",
    [
        "I think the flue draws badly in winter.",
        "Make it match the door's width.",
        "Add the same hinge to the other door.",
        "Can we add some simple tests for hinges?",
        "Rebase onto main and push the branch.",
    ],
)
def test_a_message_that_leans_on_earlier_talk_is_no_task(memory, tmp_path, remark):
    task, question = "Add cones to the scheduler.", "How does the scheduler work?"
    for session in (
        Coding("a").ask(task).edit("a.py"),
        Coding("b", minute=20, branch="talk").ask(question).edit("a.py"),
    ):
        memory.mine(session.ask(remark).edit("b.py").edit("c.py").write(tmp_path))
    last = f"- Last request: {remark}"
    assert stopped(memory, branch="main")[1:3] == [f"- Task: {task}", last]
    assert stopped(memory, branch="talk")[1:3] == [f"- First request: {question}", last]


def test_an_opening_chore_gets_no_credit_for_later_work(memory, tmp_path):
    session = Coding("s").ask("Pull the parent branch.").edit("a.py")
    session.ask("The flue draws badly in winter.").edit("b.py").edit("c.py")
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[1] == "- First request: Pull the parent branch."


@pytest.mark.parametrize("how", ["forget", "erase", "an empty template"])
def test_a_task_gets_no_credit_for_the_work_of_a_request_out_of_sight(memory, tmp_path, how):
    first, last = "Add cones to the scheduler.", "Replace the kiln's wooden door."
    session = Coding("s").ask(first).edit("a.py").reply("Added.")
    session.ask("Rename the flue module properly.").edit("b.py").reply("Renamed.")
    session.ask(last if hasattr(memory, how) else template("")).edit("c.py").edit("d.py")
    memory.mine(session.write(tmp_path))
    if hide := getattr(memory, how, None):
        assert stopped(memory)[1] == f"- Task: {last}"
        hide(memory.search(last, mode="keyword").results[0].id)
    assert stopped(memory)[1] == f"- Task: {first}"


def test_a_filled_template_counts_as_the_words_that_were_typed(memory, tmp_path):
    memory.mine(Coding("s").ask(template("Add cones to the table.")).edit("a.py").write(tmp_path))
    assert stopped(memory)[1] == "- Task: Add cones to the table."
    assert "stone" not in memory.wake_up(wing="kiln").text


@pytest.mark.parametrize(
    ("command", "output", "is_unsolved"),
    [
        ("npx tsc 2>&1 | grep 'a|b'", "", False),
        ('npx tsc | findstr /i "flue"', "Command failed with exit code 1.", False),
        ("npx tsc | grep flue", "error: no compiler", True),
        ("ls | grep flue && npx tsc", "", True),
        ("npm run build && ls dist | grep main", "Failed to compile.", True),
        ("npx tsc || grep flue log", "", True),
    ],
)
def test_a_filter_that_finds_nothing_is_no_failure(memory, tmp_path, command, output, is_unsolved):
    memory.mine(
        Coding("s").ask("Build the kiln.").run(command, output, exit_code=1).write(tmp_path)
    )
    assert any(line.startswith("- Unsolved") for line in stopped(memory)) == is_unsolved


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("error: no database\n\n 12 pass\n 0 fail", "passed"),
        ("error: no database\n\n 11 pass\n 1 fail", "failed"),
        ("12 passed\nerror: no coverage", "failed"),
        ("FAIL Too little is covered\n12 passed", "failed"),
        ("ValueError: expected\nRan 2 tests in 1s\n\nOK", "passed"),
    ],
)
def test_behind_a_pipe_a_tally_outweighs_an_earlier_error(memory, tmp_path, output, outcome):
    memory.mine(Coding("s").ask("Test the kiln.").run("bun test | tail", output).write(tmp_path))
    assert stopped(memory)[-1] == f"- Cut off after: `bun test | tail`, which {outcome}"
    assert bool(memory.conversations("s").failed) == (outcome == "failed")


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "is_solved"),
    [
        ("tsc | grep error", "", 1, True),
        ("tsc | grep -v error", "", 1, False),
        ("tsc | grep passed", "", 1, False),
        ("cd kiln && tsc | grep error", "cd: kiln: No such file or directory", 1, False),
        ("tsc | tail; vitest | tail", "a.ts: error TS2322: no cone\n12 passed", 0, False),
        ("git diff --name-only | xargs tsc", "", 0, False),
    ],
)
def test_which_piped_run_settles_a_failure(memory, tmp_path, command, output, exit_code, is_solved):
    session = Coding("s").ask("Build the kiln.").run("tsc", "error: no cone", exit_code=2)
    memory.mine(session.run(command, output, exit_code=exit_code).write(tmp_path))
    assert bool(memory.conversations("s").failed[0].passed) == is_solved


def test_an_error_fails_a_command_whose_host_gives_no_exit_code(memory, tmp_path):
    session = Coding("s").ask("Push the kiln.")
    memory.mine(
        session.call("run_terminal_cmd", {"command": "git push"}, "fatal: no").write(tmp_path)
    )
    assert memory.sql("SELECT failed, exit_code FROM tool_calls").rows == [[False, None]]
    assert [each.error for each in memory.conversations("s").failed] == ["fatal: no"]


def test_a_long_instruction_about_an_error_is_no_pasted_error(memory, tmp_path):
    words = "Read the recipe, and if it is missing, say Error: no recipe" + " and stop there" * 9
    memory.mine(Coding("s").ask(words).write(tmp_path))
    assert memory.conversations("s").failed == []


def test_a_conversation_that_was_given_only_a_plan_is_where_the_work_stopped(memory, tmp_path):
    plan = "Implement the following plan:\n\n# Widen flue #2\n\n## Steps\n\nUse clay."
    session = Coding("s", minute=60).ask(plan).edit("flue.py").ask("keep working").edit("flue.py")
    session.records[0]["planContent"] = plan
    memory.mine(Coding("old").ask("Plan a wider flue.").edit("plan.md").write(tmp_path))
    memory.mine(session.write(tmp_path))
    quoted = "Widen flue #2 ## Steps Use clay."
    for when in ({"as_of": iso(62)}, {}):
        assert stopped(memory, **when)[1] == f"- Task, by the approved plan: {quoted}"
    brief = memory.conversations("s")
    assert (brief.title, brief.asked[0].text) == ("Widen flue #2", quoted)
    assert [(c.edits, c.request.text) for c in memory.blame("flue.py").changes] == [(2, quoted)]
    memory.forget(brief.asked[0].id)
    assert "clay" not in memory.wake_up(wing="kiln").text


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


def test_a_file_on_windows_is_one_file_however_it_is_spelt(memory, tmp_path):
    session = Coding("s", cwd="C:\\kiln").ask("Mend the flue.").edit("c:\\kiln\\flue.py")
    memory.mine(session.edit("C:/kiln/flue.py").edit("/c/kiln/flue.py").write(tmp_path))
    memory.mine(Coding("unix", cwd="/c/loom").edit("/c/loom/weft.py").write(tmp_path))
    assert [(f.path, f.edits) for f in memory.conversations("s").changed] == [("flue.py", 3)]
    counts = [(file.path, file.edits) for file in memory.stats().files]
    assert counts == [("C:/kiln/flue.py", 3), ("/c/loom/weft.py", 1)]
    assert [file.edits for file in memory.blame("C:\\kiln\\flue.py").files] == [3]


def test_forgetting_a_call_takes_no_work_from_its_task(memory, tmp_path):
    session = Coding("s").ask("Pull the parent branch.").reply("Pulled.")
    session.ask("Add cones to the scheduler.").reply("Let me look.").run("cat .env").edit("a.py")
    memory.mine(session.write(tmp_path))
    memory.forget(memory.sql("SELECT id FROM tool_calls WHERE tool = 'Bash'").rows[0][0])
    assert stopped(memory)[1] == "- Task: Add cones to the scheduler."


def test_a_command_that_the_user_ran_cut_nothing_off(memory, tmp_path):
    session = Coding("s").ask("Build the kiln.").reply("The kiln is built now.")
    memory.mine(session.ask("<bash-input>make</bash-input>").write(tmp_path))
    assert memory.conversations("s").tool_calls == 1
    assert stopped(memory)[-1] == "- Last reply: The kiln is built now."


def test_a_cancelled_command_was_refused(memory, tmp_path):
    session = Coding("s").ask("Build the kiln.")
    session.call("Bash", {"command": "make"}, "[Operation Cancelled] Reason: none", failed=True)
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[2:] == ["- Cut off after: `make`, which was refused"]


def test_a_checklist_that_rides_on_a_call_is_open_until_the_reply(memory, tmp_path):
    steps = "- [x] Dig the pit\n- [ ] Lay the bricks\n- [ ] Hang the door"
    session = Coding("s").ask("Build the kiln.")
    session.call("read_file", {"path": "pit.md", "task_progress": steps}).edit("wall.py")
    memory.mine(session.reply("The kiln is built.").write(tmp_path))
    assert "- Left to do: Lay the bricks; Hang the door" in stopped(memory, as_of=iso(4))
    assert "Left to do" not in memory.wake_up(wing="kiln").text


@pytest.mark.parametrize("is_approved", [True, False])
def test_the_task_may_be_a_plan_if_the_user_approved_it(memory, tmp_path, is_approved):
    session = Coding("s").ask("Why is the kiln so slow?")
    session.call("ExitPlanMode", {"plan": "# Widen the flue"}, failed=not is_approved)
    memory.mine(session.edit("flue.py").write(tmp_path))
    assert ("- Task, by the approved plan: Widen the flue" in stopped(memory)) == is_approved


def test_a_first_request_about_another_conversation_is_left_out(memory, tmp_path):
    session = Coding("s").ask("commit this").ask("Add cones to the scheduler.").edit("a.py")
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[1] == "- Task: Add cones to the scheduler."
    assert "commit this" not in memory.wake_up(wing="kiln").text


def test_a_summary_gives_the_task_of_all_that_came_before_it(memory, tmp_path):
    summary = "Summary:\n1. Primary Request and Intent:\n   - Widen the flue\n\n2. Key Concepts:\n"
    session = Coding("s").ask("Add cones to the scheduler.").edit("flue.py").ask(summary)
    session.records[-1]["isCompactSummary"] = True
    memory.mine(session.ask("The door sticks in winter.").edit("door.py").write(tmp_path))
    assert stopped(memory)[1] == "- Task, by the assistant's summary: Widen the flue"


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
    ("sentence", "kind"),
    [
        ("Please never push to main.", "rule"),
        ("From now on, write the tests first.", "rule"),
        ("I’d rather keep the modules small.", "rule"),
        ("以後都用 uv 來執行", "rule"),
        ("Use pnpm, not npm.", "decision"),
        ("ok, let's go with Postgres", "decision"),
        ("Let's continue using bash.", "decision"),
        ("Do not change the schema.", "limit"),
        ("Never commit the lock file for now.", "limit"),
        ("Let's go with option B.", None),
        ("Let's use that for the API.", None),
        ("Never mind the warning.", None),
        ("It always crashes at start.", None),
        ("We never got the email.", None),
        ("Should we always use Redis?", None),
        ("Don't worry about the tests.", None),
        ("Bad themes must never crash the app.", "rule"),
        ("Let's not touch the parser.", "limit"),
        ("I'd go with SQLite.", "decision"),
        ("ok, let's rename cones to witnesses", "decision"),
        ("I think we should separate the two burners.", "decision"),
        ("We don't need the second flue.", "decision"),
        ("I think we should check the burners.", None),
        ("Let's rename this branch to flue.", None),
        ("Let's move to #12 of the kiln issues.", None),
        ("Let's put it in the shed.", None),
        ("Don't check this in.", None),
        ("(We use gas in the other kilns.)", None),
        ("I prefer wood, so option 3.", None),
    ],
)
def test_what_a_sentence_directs(sentence, kind):
    found = [each for each in ("rule", "decision", "limit") if directives_in(sentence, each)]
    assert found == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Short\nand whole.", "Short and whole."),
        ("The first sentence is here. The second is too long.", "The first sentence is here. …"),
        ("See:\n```py\na = 1\nb = 2\n```", "See: …"),
        ("Run\n```\nmake\n```\nand wait.", "Run ``` make ``` and wait."),
        ("窯" * 50, "窯" * 13 + " …"),
    ],
)
def test_an_excerpt_is_the_texts_own_start(text, shown):
    assert excerpt(text, 40) == shown
