import pytest

from tests.support.coding import Coding, template


@pytest.mark.parametrize(
    "assent", ["approve", "I agree", "Confirmed, implement it.", "yup", "can you retry"]
)
def test_blame_passes_over_assent(memory, tmp_path, assent):
    session = Coding("s").ask("Widen the flue.").reply("With clay?").ask(assent).edit("flue.py")
    memory.mine(session.write(tmp_path))
    assert memory.blame("flue.py").changes[0].request.text == "Widen the flue."


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        ([template("Widen the flue.")], "Widen the flue."),
        ([template("Widen the flue. " * 300)], ("Widen the flue. " * 5)[:79] + "…"),
        ([template(""), "no", "Line the flue with clay."], "Line the flue with clay."),
        ([template("")], None),
        (["/review", "#181", "Line the flue with clay."], "/review #181"),
    ],
)
def test_a_template_is_no_title(memory, tmp_path, prompts, title):
    session = Coding("s")
    for prompt in prompts:
        session.ask(prompt).reply("Done.")
    memory.mine(session.write(tmp_path))
    assert memory.conversations("s").title == title


def test_blame_quotes_what_was_typed_into_a_template(memory, tmp_path):
    memory.mine(Coding("s").ask(template("Widen the flue.")).edit("flue.py").write(tmp_path))
    assert memory.blame("flue.py").changes[0].request.text == "Widen the flue."
