"""The catalog's rows as values, and the filters that select among them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from eventlog.events import Payload
from eventlog.keys import text_hash

NAME_SEPARATOR = "\x1f"
# What a machine wrote for itself: found by keyword, ranked below speech, embedded on request.
MACHINE_KINDS = ("tool_call", "tool_result", "thinking")
COMMIT = "commit"  # the kind of a commit's message
# In which somebody may say how things are.
STATING_KINDS = ("message", "note", "diary", "commit")
# Few beside mined text, so their own index is the narrowest way to them.
_RARE_KINDS = frozenset({"note", "diary", "identity", "focus"})


class Entry(NamedTuple):
    """An event as the catalog keeps it. Entries sort in the order of folding."""

    recorded_at: int
    event_id: str
    operation: str
    actor: str
    payload: Payload


class Span(NamedTuple):
    """A chunk from `at` to `valid_to`, as known from `recorded_from` to `recorded_to`."""

    span: int
    recorded_from: int
    recorded_to: int
    chunk: int
    id: str
    key: str  # of its message, note or file
    part: int
    parts: int
    text_hash: int
    kind: str
    role: str | None
    speaker: str | None
    wing: str
    room: str
    hall: str | None
    people: str  # joined by NAME_SEPARATOR, like `projects`
    projects: str
    source: str | None
    conversation: str | None
    position: int
    at: int
    precision: str | None
    zone: str | None
    inferred: bool
    valid_to: int
    replaced_by: str | None
    recorded_at: int
    functions: str = ""  # those that a chunk of code lies in, joined like `people`


def place_of(span: Span) -> tuple[int, ...]:
    """In its conversation."""
    return span.at, span.position


_ID, _KIND, SOURCE = (
    Span._fields.index(name) - len(Span._fields) for name in ("id", "kind", "source")
)
_source_hash = lru_cache(maxsize=4096)(text_hash)


def stored_span(values: Iterable[Any]) -> list[Any]:
    """A row that ends like a `Span`, without the two long values that can be had otherwise."""
    row = list(values)
    if row[_KIND] != "file":
        row[_ID] = None
    if isinstance(source := row[SOURCE], str):
        row[SOURCE] = _source_hash(source)
    return row


def split_names(joined: str) -> list[str]:
    return joined.split(NAME_SEPARATOR) if joined else []


def name_terms(joined: str) -> set[str]:
    """What finds these names: each one, or any word of it, in any case."""
    return {term for name in split_names(joined.casefold()) for term in (name, *name.split())}


class Filters(Struct, frozen=True, kw_only=True):
    """Which of the spans that a caller may see are wanted. By default, all that hold.

    Names match exactly, but for people and projects.
    """

    wing: str | None = None
    room: str | None = None
    hall: str | None = None
    speaker: str | None = None
    kind: str | None = None
    source: str | None = None
    conversation: str | None = None
    person: str | None = None
    project: str | None = None
    since: int | None = None
    until: int | None = None  # exclusive
    with_replaced: bool = False  # also what a later note has superseded
    held: tuple[tuple[int, int], ...] = ()  # also what held at some time from a start to an end
    # Not for keyword search, whose index lacks these:
    kinds: tuple[str, ...] = ()
    halls: tuple[str, ...] = ()
    rooms: tuple[str, ...] = ()
    spoken: bool = False  # none of MACHINE_KINDS
    by_people: bool = False  # none of the assistant's
    first_parts: bool = False  # a long message or note counts once
    with_ended: bool = False
    with_future: bool = False

    def exact_filters(self) -> dict[str, str]:
        names = ("wing", "room", "hall", "speaker", "kind", "source", "conversation")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def name_filters(self) -> dict[str, str]:
        wanted = {"people": self.person, "projects": self.project}
        return {column: name.casefold() for column, name in wanted.items() if name is not None}


ALL = Filters()
EVER = Filters(with_ended=True, with_future=True)


class Scope(Filters, frozen=True, kw_only=True):
    """Filters at a point of both time axes. `Visibility.scope` makes them for readers."""

    as_of: int
    known_at: int

    def covers(self, moment: int) -> bool:
        """For what is dated apart from the span that carries it."""
        is_early = self.since is not None and moment < self.since
        is_late = self.until is not None and moment >= self.until
        return moment <= self.as_of and not (is_early or is_late)

    def sql(self, *, indexed: bool = True) -> tuple[str, list[str | int]]:
        """A condition on `spans`. `indexed=False` leaves the choice of index to the caller's."""
        kinds = self.kinds or ((self.kind,) if self.kind else ())
        by_kind = bool(kinds) and _RARE_KINDS.issuperset(kinds)

        def column(name: str) -> str:
            leads = name in ("kind", "at") if by_kind else name != "kind" or not self.kinds
            return f"spans.{name}" if indexed and leads else f"+spans.{name}"

        still_holds = "valid_to > ?" + " OR replaced_by IS NOT NULL" * self.with_replaced
        for start, end in self.held:
            still_holds += f" OR +spans.at < min(valid_to, {end:d}) AND valid_to > {start:d}"
        compared: list[tuple[str, str | int | None]] = [
            (f"{column('at')} <= ?", None if self.with_future else self.as_of),
            (f"({still_holds})", None if self.with_ended else self.as_of),
            ("recorded_from <= ?", self.known_at),
            ("recorded_to > ?", self.known_at),
            (f"{column('at')} >= ?", self.since),
            (f"{column('at')} < ?", self.until),
            *((f"{column(name)} = ?", value) for name, value in self.exact_filters().items()),
            *(
                (f"{name} != '' AND has_name({name}, ?)", v)
                for name, v in self.name_filters().items()
            ),
        ]
        tests = [test for test, value in compared if value is not None]
        values = [value for _, value in compared if value is not None]
        for name, among in (("kind", self.kinds), ("hall", self.halls), ("room", self.rooms)):
            if among:
                tests.append(f"{column(name)} IN ({', '.join('?' * len(among))})")
                values += among
        tests += [f"+spans.kind NOT IN {MACHINE_KINDS}"] * self.spoken
        tests += ["spans.role IS NOT 'assistant'"] * self.by_people
        tests += ["spans.part = 0"] * self.first_parts
        return " AND ".join(tests), values
