"""A memory where it was said: a stretch of its conversation, with what has replaced any of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from eventlog.errors import NotFoundError
from projections.catalog.paths import relative_to
from projections.catalog.records import Filters, Span
from projections.reader import Reader
from query.answers import Chunk, DatedAnswer, chunk_fields, shown_time
from query.browse.memories import Shown, show
from query.changes.claims import prose_of
from query.changes.sequels import later_answers

# Each sentence takes a search, so only this many are followed up.
SENTENCES_OF_A_MESSAGE, SENTENCES_IN_ALL = 8, 200
_EVER_SAID = Filters(with_ended=True)


class Sequel(Struct, frozen=True, kw_only=True):
    """What replaced a message, or one sentence of it."""

    how: Literal["stated", "inferred"]
    sentence: str | None  # None for the whole message
    by: str | None
    words: str | None  # those of `by` that an inference rests on
    date: str


class Call(Struct, frozen=True, kw_only=True):
    tool: str
    command: str | None
    paths: list[str]  # relative to the working folder, if they are inside it
    result: str | None  # the id of the message that holds its output
    failed: bool | None
    exit_code: int | None


class Message(Chunk, frozen=True, kw_only=True):
    """`text` is the whole message, note or version of a file."""

    role: str | None = None
    agent: str | None = None  # on a subagent's
    call: Call | None = None
    pinned: bool = False
    replaced: list[Sequel] = []
    passage: tuple[int, int] | None = None  # where the chunk asked for lies in `text`


class Transcript(DatedAnswer, frozen=True):
    messages: list[Message]  # in order
    earlier: int  # how many are left out before them
    later: int


def transcript(reader: Reader, given: str, before: int, after: int, question: str) -> Transcript:
    """`given` is the id of a memory, or of a conversation, which is then read from its start."""
    given = given.strip().encode(errors="replace").decode()
    spans, shown, place = _conversation(reader, given), None, 0
    if not spans:
        shown = show(reader, given, 0)
        key = reader.item(shown.id).key
        spans = _conversation(reader, shown.conversation or "")
        place = next((n for n, span in enumerate(spans) if span.key == key), -1)
        if place < 0:
            return _alone(reader, given, shown, question)
    start = max(place - before, 0)
    window = spans[start : place + after + 1]
    messages = list(_messages(reader, window, spans[place] if shown else None, question))
    if shown:
        chosen = messages[place - start]
        messages[place - start] = structs.replace(chosen, passage=_passage(reader, given, shown))
    later, notices = len(spans) - start - len(window), shown.notices if shown else []
    return Transcript(messages, start, later, read_as=reader.when.read_as, notices=notices)


def _conversation(reader: Reader, id: str) -> list[Span]:
    wanted = structs.replace(_EVER_SAID, conversation=id, first_parts=True)
    return sorted(reader.spans(wanted), key=lambda s: (s.at, s.position, s.key)) if id else []


def _alone(reader: Reader, given: str, shown: Shown, question: str) -> Transcript:
    """A note, commit or file."""
    key = reader.item(shown.id).key
    spans = [] if shown.kind == "file" else reader.spans_of([key], _EVER_SAID, limit=1)
    if spans:
        (message,) = _messages(reader, spans, spans[0], question)
    else:
        own = {name: getattr(shown, name) for name in Chunk.__struct_fields__}
        message = Message(**own, pinned=key in _pinned(reader))
    message = structs.replace(message, passage=_passage(reader, given, shown))
    return Transcript([message], 0, 0, read_as=reader.when.read_as, notices=shown.notices)


def _passage(reader: Reader, given: str, shown: Shown) -> tuple[int, int]:
    """All of the text, where the chunk is not to be found in it."""
    try:
        id, key = reader.full_id(given), reader.item(given).key
    except NotFoundError:
        return 0, len(shown.text)
    parts = reader.spans_of([key], _EVER_SAID)
    chunk = next((part for part in reversed(parts) if part.id == id), None)
    earlier = [p for p in parts if chunk and chunk.kind != "file" and p.part < chunk.part]
    texts = reader.texts([*earlier, chunk] if chunk else [])
    text = texts[chunk.chunk] if chunk else shown.text
    start = shown.text.find(text, sum(len(texts[part.chunk]) for part in earlier))
    return (start, start + len(text)) if start >= 0 else (0, len(shown.text))


def _pinned(reader: Reader) -> set[str]:
    return {key for lineage in reader.pins() for key in lineage}


def _messages(
    reader: Reader, spans: Sequence[Span], chosen: Span | None, question: str
) -> Iterator[Message]:
    parts = reader.spans_of((span.key for span in spans), _EVER_SAID)
    pieces, texts = reader.texts(parts), defaultdict[str, str](str)
    for part in parts:
        texts[part.key] += pieces[part.chunk]
    details, pinned, left = reader.work.details(spans), _pinned(reader), SENTENCES_IN_ALL
    calls = {call.span.key: call for call in reader.work.calls_among(spans, details)}
    for span in spans:
        text, call, sentences = texts[span.key], calls.get(span.key), []
        if span == chosen:
            sentences = prose_of(span, text)[: 4 * SENTENCES_OF_A_MESSAGE]
        elif span.kind in ("message", "note") and span.role != "assistant" and left > 0:
            sentences = prose_of(span, text)[:SENTENCES_OF_A_MESSAGE]
            left -= len(sentences)
        yield Message(
            **chunk_fields(reader, span, text),
            role=span.role,
            agent=details[span.key].agent,
            call=Call(
                tool=call.tool,
                command=call.command,
                paths=[relative_to(path, call.folder) for path in call.paths],
                result=call.result.id if call.result else None,
                failed=call.failed,
                exit_code=call.exit_code,
            )
            if call
            else None,
            pinned=span.key in pinned,
            replaced=list(_sequels(reader, span, sentences, question * (span == chosen))),
        )


def _sequels(reader: Reader, span: Span, sentences: list[str], question: str) -> Iterator[Sequel]:
    if span.valid_to <= reader.when.as_of:
        date = shown_time(span.valid_to, "day", reader.zone)
        yield Sequel(how="stated", sentence=None, by=span.replaced_by, words=None, date=date)
        return
    seen = set()
    for asked in dict.fromkeys(("", question)):
        for sentence in (each for each in sentences if not each.endswith("?")):
            for by, words, at in later_answers(reader, span, sentence, question=asked)[:1]:
                if by.key not in seen:
                    seen.add(by.key)
                    date = shown_time(at, "day", reader.zone)
                    yield Sequel(
                        how="inferred", sentence=sentence, by=by.id, words=words, date=date
                    )
