"""From a text as given to the chunks that are stored: the only place where a text is altered."""

import re
from typing import NamedTuple

from msgspec import Struct, structs

from eventlog.errors import InvalidInputError
from eventlog.events import ChunkAdded
from eventlog.keys import derive_key
from ingest.chunking import CHUNKER_VERSION, split_text
from ingest.redaction import redact

MAX_NAME_LENGTH = 200
REDACTION_MARK = "[REDACTED:"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Cleaned(NamedTuple):
    text: str
    redactions: int = 0
    surrogates: int = 0
    cut: int = 0  # characters left out


class Cleaner(Struct, frozen=True):
    redact: bool = True
    tool_output_limit: int = 200_000

    def clean(self, text: str, *, tool_output: bool = False, keep_lines: bool = False) -> Cleaned:
        surrogates = redactions = cut = 0
        if not text.isascii():
            text, surrogates = _SURROGATE.subn("\N{REPLACEMENT CHARACTER}", text)
        if self.redact:
            text, redactions = redact(text, keep_lines=keep_lines)
        if tool_output and 0 < self.tool_output_limit < len(text):
            cut, half = len(text) - self.tool_output_limit, self.tool_output_limit // 2
            text = f"{text[:half]}\n[CUT: {cut} characters]\n{text[half + cut :]}"
        return Cleaned(text, redactions, surrogates, cut)

    def field(self, value: str) -> str:
        """For any other column that holds the user's words."""
        return self.clean(value).text

    def name(self, value: str | None, what: str) -> str | None:
        """A wing, room or speaker that the user gave. Blank means not given."""
        if value is None or not value.strip():
            return None
        if len(value) > MAX_NAME_LENGTH:
            raise InvalidInputError(f"the {what} is longer than {MAX_NAME_LENGTH} characters")
        return self.field(value.strip())


def revision_of(kind: str, role: str | None, text: str) -> str:
    return derive_key(kind, role or "", text)


def chunks_of(whole: ChunkAdded) -> list[ChunkAdded]:
    """Slices an event that holds a whole message."""
    texts = split_text(whole.text)
    return [
        structs.replace(
            whole,
            text=text,
            part=part,
            parts=len(texts),
            length=len(whole.text),
            chunker=CHUNKER_VERSION,
            redactions=min(text.count(REDACTION_MARK), whole.redactions),
            extra=None if part else whole.extra,
            aliases=None if part else whole.aliases,
        )
        for part, text in enumerate(texts)
    ]
