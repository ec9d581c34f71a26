import pytest

from projections.labels.labeller import Labeller, Labels
from projections.labels.rooms import KeywordGroups


def label(text, rooms=None, *, kind="message", role="user", speaker="user", source=None):
    return Labeller(rooms or {}).label(text, kind=kind, role=role, speaker=speaker, source=source)


@pytest.mark.parametrize(
    ("text", "hall"),
    [
        ("We decided to use Clerk.", "facts"),
        ("Decision: keep the monorepo", "facts"),
        ("Let’s go with Postgres.", "facts"),
        ("We finally shipped the importer!", "events"),
        ("The database went down at noon.", "events"),
        ("Turns out the cache was stale.", "discoveries"),
        ("The root cause was a missing index.", "discoveries"),
        ("I prefer tabs.", "preferences"),
        ("I'd recommend pinning the version.", "advice"),
        ("Have we decided to use Clerk?", None),
        ("If we decided to use Clerk, it would cost more.", None),
        ("We haven't decided yet.", None),
        ("I love that!", None),
        ("It turned out amazing.", None),
        ("I realized that I need milk.", None),
        ("I've found that short prompts work best.", "discoveries"),
        ("I hope it turns out well.", None),
        ("I prefer tabs. We decided on spaces.", None),
        ("", None),
    ],
)
def test_halls(text, hall):
    assert label(text).hall == hall


def test_an_assistant_has_no_preferences():
    assert label("I love hiking.", role="assistant").hall is None


@pytest.mark.parametrize(
    ("source", "room"),
    [
        ("src/billing/tax/rates.py", "billing"),
        ("tests/test_a.py", "testing"),
        ("Design Notes\\a.md", "design-notes"),
        ("main.py", "general"),
    ],
)
def test_a_files_room_comes_from_its_folders(source, room):
    assert label("x = 1", kind="file", source=source).room == room


def test_a_messages_room_comes_from_its_topic():
    assert label("The OAuth login loops.", source="a/b.jsonl").room == "auth"
    assert label("Put it on the table.").room == "general"


def test_the_users_rooms_win():
    rooms = {"kiln": ["glaze", "cone 6"]}
    assert label("OAuth login for the Glazes app", rooms).room == "kiln"
    assert label("fire to cone 6", rooms, kind="file", source="docs/a.md").room == "kiln"
    assert label("x", rooms, kind="file", source="docs/kiln/a.md").room == "kiln"


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ("Ask Priya’s team, or Kai Tanaka.", ("Priya", "Kai Tanaka")),
        ("Thanks, Oyelaran! Then Zdeněk said no.", ("Oyelaran", "Zdeněk")),
        ("Claude said so. Thanks Gemini! Codex suggested it and Copilot agreed.", ()),
        ("Nobody said that we fly to San Diego. Thanks. Deploy it.", ()),
    ],
)
def test_people(text, people):
    assert label(text).people == people


def test_only_a_real_name_makes_the_speaker_a_person():
    for speaker in ("Ann Lee", "ann", "李雷", "Claude Dupont"):
        assert label("ok", speaker=speaker).people == (speaker,)
    for speaker in ("user", "Claude", "Claude Code", "gpt-4o", "U04AB12CD", "deploy-bot", None):
        assert label("ok", speaker=speaker).people == ()
    assert label("ok", role="tool", speaker="Bash").people == ()


def test_projects():
    text = "Project Orion needs the kiln-api repo and github.com/acme/glaze. The project is late."
    assert set(label(text).projects) == {"Orion", "kiln-api", "glaze"}
    assert label("Project Manager wanted for the new project").projects == ()


@pytest.mark.parametrize("kind", ["tool_call", "tool_result", "thinking"])
def test_machine_text_gets_no_labels(kind):
    assert label("Kai: we decided on OAuth.", kind=kind) == Labels("general", None, (), ())


def test_source_code_has_no_hall_or_people():
    text = "# Kai: we decided to retry \ud800"
    assert label(text, kind="file", source="a/b.py") == Labels("a", None, (), ())
    assert label(text, kind="file", source="a/b.md") == Labels("a", "facts", ("Kai",), ())


def test_keywords_match_whole_words_in_any_script():
    groups = {"code": ["C++", "rust", ""], "home": ["café", "备份", "garden shed"], "empty": []}
    assert KeywordGroups(groups).best("I trust rustic things") is None
    assert KeywordGroups(groups).best("some c++.") == "code"
    assert KeywordGroups(groups).best("CAFE\u0301") == "home"
    assert KeywordGroups(groups).best("仓库的备份每周三") == "home"
    assert KeywordGroups(groups).best("rust rust rust on the café's garden\nshed") == "home"


def test_a_no_break_space_is_a_space():
    text = "We decided on OAuth, and Zoltan said so.".replace(" ", "\N{NO-BREAK SPACE}")
    assert label(text, kind="message") == Labels("auth", "facts", ("Zoltan",), ())
