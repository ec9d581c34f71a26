"""A developer's question finds its answer, and not only the words that it repeats."""

import pytest

from mnemolog import Memory
from query.search.intent import intent_of
from query.search.question import Keywords, files_named
from query.search.related_words import TABLE, senses_of
from tests.support.coding import Coding
from tests.support.conversations import found, signals, talk
from tests.support.repositories import Repository
from tests.support.transcripts import write

ERROR = "error: linker cannot find libglaze"
PASTE = f"$ ./fire.sh\nheating\nloading shelves\n{ERROR}\n"
LASTED, TRIED = (
    "Pinned the toolchain to the stable one.",
    "Fixed! The linker needed libglaze in its path.",
)
REMARK = "Shall I use Heron as the scheduler?"
EDIT = {"file_path": "Dockerfile", "old_string": "FROM oven:1.4", "new_string": "FROM oven:2.6"}
PLACED, NAMED, ASIDE, COUNTED = (
    "The stilts went into store/stilts.",
    "The stilts are sorted by `height`.",
    "Let me look at the stilts.",
    "Bay 4 has 12 cracked saggars.",
)


def sessions():
    build, pasted, image, choice = (
        Coding(name, cwd=f"/home/ada/{name}") for name in ("build", "pasted", "image", "choice")
    )
    build.ask("Build the kiln.").run("make", ERROR, exit_code=2).reply(TRIED).edit("Makefile")
    build.run("make", ERROR, exit_code=2).reply(LASTED).edit("toolchain.toml")
    build.run("make 2>&1 | tail").reply("It builds, and the shelves come next.")
    pasted.run("ls").ask(PASTE).reply(TRIED).edit("fire.sh")
    pasted.ask(PASTE).reply(LASTED).edit("toolchain.toml")
    image.ask("The runner is ancient.").reply("Let me update the runner image.")
    image.call("Edit", EDIT).reply("Done.")
    choice.run("ls").reply("Queue options: Wren as the queue, or Finch as an alternative queue.")
    choice.ask("The second, since it needs no server.")
    choice.reply("Decision: Finch will be our queue, and I shall wire it in after lunch.")
    calls = Coding("calls", cwd="/home/ada/calls").ask("Look around.")
    calls.run("inventory --crucibles", "17").reply("Noted.")
    calls.call("WebFetch", {"url": "https://slip.example/recipes"}, "Status 403", failed=True)
    calls.reply(REMARK).ask("Is it not ancient? Look further.")
    racks = Coding("racks", cwd="/home/ada/racks").run("ls").reply(PLACED).reply(NAMED)
    racks.run("audit", COUNTED).run("audit --all", "Of the saggars, none is in bay 4.")
    racks.reply(ASIDE).call("Edit", {"file_path": "bay.txt", "new_string": "swept"})
    return build, pasted, image, choice, calls, racks


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Each session and each repository is a wing."""
    folder = tmp_path_factory.mktemp("work")
    with Memory(folder / "store") as memory:
        for session in sessions():
            session.write(folder)
        memory.mine(folder / "sessions")
        for name, day in (("python-wheel", "2025-01-01"), ("lathe", "2025-02-01")):
            files = {
                "src/spin.py": "def spin(clay):\n    return throttle(clay, 3)  # at an even pace\n",
                "tests/test_spin.py": "def test_throttle():\n    throttle(clay)\n",
                "src/clock.py": "def local(moment):\n    return moment.astimezone(timezone)\n",
                "package.json": '{"name": "wheel", "engines": {"bun": ">=1.2"}}\n',
                "ci.yml": "name: bun\nbun-version: 1.1\n",
            }
            repository = Repository(folder / name)
            repository.commit(day, files, "Throttle the clay, so that none of it flies off")
            memory.mine(folder / name, git_history=True)
        memory.mine(write(folder / "toolchain" / "src/pin.py", "PINNED = True\n").parents[1])
        yield memory


@pytest.mark.parametrize("wing", ["build", "pasted"])
def test_the_fix_that_lasted_is_above_the_error_and_the_one_that_did_not(work, wing):
    first = found(work, "How did we fix the libglaze linker error?", wing=wing)[:2]
    assert LASTED in first
    assert any("toolchain.toml" in text for text in first)
    assert LASTED not in found(work, "libglaze linker error", wing=wing)
    assert signals(work, "How did we fix the linker?", wing=wing)[TRIED]["retried"] < 0


def test_a_fix_is_not_known_before_it_was_made(work):
    question = "How did we fix the libglaze linker error?"
    before = work.search("Makefile", wing="build").results[0].at
    hits = found(work, question, wing="build", as_of=before)
    assert hits[0] == TRIED
    assert LASTED not in hits
    assert found(work, question, wing="build", speaker="user") == []


def test_what_failed_is_found_by_the_command(work):
    assert any(ERROR in text for text in found(work, "What went wrong with make?")[:2])


def test_what_a_call_gave_is_found_by_the_call(work):
    assert "17" in found(work, "How many crucibles are in the inventory?")[:2]
    assert "17" not in found(work, "crucibles inventory")
    assert found(work, "How many crucibles are in the inventory?", kind="tool_call")[0] != "17"


def test_a_failed_call_need_not_be_a_command(work):
    explained = signals(work, "What went wrong with the slip recipes?")
    assert "Status 403" in list(explained)[:2]
    assert explained["Status 403"]["failure"] > explained[REMARK]["reply"] > 0


def test_a_reply_that_asks_is_a_reason_but_no_choice(work):
    reply = "Is it not ancient? Look further."
    assert reply in found(work, "Why not Heron?")
    assert reply not in found(work, "Which scheduler did we pick?")


def test_where_is_answered_by_a_path_and_not_by_the_next_step(work):
    explained = signals(work, "Where are the stilts?")
    assert next(iter(explained)) == PLACED
    assert [text for text, own in explained.items() if "shape" in own] == [PLACED]
    assert not any("action" in own for own in explained.values())


def test_how_many_is_answered_by_a_number_before_the_thing(work):
    explained = signals(work, "How many saggars are there?")
    assert next(iter(explained)) == COUNTED
    assert [text for text, own in explained.items() if "shape" in own] == [COUNTED]


def test_a_short_announcement_is_an_aside_unless_it_names_code(work):
    explained = signals(work, "Why do we have stilts?")
    assert explained[ASIDE]["aside"] < 0 < explained[NAMED]["names"]
    assert "aside" not in explained[NAMED] | explained[PLACED]
    assert "aside" not in signals(work, "Why is it ancient?")["The runner is ancient."]


def test_what_was_said_after_the_work_is_above_the_plan(memory, tmp_path):
    plan, upshot = (f"The flue draws {word} once the damper is off." for word in ("well", "badly"))
    session = Coding("flue").reply(plan).reply("First a cup of tea.")
    session.run("measure --flue --damper off", "3").reply("Hm.").reply(upshot)
    memory.mine(session.write(tmp_path))
    explained = signals(memory, "How does the flue draw without the damper?")
    assert explained[upshot]["upshot"] > 0
    assert "upshot" not in explained[plan] | signals(memory, "flue damper")[upshot]
    assert list(explained).index(upshot) < list(explained).index(plan)


def test_a_paste_or_a_failed_attempt_is_no_upshot(work):
    explained = signals(work, "How did we fix the libglaze linker with fire.sh?", wing="pasted")
    assert explained[LASTED]["upshot"] > 0
    lifted = [text for text, own in explained.items() if "upshot" in own]
    assert lifted == [LASTED]


def test_a_result_has_the_subject_of_its_call(memory, tmp_path):
    session = Coding("gauges").run("gauge --kiln north", "peak 1240")
    session.run("gauge --kiln south", "peak 1180").run("gauge --kiln east", "peak 1090")
    memory.mine(session.write(tmp_path))
    explained = signals(memory, "When was the peak in the south?")
    assert explained["peak 1180"]["subject"] > explained["peak 1090"].get("subject", 0)


def test_a_later_chunk_has_the_subject_of_its_message(memory, tmp_path):
    session, filler = Coding("glazes").run("ls"), "It is mixed, sieved and left to rest. " * 30
    for glaze, cone in (("Tenmoku", 9), ("Celadon", 6), ("Shino", 11)):
        session.reply(f"# {glaze}\n\n{filler}\n\nIt matures at cone {cone}.")
    memory.mine(session.write(tmp_path))
    explained = signals(memory, "At which cone does celadon mature?")
    assert next(text for text in explained if "cone" in text).endswith("cone 6.")
    assert ["subject" in own for text, own in explained.items() if "cone" in text] == [1, 0, 0]


def test_a_version_is_sought_in_the_manifest(work):
    assert work.search("bun version").results[0].source == "ci.yml"
    assert work.search("Which bun do we need?").results[0].source == "package.json"


def test_two_words_find_their_compound(work):
    hits = work.search("Where is the moment's time zone?").results
    assert (hits[0].source, hits[0].matches) == ("src/clock.py", ["moment", "timezone"])


def test_the_edit_is_above_the_sentence_before_it_and_shows_the_new_value(work):
    first = work.search("Which runner image do we use?").results[0]
    assert "oven:2.6" in first.snippet
    assert "oven:1.4" not in first.snippet
    assert "oven:1.4" in work.search("4", kind="tool_call").results[0].snippet


def test_the_choice_is_above_the_options(work):
    assert found(work, "queue")[0].startswith("Queue options")
    assert found(work, "Which queue did we pick?")[0].startswith("Decision")
    assert "The second, since it needs no server." in found(work, "Why not Wren?")


def test_where_asks_for_code_and_when_for_a_commit(work):
    assert work.search("throttle clay").results[0].source == "tests/test_spin.py"
    assert work.search("Where do we throttle the clay?").results[0].source == "src/spin.py"
    assert work.search("When did we throttle the clay?").results[0].kind == "commit"
    assert work.search("Where is the test of throttle?").results[0].source == "tests/test_spin.py"


def test_a_named_project_is_lifted(work):
    assert work.search("When did we throttle the clay?").results[0].wing == "lathe"
    hits = work.search("When did wheel throttle the clay?").results
    assert (hits[0].wing, hits[0].kind) == ("python-wheel", "commit")
    assert "lathe" in {hit.wing for hit in hits}


def test_a_word_that_other_projects_use_names_no_project(work):
    explained = signals(work, "Who pinned the toolchain?")
    assert "src/pin.py" in {hit.source for hit in work.search("pinned toolchain").results}
    assert not any("project" in own for own in explained.values())


def test_the_files_of_a_conversation_lift_it_and_do_not_filter(work):
    hits = work.search("stable fire.sh", explain=True).results
    lifts = {hit.wing: hit.explanation.get("brief", 0) for hit in hits if hit.text == LASTED}
    assert lifts["pasted"] > lifts["build"] == 0


def test_a_title_lifts_its_conversation(memory, tmp_path):
    for name, title in (("a", "Porcelain teapots"), ("b", "Stoneware mugs")):
        session = Coding(name).ask(f"The handle cracked, {name}.")
        session.records.append({"type": "ai-title", "aiTitle": title, "sessionId": name})
        memory.mine(session.write(tmp_path))
    explained = signals(memory, "cracked porcelain")
    assert explained["The handle cracked, a."]["brief"] > 0
    assert "brief" not in explained["The handle cracked, b."]


def test_a_note_keeps_up_with_the_work_around_it(memory, tmp_path):
    text = "Throttle the clay, because it flies off at speed"
    repository = Repository(tmp_path / "lathe")
    repository.commit("2025-01-01", {"spin.py": "pass\n"}, text)
    memory.mine(repository.path, git_history=True)
    memory.add(text, wing="lathe")
    assert memory.search("Why does lathe throttle the clay?").results[0].kind == "note"
    write(repository.path / "package.json", '{"name": "lathe", "engines": {"bun": ">=1.2"}}')
    memory.mine(repository.path)
    memory.add("In production we run bun 1.3", wing="lathe")
    assert memory.search("Which bun do we run in production?").results[0].kind == "note"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Of two commits that differ in one thing, the better is the older: ties go to the newer."""
    folder = tmp_path_factory.mktemp("history")
    repository = Repository(folder / "kiln")
    code = {
        "vent.py": "def vent(damper):\n    if damper.hot:\n        damper.open()\n",
        "wire.py": "def wire(damper):\n    log(damper.hot)\n    damper.open()\n",
        "test.py": "def check(damper):\n    if damper.hot:\n        damper.open()\n",
    }
    repository.commit("2025-01-01", code, "Begin")
    for day, message in enumerate(
        [
            "Delete the glaze directory",
            "Polish the glaze spindle",
            "Unglaze the shelves\n\nThe posts stuck to them in every single firing.",
            "Unglaze the shelves\n\nSigned-off-by: Ada Quill <ada.quill@pottery.example>",
            "Swap the pyrometer, as it does not survive",
            "Swap the pyrometer, as it may well survive",
            "Bump the thermocouple",
            *(f"Tend the glaze, round {n}" for n in range(12)),
        ],
        2,
    ):
        repository.commit(f"2025-01-{day:02}", {"log.dat": str(day)}, message)
    with Memory(folder / "store") as memory:
        memory.mine(repository.path, git_history=True)
        yield memory


