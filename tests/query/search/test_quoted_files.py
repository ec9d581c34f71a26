"""A file that the assistant read or wrote ranks as a file, and not as a long tool output."""

import pytest

from mnemolog import Memory
from tests.support.coding import Coding
from tests.support.conversations import signals

FILLER = "".join(f"shelf_{n} = {n}\n" for n in range(150))


def long(line):
    return f"{FILLER}{line}\n{FILLER}"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quoted")
    session = Coding("kiln").ask("Look at the damper.").reply("The damper has a delay, I think.")
    session.call("Read", {"file_path": "flue.toml"}, long("damper_delay = 40"))
    session.call("Write", {"file_path": "vent.toml", "content": long("louvre_angle = 15")})
    session.run("cd conf && sed -n '1,400p' burner.toml", long("nozzle_bore = 3"))
    session.run("fire | tail -n 400 -- log.txt", long("nozzle_bore = 4"))
    session.run("cat parts.txt > all.txt", "nozzle_bore = 5")
    session.call("Grep", {"pattern": "x", "path": "old.toml"}, "nozzle_bore = 6")
    session.call("Read", {"file_path": "new.toml"}, "No nozzle_bore = 7", failed=True)
    session.reply(long("The peephole is 9 cm wide."))
    session.write(folder)
    with Memory(folder / "store") as memory:
        memory.mine(folder / "sessions")
        yield memory


def of_line(explained, line):
    return next(own for text, own in explained.items() if line in text)


@pytest.mark.parametrize(
    ("question", "line"),
    [
        ("What is the damper delay of the flue?", "damper_delay = 40"),
        ("What is the louvre angle of the vent?", "louvre_angle = 15"),
        ("What is the nozzle bore of the burner?", "nozzle_bore = 3"),
    ],
)
def test_the_middle_of_a_file_is_first_and_has_the_name_of_its_file(work, question, line):
    text, own = next(iter(signals(work, question).items()))
    assert line in text
    assert own["quoted"] > 0
    assert "length" not in own


def test_a_chunk_is_lifted_by_the_name_of_its_file(work):
    line = "damper_delay = 40"
    assert of_line(signals(work, "What is the damper delay of the flue?"), line)["file"] > 0
    assert "file" not in of_line(signals(work, "What is the damper delay of the vent?"), line)


@pytest.mark.parametrize("bore", [4, 5, 6, 7])
def test_other_output_is_no_file(work, bore):
    assert "quoted" not in of_line(signals(work, "What is the nozzle bore?"), f"bore = {bore}")


def test_a_long_message_loses_nothing_if_a_value_is_sought(work):
    assert "length" not in of_line(signals(work, "How wide is the peephole?"), "peephole")
    assert of_line(signals(work, "Why is the peephole wide?"), "peephole")["length"] < 0


def test_an_answer_does_not_lose_to_the_rest_of_its_session(work):
    assert not any("spread" in own for own in signals(work, "What is the nozzle bore?").values())
    assert any("spread" in own for own in signals(work, "nozzle bore").values())
