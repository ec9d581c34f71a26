"""Room, hall, people and projects of a text, derived by rules while the log is folded.

Labels depend only on the arguments, so a rebuild gives the same ones until the rules change.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from projections.catalog.records import MACHINE_KINDS
from projections.labels.halls import HALL_CUES, hall_of
from projections.labels.people import NAME_CUES, people_in, projects_in, speaker_as_person
from projections.labels.rooms import (
    GENERAL,
    TOPIC_CUES,
    KeywordGroups,
    room_of_path,
    room_of_topic,
)

HALLS = ("facts", "events", "discoveries", "preferences", "advice")


class Labels(Struct, frozen=True):
    room: str
    hall: str | None
    people: tuple[str, ...]
    projects: tuple[str, ...]


# Labels that another process has worked out, by a message's revision, kind, role and speaker.
Foreseen = dict[tuple[str, str, str | None, str | None], Labels]

_PROSE_ENDINGS = ("md", "markdown", "mdx", "txt", "rst", "adoc", "org", "pdf", "docx")
# Splitting translated bytes is several times faster than any regular expression.
_WORD_BYTES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_LOWERED_BYTES = _WORD_BYTES.lower()
_NAME_FORMS: dict[bytes, list[bytes]] = {}
for _form in NAME_CUES:
    _NAME_FORMS.setdefault(_form.lower(), []).append(_form)
_NAME_WORDS = frozenset(_NAME_FORMS)
_CUES = frozenset({*_NAME_WORDS, *HALL_CUES, *TOPIC_CUES})  # so a text's words are sifted once


class Labeller:
    """`rooms` maps the user's own rooms to their keywords; these win over the built-in rules."""

    def __init__(
        self, rooms: Mapping[str, Sequence[str]] | None = None, foreseen: Foreseen | None = None
    ) -> None:
        self.foreseen = {} if foreseen is None else foreseen
        self._rooms = KeywordGroups(rooms or {})
        self._rooms_by_path = KeywordGroups(
            {room: [room, *keywords] for room, keywords in (rooms or {}).items()}
        )

    def label(
        self,
        text: str,
        *,
        kind: str,
        role: str | None = None,
        speaker: str | None = None,
        source: str | None = None,
    ) -> Labels:
        if kind in MACHINE_KINDS:
            return Labels(GENERAL, None, (), ())
        text = text.replace("\N{NO-BREAK SPACE}", " ")  # as in what is copied from a web page
        path = source if kind == "file" else None
        room = (path and self._rooms_by_path.best(path)) or self._rooms.best(text)
        room = room or (path and room_of_path(path))
        is_code = path and not is_prose(path)
        lowered = [] if is_code and room else _spaced(text, _LOWERED_BYTES).split()
        cues = _CUES.intersection(lowered)
        room = room or room_of_topic(lowered, cues)
        if is_code:
            return Labels(room, None, (), ())
        words: set[bytes] = set()
        if named := cues & _NAME_WORDS:
            spaced = b" %b " % _spaced(text, _WORD_BYTES)
            forms = (form for word in named for form in _NAME_FORMS[word])
            words = {form for form in forms if b" %b " % form in spaced}
        people = people_in(text, words)
        if (person := speaker_as_person(speaker, role)) and person not in people:
            people.insert(0, person)
        hall = hall_of(text, cues, by_assistant=role == "assistant")
        return Labels(room, hall, tuple(people), tuple(projects_in(text, words)))


def is_prose(path: str) -> bool:
    """In code, capitalised words are classes and "you should" is an error message."""
    _, dot, ending = path.rpartition("/")[2].rpartition(".")
    return not dot or ending.lower() in _PROSE_ENDINGS


def _spaced(text: str, table: bytes) -> bytes:
    """The text's words, with spaces for everything between them."""
    if not text.isascii():
        for mark in "’‘“”—–…":
            text = text.replace(mark, " ")
    return text.encode(errors="replace").translate(table)
