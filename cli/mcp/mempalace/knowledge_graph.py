"""Tools for the knowledge graph."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Literal

from cli.mcp.mempalace.conventions import counted_page, first_instant, local, noting
from cli.mcp.replies import REPLY_BYTES, Reply, bounded, require_page, size
from eventlog import times
from eventlog.events import key_of
from mnemolog import InvalidInputError, Memory, NotFoundError
from projections.facts.names import cited_key, entity_id, fact_key, predicate_id
from query.facts.lookup import Fact

MOST_FACTS = 500
_GROUPS = ("active_facts", "historical_facts", "future_facts")

Start = Annotated[str | None, "YYYY-MM-DD, meaning the start of that day, or a time"]
End = Annotated[str | None, "YYYY-MM-DD, which is included, or a time, which is not"]
Triple = tuple[str, str, str]


def kg_query(
    memory: Memory,
    entity: str,
    as_of: Start = None,
    direction: Literal["outgoing", "incoming", "both"] = "both",
) -> Reply:
    """The facts about a person, project or thing: all of them, or those that held at `as_of`."""
    moment, zone = first_instant(memory, as_of), memory.settings.zone
    name, resolution = _resolve(memory, entity)
    found = [
        (side, fact)
        for side in ("outgoing", "incoming")
        if direction in (side, "both")
        for fact in memory.kg_timeline(name, direction=side).facts
        if moment is None or _group(fact, moment) == "active_facts"
    ]
    rows = [
        (_group(f, moment or datetime.now(UTC)), {"direction": side} | _fact(f, zone))
        for side, f in found
    ]
    kept = _fitting(rows)
    reply: Reply = {"entity": name, "as_of": as_of} | {
        group: [row for its_group, row in kept if its_group == group] for group in _GROUPS
    }
    reply |= {"facts": [row for _, row in kept], "count": len(kept)} | resolution
    if len(kept) < len(rows):
        notice = "mempalace_kg_timeline pages through all of them"
        reply |= {"total": len(rows), "truncated": True, "notices": [notice]}
    return bounded(reply)


def kg_timeline(
    memory: Memory, entity: str | None = None, limit: int = 100, offset: int = 0
) -> Reply:
    """Facts in the order of their start, the undated last: about one entity, or all."""
    limit, zone = require_page(limit, offset, MOST_FACTS), memory.settings.zone
    total = memory.kg_timeline(entity, limit=1).total
    # Memory's timeline begins with the undated facts.
    undated = memory.kg_timeline(entity, as_of="0001-01-01T00:00:00Z", limit=1).total
    dated = total - undated
    facts = memory.kg_timeline(entity, limit=limit, offset=undated + offset).facts
    first_undated = max(0, offset - dated)
    if (room := min(limit - len(facts), undated - first_undated)) > 0:
        facts += memory.kg_timeline(entity, limit=room, offset=first_undated).facts
    reply = {"entity": entity or "all", "timeline": [_fact(fact, zone) for fact in facts]}
    page = {"total": total, "offset": offset, "limit": limit}
    return counted_page(reply | page, "timeline", offset=offset, more=offset + limit < total)


def kg_stats(memory: Memory) -> Reply:
    """How many entities and facts there are, and which predicates."""
    found = memory.kg_stats()
    return bounded(
        {
            "entities": found.entities,
            "triples": found.facts,
            "current_facts": found.facts - found.ended,
            "expired_facts": found.ended,
            "relationship_types": sorted(map(predicate_id, found.predicates)),
        }
    )


def kg_add(
    memory: Memory,
    subject: str,
    predicate: str,
    object: str,
    valid_from: Start = None,
    valid_to: End = None,
    source_closet: str | None = None,
    source_file: str | None = None,
    source_drawer_id: str | None = None,
) -> Reply:
    """Record a fact, beside any other values. One that is open already keeps its start."""
    triple, notices = (subject, predicate, object), []
    drawer = source_drawer_id and own_id(memory, source_drawer_id)
    sources = [source for source in (drawer, source_file, source_closet) if source]
    first_instant(memory, valid_from)  # a bad date is an error even where it goes unused
    if valid_to is None and _open(memory, triple):
        notices = ["it is open already, and keeps its start"] * bool(valid_from)
        memory.kg_add(*triple, source=sources)
    else:
        written = memory.kg_add(*triple, valid_from=valid_from, valid_to=valid_to, source=sources)
        notices = written.notices
        if valid_to is None and _reopen(memory, triple, sources):
            notices = ["it had ended, and holds again from now"]
    return _written(memory, triple) | noting(notices)


def kg_invalidate(
    memory: Memory, subject: str, predicate: str, object: str, ended: End = None
) -> Reply:
    """Record that a fact stopped being true at `ended`, else now."""
    triple = (subject, predicate, object)
    reply = {"success": True, "fact": _arrows(triple)}
    reply["ended"] = ended or local(datetime.now(UTC), memory.settings.zone).partition("T")[0]
    try:
        written = memory.kg_end(*triple, valid_to=ended)
    except NotFoundError as error:
        if _open(memory, triple):  # it would end before it starts
            raise
        return reply | {"changed": False, "notices": [str(error)]}
    return reply | {"changed": written.changed} | noting(written.notices)


def kg_supersede(
    memory: Memory, subject: str, predicate: str, old_object: str, new_object: str, at: Start = None
) -> Reply:
    """Replace one value by another at `at`, else now. Other values of the predicate stay."""
    old, new = (subject, predicate, old_object), (subject, predicate, new_object)
    if entity_id(old_object) == entity_id(new_object):
        raise InvalidInputError("old_object and new_object are the same")
    began = [fact.valid_from for fact in _open(memory, old) if fact.valid_from]
    moment = first_instant(memory, at) or _whole_second_after(began)
    if any(start > moment for start in began):
        raise InvalidInputError(f"{_arrows(old)} cannot be superseded before it starts")
    # The new value first, so that a failure between the two never leaves neither.
    if not memory.kg_add(*new, valid_from=moment).changed:
        _reopen(memory, new, [])
    try:
        if moment in began:
            memory.kg_retract(*old, valid_from=moment)
        else:
            memory.kg_end(*old, valid_to=moment)
        notices = []
    except NotFoundError as error:
        notices = [f"only the new value was added; {error}"]
    return _written(memory, new) | {"superseded": old_object} | noting(notices)


def own_id(memory: Memory, drawer_id: str) -> str:
    """The id here of a drawer that may have been imported. An unknown one stays as it is."""
    with suppress(NotFoundError):
        return key_of(memory.show(drawer_id).id)
    return drawer_id


def _whole_second_after(starts: list[datetime]) -> datetime:
    """Now. Replies show whole seconds, and asking as of one must give the new value."""
    exact = datetime.now(UTC)
    whole = exact.replace(microsecond=0)
    return exact if any(start >= whole for start in starts) else whole


def _open(memory: Memory, triple: Triple) -> list[Fact]:
    subject, predicate, value = triple
    if not (subject.strip() and predicate.strip()):
        return []
    facts = memory.kg_timeline(subject, predicate=predicate, direction="outgoing").facts
    return [f for f in facts if f.valid_to is None and entity_id(f.object) == entity_id(value)]


def _reopen(memory: Memory, triple: Triple, sources: list[str]) -> bool:
    """To Memory a repeated add changes nothing, even after an end. To MemPalace it starts anew."""
    if _open(memory, triple):
        return False
    return memory.kg_add(*triple, valid_from=datetime.now(UTC), source=sources).changed


def _written(memory: Memory, triple: Triple) -> Reply:
    id = fact_key(*triple, memory.confined_to)
    return {"success": True, "triple_id": id, "fact": _arrows(triple)}


def _arrows(triple: Triple) -> str:
    return " → ".join(name[:500] for name in triple)


def _resolve(memory: Memory, entity: str) -> tuple[str, Reply]:
    """An unknown name stands for the one known name that has it as a whole word."""
    if not entity.strip():
        raise InvalidInputError("the entity is empty")
    near = memory.kg_timeline(entity, limit=1).suggestions
    names = [name for name in near if _words(entity) in _words(name)]
    if len(names) == 1:
        return names[0], {"resolved_from": entity}
    candidates = [{"id": _words(name).strip().replace(" ", "_"), "name": name} for name in names]
    return entity, {"candidates": candidates} if candidates else {}


def _words(name: str) -> str:
    return " " + entity_id(name).replace("'", "") + " "


def _group(fact: Fact, moment: datetime) -> str:
    if fact.valid_from and moment < fact.valid_from:
        return "future_facts"
    return "historical_facts" if fact.valid_to and fact.valid_to <= moment else "active_facts"


def _fitting(rows: list[tuple[str, Reply]]) -> list[tuple[str, Reply]]:
    """Each fact is listed twice. If they do not all fit, those that hold come first."""
    room, kept = REPLY_BYTES // 2 - 1_000, set()
    for number in sorted(range(len(rows)), key=lambda n: rows[n][0] != "active_facts"):
        if (room := room - size(rows[number][1]) - 1) < 0:
            break
        kept.add(number)
    return [rows[number] for number in sorted(kept)]


def _fact_time(moment: datetime | None, given: str | None, zone: str, *, end: bool) -> str | None:
    """A day, which as an end is included, or a time to the second in UTC."""
    if moment is None or given is None:
        return None
    if "T" in given:
        return moment.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    if len(given) == len("2026-03-05"):
        return given
    return times.display(times.from_datetime(moment), "day", zone, end=end)


def _fact(fact: Fact, zone: str) -> Reply:
    return {
        "subject": fact.subject,
        "predicate": predicate_id(fact.predicate),
        "object": fact.object,
        "valid_from": _fact_time(fact.valid_from, fact.from_date, zone, end=False),
        "valid_to": _fact_time(fact.valid_to, fact.to_date, zone, end=True),
        "confidence": 1.0 if fact.confidence is None else fact.confidence,
        "source_closet": next((s for s in reversed(fact.sources) if not cited_key(s)), None),
        "current": fact.valid_to is None,
    }
