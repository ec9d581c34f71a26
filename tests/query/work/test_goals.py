import pytest

from tests.support.coding import Coding, template
from tests.support.transcripts import iso
from tests.support.wake_ups import stopped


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


def hand_over(session, title):
    plan = f"Implement the following plan:\n\n# {title}"
    session.ask(plan).records[-1]["planContent"] = plan
    return session


def test_a_plan_need_not_be_the_first_record(memory, tmp_path):
    session = hand_over(Coding("s").call("ExitPlanMode", {}, failed=True), "Widen the flue")
    memory.mine(session.edit("flue.py").ask("Never stash anything.").write(tmp_path))
    assert memory.conversations("s").title == "Widen the flue"
    assert stopped(memory)[1] == "- Task, by the approved plan: Widen the flue"


def test_a_plan_in_the_middle_is_the_request_for_what_follows_it(memory, tmp_path):
    session = hand_over(Coding("s").ask("Add cones to the table.").edit("a.py"), "Widen the flue")
    memory.mine(session.edit("a.py").ask("Now paint the door blue.").edit("a.py").write(tmp_path))
    asked = ["Add cones to the table.", "Widen the flue", "Now paint the door blue."]
    brief = memory.conversations("s")
    assert (brief.title, [quote.text for quote in brief.asked]) == (asked[0], asked)
    assert [change.request.text for change in memory.blame("a.py").changes] == asked[::-1]


def test_forgetting_a_call_takes_no_work_from_its_task(memory, tmp_path):
    session = Coding("s").ask("Pull the parent branch.").reply("Pulled.")
    session.ask("Add cones to the scheduler.").reply("Let me look.").run("cat .env").edit("a.py")
    memory.mine(session.write(tmp_path))
    memory.forget(memory.sql("SELECT id FROM tool_calls WHERE tool = 'Bash'").rows[0][0])
    assert stopped(memory)[1] == "- Task: Add cones to the scheduler."


@pytest.mark.parametrize("is_approved", [True, False])
def test_the_task_may_be_a_plan_if_the_user_approved_it(memory, tmp_path, is_approved):
    session = Coding("s").ask("Why is the kiln so slow?")
    session.call("ExitPlanMode", {"plan": "# Widen the flue"}, failed=not is_approved)
    memory.mine(session.edit("flue.py").write(tmp_path))
    assert ("- Task, by the approved plan: Widen the flue" in stopped(memory)) == is_approved


def test_a_summary_gives_the_task_of_all_that_came_before_it(memory, tmp_path):
    summary = "Summary:\n1. Primary Request and Intent:\n   - Widen the flue\n\n2. Key Concepts:\n"
    session = Coding("s").ask("Add cones to the scheduler.").edit("flue.py").ask(summary)
    session.records[-1]["isCompactSummary"] = True
    memory.mine(session.ask("The door sticks in winter.").edit("door.py").write(tmp_path))
    assert stopped(memory)[1] == "- Task, by the assistant's summary: Widen the flue"


@pytest.mark.parametrize(
    ("reply", "answer", "is_approved"),
    [
        ("Here it is.\n\n# Widen the flue\n\nUse clay.", "Implement the plan.", True),
        ("# Widen the flue\n\nUse clay.", "ok, go ahead with this plan", True),
        ("# Widen the flue\n\nUse clay.", "Implement the proposed plan.", True),
        ("# Widen the flue\n\nUse clay.", "Don't implement the plan.", False),
        ("# Widen the flue\n\nUse clay.", "ok, plan it", False),
        ("Run:\n```\n# Widen the flue\n```", "Implement the plan.", False),
    ],
)
def test_a_reply_is_the_plan_if_the_user_approves_it(memory, tmp_path, reply, answer, is_approved):
    session = Coding("s").ask("Why is the kiln so slow?").reply(reply).ask(answer)
    memory.mine(session.edit("flue.py").ask("continue").edit("flue.py").write(tmp_path))
    plan = "Widen the flue Use clay."
    assert (f"- Task, by the approved plan: {plan}" in stopped(memory)) == is_approved
    (change,) = memory.blame("flue.py").changes
    assert (change.request.text, change.request_inferred) == (
        plan if is_approved else answer,
        False,
    )


