"""Plays seeded accidents on several machines, follows `doctor`, and checks that nothing is lost.

    python -m bench.acceptance.accidents [--seeds 2000] [--first 0] [--minutes M] [--pauses]
    python -m bench.acceptance.accidents --first 17 --seeds 1 --show
    python -m bench.acceptance.accidents --removals

With --pauses the stories are mostly talk, pauses and wrong clocks.
With --removals it takes out each safeguard in turn, and plays seeds until one finds the fault.
Put TMPDIR in memory, such as /dev/shm. POSIX only.
"""

import gc
import json
import sys
import time
from collections import Counter
from typing import Annotated

from typer import Option

from bench.support.script import Show, run_main, scratch_folder
from cli.main import ALLOCATIONS_PER_COLLECTION
from tests.guarantees.accidents.audit import simulate
from tests.guarantees.accidents.removals import SAFEGUARDS, without
from tests.guarantees.accidents.story import TALKATIVE

REPORTED_EVERY = 100
BESIDE_PAUSES = ("clock", "move_store", "older_store", "delete_store")


def play(seed, accidents=None):
    with scratch_folder() as root:
        return simulate(root.resolve(), seed, accidents=accidents, is_lean=True)


def first_fault(safeguard, seeds):
    """A seed counts only if it is without fault once the safeguard is back."""
    for seed in seeds:
        with without(safeguard) as accidents:
            faults = play(seed, accidents).faults
        if faults and not play(seed, accidents).faults:
            return {"seed": seed, "fault": faults[0][-200:]}
    return None


def main(
    seeds: int = 2000,
    first: int = 0,
    minutes: float = float("inf"),
    removals: Annotated[bool, Option("--removals")] = False,
    pauses: Annotated[bool, Option("--pauses")] = False,
    show: Show = False,
):
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    chosen, deadline = range(first, first + seeds), time.monotonic() + 60 * minutes
    if removals:
        found = {safeguard: first_fault(safeguard, chosen) for safeguard in SAFEGUARDS}
        print(json.dumps(found, indent=2))
        sys.exit(not all(found.values()))
    played, failed, steps = 0, [], Counter()
    while played < seeds and time.monotonic() < deadline:
        seed = chosen[played]
        beside = BESIDE_PAUSES[seed % len(BESIDE_PAUSES)]
        outcome = play(seed, [TALKATIVE, "clock", beside] if pauses else None)
        played, steps = played + 1, steps + outcome.steps
        if outcome.faults:
            failed.append(seed)
            print(f"seed {seed}: {outcome.faults[0]}", file=sys.stderr, flush=True)
        if show:
            print(*outcome.told, *outcome.faults, sep="\n", file=sys.stderr)
        if not played % REPORTED_EVERY:
            print(f"{played} seeds", file=sys.stderr, flush=True)
    result = {"seeds": played, "failed": failed, "steps": steps}
    print(json.dumps(result | {"cpu_seconds": round(time.process_time())}, indent=2))
    sys.exit(bool(failed))


if __name__ == "__main__":
    run_main(main)
