import pytest

from query.work.directives import directives_in, is_tentative


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("Please never push to main.", "rule"),
        ("From now on, write the tests first.", "rule"),
        ("I’d rather keep the modules small.", "rule"),
        ("以後都用 uv 來執行", "rule"),
        ("この窯の温度計は不要になりました", None),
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
        ("I would like you to use gas in the small kiln.", "decision"),
        ("no, use the copper pipe", "decision"),
        ("Rename cones to witnesses.", "decision"),
        ("Keep the old door.", "decision"),
        ("Can we get rid of the second flue?", "decision"),
        ("Show degrees instead of cone numbers.", "decision"),
        ("Rather than a timer, add a thermostat.", "decision"),
        ("Make Celsius the default.", "decision"),
        ("The log should list one firing a line.", "decision"),
        ("No need for a second burner.", "decision"),
        ("i dont think we need a chimney", "decision"),
        ("dont touch the damper", "limit"),
        ("The report should not change the log.", "limit"),
        ("The dial shows cones instead of degrees.", None),
        ("Run the short firing instead of the long one.", None),
        ("The burner should work now.", None),
        ("The shelf should be able to take the load.", None),
        ("Are there burners we should replace?", None),
        ("Can we keep the door, or is a new one cheaper?", None),
        ("Let's keep looking for the leak.", None),
        ("Switch to the glaze branch.", None),
        ("Let's switch to gas for the main kiln.", "decision"),
        ("Switch to main.", None),
        ("Go back to main before you commit.", None),
        ("Check whether or not the log should list cones.", None),
        ("Let's keep using stoneware.", "decision"),
        ("Let's switch back to wood for the small kiln.", "decision"),
        ("Let's set a limit of 1,200 degrees.", "decision"),
        ("Always vent the shed whether or not the kiln is lit.", "rule"),
        ('Always use <Dial unit="C"> for temperatures.', "rule"),
        ("Never use defaults such as cones=[] in the log.", "rule"),
        ("Can you explain why the burner must never run dry?", None),
        ("Can you remember the glaze we mixed?", None),
        ("Can you show me the default schedule?", None),
        ("Cone should be a number [type=int_parsing]", None),
    ],
)
def test_what_a_sentence_directs(sentence, kind):
    found = [each for each in ("rule", "decision", "limit") if directives_in(sentence, each)]
    assert found == [kind] * bool(kind)


def test_a_list_of_requirements_does_not_crowd_out_a_resolve():
    wishes = [f"The {part} should be iron." for part in ("door", "flue", "shelf", "damper")]
    resolve = "Let's use gas for the kiln, which should burn clean."
    assert directives_in(" ".join([*wishes, resolve]), "decision") == [*wishes[:2], resolve]
    assert not is_tentative("I think I'll go with the small kiln.")


def test_a_repeated_wish_counts_once():
    door, flue = "The door should be iron.", "The flue should be brick."
    assert directives_in(f"{door} {flue} {door}", "decision") == [door, flue]
    assert directives_in(f"{door} {door} {flue}", "decision") == [door, flue]
