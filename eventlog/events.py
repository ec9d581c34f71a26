"""The events of the log, and what undo and erasure mean. docs/log-format.md specifies both.

Every payload field is a column of the same name in `parquet.py`. Times are UTC microseconds,
intervals are half-open, and an open end is None.
"""

from collections.abc import Container, Iterable
from typing import ClassVar, Literal, NamedTuple, get_args

from msgspec import Struct

from eventlog.keys import KEY_LENGTH
from eventlog.times import BEGINNING, FOREVER

MOVED = "~"
RetireReason = Literal["forgotten", "superseded", "abandoned", "replaced"]


class BasePayload(Struct, frozen=True, kw_only=True, tag_field="type"):
    # The log format that brought the type. Each row bears its own, so that a store which holds
    # nothing new stays readable by older releases.
    format: ClassVar[int] = 1

    key: str  # what the event is about; opaque, and the unit of erasure
    extra: str | None = None  # a JSON object, for details that no fold depends on


class ChunkAdded(BasePayload, frozen=True, kw_only=True, tag="chunk_added"):
    """A slice of a message or note, or (kind `file`) a text that file versions refer to."""

    revision: str
    part: int = 0
    parts: int = 1
    text: str
    kind: str
    verb: str  # mine, add, edit or import
    role: str | None = None
    speaker: str | None = None
    wing: str | None = None
    room: str | None = None  # None leaves the room to the catalog's rules
    source: str | None = None
    source_format: str | None = None
    parser: int | None = None
    chunker: int | None = None
    conversation: str | None = None
    position: int | None = None
    length: int | None = None  # characters in the whole message
    valid_from: int | None = None  # when it was said
    from_precision: str | None = None
    from_zone: str | None = None
    inferred: bool = False
    redactions: int = 0
    aliases: tuple[str, ...] | None = None  # ids that it had in another tool
    target: str | None = None  # for kind `file`, the file's key


class ChunkRetired(BasePayload, frozen=True, kw_only=True, tag="chunk_retired"):
    """Takes a whole message, note or file out of view.

    `superseded` holds from `valid_from` and names the newer note in `target`. The other reasons
    hold at every as-of; for `abandoned`, `valid_from` dates the transcript that showed it.
    """

    reason: RetireReason
    valid_from: int | None = None
    target: str | None = None


class ChunkRestored(BasePayload, frozen=True, kw_only=True, tag="chunk_restored"):
    """A transcript dated `valid_from` shows an abandoned message as live again."""

    valid_from: int


class FileVersion(BasePayload, frozen=True, kw_only=True, tag="file_version"):
    """A project file's content from `valid_from` on: its chunks' keys and first lines."""

    project: str
    source: str  # relative to the project, with forward slashes
    root: str  # where the project was on the machine that mined it
    wing: str
    room: str | None = None
    valid_from: int
    chunk_keys: tuple[str, ...] = ()
    lines: tuple[int, ...] = ()
    deleted: bool = False
    revision: str | None = None  # the git commit, where one dates the version


# The `extra` of a message's move by id or by room. Its value is empty so that no erasure finds it.
MOVED_APART = '{"apart":""}'


class Moved(BasePayload, frozen=True, kw_only=True, tag="moved"):
    """Files a message, note or file elsewhere. None leaves that part as it is."""

    wing: str | None = None
    room: str | None = None


class WingRenamed(BasePayload, frozen=True, kw_only=True, tag="wing_renamed"):
    """Sends later mining of `wing` to `target_wing`. Existing memories get `moved` events."""

    wing: str
    target_wing: str


class Pinned(BasePayload, frozen=True, kw_only=True, tag="pinned"):
    pass


class Unpinned(BasePayload, frozen=True, kw_only=True, tag="unpinned"):
    pass


class DuplicateMarked(BasePayload, frozen=True, kw_only=True, tag="duplicate_marked"):
    """`key` repeats `target`, the first member of their group."""

    target: str


class InferenceDismissed(BasePayload, frozen=True, kw_only=True, tag="inference_dismissed"):
    """`target` does not replace `key`. With none, nothing that was recorded before this does."""

    format: ClassVar[int] = 2

    target: str | None = None


class Ranged(BasePayload, frozen=True, kw_only=True):
    """A validity interval, with the precision and zone that each end was given in."""

    valid_from: int | None = None
    valid_to: int | None = None
    from_precision: str | None = None
    to_precision: str | None = None
    from_zone: str | None = None
    to_zone: str | None = None
    sources: tuple[str, ...] = ()


class FactChange(Ranged, frozen=True, kw_only=True):
    subject: str
    predicate: str
    object: str
    verb: str
    confidence: float | None = None  # at most four decimals, so every reader prints it alike
    wing: str | None = None


class FactAsserted(FactChange, frozen=True, kw_only=True, tag="fact_asserted"):
    """Makes the triple true over the range."""


class FactInvalidated(FactChange, frozen=True, kw_only=True, tag="fact_invalidated"):
    """Makes the triple false over the range."""


class EntityAliased(BasePayload, frozen=True, kw_only=True, tag="entity_aliased"):
    """`subject` is another name of `object`."""

    subject: str
    object: str


