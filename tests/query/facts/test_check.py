"""`check`: contradictions are cited, and doubt is never an alarm."""

import pytest

from bench.recall.check_statements import AS_OF, FACTS
from mnemolog import Memory


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("check") / "store") as memory:
        for verb, *names, start, end in FACTS:
            getattr(memory, f"kg_{verb}")(*names, valid_from=start, valid_to=end, source="wiki")
        memory.kg_set("a(b", "<value>[", "C++")
        yield memory


@pytest.mark.parametrize(
    ("text", "kind", "cited"),
    [
        ("Cedar is the manager of the depot.", "other_value", ["Birch"]),
        ("Soren is the CTO.", "other_holder", ["CTO"]),
        ("Our auth provider is Auth0.", "ended", ["Auth0", "Clerk"]),
        ("Thanks!\n- Soren works at Initech", "ended", ["Initech"]),
        ("Soren has worked at Acme for ten years.", "duration", ["Acme"]),
        ("Soren has been at Acme since 2019.", "start", ["Acme"]),
        ("Orion no longer uses Redis.", "still_true", ["Redis"]),
        ("Billing is owned by Maya.", "ended", ["Maya", "Kai Tanaka"]),
        ("Orion still uses Auth0.", "ended", ["Auth0"]),
        ("In May 2026 orion's auth provider was Auth0.", "ended", ["Auth0", "Clerk"]),
        ("Our database is MySQL, not PostgreSQL.", "other_value", ["PostgreSQL"]),
        ("Cedar managed the depot in 2023.", "other_value", ["Alder"]),
    ],
)
def test_a_contradiction_cites_its_facts(graph, text, kind, cited):
    checked = graph.check(text, as_of=AS_OF)
    (finding,) = checked.findings
    assert (checked.verdict, finding.kind) == ("contradicted", kind)
    assert [(fact.object, fact.sources) for fact in finding.facts] == [(c, ["wiki"]) for c in cited]


@pytest.mark.parametrize(
    "text",
    [
        "Birch manages the depot.",
        "Alder was the depot manager in 2023.",
        "Soren has worked at Acme for three years.",
        "Soren no longer lives in Bergen.",
    ],
)
def test_agreement_is_reported(graph, text):
    assert graph.check(text, as_of=AS_OF).verdict == "supported"


@pytest.mark.parametrize(
    "text",
    [
        "Is our auth provider Auth0?",
        "If Maya owns billing, ask her.",
        "The depot stocks Nails.",
        "Our database is Postgres.",
        "Our database is EU-hosted.",
        "The depot manager is Swedish.",
        "Orion's database is Amazon RDS, running PostgreSQL.",
        "Soren has been at Acme for a decade.",
        "Soren's sister lives in Bergen.",
        "```\nSoren lives in Bergen.\n```",
        "Soren lives in Oslo. The moon is cheese.",
        "a(b value is [",
    ],
)
def test_it_says_when_it_cannot_tell(graph, text):
    assert graph.check(text, as_of=AS_OF).verdict == "unknown"


@pytest.mark.parametrize("opening", ["the kiln fuel", "The kiln's fuel", "The fuel of the kiln"])
def test_a_plain_word_is_a_value_only_if_a_fact_names_it(memory, opening):
    memory.kg_set("kiln", "fuel", "coal", valid_from="2023")
    memory.kg_set("kiln", "fuel", "gas", valid_from="2024")
    for value, verdict, cited in (
        ("gas", "supported", ["gas"]),
        ("coal", "contradicted", ["coal", "gas"]),
        ("Propane", "contradicted", ["gas"]),
        ("expensive", "unknown", ["gas"]),
    ):
        (finding,) = memory.check(f"{opening} is {value}").findings
        assert (finding.verdict, [fact.object for fact in finding.facts]) == (verdict, cited)


def test_a_statement_is_checked_at_the_asked_time(graph):
    assert graph.check("Our auth provider is Auth0.", as_of="2026-02").verdict == "supported"
    assert graph.check("Our auth provider is Clerk.", as_of="2026-02").verdict == "contradicted"


def test_a_distant_year_dates_a_statement(memory):
    memory.kg_add("Ada", "lives_in", "London", valid_from="1835", valid_to="1852")
    assert memory.check("In 1840, Ada lives in London.").verdict == "supported"
    assert memory.check("Ada lived in London in 1860.").verdict == "contradicted"


def test_the_command_prints_the_fact(memory, mnemolog):
    memory.kg_set("billing", "owner", "Kai", valid_from="2024")
    assert "billing owner Kai (since 2024)" in mnemolog("check", "Maya owns billing.").stdout


@pytest.mark.parametrize(
    "text",
    [
        "is 9090 from January 5",
        "is 8080 on January 4",
        "was 7070 on January 4",
        "is 7070 as of March",
    ],
)
def test_a_date_without_a_year_goes_by_the_tense(memory, text):
    for port, start in (("7070", "2025-06"), ("8080", "2026-06"), ("9090", "2027-01-05")):
        memory.kg_set("gateway", "port", port, valid_from=start)
    assert memory.check(f"The gateway's port {text}.", as_of="2027-01-02").verdict == "supported"
