"""The text that a conversation starts with: the identity, then what matters most, in a budget."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import count

from eventlog import times
from eventlog.times import FOREVER
from projections.catalog.records import Filters
from projections.catalog.stretches import bounds
from projections.reader import Reader
from query.answers import DatedAnswer, largest_first, optional_time, unknown_names
from query.browse.memories import Identity, read_identity
from query.context.handover import Handover
from query.context.quotations import Line, estimate_tokens, opening, some_of
from query.context.shortlist import Shortlist
from query.facts.lookup import Fact
from query.facts.related import current_facts, facts_named_in
from query.tunnels.links import tunnels_at

FACTS_OFFERED = 60
PIN_TOKENS = 200
LEAST_TOKENS = 8  # of a line
PATIENCE = 4  # lines too long for what is left, before a section makes no more
ROOMS_NAMED = 8
SHARED_ROOMS_NAMED, ROOMS_COMPARED = 4, 500
WINGS_NAMED = 4
# Every wing has these, so sharing one says nothing.
_UBIQUITOUS = ("general", "diary", "identity")


class WakeUp(DatedAnswer, frozen=True):
    text: str  # empty if there is nothing to say
    tokens: int  # estimated, on the high side
    budget: int
    wing: str | None
    ids: list[str]  # of the memories quoted
    as_of: datetime
    valid_until: datetime | None  # when something dated ahead may change it, if nothing is written
    other_branches: list[str] = []  # whose wake-up opens with another than the latest conversation


class _Section:
    def __init__(
        self, heading: str, share: float, lines: Iterable[Line], *, is_extra: bool = False
    ) -> None:
        self.heading = f"\n## {heading}"
        self.share = (
            share  # of what is left at its turn, before the leftovers are handed out in order
        )
        self.is_extra = is_extra  # it leaves out a memory of which anything is quoted already
        self.taken: dict[int, Line] = {}
        self._patience = len(lines) if isinstance(lines, list) else PATIENCE
        self._unmade, self._made = iter(lines), list[tuple[Line, int]]()

    def take(self, share: float, left: int, said: list[Line]) -> int:
        """Takes the lines that fit and are not yet `said`. Returns their cost.

        The first may exceed the share, or a short old line would stand in for the latest.
        """
        spent = misses = 0
        for index in count():
            tokens = left if share and not (self.taken or self.is_extra) else min(share, left)
            is_full = tokens - spent < LEAST_TOKENS or misses > self._patience
            if is_full or not self._make(index):
                break
            line, cost = self._made[index]
            cost += 0 if self.taken else estimate_tokens(self.heading)
            if any(self._repeats(line, other) for other in said):
                continue
            if spent + cost > tokens:
                misses += 1
                continue
            self.taken[index] = line
            said.append(line)
            spent += cost
        return spent

    def lines(self) -> list[Line]:
        return [self.taken[index] for index in sorted(self.taken)]

    def _make(self, index: int) -> bool:
        if index == len(self._made) and (line := next(self._unmade, None)):
            self._made.append((line, estimate_tokens(line.text)))
        return index < len(self._made)

    def _repeats(self, line: Line, other: Line) -> bool:
        if line.id and line.id == other.id:
            return self.is_extra or line.gist in other.gist
        return line.gist == other.gist


def wake_up(reader: Reader, wing: str | None, branch: str | None, budget: int) -> WakeUp:
    memories, facts, asked = Shortlist(reader, wing), _facts(reader, wing), reader.when
    handover = Handover(reader, wing, branch, memories.beginnings)
    pins = list(memories.pinned(min(PIN_TOKENS, budget // 3)))
    pinned = _Section("Pinned", 0.5, pins)
    stopped = _Section("Where the work stopped", 0.65, list(handover.lines()))
    known = _Section("Current facts", 0.45, (_line(fact, wing) for fact in facts))
    decided = _Section("Recent decisions", 0.65, memories.decisions())
    instructed = _Section("The user's standing instructions", 0.3, memories.instructions())
    extras = [
        _Section(heading, share, lines, is_extra=True)
        for heading, share, lines in (
            ("Tunnels to other wings", 0.3, _tunnel_lines(reader, wing)),
            ("This wing", 0.5, memories.overview()),
            ("Recent notes", 0.5, memories.notes()),
            ("Preferences, findings and events", 0.5, memories.lessons()),
            ("How other conversations began", 0.5, memories.openings(handover.conversations)),
            ("Said lately", 0.5, memories.remarks()),
            ("Rooms", 0, _room_lines(reader, wing)),
        )
    ]
    identity, title = read_identity(reader), _title(wing, asked.read_as)
    room = budget - estimate_tokens(title)
    reserved = estimate_tokens(_introduce(identity, room // 2))
    lasting = [instructed, known, decided]
    leading = [stopped, *lasting] if handover.has_work else [*lasting, stopped]
    left = _fill([pinned, *leading, *extras], room - reserved)
    if len(stopped.taken) == 1:  # its first line only says which conversation it was
        stopped.taken.clear()
    introduction = _introduce(identity, reserved + left)
    sections = [s for s in (stopped, pinned, decided, instructed, known, *extras) if s.taken]
    body = [introduction] * bool(introduction)
    for section in sections:
        body += [section.heading, *(line.text for line in section.lines())]
    text = "\n".join([title, *body]) if body else ""
    notices = unknown_names(reader, Filters(wing=wing))
    if identity.text and identity.text.strip() not in introduction:
        notices.append(f"the identity does not fit whole in a budget of {budget} tokens")
    quoted = {line.gist for section in sections for line in section.lines()}
    if missing := sum(line.gist not in quoted for line in pins):
        notices.append(f"{missing} of the pinned memories did not fit in {budget} tokens")
    return WakeUp(
        text=text,
        tokens=estimate_tokens(text),
        budget=budget,
        wing=wing,
        ids=list({line.id: 0 for section in sections for line in section.lines() if line.id}),
        as_of=times.to_datetime(asked.as_of),
        valid_until=optional_time(_next_change(reader, facts)),
        other_branches=handover.other_branches,
        read_as=asked.read_as,
        notices=notices,
    )


def _fill(sections: Sequence[_Section], tokens: int) -> int:
    """Returns how many tokens are left."""
    left = tokens
    said: list[Line] = []
    for section in sections:
        left -= section.take(section.share * left, left, said)
    for section in sections:
        left -= section.take(left, left, said)
    return left


def _next_change(reader: Reader, facts: Sequence[Fact]) -> int:
    """A text ends ahead of time only where another begins, so the starts are enough."""
    now = reader.when.as_of
    moments = [
        *map(reader.next_start, ("message", "note", "diary", "file", "identity")),
        *(edge for stretch in reader.tunnels() for edge in bounds(stretch.tunnel)),
        *(times.from_datetime(fact.valid_to) for fact in facts if fact.valid_to),
        reader.facts.next_start(now),
    ]
    return min((at for at in moments if at is not None and at > now), default=FOREVER)


def _title(wing: str | None, read_as: dict[str, str]) -> str:
    title = f"# Memory of the wing {' '.join(wing.split())}" if wing else "# Memory"
    dated = (f", {name.replace('_', ' ')} {when}" for name, when in read_as.items())
    return title + "".join(dated)


def _introduce(identity: Identity, tokens: int) -> str:
    heading = "\n## Identity"
    text = opening(identity.text or "", max(0, tokens - estimate_tokens(heading)))
    return f"{heading}\n{text}" if text else ""


def _facts(reader: Reader, wing: str | None) -> list[Fact]:
    """A wing's own facts, then those of no wing that name it, then the others of no wing."""
    own, *shared = reader.facts_in(wing).by_wing()
    facts = current_facts(own, FACTS_OFFERED)
    for graph in shared:
        named = facts_named_in(graph, wing or "", FACTS_OFFERED)
        facts += [*named, *current_facts(graph, FACTS_OFFERED)][:FACTS_OFFERED]
    return facts


