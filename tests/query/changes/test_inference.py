"""A search gives the answer that holds, with no typed fact."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mnemolog import Memory
from tests.support.coding import Coding
from tests.support.repositories import Repository
from tests.support.statements import say

CACHE = "what do we use for the page cache?"
FIRST = "The page cache runs on Memcached."
SECOND = "We moved the page cache from Memcached to Valkey."


def answers(memory, question=CACHE, **options):
    return [(hit.id, hit.replaced_by) for hit in memory.search(question, **options).results]


def test_the_later_answer_comes_first_and_the_earlier_one_cites_it(memory, tmp_path):
    old, new = say(memory, tmp_path, FIRST, f"Morning! The build is red. {SECOND} Any idea why?")
    holds, stale = memory.search(CACHE, explain=True).results
    assert (holds.id, holds.outdated, holds.replaced_how) == (new, False, None)
    assert (stale.id, stale.outdated, stale.replaced_by) == (old, True, new)
    assert (stale.replaced_how, stale.replaced_words) == ("inferred", SECOND)
    assert stale.replaced_at == datetime(2025, 4, 10, 9, tzinfo=UTC)
    assert sum(holds.explanation.values()) == pytest.approx(holds.score, abs=0.01)


def test_a_change_in_a_coding_session_outranks_only_what_it_replaced(memory, tmp_path):
    size = "page cache size: 512 MB"
    session = Coding("cache").ask(FIRST).run("stats", size).reply("Noted.").ask(SECOND)
    memory.mine(session.write(tmp_path))
    assert memory.search("what is the page cache size?").results[0].text == size
    hits = [hit for hit in memory.search(CACHE).results if hit.kind == "message"]
    assert [(hit.text, hit.outdated) for hit in hits[:2]] == [(SECOND, False), (FIRST, True)]


def test_the_real_model_tells_changes_from_what_only_looks_like_them(real, tmp_path):
    changes = [
        ("how many replicas do we run?", "We run 3 replicas.", "replicas: 5"),
        ("when is the retro?", "The retro is on Friday.", "the retro is on wednesdays"),
        ("when do we ship?", "We ship on Mondays.", "We ship on Mondays and Fridays."),
        ("who reviews contracts?", "Ines reviews contracts.", "Pavel reviews the contracts now."),
        (
            "which test runner do we use?",
            "Tests are run by Karma.",
            "karma is gone, we're on vitest",
        ),
        ("do we have a forum?", "We have a forum for customers.", "I shut the forum down."),
        ("where is the ladder?", "The ladder is in the shed.", "I keep the ladder in the attic."),
        (CACHE, FIRST, ("assistant", "I switched the page cache to Valkey.")),
    ]
    others = [
        "Would Valkey be a better page cache?",
        "We plan to move the page cache to Valkey next year.",
        "Dara proposed Valkey for the page cache, but we said no.",
        "I benchmarked the page cache on Valkey.",
        "The page cache filled Memcached again last night.",
        "At my previous job we moved the page cache to Valkey.",
        "Zephyr uses Valkey for the page cache.",
        "Just for today the page cache is on Valkey.",
        "Add a Grafana panel for the page cache.",
        ("assistant", "The page cache runs on Valkey."),
    ]
    found, expected = {}, {}
    for number, (question, *statements) in enumerate(changes + [(CACHE, FIRST, o) for o in others]):
        old, new = say(real, tmp_path, *statements, wing=f"wing{number}")
        found[statements[1]] = answers(real, question, wing=f"wing{number}")
        is_change = number < len(changes)
        expected[statements[1]] = (
            [(new, None), (old, new)] if is_change else [(old, None), (new, None)]
        )
    said_by_people = {statement for statement in found if statement != others[-1]}
    assert {s: found[s] for s in said_by_people} == {s: expected[s] for s in said_by_people}
    assert [replaced for _, replaced in found[others[-1]]] == [None, None]


def test_a_return_is_a_third_step_and_an_assistants_echo_is_none(memory, tmp_path):
    back = "The page cache is back on Memcached, we dropped Valkey."
    echo = ("assistant", "The page cache runs on Valkey.")
    first, second, third, fourth = say(memory, tmp_path, FIRST, SECOND, back, echo)
    holds, *rest = answers(memory)
    assert holds == (third, None)
    assert dict(rest) == {first: second, second: third, fourth: third}


@pytest.mark.parametrize(
    "question", ["what did we use for the page cache before?", "why did we drop Memcached?"]
)
def test_a_question_about_the_past_wants_the_old_statement(memory, tmp_path, question):
    old, new = say(memory, tmp_path, FIRST, SECOND)
    assert answers(memory, question)[0] == (old, new)


def test_whoever_quotes_an_old_statement_finds_it_first(memory, tmp_path):
    old, new = say(memory, tmp_path, FIRST, SECOND)
    assert answers(memory, "page cache runs on Memcached")[0] == (old, new)


def test_only_the_sentence_that_answers_can_be_replaced(memory, tmp_path):
    both, kai = say(
        memory, tmp_path, "We chose Postgres. Tomas owns billing.", "Kai now owns billing."
    )
    assert answers(memory, "who owns billing?") == [(kai, None), (both, kai)]
    assert answers(memory, "Postgres") == [(both, None)]


def test_it_follows_both_time_axes_and_a_date_in_the_question(memory, tmp_path):
    (old,) = say(memory, tmp_path, FIRST)
    before = datetime.now(UTC)
    _, new = say(memory, tmp_path, FIRST, SECOND)
    assert answers(memory, as_of="2025-02") == answers(memory, known_at=before) == [(old, None)]
    assert answers(memory, "what was the page cache in February 2025?")[0] == (old, None)
    assert answers(memory, "what was the page cache in May 2025?")[0] == (new, None)
    memory.forget(new)
    assert answers(memory) == [(old, None)]


def test_a_filter_hides_the_replacement_but_not_the_mark(memory, tmp_path):
    old, new = say(memory, tmp_path, FIRST, SECOND)
    assert answers(memory, until="2025-02") == [(old, new)]


def test_one_wing_replaces_nothing_in_another(memory, tmp_path):
    old, new = say(memory, tmp_path, FIRST, SECOND)
    memory.move(new, wing="loom")
    assert dict(answers(memory)) == {old: None, new: None}
    assert answers(memory.restricted(wing="kiln")) == [(old, None)]


def test_what_one_person_says_of_themselves_replaces_nothing_of_another(memory, tmp_path):
    ada, _, again = say(
        memory,
        tmp_path,
        ("Ada Byrne", "My desk is in room 12."),
        ("Omar Reyes", "My desk is in room 30 now."),
        ("Ada Byrne", "My desk is in room 14 now."),
    )
    assert dict(answers(memory, "which room is the desk in?"))[ada] == again


@pytest.mark.parametrize("names_the_newer", [False, True])
def test_a_dismissal_holds_until_undone_and_a_later_change_is_noticed(
    memory, tmp_path, names_the_newer
):
    old, new = say(memory, tmp_path, FIRST, SECOND)
    dismissed = memory.dismiss(old, by=new if names_the_newer else None)
    memory.rebuild()
    assert answers(memory) == [(old, None), (new, None)]
    assert [step.id for step in memory.timeline(CACHE).steps] == [old]
    assert not memory.diff("2024").changes
    later = memory.add("The page cache runs on Varnish now.", wing="kiln")
    assert dict(answers(memory))[old] == later.id
    memory.undo(dismissed.operation)
    assert dict(answers(memory))[old] == new


def test_a_change_within_a_long_message_can_be_dismissed(memory, tmp_path):
    old, new = say(memory, tmp_path, FIRST, f"Morning! The build is red. {SECOND} Any idea why?")
    memory.dismiss(old)
    assert answers(memory) == [(old, None), (new, None)]


def test_a_typed_fact_outranks_an_inference(memory, tmp_path):
    old, new = say(memory, tmp_path, FIRST, SECOND)
    memory.kg_set("kiln", "page_cache", "Memcached", valid_from="2025-01-10")
    assert answers(memory) == [(old, None), (new, None)]


def test_a_stated_replacement_says_so(memory):
    old = memory.add(FIRST, at="2025-01-10")
    new = memory.add(SECOND, supersedes=old.id)
    stale = memory.search(CACHE).results[1]
    assert (stale.replaced_by, stale.replaced_how, stale.replaced_words) == (new.id, "stated", None)


def test_the_prompt_hook_gives_the_current_answer_and_marks_the_old_one(memory, tmp_path):
    old, new = say(memory, tmp_path, FIRST, "Dropped Memcached, it is all in Valkey now.")
    for filler in ("Lunch is at noon.", "The office has a dog.", "Invoices go out monthly."):
        memory.add(filler, wing="kiln")
    reminded = memory.recall_for("clear the page cache", wing="kiln")
    assert reminded.ids == [new, old]
    assert f"[outdated: replaced by {new}, inferred] [{old}]" in reminded.text


def test_the_prompt_hook_gives_the_answer_of_a_named_date_first(memory, tmp_path):
    ids = say(memory, tmp_path, FIRST, SECOND)
    for filler in ("Lunch is at noon.", "The office has a dog.", "Invoices go out monthly."):
        memory.add(filler, wing="kiln")
    assert memory.recall_for("the page cache in February 2025", wing="kiln").ids == ids


def test_a_change_to_one_sentence_leaves_the_answer_in_the_other(real, tmp_path):
    both = "We decided on Postgres. Tomas owns billing and will write the schema."
    old, new = say(real, tmp_path, both, "Tomas is moving to Atlas. Kai now owns billing.")
    assert answers(real, "which database do we use?")[0] == (old, None)
    assert answers(real, "who owns billing?") == [(new, None), (old, new)]


@pytest.mark.parametrize(
    ("first", "second", "changes"),
    [
        ("We use Jenkins for CI.", "CI is GitHub Actions now.", 1),
        ("Our CDN is Fastly.", "We switched the CDN to Cloudflare.", 1),
        ("SQS is our job queue.", "We switched the job queue to Kafka.", 1),
        ("We use Prisma as our ORM.", "We switched the CDN to Cloudflare.", 0),
    ],
)
def test_an_acronym_may_be_the_subject_or_the_answer(memory, tmp_path, first, second, changes):
    say(memory, tmp_path, first, second)
    assert memory.diff("2025-02").total == changes


def test_diff_lists_an_inferred_change_at_its_date(memory, tmp_path):
    old, new, _ = say(memory, tmp_path, FIRST, SECOND, "Add a test for the Varnish page cache.")
    (change,) = memory.diff("2025-02").changes
    assert (change.kind, change.id, change.previous_id) == ("statement", new, old)
    assert (change.before, change.after, change.date) == (FIRST, SECOND, "2025-04-10 09:00")
    assert not memory.diff("2025-05").changes
    assert not memory.diff("2024", "2025-03").changes


def test_diff_says_when_it_has_not_read_every_statement(memory, tmp_path):
    say(memory, tmp_path, FIRST, SECOND, "Thanks.")
    assert "back to 2025-04-10" in memory.diff("2024", statements=1).notices[0]


AWKWARD = (
    "cache is from to now not 0 1.2.3 3-4 1e-4 every hours twice a İ ß 's , . ? -> Valkey ` # $"
)
WORDS = st.sampled_from([*AWKWARD.split(), "\n"])


def test_no_text_breaks_it(tmp_path):
    with Memory(tmp_path / "store") as memory:

        @settings(max_examples=12, deadline=None)
        @given(st.lists(st.lists(WORDS, max_size=12).map(" ".join), min_size=3, max_size=3))
        def search(texts):
            ids = {memory.add(f"cache {text}").id for text in texts[1:]}
            hits = memory.search(f"cache {texts[0]}", limit=100).results
            assert ids <= {hit.id for hit in hits}

        search()


@pytest.mark.parametrize(
    ("question", "earlier", "later"),
    [
        (
            "What does Sam cook?",
            "Sam: Sure, Evan. Cooking is fun.",
            "Sam: Thanks, Evan. Cooking is fun.",
        ),
        (
            "What does Sam enjoy on family hikes?",
            "The family hikes are in woods. We all get muddy. The dog comes along.",
            "The family hikes are on hills. We all get muddy. The dog comes along.",
        ),
    ],
)
def test_small_talk_replaces_nothing(real, tmp_path, question, earlier, later):
    say(real, tmp_path, earlier, later)
    assert [replaced for _, replaced in answers(real, question)] == [None, None]


def test_a_change_is_found_behind_a_speakers_name(memory, tmp_path):
    old, new = say(memory, tmp_path, f"Sam: Hi Evan! {FIRST}", f"Evan: Thanks, Sam. {SECOND}")
    assert answers(memory) == [(new, None), (old, new)]


def test_the_commit_that_made_a_change_tells_why(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2024-01-01", {"a": "1"}, "Use Memcached for the page cache")
    repository.commit("2024-06-01", {"a": "2"}, f"{SECOND}\n\nMemcached lost it on each restart.")
    memory.mine(repository.path, git_history=True)
    new, old = memory.search("why was the page cache moved from Memcached?", kind="commit").results
    assert (new.date[:10], new.outdated, old.replaced_by) == ("2024-06-01", False, new.id)


def test_commits_of_one_type_do_not_replace_each_other(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2024-01-01", {"a": "1"}, "style: use NamedTuple")
    repository.commit("2024-06-01", {"a": "2"}, "style: switch to Blackfmt")
    memory.mine(repository.path, git_history=True)
    (hit,) = memory.search("NamedTuple", kind="commit").results
    assert not hit.outdated
