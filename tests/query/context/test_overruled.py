"""Of two standing instructions that contradict each other, a wake-up has the later."""

import pytest

from tests.support.conversations import talk


def shown(memory, *rules):
    """A later conversation keeps them out of where the work stopped."""
    for day, rule in enumerate([*rules, "What is the kiln's warranty?"], 1):
        talk(memory, f"talk{day}", [rule, "Noted."], day=f"2026-01-{day:02}")
    text = memory.wake_up().text
    return [rule for rule in rules if rule in text]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Always use tabs.", "Always use spaces."),
        ("I prefer tabs over spaces.", "From now on, indent with 4 spaces."),
        ("Always wrap lines at 80 columns.", "Always wrap lines at 100 columns."),
        ("Always add docstrings to tests.", "Never add docstrings to tests."),
        ("Never use single quotes.", "Always use single quotes."),
        ("Always use snake_case names.", "Always use camelCase names."),
    ],
)
def test_the_later_one_holds(memory, earlier, later):
    assert shown(memory, earlier, later) == [later]
    assert earlier in memory.wake_up(as_of="2026-01-01").text


@pytest.mark.parametrize(
    "rules",
    [
        ("Always use type hints.", "Always use spaces."),
        ("Always use tabs in makefiles.", "Always use spaces in scripts."),
        ("I prefer tabs over spaces in makefiles.", "I prefer spaces over tabs in scripts."),
        ("Always use tabs.", "In scripts, never use tabs."),
        ("Never use tabs.", "Always use spaces."),
        ("Always write tests.", "Always write docs."),
        ("Always use spaces.", "Always use tabs in Go."),
        ("Always merge main into the topic branch.", "Never merge the topic branch into main."),
        ("Always add comments.", "Never add too many comments."),
        ("Always stage with git add.", "Never stage with git add -A."),
        ("Always squash before pushing.", "Always rebase before pushing."),
        ("Always use tabs and never commit secrets.", "Always use spaces."),
    ],
)
def test_those_that_can_both_hold_stay(memory, rules):
    assert shown(memory, *rules) == list(rules)


def test_each_wing_has_its_own(memory):
    talk(memory, "a", ["Always use tabs.", "Noted."], wing="kiln")
    talk(memory, "b", ["Always use spaces.", "Noted."], day="2026-01-03", wing="lathe")
    instructions = memory.wake_up().text.partition("standing instructions")[2]
    assert "Always use tabs." in instructions
