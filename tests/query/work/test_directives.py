import pytest

from query.work.directives import directives_in


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("Please never push to main.", "rule"),
        ("From now on, write the tests first.", "rule"),
        ("I’d rather keep the modules small.", "rule"),
        ("以後都用 uv 來執行", "rule"),
        ("Use pnpm, not npm.", "decision"),
        ("ok, let's go with Postgres", "decision"),
        ("Let's continue using bash.", "decision"),
        ("Do not change the schema.", "limit"),
        ("Never commit the lock file for now.", "limit"),
        ("Let's go with option B.", None),
        ("Let's use that for the API.", None),
        ("Never mind the warning.", None),
        ("It always crashes at start.", None),
        ("We never got the email.", None),
        ("Should we always use Redis?", None),
        ("Don't worry about the tests.", None),
        ("Bad themes must never crash the app.", "rule"),
        ("Let's not touch the parser.", "limit"),
        ("I'd go with SQLite.", "decision"),
        ("ok, let's rename cones to witnesses", "decision"),
        ("I think we should separate the two burners.", "decision"),
        ("We don't need the second flue.", "decision"),
        ("I think we should check the burners.", None),
        ("Let's rename this branch to flue.", None),
        ("Let's move to #12 of the kiln issues.", None),
        ("Let's put it in the shed.", None),
        ("Don't check this in.", None),
        ("(We use gas in the other kilns.)", None),
        ("I prefer wood, so option 3.", None),
    ],
)
def test_what_a_sentence_directs(sentence, kind):
    found = [each for each in ("rule", "decision", "limit") if directives_in(sentence, each)]
    assert found == [kind] * bool(kind)
