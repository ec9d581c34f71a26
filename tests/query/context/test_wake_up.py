import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from mnemolog import InvalidInputError, NotFoundError
from tests.support.transcripts import claude_session, tool_result, write, write_jsonl

PARTS = ["billing", "search", "upload", "login", "report", "export", "calendar", "invoice"]
TOOLS = ["Postgres", "Redis", "a plain queue", "SQLite", "Kafka", "a nightly batch job"]
DECISIONS = [
    f"Some thoughts first. We decided to move the {part} service to {tool}, because the old "
    "one kept timing out under load. More on that later."
    for part in PARTS
    for tool in TOOLS
]


@pytest.fixture(scope="session")
def gpt2():
    from query.context.shorthand import token_counter

    return token_counter("openai-community/gpt2")


def now():
    return datetime.now(UTC)


def mine(memory, folder, texts, **fields):
    memory.mine(write_jsonl(folder / "session.jsonl", claude_session(texts, **fields)), embed=False)


def test_reads_of_a_missing_store_are_empty_and_create_nothing(memory, store):
    assert memory.wake_up().text == memory.compress().text == ""
    assert memory.recall().results == memory.agents().agents == []
    assert memory.identity().text is None
    assert memory.diary_read("reviewer").entries == memory.recall_for("kiln glaze").ids == []
    assert not store.exists()


def test_wake_up_gives_each_layer_in_order_with_dates_and_ids(memory):
    memory.set_identity("I am Atlas, and I work for Ada.")
    pinned = memory.add("Never deploy on a Friday.", wing="kiln", at="2026-01-05")
    memory.pin(pinned.id)
    decided = memory.add("Long day. We decided to use Postgres. Bye.", wing="kiln", at="2026-02")
    memory.kg_add("Kai", "works_on", "glazes", valid_from="2025", source=decided.id, wing="kiln")
    memory.kg_add("Ada", "lives_in", "Bergen")
    memory.kg_add("Mo", "owns", "the loom", wing="loom")
    memory.add("We decided to weave in wool.", wing="loom")
    memory.tunnel_add("kiln", "heat", "loom", "dye", label="same supplier")
    for wing in ("kiln", "loom"):
        memory.add("Paid.", wing=wing, room="billing")

    text = memory.wake_up(wing="kiln").text

    expected = [
        "I am Atlas, and I work for Ada.",
        f"- 2026-01-05: Never deploy on a Friday. [{pinned.id}]",
        f"- 2026-02: We decided to use Postgres. [{decided.id}]",
        f"- Kai works on glazes (since 2025). [{decided.id}]",
        "- Ada lives in Bergen (undated).",
        "kiln/heat is linked to loom/dye",
        "The room billing is also in loom.",
    ]
    places = [text.index(line) for line in expected]
    assert places == sorted(places)
    assert "wool" not in text and "Mo owns" not in text
    assert "in loom: We decided to weave in wool." in memory.wake_up().text


def test_wake_up_leaves_out_what_no_longer_holds_but_can_look_back(memory):
    old = memory.add("We decided to use MySQL.", at="2025-01-01")
    memory.pin(old.id)
    new = memory.add("We decided to use Postgres.", at="2025-06-01", supersedes=old.id)
    wrong = memory.add("We decided to use Oracle.", at="2025-02-01")
    memory.pin(wrong.id)
    memory.kg_set("api", "host", "Heroku", valid_from="2024")
    memory.kg_set("api", "host", "Fly", valid_from="2025-05")
    before = now()
    memory.forget(wrong.id)

    today, then = memory.wake_up(), memory.wake_up(as_of="2025-03").text

    assert (
        f"## Pinned\n- 2025-06-01, in general: We decided to use Postgres. [{new.id}]" in today.text
    )
    assert today.ids == [new.id]
    assert [word in today.text for word in ("Fly", "MySQL", "Oracle", "Heroku")] == [1, 0, 0, 0]
    assert [word in then for word in ("MySQL", "Heroku", "Postgres", "Fly")] == [1, 1, 0, 0]
    assert "Oracle" in memory.wake_up(known_at=before).text
    assert memory.unpin(new.id).changed
    assert "## Pinned" not in memory.wake_up().text


