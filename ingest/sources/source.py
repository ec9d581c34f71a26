"""What a source is, the file that it is given, and its records, which know nothing of the log."""

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import IO, Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from eventlog.details import NO_DETAILS, Details, Request
from eventlog.errors import InvalidInputError
from ingest.sources.values import sample_json
from ingest.text.decoder import STRAY_BYTES, encoding_of

HEAD_BYTES = 64 * 1024
_WIDE_HEAD_CHARACTERS = 2 * 1024 * 1024
_CHAT_KEYS = ('"role"', '"message"', '"messages"', '"content"', '"mapping"', '"blocks"', '"text"')

Role = Literal["user", "assistant", "tool", "system"]
MessageKind = Literal[
    "message", "attachment", "tool_call", "tool_result", "thinking", "summary", "title"
]


class Message(Struct, frozen=True, kw_only=True):
    """One verbatim text of a conversation.

    `id` is unique within the format and depends on no path, machine or order of mining.
    """

    id: str
    conversation: str
    position: int
    role: Role
    speaker: str
    text: str
    kind: MessageKind = "message"
    at: int | None = None  # UTC microseconds; None takes the file's modification time
    inferred: bool = False  # `at` is the conversation's or a neighbour's, not its own
    project: str | None = None  # the wing it belongs to, where the source names one
    room: str | None = None
    metadata: dict[str, str] = {}
    details: Details = NO_DETAILS
    call_id: str | None = None  # joins a tool's call, its result and its `Outcome`
    continues: str | None = None  # the call id of a slow command, if this is a part of its output
    # The id of the message that it came inside. If that was erased, so is this.
    part_of: str | None = None
    secondhand: bool = False  # repeated from another file, whose copy stands if both are mined


class Outcome(Struct, frozen=True):
    """How the latest call with this id ended."""

    conversation: str
    call_id: str
    failed: bool
    exit_code: int | None = None


class Usage(Struct, frozen=True):
    """A request's tokens. It follows the request's messages, and may be repeated as it grows."""

    conversation: str
    request: Request
    secondhand: bool = False  # as its messages are


class Withdrawn(Struct, frozen=True):
    """Retires what an earlier version of the reader stored under this id, if it did."""

    id: str
    unless_with: str | None = None  # for a title: it stays in the conversation of this message
    was_in: str | None = None  # the conversation that it had, if that is no longer its file's


class Abandoned(Struct, frozen=True):
    """Retires a message that was rewound or lies on a branch the user left.

    It holds too if the message is stored only later, from an older copy of the transcript.
    """

    id: str


class Resumed(Struct, frozen=True):
    """A message on a branch that the user left and came back to. An older copy has it abandoned."""

    id: str
    after: int = 0  # the last time at which the user is known to have been elsewhere


class Problem(Struct, frozen=True):
    """A part of the file that could not be read, and why. The rest is still mined."""

    reason: str


class Ignored(Struct, frozen=True):
    """A record left out on purpose, counted under `label` in the report."""

    label: str
    unread: bool = False  # not on purpose: it holds text, in a type that the reader does not know


Record = Message | Outcome | Usage | Abandoned | Resumed | Withdrawn | Problem | Ignored


class Bookmark(Struct, frozen=True):
    """Follows the records of whole lines, or of settled rows. A later reading can go on from it."""

    offset: int
    digest: bytes
    reader: bytes  # its state, which may hold any of the file's text


class OutdatedBookmarkError(Exception):
    """A new line changes what was read before the bookmark, so the file must be read whole."""


class Appendable(Protocol):
    def digest(self, offset: int) -> bytes:
        """Of all that a reader has gone by when it has come to that offset."""

    def read(self, after: Bookmark | None) -> Iterator[Record | Bookmark]:
        """What a whole reading yields after that bookmark, whose `digest` was just confirmed.

        It is this call that raises any OutdatedBookmarkError, before there is a record.
        """


