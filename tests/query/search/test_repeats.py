"""Copies of one text leave room among the first hits for something else."""

import pytest

from tests.support.coding import Coding
from tests.support.conversations import found, signals

QUESTION = "What is the kiln's cooling rate?"
LOG = "kiln cooling rate unknown: the probe on the upper shelf gave no reading in run {}"
ANSWER = "measured from the door with a spare probe, the kiln cooling rate is 80 degrees an hour"


def test_a_copy_of_an_output_yields_to_another_text(memory, tmp_path):
    session = Coding("probe").run("measure", f"{ANSWER}, which is within the maker's limits")
    for run in range(4):
        session.run("check", LOG.format(run))
    memory.mine(session.write(tmp_path))
    explained = signals(memory, QUESTION)
    assert ["repeat" in own for text, own in explained.items() if "unknown" in text] == [0, 1, 1, 1]
    assert any(ANSWER in text for text in found(memory, QUESTION)[:2])
    for hit in memory.search(QUESTION, explain=True).results:
        assert sum(hit.explanation.values()) == pytest.approx(hit.score, abs=0.002)


def test_what_is_said_twice_with_another_value_is_no_repeat(memory, tmp_path):
    said = [f"The kiln's cooling rate is {rate} degrees an hour." for rate in (80, 60)]
    memory.mine(Coding("probe").run("ls").reply(said[0]).reply(said[1]).write(tmp_path))
    explained = signals(memory, QUESTION)
    assert not any("repeat" in explained[text] for text in said)