def test_an_earlier_reply_does_not_stand_in_for_a_forgotten_plan(memory, tmp_path):
    session = Coding("s").ask("Why is the kiln so slow?").reply("# Findings\n\nIt is cold.")
    session.reply("# Widen the flue").ask("Implement the plan.").edit("flue.py")
    memory.mine(session.write(tmp_path))
    memory.forget(memory.blame("flue.py").changes[0].request.id)
    assert memory.blame("flue.py").changes[0].request.text == "Implement the plan."
    assert not any("plan:" in line for line in stopped(memory))


@pytest.mark.parametrize(
    ("later", "is_the_task"),
    [
        ("ok, go on to issue #12", True),
        ("yes, proceed to feature 4 and sketch it first", True),
        ("ok, proceed to step 2", False),
        ("Should we go to issue 12?", False),
        ("Change the weekly firing log's table layout so that each row names its kiln.", True),
        ("Add a hinge to each door.", False),
    ],
)
def test_which_later_request_begins_other_work(memory, tmp_path, later, is_the_task):
    first = "Add cones to the scheduler."
    session = Coding("s").ask(first).edit("a.py").ask(later).edit("b.py").edit("c.py")
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[1] == f"- Task: {later if is_the_task else first}"


def test_picking_up_is_no_task(memory, tmp_path):
    memory.mine(Coding("s").ask("pick up where we left off").edit("a.py").write(tmp_path))
    assert not any(line.startswith("- Task") for line in stopped(memory))


def test_a_removal_that_was_carried_out_is_not_outdated(memory, tmp_path):
    task = "Get rid of the Recovery tree view, since its options are commands already."
    session = Coding("s").ask(task).edit("a.py").reply("It is gone.").ask("Commit the changes")
    session.reply("Committed as `d566928` with message `refactor: remove recovery tree view`.")
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[1] == f"- Task: {task}"


def test_a_bare_command_is_a_request_but_the_task_only_if_no_other_follows(memory, tmp_path):
    def command(name):
        return f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"

    task = "The flue draws badly in cold weather."
    worded = Coding("a").ask(command("load-notes")).reply("Loaded.").ask(task).edit("flue.py")
    alone = Coding("b", minute=20, branch="lint").ask(command("mend-lint")).edit("door.py")
    worded.edit("fan.py").ask(command("address-review")).edit("hinge.py")
    memory.mine(worded.write(tmp_path), alone.write(tmp_path))
    lines = [f"- Task: {task}", "- Last request: /address-review"]
    assert stopped(memory, branch="main")[1:3] == lines
    assert stopped(memory, branch="lint")[1] == "- Task: /mend-lint"
    assert memory.blame("hinge.py").changes[0].request.text == "/address-review"


def test_a_commands_arguments_are_quoted_with_its_name(memory, tmp_path):
    typed = "<command-name>/review</command-name><command-args>12</command-args>"
    later = Coding("a").ask("Paint the door.").edit("door.py").ask(typed)
    later.ask(typed.replace("review", "code").replace("12", "go ahead")).edit("hinge.py")
    alone = Coding("b", minute=20).ask(typed).edit("flue.py")
    memory.mine(later.write(tmp_path), alone.write(tmp_path))
    assert stopped(memory)[1] == "- Task: /review 12"
    assert memory.conversations().conversations[0].title == "/review 12"
    assert memory.blame("hinge.py").changes[0].request.text == "/review 12"
    bare = "<command-message>prime</command-message>\n<command-name>/prime</command-name>"
    primed = Coding("c", minute=40).ask(bare).ask(typed.replace("12", "/reviews/a.md"))
    memory.mine(primed.write(tmp_path))
    assert memory.conversations().conversations[0].title == "/review /reviews/a.md"