@dataclass(frozen=True)
class SourceFile:
    """A file on disk or in an archive, already decompressed. It can be opened repeatedly."""

    path: PurePath  # inside its archive, if it is in one
    open_bytes: Callable[[], IO[bytes]]
    # The JSON of another file in the same tree or archive, or None if there is none.
    load_json: Callable[[PurePath], Any]
    on_disk: bool = True
    load_text: Callable[[PurePath], str | None] = lambda _: None  # likewise

    @classmethod
    def alone(cls, path: PurePath, content: bytes | None = None) -> "SourceFile":
        """One without neighbours, read from the disk unless its `content` is given."""
        if content is None:
            return cls(path, lambda: open(path, "rb"), lambda _: None)
        return cls(path, lambda: io.BytesIO(content), lambda _: None, on_disk=False)

    @cached_property
    def head_bytes(self) -> bytes:
        with self.open_bytes() as stream:
            return stream.read(HEAD_BYTES)

    @cached_property
    def encoding(self) -> str | None:
        return encoding_of(self.head_bytes, is_cut=len(self.head_bytes) == HEAD_BYTES)

    @cached_property
    def head(self) -> str:
        """The text of the first 64 KB; empty for a binary file."""
        return self._raw_head.replace("\r", "\n") if self._ends_lines_with_cr else self._raw_head

    @property
    def has_plain_lines(self) -> bool:
        """Whether its text can be read from the byte after any line feed."""
        return self.encoding in ("utf-8", "utf-8-sig") and not self._ends_lines_with_cr

    @property
    def _ends_lines_with_cr(self) -> bool:
        return "\n" not in self._raw_head and "\r" in self._raw_head[:-1]

    @cached_property
    def _raw_head(self) -> str:
        return self.head_bytes.decode(self.encoding, STRAY_BYTES) if self.encoding else ""

    @cached_property
    def samples(self) -> list[dict[str, Any]]:
        """The first JSON objects (lines, or items of an array). The last may be cut short."""
        samples = sample_json(self.head)
        may_hide_keys = len(self.head_bytes) == HEAD_BYTES and 0 < len(samples) < 8
        if may_hide_keys and any(key in self.head for key in _CHAT_KEYS):
            with self.open_text() as stream:
                return sample_json(stream.read(_WIDE_HEAD_CHARACTERS))
        return samples

    def open_content(self) -> IO[bytes]:
        """Like `open_bytes`, but a small file is not read a second time."""
        is_whole = len(self.head_bytes) < HEAD_BYTES
        return io.BytesIO(self.head_bytes) if is_whole else self.open_bytes()

    def open_text(self) -> IO[str]:
        """The decoded text. Lines keep their endings, unless all are bare carriage returns."""
        if self.encoding is None:
            raise InvalidInputError("not a text file")
        newline = None if self._ends_lines_with_cr else "\n"
        return io.TextIOWrapper(self.open_bytes(), self.encoding, STRAY_BYTES, newline)


class Piece(NamedTuple):
    """Some of a file's content, and the conversation it belongs to."""

    conversation: str
    name: str  # what to call that conversation's file
    text: str

    @classmethod
    def of_json(cls, conversation: str, name: str, value: object) -> "Piece":
        return cls(conversation, name, json.dumps(value, ensure_ascii=False) + "\n")


class StoredSession(NamedTuple):
    """One conversation of a database. It is read again only when its stamp has changed."""

    name: str
    stamp: str
    read: Callable[[], Iterator[Record]]
    appendable: Callable[[], Appendable] | None = None  # if it grows at its end


@dataclass(frozen=True, kw_only=True)
class Source:
    """A transcript format. Raise `version` whenever `read` would yield something new."""

    format: str
    version: int
    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], Iterator[Record]]
    # For `split`: one conversation's pieces, joined, are a file that reads to the same ids.
    pieces: Callable[[SourceFile], Iterator[Piece | Problem]] | None = None
    # For a database: what `read` yields, in parts that change on their own.
    sessions: Callable[[SourceFile], Iterator[StoredSession]] | None = None
    # For a format that grows at its end. It gives None for a file that must be read whole.
    appendable: Callable[[SourceFile], Appendable | None] | None = None
