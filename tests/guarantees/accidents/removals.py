"""Takes one safeguard out of the product, to show that the simulation then finds the fault."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from tests.guarantees.accidents.story import TALKATIVE


def _giving(value):
    return lambda *_, **__: value


def _every_file(folder, _suffix):
    return [path for path in folder.rglob("*") if path.is_file()]


# For each: the accidents that call for it, and what stands in for its code.
SAFEGUARDS = {
    "own-files-only": (["foreign_file"], {"eventlog.erasure.keyed_paths": _every_file}),
    "corrected-times": (
        ["clock"],
        {f"ingest.maintenance.{each}.correct_times": _giving(0) for each in ("clock", "repair")},
    ),
    "pauses-follow-the-clock": (
        ["clock"],
        {
            "cli.hooks.pause_tracker._following_the_clock": lambda _, pauses, __: pauses,
            "cli.hooks.pause_tracker._gained": _giving([]),
        },
    ),
    "repeated-dates": ([TALKATIVE, "clock"], {"cli.hooks.repeated_dates._anew": _giving({})}),
    "moved-branches": (
        ["snapshot", "clone"],
        {"eventlog.replication.copier._settle": _giving(False)},
    ),
    "missed-stores": (["move_store"], {"eventlog.whereabouts.Whereabouts._missing": _giving([])}),
    "restored-choices": (
        ["delete_store", "older_store"],
        {"mnemolog.choices._take_pauses": _giving([])},
    ),
    "erased-copies": (
        ["stray_copy"],
        {
            "ingest.erasure.purge.scrub_copies": _giving(None),
            "ingest.erasure.purge.copies_with_erased_text": _giving([]),
        },
    ),
    "doctor-verifies": (
        ["half_copy"],
        {"cli.install.store_checks._Examiner._contents": _giving([])},
    ),
}


@contextmanager
def without(safeguard):
    """Yields the accidents to play."""
    accidents, replaced = SAFEGUARDS[safeguard]
    with ExitStack() as stack:
        for name, stand_in in replaced.items():
            stack.enter_context(patch(name, stand_in))
        yield accidents
