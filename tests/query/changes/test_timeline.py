import json

import pytest

from bench.recall.change_weights import MESSAGE
from cli.mcp.native import NATIVE
from mnemolog import InvalidInputError
from query.changes.claims import Claim
from query.changes.topic import topic_of
from tests.support.repositories import Repository
from tests.support.statements import say
from tests.support.transcripts import micros

PORT = "which port does the relay listen on?"
SAID = (
    "The relay listens on port 7000.",
    "Moved the relay to port 7100.",
    "relay port is 7200 now",
)


def told(timeline):
    return [(step.words, step.until_date, step.replaced_how) for step in timeline.steps]


def test_each_step_has_its_words_and_its_time(memory, tmp_path):
    ids = say(memory, tmp_path, *SAID, "Should the relay use port 443?")
    steps = memory.timeline(PORT).steps
    assert [step.id for step in steps] == ids[:3]
    assert [step.until for step in steps] == [steps[1].at, steps[2].at, None]
    assert told(memory.timeline("relay port", as_of="2025-05")) == [
        (SAID[0], "2025-04-10", "inferred"),
        (SAID[1], None, None),
    ]


def test_it_includes_superseded_notes_and_the_facts_that_the_topic_names(memory):
    old = memory.add("The relay listens on the usual port.", at="2025-01-05")
    memory.add("Ask the operator.", supersedes=old.id, at="2025-03-05")
    memory.kg_set("relay", "port", "7000", valid_from="2025-01")
    memory.kg_set("relay", "port", "7100", valid_from="2025-03")
    memory.kg_set("relay", "owner", "Ines")
    timeline = memory.timeline(PORT)
    assert told(timeline) == [
        ("The relay listens on the usual port.", "2025-03-05", "stated"),
        ("Ask the operator.", None, None),
    ]
    assert [fact.object for fact in timeline.facts] == ["7000", "7100"]


def test_it_follows_a_line_through_the_versions_of_a_file(memory, tmp_path):
    repository = Repository(tmp_path / "relay")
    for day, port, workers in (("01", 7000, 2), ("02", 7000, 4), ("03", 7100, 4), ("04", 7100, 8)):
        settings = f"workers = {workers}\nlisten_port = {port}\n"
        repository.commit(f"2024-{day}-01", {"relay.ini": settings}, "Tune")
    memory.mine(tmp_path / "relay", git_history=True)
    timeline = memory.timeline("what is the listen port?")
    assert told(timeline) == [
        ("listen_port = 7000", "2024-03-01", "stated"),
        ("listen_port = 7100", None, None),
    ]
    assert [step.date[:10] for step in timeline.steps] == ["2024-01-01", "2024-03-01"]
    assert memory.timeline("listen port in February 2024").steps == timeline.steps


def test_it_follows_decision_records_that_supersede_each_other(memory, tmp_path):
    def record(status, queue):
        return (
            f"# Choice\n\n## Status\n\n{status}\n\n## Decision\n\nThe message queue is {queue}.\n"
        )

    repository = Repository(tmp_path / "relay")
    repository.commit("2024-01-01", {"adr/0001-a.md": record("Accepted", "RabbitMQ")}, "Decide")
    records = {
        "adr/0001-a.md": record("Superseded by [2](0002-b.md)", "RabbitMQ"),
        "adr/0002-b.md": record("Accepted", "Kafka"),
    }
    repository.commit("2024-06-01", records, "Decide")
    memory.mine(tmp_path / "relay", git_history=True)
    for topic in ("message queue", "RabbitMQ message queue"):
        timeline = memory.timeline(topic)
        assert told(timeline) == [
            ("The message queue is RabbitMQ.", "2024-06-01", "stated"),
            ("The message queue is Kafka.", None, None),
        ]
        assert [step.date[:10] for step in timeline.steps] == ["2024-01-01", "2024-06-01"]


def test_an_assistant_that_carries_out_a_return_adds_no_step(memory, tmp_path):
    ids = say(
        memory,
        tmp_path,
        "Let's use Redis for the job queue.",
        "We moved the job queue to SQS.",
        "Switch the job queue back to Redis, SQS is too slow.",
        ("assistant", "I switched the job queue back to Redis."),
    )
    assert [step.id for step in memory.timeline("job queue").steps] == ids[:3]


def test_it_tells_of_one_wing_and_names_the_others(memory, tmp_path):
    say(memory, tmp_path, *SAID)
    say(
        memory,
        tmp_path,
        "The relay listens on port 80.",
        "The relay is on port 81 now.",
        wing="loom",
    )
    timeline = memory.timeline(PORT)
    (other,) = {"kiln", "loom"} - {step.wing for step in timeline.steps}
    assert other in timeline.notices[0]
    confined = memory.restricted(wing="loom").timeline(PORT)
    assert [step.wing for step in confined.steps] == ["loom", "loom"]
    assert "kiln" not in str(confined.notices)


