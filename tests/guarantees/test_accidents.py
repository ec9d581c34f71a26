"""A few seeds of the simulation in `accidents/`. bench/acceptance/accidents.py plays thousands."""

import pytest

from tests.guarantees.accidents.audit import simulate
from tests.guarantees.accidents.removals import without
from tests.support.seeds import SEEDS


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, SEEDS + 1))
def test_after_any_accidents_doctors_advice_brings_everything_back(tmp_path, seed):
    outcome = simulate(tmp_path, seed)
    assert not outcome.faults, "\n".join(outcome.told)


@pytest.mark.slow
def test_it_finds_the_fault_when_a_safeguard_is_taken_out(tmp_path):
    with without("moved-branches") as accidents:
        [first, *_] = simulate(tmp_path, 1, accidents=accidents, is_lean=True).faults
    assert "does not fit the hash chain" in first
