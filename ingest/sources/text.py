"""Transcripts pasted or exported as plain text or Markdown."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby, islice

from eventlog.keys import derive_key
from ingest.sources import identity, limits
from ingest.sources.conversation import Conversation
from ingest.sources.records import Ignored, Problem, Record
from ingest.sources.source import Piece, Source, SourceFile
from ingest.sources.text_turns import (
    BANNER,
    DETAIL,
    RULE,
    SESSION_HEADER,
    STYLES,
    Turn,
    read_turns,
)
from ingest.sources.values import parse_time

_PROSE_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".log")
_MAX_INTRODUCTION_LINES = 6
_ASIDE = re.compile(
    r"\W*(?:note|warning|tip|important|caution|todo|info|see also|deprecated)\b|\[!|\*\*|[\"“_]",
    re.IGNORECASE,
)
_HEADING = re.compile(r"#{1,6} ")


def _style(file: SourceFile) -> str | None:
    """The style that makes a conversation of the file's head; the earliest if several do."""
    lines = io.StringIO(file.head, newline="\n").readlines()
    is_prose = file.path.suffix.lower() in _PROSE_SUFFIXES
    opening = lines[:60] if is_prose else [line for line in lines[:5] if line.strip()][:1]
    styles = (style for line in opening for style in STYLES if STYLES[style].match(line))
    for style in dict.fromkeys(styles):
        turns = list(read_turns(lines, style))
        if style == "quote":
            if is_prose and _is_quoted_dialogue(turns):
                return style
        elif _is_labelled_dialogue(turns, is_prose):
            return style
    return None


def _introduction(header: Turn) -> list[str]:
    """The lines of running text before the first marker."""
    return [
        line
        for line in (line[:200] for line in header.lines)
        if line.strip()
        and not any(kind.match(line) for kind in (_HEADING, RULE, DETAIL, SESSION_HEADER))
    ]


def _is_labelled_dialogue(turns: list[Turn], is_prose: bool) -> bool:
    spoken = [turn for turn in turns if turn.role != "system" and turn.text()]
    if {turn.role for turn in spoken} != {"user", "assistant"}:
        return False
    # A settings file can have the keys `User` and `Model`, but it has them once.
    labels = {turn.marker.strip("#*: \r").lower() for turn in spoken}
    if len(spoken) >= 4:
        return len(_introduction(turns[0])) <= _MAX_INTRODUCTION_LINES
    is_ambiguous = not labels.isdisjoint({"model", "response", "bot", "prompt"})
    return is_prose and not is_ambiguous and not _introduction(turns[0])


def _is_quoted_dialogue(turns: list[Turn]) -> bool:
    """`>` is far more often a quotation, so anything that looks like a document is one."""
    header = turns[0].lines
    prompts = [turn.text() for turn in turns if turn.role == "user"]
    replies = [turn.text() for turn in turns if turn.role == "assistant" and turn.text()]
    if prompts and any(BANNER.match(line) for line in header):
        return True
    if _introduction(turns[0]) or not replies or len(replies) < len(prompts) - 1:
        return False
    if any(_ASIDE.match(prompt) for prompt in prompts):
        return False
    if any(reply.startswith(("—", "–", "-- ", "#")) for reply in replies):
        return False
    if any(_HEADING.match(reply.rpartition("\n")[2]) for reply in replies):
        return False
    if any(SESSION_HEADER.match(line) for line in header):
        return True
    questions = sum(prompt.rstrip().endswith(("?", "？")) for prompt in prompts)
    if turns[0].text():
        return len(prompts) >= 2 and 2 * questions >= len(prompts)
    return len(prompts) >= (2 if questions else 3)


def _conversations(file: SourceFile) -> Iterator[Iterator[Turn]]:
    number = 0

    def count_headers(turn: Turn) -> int:
        nonlocal number
        number += turn.role == "system"
        return number

    with file.open_text() as stream:
        lines = iter(partial(stream.readline, limits.MAX_RECORD_CHARACTERS + 1), "")
        for _, turns in groupby(read_turns(lines, _style(file) or "plain"), count_headers):
            yield turns


def _fingerprint(turn: Turn) -> str:
    return identity.fingerprint(turn.role, turn.text(), parse_time(turn.timestamp))


def _read(file: SourceFile) -> Iterator[Record]:
    for turns in _conversations(file):
        header = next(turns)
        spoken = (turn for turn in turns if turn.text())
        opening = list(islice(spoken, 1))
        if not identity.opening_is_complete([parse_time(turn.timestamp) for turn in opening]):
            opening += islice(spoken, 1)
        id = identity.conversation_id([header.date(), *map(_fingerprint, opening)])
        conversation = Conversation(id, started=header.date())
        for turn in chain(opening, spoken):
            id = identity.next_id(id, _fingerprint(turn))
            yield from conversation.set_time(turn.timestamp)
            yield from conversation.say(id, turn.role, turn.text())
        if any(BANNER.match(line) for line in header.lines):
            yield Ignored("start-up banner")
        else:
            key = derive_key(conversation.id, _fingerprint(header))
            yield from conversation.title(key, header.text())


def _pieces(file: SourceFile) -> Iterator[Piece | Problem]:
    for number, turns in enumerate(_conversations(file)):
        for turn in turns:
            name = turn.text() if turn.role == "user" else ""
            yield Piece(str(number), name, "".join(turn.lines))


SOURCE = Source(
    format="text",
    version=1,
    recognises=lambda file: _style(file) is not None,
    read=_read,
    pieces=_pieces,
)