def _line(fact: Fact, wing: str | None) -> Line:
    statement = f"{fact.subject} {fact.predicate.replace('_', ' ')} {fact.object}"
    details = [fact.when]
    if fact.wing not in (None, wing):
        details.append(f"in {fact.wing}")
    if fact.conflicts_with:
        details.append(f"conflicts with {', '.join(fact.conflicts_with)}")
    source = f" [{fact.sources[0]}]" if fact.sources else ""
    return Line.saying(f"{statement} ({'; '.join(details)}).{source}")


def _tunnel_lines(reader: Reader, wing: str | None) -> Iterator[Line]:
    for tunnel in tunnels_at(reader, wing):
        if tunnel.wing != tunnel.target_wing:
            label = f": {tunnel.label}" if tunnel.label else ""
            period = f" ({tunnel.period})" if tunnel.period else ""
            yield Line.saying(
                f"{tunnel.wing}/{tunnel.room} is linked to {tunnel.target_wing}/"
                f"{tunnel.target_room}{period}{label} [{tunnel.id}]"
            )


def _room_lines(reader: Reader, wing: str | None) -> Iterator[Line]:
    """What `recall` can be asked for."""
    if wing is not None:
        tallies = reader.tally(Filters(wing=wing), "room")
        rooms = list(largest_first((tally.group[0], tally.chunks) for tally in tallies))
        if rooms not in ([], ["general"]):
            yield Line.saying(f"Its rooms are {some_of(rooms, ROOMS_NAMED)}.")
        for room, others in _shared_rooms(reader, wing, rooms)[:SHARED_ROOMS_NAMED]:
            yield Line.saying(f"The room {room} is also in {some_of(others, WINGS_NAMED)}.")


def _shared_rooms(reader: Reader, wing: str, rooms: list[str]) -> list[tuple[str, list[str]]]:
    """The rarest first, since those say most. The room graph's census would cost far more."""
    telling = tuple(room for room in rooms if room not in _UBIQUITOUS)[:ROOMS_COMPARED]
    if not telling:
        return []
    others: dict[str, list[str]] = {}
    for (room, its_wing), *_ in reader.tally(Filters(rooms=telling), "room", "wing"):
        if its_wing != wing:
            others.setdefault(room, []).append(its_wing)
    shared = [(room, sorted(wings)) for room, wings in others.items()]
    return sorted(shared, key=lambda pair: (len(pair[1]), pair[0]))
