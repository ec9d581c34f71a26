"""SpecStory's copies, in each form that it has written."""

import pytest

from tests.support import histories as built
from tests.support.transcripts import labelled, micros, of_kind


def test_it_keeps_claude_codes_additions_and_quoted_turns_from_the_user(read):
    command = "<command-message>fire</command-message>\n<command-args>slowly</command-args>"
    quoting = (
        '<tool-use data-tool-name="Read"><details>\n```text\n_**User**_\n```\n</details></tool-use>'
    )
    thinking = "<think><details><summary>Thought</summary>\nHm.\n</details></think>"
    copy = built.specstory_copy([command, f"{thinking}\n\nDone.\n\n{quoting}"])
    expanded = "_**User (2026-01-02 03:00:00Z)**_\n\nYou are a potter.\n\n_**Agent ("
    reading = read(copy.replace("_**Agent (", expanded))
    assert reading.said == [("user", "slowly"), ("assistant", "Done.")]
    assert labelled(reading) == [("plugin", "You are a potter.")]
    assert (of_kind(reading, "thinking"), of_kind(reading, "tool_result")) == (
        ["Hm."],
        ["_**User**_"],
    )


def test_an_empty_copy_of_a_call_is_no_call(read):
    opening = '<tool-use data-tool-type="read" data-tool-name="read_file_v2">'
    summary = "<summary>Tool use: **read_file_v2**"
    call = f"{opening}\n<details>{summary} • Read file: /a.py</summary>\n</details>\n</tool-use>"
    stub = f"{opening}<details>\n{summary}</summary>\n\n</details></tool-use>"
    reading = read(built.specstory_copy(["Go", "\n\n".join([call, stub, call, "Not found", stub])]))
    calls = [m for m in reading.messages if m.kind == "tool_call"]
    assert [(m.id[-1], m.details.paths) for m in calls] == [
        ("0", ("/a.py",)),
        ("1", ("/a.py",)),
        ("2", ()),
    ]


def test_thinking_may_end_on_the_line_of_its_words(read):
    thought = "<think><details><summary>Thought</summary>\nHm.{}</details></think>"
    replies = [f"{thought.format(end)}\n\n_**Agent**_\n\nDone." for end in (" ", "\n")]
    reading = read(built.specstory_copy(["Go", replies[0], "Again", replies[1]]))
    assert [text for _, text in reading.said] == ["Go", "Done.", "Again", "Done."]
    assert of_kind(reading, "thinking") == ["Hm.", "Hm."]


def early_copy(*steps, speaker="Assistant", title="Firing (2026-01-02 03:00Z)"):
    turns = ["_**User**_\n\nGo", f"_**Assistant**_\n\n{steps[0]}"]
    turns += [step if speaker else f"_****_\n\n{step}" for step in steps[1:]]
    return f"## SpecStory\n\n## {title}\n\n" + "".join(f"{turn}\n\n---\n\n" for turn in turns)


@pytest.mark.parametrize("speaker", ["Assistant", ""])
def test_an_early_copy_sets_its_steps_apart_by_rules(read, speaker):
    printed = "# Notes\n\n---\n\n```sh\nls\n```\nEnd"
    diff = "```diff\n- 5\n+ 6\n```\n\n```diff\n+ 7\n```"
    summary = '<summary>Grep search for "cone" • **1** files</summary>'
    listing = f"<details>\n   {summary}\n\n| a.py |\n</details>"
    advice = "Run it:\n\n```bash\nmake\n```"
    steps = ["Looking.", "Read file: src/a.py", listing, "", diff, "Cancelled", advice]
    steps += [f"```bash\ncat notes.md\n```\n\n```\n{printed}\n```", "```bash\nmake serve\n```", ""]
    reading = read(early_copy(*steps, speaker=speaker))
    assert reading.said == [("user", "Go"), ("assistant", "Looking."), ("assistant", advice)]
    assert of_kind(reading, "tool_call") == [
        "read_file\npath: src/a.py",
        'grep_search\ninput: "cone"',
        f"edit_file\ndiff: {diff}",
        "run_terminal_cmd\ncommand: cat notes.md",
        "run_terminal_cmd\ncommand: make serve",
    ]
    assert of_kind(reading, "tool_result") == ["| a.py |", printed]
    assert labelled(reading) == [("host", "Cancelled")]
    assert len(reading.outcomes) == 4  # the last command showed no end