class TunnelChange(Ranged, frozen=True, kw_only=True):
    wing: str
    room: str
    target_wing: str
    target_room: str
    label: str | None = None
    aliases: tuple[str, ...] | None = None


class TunnelCreated(TunnelChange, frozen=True, kw_only=True, tag="tunnel_created"):
    """Links two rooms over the range."""


class TunnelRemoved(TunnelChange, frozen=True, kw_only=True, tag="tunnel_removed"):
    """Unlinks two rooms over the range."""


class Reverted(BasePayload, frozen=True, kw_only=True, tag="reverted"):
    """From its recording on, folds ignore the operation whose id is `key`."""


class Erased(BasePayload, frozen=True, kw_only=True, tag="erased"):
    """Drops the payload of the events with this key that were recorded before it.

    With `forever` it drops later ones too, so that mining cannot bring the text back.
    """

    forever: bool


class TimeCorrected(BasePayload, frozen=True, kw_only=True, tag="time_corrected"):
    """In the events of the operation `key`, each time that is `valid_from` reads as `valid_to`."""

    format: ClassVar[int] = 2

    valid_from: int
    valid_to: int


class Blank(BasePayload, frozen=True, kw_only=True, tag="blank"):
    """Stands in, when reading, for a payload that was erased. Never written as a type."""


Payload = (
    ChunkAdded
    | ChunkRetired
    | ChunkRestored
    | FileVersion
    | Moved
    | WingRenamed
    | Pinned
    | Unpinned
    | DuplicateMarked
    | InferenceDismissed
    | FactAsserted
    | FactInvalidated
    | EntityAliased
    | TunnelCreated
    | TunnelRemoved
    | Reverted
    | Erased
    | TimeCorrected
    | Blank
)


def type_name(payload: Payload | type[Payload]) -> str:
    return str(payload.__struct_config__.tag)


FORMATS = {type_name(kind): kind.format for kind in get_args(Payload) if kind is not Blank}
EVENT_TYPES = frozenset(FORMATS)
FORMAT: int = max(FORMATS.values())  # the newest that this version reads


def format_of(types: Container[str]) -> int:
    """The oldest log format that has all these event types."""
    return max((number for name, number in FORMATS.items() if name in types), default=1)


class Event(Struct, frozen=True):
    """A payload in its envelope.

    Folds deduplicate on `event_id` and order by `(recorded_at, event_id)`; both survive export
    and import. `origin`, `seq`, `batch` and `appended_at` say where this copy of it lies.
    """

    origin: str
    seq: int
    batch: int
    appended_at: int
    event_id: str
    recorded_at: int
    operation: str
    actor: str
    type: str
    hash: bytes
    payload: Payload


class Revert(NamedTuple):
    target: str
    operation: str
    recorded_at: int


class Reverts:
    """Answers whether an operation stood at a recording time. An undo can itself be undone."""

    def __init__(self, reverts: Iterable[Revert] = ()) -> None:
        self._by_target: dict[str, list[Revert]] = {}
        for revert in reverts:
            self._by_target.setdefault(revert.target, []).append(revert)

    def stands(self, operation: str, known_at: int = FOREVER) -> bool:
        return self._stands(operation, known_at, ())

    def _stands(self, operation: str, known_at: int, path: tuple[str, ...]) -> bool:
        return not any(
            revert.recorded_at <= known_at
            and revert.operation not in path
            and self._stands(revert.operation, known_at, (*path, operation))
            for revert in self._by_target.get(operation, ())
        )

    def turning_points(self, operation: str) -> set[int]:
        """The recording times at which `stands` may change for this operation."""
        moments, waiting, seen = set(), [operation], {operation}
        while waiting:
            for revert in self._by_target.get(waiting.pop(), ()):
                moments.add(revert.recorded_at)
                if revert.operation not in seen:
                    seen.add(revert.operation)
                    waiting.append(revert.operation)
        return moments

    def latest(self) -> int:
        """When the last undo was recorded."""
        reverts = (revert for some in self._by_target.values() for revert in some)
        return max((revert.recorded_at for revert in reverts), default=BEGINNING)

    def undone(self, known_at: int = FOREVER) -> set[str]:
        return {target for target in self._by_target if not self.stands(target, known_at)}

    def affected_by(self, operation: str) -> set[str]:
        """The operation and, if it is an undo, all that it reaches."""
        reached, waiting = {operation}, [operation]
        while waiting:
            current = waiting.pop()
            for target, reverts in self._by_target.items():
                if target not in reached and any(r.operation == current for r in reverts):
                    reached.add(target)
                    waiting.append(target)
        return reached


def erasure_horizon(recorded_at: int, forever: bool) -> int:
    """An `erased` event drops its key's events that were recorded up to this time."""
    return FOREVER if forever else recorded_at


def event_id_at(origin: str, seq: int) -> str:
    return f"{origin}-{seq:010x}"


def moved_id(event_id: str, digest: bytes) -> str:
    """Of an event that has left a forked origin, in which another event may have its id."""
    return f"{event_id}{MOVED}{digest.hex()[:8]}"


def key_of(chunk_id: str) -> str:
    return chunk_id[:KEY_LENGTH]