def test_a_project_known_only_by_its_files_has_a_wake_up(memory, tmp_path):
    write(tmp_path / "kiln" / "README.md", "# kiln\n\nSchedules firings\nfor a studio.\n")
    write(tmp_path / "kiln" / "billing" / "rates.py", "RATE = 3\n")
    memory.mine(tmp_path / "kiln", embed=False)

    text = memory.wake_up(wing="kiln").text

    assert "README.md: Schedules firings for a studio. [" in text and "rooms are billing" in text
    assert "did you mean 'kiln'" in memory.wake_up(wing="klin").notices[0]


def test_wake_up_takes_no_table_row_for_a_sentence(memory):
    memory.add("| We decided to use coal | no |", wing="kiln")
    memory.add("We decided to use gas.", wing="kiln")
    decisions = memory.wake_up(wing="kiln").text.split("## Recent decisions")[1].split("##")[0]
    assert "use gas" in decisions and "coal" not in decisions


def test_wake_up_says_when_something_dated_ahead_will_change_it(memory):
    memory.add("We decided to use Postgres.")
    assert memory.wake_up().valid_until is None
    for year, record in [
        (2204, lambda: memory.add("Renew the lease.", at="2204")),
        (2203, lambda: memory.kg_add("Kai", "leads", "kiln", valid_from="2203")),
        (2202, lambda: memory.kg_add("Mo", "leads", "loom", valid_to="2201")),
        (2200, lambda: memory.tunnel_add("a", "b", "c", "d", valid_from="2200")),
    ]:
        record()
        assert memory.wake_up().valid_until == datetime(year, 1, 1, tzinfo=UTC)


def test_default_wake_up_is_600_to_900_real_tokens_of_whole_sentences(memory, tmp_path, gpt2):
    mine(memory, tmp_path, DECISIONS)
    memory.set_identity("I am Atlas, and I work for Ada on the kiln project.")

    text = memory.wake_up(wing="kiln").text

    assert 600 <= gpt2(text) <= 900
    quoted = [line for line in text.splitlines() if line.startswith("- 2026")]
    assert all(": We decided to move" in line and "under load. [" in line for line in quoted)
    assert "invoice service to a nightly" in text and "invoice service to" in quoted[0]


@pytest.mark.parametrize(
    "words",
    [
        "データベース 移行 決定 設計 障害 対応",
        "решили перенести сервис оплаты потому что",
        "päätimme siirtää laskutuspalvelun tietokantaan koska järjestelmä hidastui",
        "🔥 🎉 👩‍🔬 ✅",
        "9f86d081884c7d659a getUserByID x86_64 /usr/lib/libfoo.so.3 qzxv HTTP2",
    ],
)
def test_wake_up_keeps_to_its_budget_in_any_script(memory, gpt2, words):
    chance = random.Random(1)

    def sentence():
        return " ".join(chance.choices(words.split(), k=6)) + "."

    memory.set_identity(" ".join(sentence() for _ in range(40)))
    for _ in range(12):
        memory.add(sentence())

    for budget in (120, 400, 900):
        result = memory.wake_up(budget=budget)
        assert 0 < gpt2(result.text) <= budget
        assert result.tokens <= budget
    assert "identity does not fit" in memory.wake_up(budget=120).notices[0]