@pytest.mark.parametrize(
    ("question", "answer", "signal"),
    [
        ("When did we remove the glaze folder?", "Delete the glaze directory", "wording"),
        ("Why did we unglaze the shelves?", "The posts stuck", "detail"),
        ("Why did we swap the pyrometer?", "does not survive", "negation"),
        ("Where do we open the hot damper?", "def vent", "logic"),
    ],
)
def test_the_likelier_answer_is_first(history, question, answer, signal):
    first = history.search(question, explain=True).results[0]
    assert answer in first.text
    assert first.explanation[signal] > 0


def test_a_bump_is_a_chore_unless_it_is_asked_for(history):
    bump = "Bump the thermocouple"
    assert signals(history, "When did we get a thermocouple?")[bump]["chore"] < 0
    assert "chore" not in signals(history, "When did we bump the thermocouple?")[bump]


def test_why_finds_the_commit_that_explains_and_not_the_one_that_it_replaced(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    reason = "Replace Wren with Finch for the queue\n\nWren is not maintained."
    for month, message in enumerate(["Use Wren for the queue", reason], 1):
        repository.commit(f"2025-0{month}-01", {"log.dat": message}, message)
    memory.mine(repository.path, git_history=True)
    assert found(memory, "Why did we drop Wren for the queue?")[0] == reason


def test_a_related_word_alone_is_no_keyword_match(history):
    assert found(history, "When did we remove the folder?", mode="keyword") == []


def test_of_like_commits_the_newer_gains(history):
    explained = signals(history, "When did we tend the glaze?")
    newest, oldest = (explained[f"Tend the glaze, round {n}"]["newer"] for n in (11, 0))
    assert newest > 0 > oldest


def test_a_date_still_counts_in_a_question_about_work(history):
    first = found(history, "How did we tend the glaze on 15 January 2025?")[0]
    assert first == "Tend the glaze, round 6"


def test_the_table_of_related_words_can_be_searched():
    lines = TABLE.read_text("ascii").splitlines()
    assert lines == sorted(lines)
    keywords = Keywords([], [], [], 0.0, 0)
    folder, unknown, last = senses_of("Is the folder zqxvw or жук?", keywords, ())
    assert folder["folder"] == 1 > folder["directori"] > folder["dir"]
    assert (unknown, last) == ({"zqxvw": 1}, {"жук": 1})


def test_plain_talk_gets_none_of_these_signals(memory):
    talk(memory, "a", [PASTE, TRIED, PASTE, LASTED])
    used = {name for own in signals(memory, "How did we fix the linker?").values() for name in own}
    assert "keyword" in used
    assert used.isdisjoint({"fix", "retried", "pasted", "cue", "role", "brief", "aside"})


@pytest.mark.parametrize(
    ("who", "is_lifted"), [("Claude", True), ("Codex", False), ("CLAUDE.md", False), ("we", False)]
)
def test_naming_an_assistant_lifts_its_sessions(work, who, is_lifted):
    explained = signals(work, f"Where did {who} put the stilts?")
    assert (explained[PLACED].get("assistant", 0) > 0) == is_lifted


def test_the_signals_add_up(work):
    for hit in work.search("How did we fix the linker in build?", explain=True).results:
        assert sum(hit.explanation.values()) == pytest.approx(hit.score, abs=0.002)


@pytest.mark.parametrize(
    ("question", "sought"),
    [
        ("How was the error fixed?", "fix"),
        ("fix for the linker error", "fix"),
        ("Why didn’t the build pass?", "failure"),
        ("Why do we retry?", "reason"),
        ("Which release added retries?", "time"),
        ("which file has the retries", "place"),
        ("What did we settle on?", "choice"),
        ("How many retries are there?", "value"),
        ("Remind me when we added retries", "time"),
        ("When the upload failed, what did we do?", "fix"),
        ("In kiln, where is the retry?", "place"),
        ("How come we retry?", "reason"),
        ("Why didn't we pick Wren?", "reason"),
        ("How often do we try again?", "value"),
        ("Which kiln release made retries work?", "time"),
        ("What blocked the commit?", "failure"),
        ("What happened when we tried the new linker?", "failure"),
        ("What did the linter complain about?", "failure"),
        ("On which port do we listen?", "value"),
        ("Was the lock file restored?", "value"),
        ("Can a token be used twice?", "value"),
        ("Can you tidy this up?", None),
        ("linker error when building", None),
    ],
)
def test_what_a_question_seeks(question, sought):
    intent = intent_of(question)
    assert (intent and intent.sought) == sought


def test_file_names_in_a_text():
    text = "See `src/a.py:12`, (Dockerfile) and .env. Then C:\\x\\b.rs's end, v1.2 or a profile."
    assert files_named(text) == ["src/a.py", "Dockerfile", ".env", "C:\\x\\b.rs"]
    text = "See @src/a.rs, [b.ts](/w/b.ts#L3-L5). [c.ts](app/(d)/c.ts) and `@ui/e.js`"
    assert files_named(text) == ["src/a.rs", "/w/b.ts", "c.ts", "ui/e.js"]
