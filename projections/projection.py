"""What every projection offers. tests/projections/test_contract.py holds each one to it."""

from typing import TYPE_CHECKING, Protocol

from eventlog.reader import Position

if TYPE_CHECKING:
    from projections.catalog.traces import Traces


class Projection(Protocol):
    def position(self) -> Position:
        """How much of the log the saved data reflects. Committed together with that data."""

    def apply(self) -> None:
        """Catches up with the log. Any process may call it at any time; damage heals."""

    def rebuild(self) -> None:
        """Builds the data again from nothing, aside, then swaps it in."""

    def verify(self) -> None:
        """Reads all that is saved, also what opening trusts. Heals damage, and leaves a notice."""

    def purge(self) -> None:
        """Leaves no file with anything that the log, already scrubbed, has erased."""

    def purge_in_place(self, traces: "Traces") -> bool:
        """The same for a few messages or notes, without a copy of all that stays.

        False if it cannot show that it has left nothing.
        """


class DamagedProjectionError(Exception):
    """A projection's files fail a check. Whoever catches it rebuilds that projection."""