def test_a_confined_caller_learns_nothing_of_other_wings(memory):
    memory.set_identity("I know secrets.")
    secret = memory.add("We decided on the secret glaze recipe.")
    memory.pin(secret.id)
    memory.diary_write("secret-agent", "A secret entry.")
    memory.diary_focus("reviewer", "secret things")
    memory.kg_add("kiln", "hides", "secret")
    memory.tunnel_add("kiln", "heat", "secret", "room")
    kiln = memory.restricted(wing="kiln")
    kiln.diary_write("reviewer", "We decided to fire twice.")
    kiln.diary_focus("reviewer", "firing")

    answers = [kiln.wake_up(), kiln.recall(), kiln.identity(), kiln.agents(), kiln.compress()]
    answers += [kiln.diary_read("reviewer"), kiln.diary_read("agent")]
    answers += [kiln.recall_for("the glaze recipe")]

    assert "secret" not in repr(answers) and "fire twice" in answers[0].text
    for refused in (kiln.pin, kiln.unpin, lambda id: kiln.compress(ids=[id])):
        with pytest.raises(NotFoundError):
            refused(secret.id)
    with pytest.raises(InvalidInputError):
        kiln.set_identity("mine")
    with pytest.raises(InvalidInputError, match="read-only"):
        memory.restricted(read_only=True).diary_write("reviewer", "text")


def test_identity_has_a_history(memory):
    first = memory.set_identity("I am Atlas.")
    between = now()
    assert memory.set_identity("I am Atlas.").id == first.id
    assert not memory.set_identity("I am Atlas.").changed
    second = memory.set_identity("I am Juno. " * 200)

    assert memory.identity().text == "I am Juno. " * 200
    assert memory.identity(as_of=between).text == "I am Atlas."
    assert memory.show(first.id).replaced_by == second.id
    memory.set_identity("")
    assert memory.identity().text is None
    assert memory.identity(as_of=between).text == "I am Atlas."


def test_pins_say_when_nothing_changed(memory):
    note = memory.add("Keep this.")
    changes = [act(note.id).changed for act in (memory.unpin, memory.pin, memory.pin, memory.unpin)]
    assert changes == [False, True, False, True]
    memory.forget(note.id)
    with pytest.raises(InvalidInputError, match="forgotten"):
        memory.pin(note.id)


def test_each_agent_has_its_own_diary(memory):
    long = "The login check was skipped again. " * 60
    memory.diary_write("Reviewer", long, topic="auth")
    between = now()
    memory.diary_write("reviewer ", "Second.")
    memory.diary_write("architect", "Elsewhere.", wing="kiln")
    memory.diary_focus("REVIEWER", "tests")
    memory.diary_focus("reviewer", "access control")
    memory.rebuild(embed=False)

    diary = memory.diary_read("reviewer")

    assert [(e.text, e.topic) for e in diary.entries] == [("Second.", "general"), (long, "auth")]
    assert memory.diary_read("reviewer", limit=1, offset=1).entries == diary.entries[1:]
    assert memory.diary_read("reviewer", as_of=between).total == 1
    assert [(a.name, a.entries, a.focus) for a in memory.agents().agents] == [
        ("architect", 1, None),
        ("reviewer", 2, "access control"),
    ]
    assert "did you mean 'reviewer'" in memory.diary_read("reveiwer").notices[0]
    assert memory.search("login check", kind="diary").results[0].speaker == "reviewer"
    for agent, text in [(" ", "text"), ("reviewer", " ")]:
        with pytest.raises(InvalidInputError, match="empty"):
            memory.diary_write(agent, text)
    with pytest.raises(InvalidInputError, match="one line"):
        memory.diary_focus("reviewer", "two\nlines")


def test_recall_pages_through_a_room_without_tool_output(memory, tmp_path):
    records = [*claude_session(["one", "two", "three"]), tool_result("t", "noise")]
    memory.mine(write_jsonl(tmp_path / "s.jsonl", records), room="glaze", embed=False)
    memory.add("elsewhere", wing="kiln", room="heat")

    def texts(**options):
        return [chunk.text for chunk in memory.recall(wing="kiln", room="glaze", **options).results]

    assert texts() == ["three", "two", "one"]
    assert texts(limit=1, offset=1) == ["two"]
    assert texts(as_of="2026-01-02T03:00:30Z") == ["one"]
    assert "did you mean 'glaze'" in memory.recall(wing="kiln", room="glase").notices[0]


