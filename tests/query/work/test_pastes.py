import pytest

from query.work.error_lines import error_in
from query.work.pastes import own_words, pasted_runs


@pytest.mark.parametrize(
    "place",
    ["src/flue.test.ts:8:3", "Kiln.fire src/kiln.ts:8:3", "flue.test.ts (2 tests | 1 failed) 9ms"],
)
def test_a_place_in_a_test_runners_report_is_no_command(place):
    report = f"RUN\n ❯ {place}\nError: no cone"
    assert list(pasted_runs(report)) == []
    assert list(pasted_runs(f"❯ npx vitest\n{report}")) == [("npx vitest", report)]


@pytest.mark.parametrize("prompt", ["ada@shed:~/kiln$", "(a) (b) ada@shed:~$", r"PS C:\kiln>"])
def test_a_paste_may_begin_on_the_line_of_the_persons_words(prompt):
    text = f"it is still cold: {prompt} ./fire\nLighting\nIgnition failed"
    assert own_words(text) == "it is still cold:"
    assert list(pasted_runs(text)) == [("./fire", "Lighting\nIgnition failed")]
    mention = f"I typed {prompt} ./fire and nothing happened"
    assert own_words(mention) == mention
    for rest in ("but never use it\nUse cmd", "looks wrong here.\nAlways use cmd."):
        assert own_words(f"It opens at {prompt} {rest}") == f"It opens at {prompt} {rest}"


def test_a_last_paragraph_that_repeats_the_output_is_output():
    text = "Look:\n$ ./fire\nLighting\nIgnition failed\n\n"
    assert own_words(f"{text}Lighting\nIgnition failed") == "Look:"
    assert own_words(f"{text}Please mend it.") == "Look:\n\nPlease mend it."


@pytest.mark.parametrize(
    "relayed", ["make[1]: *** [glaze] Error 1", 'error: script "glaze" exited with code 1']
)
def test_the_cause_outranks_a_task_runners_report_of_it(relayed):
    cause = "The recipe celadon.toml does not exist."
    assert error_in(f"./glaze\n{cause}\n{relayed}", failed=True) == cause
    assert error_in(f"./glaze\n{relayed}", failed=True) == relayed


@pytest.mark.parametrize(
    "paste",
    [
        " [Flue] Opened\n[Kiln Door] Stuck\n[Flue] Shut",
        " [11:35:44.030] [Flue] Opened\n[Door] Stuck\n[Door] Shut\nGiving up",
        "\n=== RUN   TestFlue\n    flue_test.go:9: cold",
        "\n⏺ Bash(./fire)\n  ⎿  Lighting",
    ],
)
def test_a_log_without_a_prompt_is_no_ones_words(paste):
    assert own_words(f"It is still cold:{paste}") == "It is still cold:"


@pytest.mark.parametrize(
    "text", ["Do these:\n[bug] flue\n[docs] door", "Add [flue] with a lid and\n[door] with a lock."]
)
def test_words_in_brackets_are_no_log(text):
    assert own_words(text) == text


def test_a_request_on_claudes_screen_is_no_command():
    assert not list(pasted_runs("❯ commit this please\n\n⏺ Skill(commit)\n  ⎿ Error: unknown"))