def test_no_topic_is_refused_and_an_unknown_one_has_no_steps(memory):
    assert memory.timeline("zeppelins").steps == []
    with pytest.raises(InvalidInputError, match="topic"):
        memory.timeline(" ")


def test_the_command_and_the_tool_agree(memory, mnemolog, tmp_path):
    ids = say(memory, tmp_path, *SAID)
    printed = json.loads(mnemolog("timeline", "relay", "port", "--json").stdout)
    replied = NATIVE.find("timeline").call(memory, {"topic": "relay port"})
    assert [step["id"] for step in printed["steps"]] == ids
    assert replied["steps"] == printed["steps"]


@pytest.mark.parametrize(
    ("announcement", "begins"),
    [
        ("Starting April 20, the relay listens on port 7100.", "2025-04-20"),
        ("The relay listens on port 7100 from 1 May.", "2025-05-01"),
        ("From 1 May 2025 the relay listens on port 7100.", "2025-05-01"),
        ("From Friday, May 2, 2025, the relay listens on port 7100.", "2025-05-02"),
        ("From May the relay port is 7100.", "2025-05-01"),
        ("From Monday the relay listens on port 7100.", "2025-04-14"),
        ("From Thursday the relay listens on port 7100.", "2025-04-10"),
        ("Effective next week, the relay port is 7100.", "2025-04-14"),
        ("As of April 2, the relay listens on port 7100.", "2025-04-10"),
        ("We moved the relay to port 7100 as of May 1.", "2025-04-10"),
        ("The relay is now on port 7100, and from May 1 it needs TLS.", "2025-04-10"),
    ],
)
def test_an_announced_change_holds_from_its_date(memory, tmp_path, announcement, begins):
    old, new = say(memory, tmp_path, SAID[0], announcement)
    assert [step.until_date for step in memory.timeline(PORT).steps] == [begins, None]
    first, second = memory.search(PORT, as_of="2025-04-12").results
    assert (first.id, second.outdated) == (new, begins <= "2025-04-12")
    then = memory.search("which port did the relay listen on on 12 April 2025?").results[0]
    assert then.id == (new if second.outdated else old)
    first, second = memory.search(PORT).results
    assert (first.id, second.replaced_at.date().isoformat()) == (new, begins)


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("which day is the fair?", "Beginning June 17 the fair is on."),
        ("which day is the fair?", "Beginning June 17, 2025, the fair is on."),
        (PORT, "The relay listens on port 7100 from Monday to Friday."),
        (PORT, "The relay listens on port 7100, which is from Kai in July."),
        (PORT, "The relay listens on port 7100, from Monday's meeting."),
        (PORT, "The relay listens on port 7100 from Monday-Friday."),
        (PORT, "The relay listens on port 7100, apart from Sunday."),
        (PORT, "The relay listens on port 7100, see the ticket from July."),
        (PORT, "The relay listens on port 7100 instead of the 7000 from July 1."),
        (PORT, "The relay listens on port 7100 and needs TLS starting July 1."),
        (PORT, "The relay listens on port 7100, starting July 1 it needs TLS."),
        (PORT, "From July 1 I am on leave, so remember that the relay listens on port 7100."),
        (PORT, "From Tuesday call with Kai: the relay listens on port 7100."),
        ("which day is standup?", "Standup moves to Thursday from Tuesday."),
        (PORT, "As of August the relay listens on port 7100."),
        (PORT, "The relay moved to port 7100. From July 1 I am away."),
    ],
)
def test_but_not_from_a_date_that_is_the_answer_or_about_something_else(question, text):
    said = MESSAGE._replace(at=micros(150 * 24 * 60))  # on 1 June
    claim = Claim(said, text, topic_of(question, lambda *_: 1.0))
    assert claim.answers and claim.begins == said.at


def test_one_that_is_overtaken_keeps_no_answer_standing(memory, tmp_path):
    say(memory, tmp_path, SAID[0], "From 2025-12-01 the relay listens on port 7100.", SAID[2])
    assert [until for _, until, _ in told(memory.timeline(PORT))] == [*["2025-07-10"] * 2, None]
    assert [hit.outdated for hit in memory.search(PORT, as_of="2025-08").results] == [0, 1, 1]


@pytest.mark.parametrize(
    ("later", "begins"),
    [
        ("The relay now listens on port 7100.", "2025-07-10"),
        ("We moved the relay to port 7100.", "2025-07-10"),
        ("Reminder: the relay moves to port 7100 on December 1.", "2025-12-01"),
        ("The relay will move to port 7100.", "2025-12-01"),
        ("We agreed that the relay listens on port 7100.", "2025-12-01"),
    ],
)
def test_one_that_is_made_early_holds_from_then(memory, tmp_path, later, begins):
    say(memory, tmp_path, SAID[0], "From 2025-12-01 the relay listens on port 7100.", later)
    assert memory.timeline(PORT).steps[0].until_date == begins