def test_recall_for_a_prompt_gives_only_clear_matches(memory, tmp_path):
    mine(memory, tmp_path, [*DECISIONS, "The staging certificate renews through certbot in May."])

    def recalled(prompt, **options):
        return memory.recall_for(prompt, wing="kiln", **options)

    found = recalled("How does the staging certificate get renewed?")

    assert found.text.count("\n") == 0 and "through certbot in May. [" in found.text
    assert not recalled("How does the staging certificate get renewed?", seen=found.ids).ids
    assert not recalled("staging certificate renewal", conversation="session-1").ids
    assert not recalled("Write a poem about a swimming certificate for my niece").ids
    assert not recalled("Is the old service under load?").ids


def test_compress_codes_names_keeps_ids_and_stores_nothing(memory, gpt2):
    filler = " The weather was discussed at some length, without a result." * 10
    ids = [
        memory.add(f"We decided that Priya Raman will not own {part}.{filler}", wing="kiln").id
        for part in PARTS
    ]
    events = memory.status().events

    result = memory.compress(wing="kiln", tokenizer="openai-community/gpt2")

    assert result.codes == {"PR": "Priya Raman"} and result.ids == ids
    assert result.text.startswith(f"{result.legend}\nNames: PR=Priya Raman\n")
    line = next(line for line in result.text.splitlines() if line.startswith(ids[0]))
    assert line.startswith(f"{ids[0]}||D|") and line.endswith("that PR will not own billing.")
    assert result.tokens == gpt2(result.text) < result.original_tokens / 2
    assert memory.compress(query="calendar").ids == [ids[6]]
    assert memory.compress(ids=ids[2:4]).ids == ids[2:4]
    assert memory.status().events == events


def test_compress_admits_when_it_saves_nothing(memory):
    result = memory.compress(ids=[memory.add("Yes.").id])
    assert result.tokens > result.original_tokens and "no shorter" in result.notices[0]


def test_the_commands(mnemolog):
    mnemolog("identity", "-", input="I am Atlas.")
    entry = mnemolog.json(
        "diary", "write", "Reviewer", "We decided \x1b[2J to test.", "--wing", "k"
    )
    mnemolog("pin", entry["id"])

    assert "I am Atlas.\n\n## Pinned" in mnemolog("wake-up", "--wing", "k").stdout
    for verb in (["diary", "read", "reviewer"], ["recall", "--wing", "k"], ["compress"]):
        shown = mnemolog(*verb).stdout
        assert entry["id"] in shown and "\x1b" not in shown
    assert "budget must be" in mnemolog("wake-up", "--budget", "0", status=1).stderr


def test_a_new_projects_wake_up_names_near_wings_and_loads_no_database_engine(memory):
    memory.add("The kiln is in the shed.", wing="pottery")
    memory.kg_add("Ines", "owns", "billing", wing="potters")
    memory.undo(memory.kg_add("Ines", "owns", "search", wing="potted").operation)
    code = (
        "import sys, mnemolog;"
        "print(*mnemolog.Memory(sys.argv[1]).wake_up(wing='potter').notices);"
        "print({'duckdb', 'pyarrow', 'numpy'} & sys.modules.keys())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, memory.path], text=True)
    notice, loaded = printed.splitlines()
    assert ("pottery" in notice, "potters" in notice, "potted" in notice) == (True, True, False)
    assert loaded == "set()"


def test_wishes_about_details_follow_firm_decisions_and_are_few(memory, tmp_path):
    wishes = [f"The {part} page should list ten rows." for part in PARTS]
    said = ["Let's use Postgres.", *wishes, "Thanks."]
    mine(memory, tmp_path, [text for prompt in said for text in (prompt, "Done.")])
    decisions = memory.wake_up(budget=5_000).text.split("## Recent decisions")[1].split("##")[0]
    assert decisions.index("Postgres") < decisions.index("should")
    assert "calendar" in decisions and "billing" not in decisions
