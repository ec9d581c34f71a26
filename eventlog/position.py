"""How far a reader has come in the log."""

from msgspec import Struct

from eventlog.events import Event


class Cursor(Struct, frozen=True):
    """The last batch read from one origin."""

    batch: int = 0
    hash: str = ""  # of that batch's last event; empty after a gap
    stamp: str = ""  # of the segment it ended, so that an unchanged log need not be opened


class Gap(Struct, frozen=True):
    """Batches that were missing or damaged. Every read tries them again."""

    origin: str
    first: int
    last: int
    reason: str


class Position(Struct, frozen=True):
    cursors: dict[str, Cursor] = {}
    gaps: tuple[Gap, ...] = ()

    @property
    def batches(self) -> dict[str, int]:
        return {origin: cursor.batch for origin, cursor in self.cursors.items()}

    def advanced(self, origin: str, cursor: Cursor) -> "Position":
        return Position({**self.cursors, origin: cursor}, self.gaps)


class Stretch(Struct, frozen=True):
    """Whole batches, and the position to commit together with their effects."""

    events: list[Event]
    position: Position


class PositionLostError(Exception):
    """The log no longer holds what the reader had read, so the reader must start over."""
