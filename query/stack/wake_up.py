"""The text that a conversation starts with: the identity, then what matters most, in a budget."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct, field

from eventlog import times
from eventlog.folding import FOREVER
from projections.catalog.records import Scope
from projections.catalog.view import CatalogView
from projections.tunnels import all_stretches, bounds
from query.asked import AskedTime
from query.chunks import optional_time
from query.diaries import Identity, read_identity
from query.stack.facts import FactLines
from query.stack.memories import Line, Memories
from query.stack.sentences import opening
from query.stack.tokens import estimate_tokens
from query.stack.tunnels import tunnel_lines
from query.suggestions import unknown_names

PIN_TOKENS = 200


class WakeUp(Struct, frozen=True, kw_only=True):
    text: str  # empty if there is nothing to say
    tokens: int  # estimated, on the high side
    budget: int
    wing: str | None
    ids: list[str]  # of the memories quoted
    as_of: datetime
    valid_until: datetime | None  # when something dated ahead may change it, if nothing is written
    read_as: dict[str, str]
    notices: list[str] = field(default_factory=list)


class _Section:
    def __init__(self, heading: str, share: float, lines: Iterable[Line]) -> None:
        self.heading = f"\n## {heading}"
        self.share = share  # of the budget, before the leftovers are handed out in order
        self.offered = [(line, estimate_tokens(line.text)) for line in lines]
        self.taken: set[int] = set()

    def take(self, tokens: float, said: set[str]) -> int:
        """Takes the lines that fit and are not yet `said`. Returns their cost."""
        spent = 0
        for index, (line, cost) in enumerate(self.offered):
            cost += 0 if self.taken else estimate_tokens(self.heading)
            marks = {line.gist, line.id or line.gist}
            if spent + cost <= tokens and said.isdisjoint(marks):
                self.taken.add(index)
                said |= marks
                spent += cost
        return spent

    def lines(self) -> list[Line]:
        return [self.offered[index][0] for index in sorted(self.taken)]


def wake_up(
    view: CatalogView,
    asked: AskedTime,
    scope: Scope,
    *,
    wing: str | None,
    budget: int,
    facts: FactLines,
) -> WakeUp:
    memories = Memories(view, scope, wing, asked.zone)
    pinned = _Section("Pinned", 0.5, memories.pinned(min(PIN_TOKENS, budget // 3)))
    known = _Section("Current facts", 0.3, facts.lines)
    decided = _Section("Recent decisions", 0.35, memories.decisions())
    tunnels = () if scope.wing else tunnel_lines(view, asked, wing)
    linked = _Section("Tunnels to other wings", 0.12, tunnels)
    extras = [
        _Section("This wing", 0.2, memories.overview()),
        _Section("Recent notes", 0.2, memories.notes()),
        _Section("Preferences, findings and events", 0.15, memories.lessons()),
        _Section("Said lately", 0.1, memories.remarks()),
    ]
    identity, title = read_identity(view, scope, asked.zone), _title(asked, wing)
    room = budget - estimate_tokens(title)
    reserved = estimate_tokens(_introduce(identity, room // 2))
    left = _fill([pinned, known, decided, linked, *extras], room - reserved)
    introduction = _introduce(identity, reserved + left)
    sections = [section for section in (known, pinned, decided, linked, *extras) if section.taken]
    body = [introduction] * bool(introduction)
    for section in sections:
        body += [section.heading, *(line.text for line in section.lines())]
    text = "\n".join([title, *body]) if body else ""
    is_empty = wing and not view.spans(None, "wing = ?", [wing], limit=1) and not known.taken
    named, confined = asked.scope(wing=wing), scope.wing is not None
    notices = unknown_names(view, named, confined=confined) if is_empty else []
    if identity.text and identity.text.strip() not in introduction:
        notices.append(f"the identity does not fit whole in a budget of {budget} tokens")
    quoted = {line.gist for section in sections for line in section.lines()}
    if missing := sum(line.gist not in quoted for line, _ in pinned.offered):
        notices.append(f"{missing} of the pinned memories did not fit in {budget} tokens")
    return WakeUp(
        text=text,
        tokens=estimate_tokens(text),
        budget=budget,
        wing=wing,
        ids=[line.id for section in sections for line in section.lines() if line.id],
        as_of=times.to_datetime(asked.as_of),
        valid_until=optional_time(min(facts.next_change, _next_change(view, scope))),
        read_as=asked.read_as,
        notices=notices,
    )


def _fill(sections: Sequence[_Section], tokens: int) -> int:
    """Returns how many tokens are left."""
    left = tokens
    said: set[str] = set()
    for section in sections:
        left -= section.take(min(left, section.share * tokens), said)
    for section in sections:
        left -= section.take(left, said)
    return left


def _next_change(view: CatalogView, scope: Scope) -> int:
    """A text ends ahead of time only where another begins, so the starts are enough."""
    moments = [
        view.value(
            "SELECT at FROM spans WHERE kind = ? AND at > ? AND +wing = coalesce(?, wing) "
            "ORDER BY at LIMIT 1",
            [kind, scope.as_of, scope.wing],
        )
        for kind in ("message", "note", "diary", "file", "identity")
    ]
    if scope.wing is None:
        moments += (edge for s in all_stretches(view, scope.known_at) for edge in bounds(s.tunnel))
    return min((at for at in moments if at is not None and at > scope.as_of), default=FOREVER)


def _title(asked: AskedTime, wing: str | None) -> str:
    title = f"# Memory of the wing {' '.join(wing.split())}" if wing else "# Memory"
    dated = (f", {name.replace('_', ' ')} {when}" for name, when in asked.read_as.items())
    return title + "".join(dated)


def _introduce(identity: Identity, tokens: int) -> str:
    heading = "\n## Identity"
    text = opening(identity.text or "", max(0, tokens - estimate_tokens(heading)))
    return f"{heading}\n{text}" if text else ""
