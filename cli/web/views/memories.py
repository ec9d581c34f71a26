"""The views of one memory: in its conversation, through its history, and before its erasure."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from markupsafe import Markup

from cli.web.address import Address
from cli.web.difference import difference
from cli.web.markup import Text
from cli.web.visit import Visit
from eventlog import times
from mnemolog import InvalidInputError, Memory, NotFoundError
from projections.catalog.records import COMMIT, MACHINE_KINDS
from query.answers import shown_time
from query.browse.memories import Change
from query.browse.transcript import Message

BEFORE, AFTER, VERSIONS = 30, 100, 20
ERASABLE = ("id", "conversation", "subject", "predicate", "object", "within")
_DIFFERENCE_CHARACTERS = 20_000
# The others may be one of thousands of events in their operation.
_UNDOABLE = ("added", "edited", "forgotten", "pinned", "unpinned", "dismissed")


class Turn(NamedTuple):
    message: Message
    html: Markup
    form: str  # prose, plain or code
    output: "Turn | None" = None  # of a call

    @property
    def is_chosen(self) -> bool:
        return self.message.passage is not None

    @property
    def holds_chosen(self) -> bool:
        return self.is_chosen or bool(self.output and self.output.is_chosen)


def memory(visit: Visit) -> dict[str, Any]:
    address, id = visit.address, _id(visit.address)
    before, after = address.number("before", BEFORE), address.number("after", AFTER)
    read = partial(Memory.transcript, id=id, before=before, after=after, **visit.when)
    owner, found = visit.holder(lambda m: (m, read(m, question=address.get("query") or "")))
    visit.notices += found.notices
    brief, first = None, found.messages[0]
    if first.conversation:
        with suppress(NotFoundError):  # all of it was superseded
            brief = owner.conversations(first.conversation, **visit.when)
    patches = []
    if first.kind == COMMIT:
        shown = owner.show(first.id, **visit.when)
        patches = [(patch, Text(patch.diff + "\n").code("commit.diff")) for patch in shown.patches]
        visit.notices += shown.notices
    turns = list(_turns(found.messages, (address.get("mark") or "").split()))
    folded = groupby(turns, lambda turn: turn.message.kind in MACHINE_KINDS)
    return {
        "brief": brief,
        "first": first,
        "patches": patches,
        "stretches": [(is_work, list(own)) for is_work, own in folded],
        "found": found,
        "earlier": found.earlier and before + AFTER,
        "later": found.later and after + AFTER,
    }


def _turns(messages: list[Message], words: list[str]) -> Iterator[Turn]:
    """A call's output goes with the call."""
    turns = {message.id: _turn(message, words) for message in messages}
    outputs = {m.id: turns.pop(m.call.result or "", None) for m in messages if m.call}
    return (turn._replace(output=outputs.get(id)) for id, turn in turns.items())


def _turn(message: Message, words: list[str]) -> Turn:
    text = Text(
        message.text,
        words=words if message.passage else (),
        passage=message.passage,
        replaced=[sequel.sentence for sequel in message.replaced if sequel.sentence],
    )
    if message.kind == "file":
        return Turn(message, text.code(message.source or ""), "code")
    if message.kind in ("tool_call", "tool_result", "attachment"):
        return Turn(message, text.plain(), "code")
    # People paste logs and code bare, which Markdown would mangle.
    if (message.role == "user" or message.kind == "commit") and "```" not in message.text:
        return Turn(message, text.plain(), "plain")
    return Turn(message, text.markdown(), "prose")


def history(visit: Visit) -> dict[str, Any]:
    id, limit = _id(visit.address), visit.address.number("limit", VERSIONS)
    found, zone = visit.holder(lambda memory: memory.history(id)), visit.range.zone
    rows = []
    for change, previous in list(_with_text_before(found.changes))[-limit:]:
        is_revision = previous is not None and change.text not in (None, previous)
        rows.append(
            {
                "change": change,
                "recorded": shown_time(times.from_datetime(change.recorded_at), None, zone),
                "dated": change.at and shown_time(times.from_datetime(change.at), None, zone),
                "difference": is_revision
                and difference(previous or "", change.text or "", _DIFFERENCE_CHARACTERS),
                "is_undoable": change.action in _UNDOABLE and not change.undone,
            }
        )
    more = len(found.changes) > limit and limit + VERSIONS
    return {"id": found.id, "rows": rows[::-1], "total": len(found.changes), "more": more}


def _with_text_before(changes: list[Change]) -> Iterator[tuple[Change, str | None]]:
    """A file's versions go by their dates, since git's are recorded newest first."""
    versions = {c.at: c.text for c in changes if c.action == "version" and c.at and not c.undone}
    dates, text = sorted(versions), None
    for change in changes:
        if change.action == "version" and change.at:
            older = bisect_left(dates, change.at)
            yield change, versions[dates[older - 1]] if older else None
        else:
            yield change, text
        if change.text is not None and not change.undone:
            text = change.text


def erase(visit: Visit) -> dict[str, Any]:
    selection = visit.address.pick(*ERASABLE)
    ids, options = erasure_of(**selection)
    return {
        "selection": selection,
        "preview": visit.each(lambda memory: memory.erase(*ids, dry_run=True, **options))[0],
    }


def erasure_of(
    id: str = "",
    conversation: str = "",
    subject: str = "",
    predicate: str = "",
    object: str = "",
    within: str | None = None,
) -> tuple[list[str], dict[str, Any]]:
    """The arguments of `Memory.erase`. A wing alone is not among what the page erases."""
    if id:
        return [id], {}
    if conversation:
        return [], {"conversation": conversation}
    if subject and predicate and object:
        return [], {"fact": (subject, predicate, object), "wing": within}
    raise InvalidInputError("name a memory, a conversation or a fact to erase")


def _id(address: Address) -> str:
    if not (id := address.get("id")):
        raise InvalidInputError("the address names no id")
    return id
