import pytest

from query.changes.grammar import Clause, Mood, clauses_of
from query.changes.values import values_in


def values(text):
    return list(values_in(Clause(text, Mood.STATED, True), frozenset()))


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("twice a year", "every six months", True),
        ("24 hours", "1 day", True),
        ("1,200", "1200", True),
        ("seven", "7", True),
        ("on Mondays", "on monday", True),
        ("weekly", "every other week", False),
        ("30 minutes", "30 days", False),
        ("2 GB", "2 MB", False),
        ("3 May", "3 June", False),
        ("1e-4", "3e-4", False),
    ],
)
def test_a_quantity_is_compared_by_its_amount(first, second, is_same):
    (one,), (other,) = values(first), values(second)
    assert one.is_same(other) == is_same


@pytest.mark.parametrize(
    ("text", "left", "taken"),
    [
        ("we moved from Jenkins to Buildkite", {"jenkin"}, {"buildkit"}),
        ("we use nomad instead of k8s", {"k8s"}, {"nomad"}),
        ("it comes from Fastly", set(), {"fast"}),
        ("no more Heroku", {"heroku"}, set()),
        ("the Heroku account is closed", {"heroku"}, set()),
        ("see https://example.org/Jenkins (#12)", set(), set()),
    ],
)
def test_a_name_is_left_behind_or_taken_up(text, left, taken):
    names = [value for value in values(text) if value.kind == "name"]
    assert {term for name in names if name.is_left for term in name.terms} == left
    assert {term for name in names if not name.is_left for term in name.terms} == taken


def test_a_question_may_take_something_for_granted():
    sentence = "Can you plan my week, since I train on Fridays, or is that too much?"
    moods = [clause.mood for clause in clauses_of(sentence, frozenset())]
    assert moods == [Mood.ASKED, Mood.STATED, Mood.ASKED]


def test_a_word_of_the_question_is_no_cue():
    (alone,) = clauses_of("I tried four recipes", frozenset())
    (asked,) = clauses_of("I tried four recipes", frozenset({"tri", "recip"}))
    assert (alone.mood, asked.mood) == (Mood.TRIED, Mood.STATED)


@pytest.mark.parametrize(
    ("sentence", "said"),
    [
        ("Thanks, Sam!", []),
        ("Hey Wiebke, we use Valkey.", ["we use Valkey."]),
        ("Wow, Sam, the kiln is fixed.", ["the kiln is fixed."]),
        ("Sam, the kiln is fixed.", ["the kiln is fixed."]),
        ("Sorry to hear that, Sam.", ["Sorry to hear that"]),
        ("Yes, Postgres.", ["Postgres."]),
        ("Sam.", ["Sam."]),
        ("Sam, Maria and John own billing.", ["Sam", "Maria and John own billing."]),
        ("The owners are Sam, Maria.", ["The owners are Sam", "Maria."]),
    ],
)
def test_exclamations_and_who_is_addressed_are_no_clauses(sentence, said):
    assert [clause.text for clause in clauses_of(sentence, frozenset())] == said
