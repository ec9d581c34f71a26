"""From a text as given to the chunks that are stored: the only place where a text is altered."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise
from zlib import crc32

from msgspec import Struct, structs

from eventlog.errors import InvalidInputError
from eventlog.events import ChunkAdded
from eventlog.keys import derive_key
from ingest.text.redaction import REDACTION_MARK, redact

CHUNKER_VERSION = 1

MAX_LENGTH = 1000
# Cuts are sought between this and MAX_LENGTH, which makes the average about 800.
PREFERRED_LENGTH = 600
# A shorter slice is accepted where it ends at a better kind of boundary.
MIN_LENGTH = 350
MIN_TAIL = 200
# Where there are only words to cut between, the last boundary before this length is taken.
UNSTRUCTURED_LENGTH = 820
FINGERPRINT_LENGTH = 24

_PARAGRAPH = re.compile(r"\n(?:[ \t\r]*+\n)+|\r(?:[ \t]*+\r(?!\n))+")
_LINE = re.compile(r"[\n\r\f\u2028\u2029]")
_SENTENCE = re.compile(r"""[.!?…؟।]["'”’)\]]?\s+|[。！？]+[」』”’）]?""")
_BOUNDARIES = (_PARAGRAPH, _LINE, _SENTENCE)
# The same for a text without other breaks. A pattern that starts with a literal is found faster.
_OTHER_BREAKS = "\r\f\u2028\u2029"
_PLAIN_BOUNDARIES = (re.compile(r"\n(?:[ \t]*+\n)+"), re.compile(r"\n"), _SENTENCE)
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)
_LAST_NON_WORD = re.compile(r".*\W", re.DOTALL)
_JOINER = "\u200d"

MAX_NAME_LENGTH = 200
_SURROGATE = re.compile("[\ud800-\udfff]")


def split_text(text: str) -> list[str]:
    """Slices that join back to it exactly, of about 800 characters and at most 1,000."""
    slices = []
    start = 0
    is_plain = len(text) > MAX_LENGTH and not any(map(text.__contains__, _OTHER_BREAKS))
    while len(text) - start > MAX_LENGTH:
        cut = _find_cut(text, start, _PLAIN_BOUNDARIES if is_plain else _BOUNDARIES)
        slices.append(text[start:cut])
        start = cut
    if text:
        slices.append(text[start:])
    return slices


def _find_cut(text: str, start: int, boundaries: Sequence[re.Pattern[str]]) -> int:
    earliest = start + MIN_LENGTH
    latest = min(start + MAX_LENGTH, len(text) - MIN_TAIL)
    for boundary in boundaries:
        if not (cuts := [match.end() for match in boundary.finditer(text, earliest, latest)]):
            continue
        preferred = [cut for cut in cuts if cut - start >= PREFERRED_LENGTH]
        # Choosing by the text that follows, not by distance from `start`, lets the cuts after an
        # edit fall back onto the old ones, so that later slices keep their ids and vectors.
        if len(preferred) > 1:
            preferred.sort(key=lambda cut: (_fingerprint(text, cut), -cut))
        for cut in (*preferred, *reversed(cuts)):
            if _can_cut(text, cut):
                return cut

    target = min(start + UNSTRUCTURED_LENGTH, latest)
    for boundary in (_LAST_SPACE, _LAST_NON_WORD):
        for end in (target, latest):
            match = boundary.match(text, earliest, end)
            if match and _can_cut(text, match.end()):
                return match.end()

    limit = start + MAX_LENGTH
    for candidates in (range(target, start, -1), range(target, limit + 1)):
        for cut in candidates:
            if _can_cut(text, cut):
                return cut
    return limit  # one character with a thousand marks on it


def _fingerprint(text: str, cut: int) -> int:
    return crc32(text[cut : cut + FINGERPRINT_LENGTH].encode("utf-8", "surrogatepass"))


def _can_cut(text: str, cut: int) -> bool:
    """Whether a cut here leaves line ends, accented letters and emoji whole."""
    before, after = text[cut - 1], text[cut]
    if after < "\u0300":
        return before != "\r" or after != "\n"
    is_skin_tone = "\U0001f3fb" <= after <= "\U0001f3ff"
    is_mark = unicodedata.category(after).startswith("M")
    return not (is_mark or is_skin_tone or _JOINER in (before, after))


class Cleaned(Struct, frozen=True):
    text: str
    redactions: int = 0
    surrogates: int = 0
    cut: int = 0  # characters left out


class Cleaner(Struct, frozen=True):
    redact: bool = True
    tool_output_limit: int = 200_000

    def clean(self, text: str, *, tool_output: bool = False, keep_lines: bool = False) -> Cleaned:
        surrogates = redactions = cut = 0
        if not (text.isascii() or _is_valid(text)):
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


def _is_valid(text: str) -> bool:
    """Several times as fast as a search for surrogates."""
    try:
        text.encode("utf-32")
    except UnicodeEncodeError:
        return False
    return True


def revision_of(kind: str, role: str | None, text: str) -> str:
    return derive_key(kind, role or "", text)


def chunks_of(whole: ChunkAdded, lengths: Sequence[int] | None = None) -> list[ChunkAdded]:
    """Slices an event that holds a whole message. `lengths` are those that `split_text` gave."""
    if lengths is None:
        texts = split_text(whole.text)
    elif len(lengths) == 1:
        texts = [whole.text]
    else:
        texts = [whole.text[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
    return [
        structs.replace(
            whole,
            text=text,
            part=part,
            parts=len(texts),
            length=len(whole.text),
            chunker=CHUNKER_VERSION,
            redactions=whole.redactions and min(text.count(REDACTION_MARK), whole.redactions),
            extra=None if part else whole.extra,
            aliases=None if part else whole.aliases,
        )
        for part, text in enumerate(texts)
    ]