def test_a_reply_keeps_its_own_rules_and_a_later_copy_has_no_such_steps(read):
    ruled, block = "One.\n\n---\n\nTwo.", "```bash\nmake\n```"
    assert read(early_copy(ruled)).said[1] == ("assistant", ruled)
    assert read(built.specstory_copy(["Go", block])).said[1] == ("assistant", block)


@pytest.mark.parametrize("form", ["```thinking\n{}\n```\n\nDone.", "<think>{}</think>Done."])
def test_an_early_copys_thinking(read, form):
    thought = "It says:\n```\nx\n```\nand\n```js\ny\n```\nHm."
    reading = read(early_copy("First.", form.format(thought), "<think>\nCut short"))
    assert of_kind(reading, "thinking") == [thought, "Cut short"]
    assert [text for _, text in reading.said] == ["Go", "First.", "Done."]


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("1/13/2026, 3:00:00\u202fAM", 11),
        ("13/01/2026, 03:00:00", 11),
        ("2026/1/2 03:00:00", 0),
        ("1/2/2026, 3:00:00 AM", None),
    ],
)
def test_an_early_copy_is_dated_and_named_by_its_heading(read, written, day):
    reading = read(early_copy("Done.", title=f"Firing ({written})"))
    assert of_kind(reading, "title") == ["Firing"]
    assert reading.speech[0].at == (None if day is None else micros(day * 24 * 60))


def shown_call(tool, body, label=""):
    summary = f"<summary>Tool use: **{label or tool}**{' `a.py`' * bool(label)}</summary>"
    return f'<tool-use data-tool-name="{tool}"><details>{summary}\n\n{body}\n</details></tool-use>'


def test_copies_of_gemini_cli_and_codex_name_their_files_and_exit_codes(read):
    ran = "```bash\nmake\n```\n\nResult:\n```text\n{}Error: (none)\nExit Code: {}\nSignal: 0\n```"
    edit = "Path: `/b.py`\n\n```\nx = 1\n```\n\nResult: {}"
    calls = [
        shown_call("run_shell_command", ran.format("", 0)),
        shown_call("run_shell_command", ran.format("Exit Code: 9\n" + "ok\n" * 200, 2)),
        shown_call("read_file", "```py\nx = 1\n```", "ReadFile"),
        shown_call("write_file", edit.format("Successfully wrote it")),
        shown_call("replace", edit.format("Failed to edit, 0 occurrences")),
        shown_call(
            "apply_patch", "Output:\n```\nSuccess. Updated the following files:\nM c.py\nA d e\n```"
        ),
        shown_call("Write", "```py\n```\nx\n```py\n```"),
    ]
    reading = read(built.specstory_copy(["Go", "\n\n".join(calls)]))
    details = [m.details for m in reading.messages if m.kind == "tool_call"]
    assert [
        (d.paths, bool(d.edited), o.failed, o.exit_code)
        for d, o in zip(details, reading.outcomes, strict=True)
    ] == [
        ((), False, False, 0),
        ((), False, True, 2),
        (("a.py",), False, False, None),
        (("/b.py",), True, False, None),
        (("/b.py",), True, True, None),
        (("c.py", "d e"), True, False, None),
        ((), False, False, None),
    ]
    assert "Successfully wrote it" in of_kind(reading, "tool_result")


@pytest.mark.parametrize(
    ("answers", "typed"),
    [
        (
            '"Cone?"="Six, "hot", "slow" and dry", "Glaze?"="None"',
            'Six, "hot", "slow" and dry\nNone',
        ),
        ('"Cone?"="Six" user notes: or five, "Glaze?"="None"', "Six\nor five\nNone"),
        ('"Cone?"="Six", "A "wet" glaze?"="None"', "None"),  # where the first ends is unclear
    ],
)
def test_the_answers_to_claude_codes_questions_are_the_users(read, answers, typed):
    output = f"User has answered your questions: {answers}. You can now continue."
    call = shown_call("AskUserQuestion", f"```\n{output}\n```")
    assert read(built.specstory_copy(["Go", call])).said[1:] == [("user", typed)]


def test_an_output_that_words_follow_does_not_take_in_the_next_steps(read):
    odd = "```bash\nmake\n```\n\n```\nok\n```\nSo we drop the flue."
    reading = read(early_copy(odd, "Read file: a.py", "```diff\n+ 6\n```"))
    assert (reading.said[1:], len(of_kind(reading, "tool_call"))) == ([("assistant", odd)], 2)
