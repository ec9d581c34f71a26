"""JSON of any layout, one record at a time: lines, indented values or a huge array.

Arrays go through the standard library's scanner over a sliding window, because it keeps
lone surrogates and lets reading go on after a broken item; ijson does neither.
"""

import gc
import hashlib
import io
import json
import os
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, Any

import msgspec

from eventlog.errors import InvalidInputError
from ingest.sources import limits
from ingest.sources.source import Appendable, Bookmark, Piece, Problem, Record, Source, SourceFile
from ingest.sources.values import DECODER, TOKEN, VALUE_AT_LINE_START
from ingest.text.decoder import STRAY_BYTES

_WINDOW = 1024 * 1024
_BUFFER_BYTES = 2**17
_ARRAY = re.compile(r"\s*\[\s*[\[\]{]")
_WRAPPER = re.compile(r'\s*\{\s*"conversations"\s*:\s*(?=\[)')
_WHOLE_LINE = re.compile(r'^\{ ?".*\}[ \r]*$', re.MULTILINE)
_CONTENT = re.compile(r"[^\s,\ufeff]")
_decode_quickly = msgspec.json.Decoder().decode


class JsonValue(msgspec.Struct, frozen=True):
    value: Any
    line: int
    array: int = 0  # which top-level array held it, from 1; 0 if it stood alone


class _Place(msgspec.Struct):
    line: int  # the last one read
    is_log: bool  # as opposed to one document on one line, which never grows


class JsonFormat:
    """One reading of a file in a JSON format. A subclass says what each value holds."""

    can_split = True
    # Whether it can be pickled between two lines, and is then small beside what it has read.
    can_resume = False
    # Whether a line may change an earlier one. It then holds its records back until `settle`.
    rewrites = False
    session = ""  # the conversation that the last value belongs to

    def __init__(self, file: SourceFile) -> None:
        self.file = file

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"file": None}

    def values(self) -> Iterator[JsonValue | Problem]:
        return read_objects(self.file)

    def take(self, item: JsonValue) -> Iterable[Record]:
        raise NotImplementedError

    def settle(self) -> Iterable[Record]:
        """Before a bookmark. If later lines change these, it raises OutdatedBookmarkError."""
        return ()

    def finish(self) -> Iterable[Record]:
        """What had to wait for the end of the file."""
        return ()

    def pieces(self, items: Iterator[JsonValue]) -> Iterator[Piece]:
        for item in items:
            list(self.take(item))
            yield Piece.of_json(self.session, self.session, item.value)

    @classmethod
    def source(cls, format: str, version: int, recognises: Callable[[SourceFile], bool]) -> Source:
        def read(file: SourceFile) -> Iterator[Record]:
            reader = cls(file)
            for item in reader.values():
                yield from [item] if isinstance(item, Problem) else reader.take(item)
            yield from reader.finish()

        def split(file: SourceFile) -> Iterator[Piece | Problem]:
            reader, problems = cls(file), list[Problem]()
            yield from reader.pieces(readable(reader.values(), problems.append))
            yield from problems

        def appendable(file: SourceFile) -> Appendable | None:
            if not (file.on_disk and file.has_plain_lines and _is_lines(file.head)):
                return None
            with file.open_bytes() as stream:
                return _GrowingLines(cls(file)) if stream.seekable() else None

        return Source(
            format=format,
            version=version,
            recognises=recognises,
            read=read,
            pieces=split if cls.can_split else None,
            appendable=appendable if cls.can_resume else None,
        )


class _GrowingLines:
    def __init__(self, reader: JsonFormat) -> None:
        self._reader, self._file = reader, reader.file
        # A new reader has taken what it needs from the file's name, opening and neighbours.
        self._start = hashlib.sha256(pickle.dumps(reader))
        self._hash = self._start.copy()

    def digest(self, offset: int) -> bytes:
        self._hash = self._start.copy()
        with self._file.open_bytes() as stream:
            hashed, buffer = _Hashed(stream, offset, self._hash.update), bytearray(_BUFFER_BYTES)
            while hashed.readinto(buffer):
                pass
        return self._hash.digest()

    def read(self, after: Bookmark | None) -> Iterator[Record | Bookmark]:
        records = self._records(after)
        return iter(list(records)) if after and self._reader.rewrites else records

    def _records(self, after: Bookmark | None) -> Iterator[Record | Bookmark]:
        file, start, hash = self._file, 0, self._start.copy()
        reader, place = self._reader, _Place(0, ".jsonl" in file.path.suffixes)
        if after:
            start, hash = after.offset, self._hash
            reader, place = pickle.loads(after.reader)
            reader.file = file

        def records(stream: IO[bytes]) -> Iterator[Record]:
            for item in _objects(_read_lines(stream, place)):
                yield from [item] if isinstance(item, Problem) else reader.take(item)

        with file.open_bytes() as stream:
            size = stream.seek(0, os.SEEK_END)
            end = _end_of_lines(stream, start, size)
            stream.seek(start)
            whole_lines = _Hashed(stream, end - start, hash.update)
            yield from records(io.BufferedReader(whole_lines, _BUFFER_BYTES))
            if end == size:
                yield from reader.settle()
            with suppress(RecursionError):  # it may hold a value as deep as JSON may be
                yield Bookmark(end, hash.digest(), pickle.dumps((reader, place)))
            if end < size:
                yield from records(stream)
        yield from reader.finish()


class _Hashed(io.RawIOBase):
    """The next bytes of a stream. Those that are hashed are the very ones that are read."""

    def __init__(self, stream: IO[bytes], size: int, update: Callable[[Any], None]) -> None:
        self._stream: Any = stream
        self._left, self._update = size, update

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer)[: self._left]
        size: int = self._stream.readinto(room)
        self._update(room[:size])
        self._left -= size
        return size


def _end_of_lines(stream: IO[bytes], start: int, end: int) -> int:
    """After the last line feed, since a line without one may be half written."""
    while end > start:
        begin = stream.seek(max(start, end - 2**16))
        if (found := stream.read(end - begin).rfind(b"\n")) >= 0:
            return begin + found + 1
        end = begin
    return start


def _is_lines(head: str) -> bool:
    return not _ARRAY.match(head) and ("\n" not in head.strip() or bool(_WHOLE_LINE.search(head)))


def read_json(file: SourceFile, *, unwrap: bool = False) -> Iterator[JsonValue | Problem]:
    """Top-level values, with arrays opened. `unwrap` opens `{"conversations": [...]}` too."""
    head = file.head
    wrapper = _WRAPPER.match(head) if unwrap else None
    if not wrapper and _is_lines(head):
        with file.open_content() if file.has_plain_lines else file.open_text() as lines:
            yield from _read_lines(lines, _Place(0, ".jsonl" in file.path.suffixes))
        return
    with file.open_text() as stream:
        scanner = _Scanner(stream, skip=wrapper.end() if wrapper else 0)
        yield from scanner.array(1) if wrapper else scanner.values()


def read_objects(file: SourceFile, *, unwrap: bool = False) -> Iterator[JsonValue | Problem]:
    """Like `read_json`, for formats whose every record is an object."""
    return _objects(read_json(file, unwrap=unwrap))


def _objects(items: Iterable[JsonValue | Problem]) -> Iterator[JsonValue | Problem]:
    for item in items:
        if isinstance(item, JsonValue) and not isinstance(item.value, dict):
            yield Problem(f"line {item.line}: expected a JSON object")
        else:
            yield item


def readable(
    items: Iterable[JsonValue | Problem], complain: Callable[[Problem], None]
) -> Iterator[JsonValue]:
    for item in items:
        if isinstance(item, Problem):
            complain(item)
        else:
            yield item


def _read_lines(stream: IO[bytes] | IO[str], place: _Place) -> Iterator[JsonValue | Problem]:
    """Bytes are UTF-8, which the parser reads faster than text."""
    while line := stream.readline(limits.MAX_RECORD_CHARACTERS + 1):
        number = place.line = place.line + 1
        if len(line) > limits.MAX_RECORD_CHARACTERS:
            yield Problem(f"line {number}: {limits.TOO_LARGE}")
            while line and line[-1] not in ("\n", ord("\n")):
                line = stream.readline(_WINDOW)
            continue
        try:
            value = _decoded(line)
        except (ValueError, RecursionError):
            text = _as_text(line)
            yield from _read_odd_line(text, number, may_grow=place.is_log and text[-1:] != "\n")
        else:
            place.is_log = True
            yield _unless_too_deep(JsonValue(value, number))


def _decoded(line: bytes | str) -> Any:
    try:
        return _decode_quickly(line)
    except ValueError:  # perhaps only for a stray byte, or a byte order mark
        return _decode_quickly(_as_text(line))


def _as_text(line: bytes | str) -> str:
    return line if isinstance(line, str) else line.decode("utf-8-sig", STRAY_BYTES)


def _read_odd_line(line: str, number: int, *, may_grow: bool) -> Iterator[JsonValue | Problem]:
    """Lone surrogates, NaN, a crash's zero bytes, or two records that `cat` ran together."""
    text = line.strip("\x00")
    end = 0
    while start := _CONTENT.search(text, end):
        try:
            value, end = DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            if not may_grow or isinstance(error, RecursionError):
                yield _broken(number, error)
            return
        if not isinstance(value, dict | list):
            yield Problem(f"line {number}: expected a JSON object")
            return
        yield _unless_too_deep(JsonValue(value, number))


def _broken(line: int, error: Exception) -> Problem:
    if isinstance(error, RecursionError):
        return Problem(f"line {line}: {limits.TOO_DEEP}")
    cause = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
    cause = cause.removesuffix(" at").removesuffix(" starting")
    return Problem(f"line {line}: not valid JSON ({cause[0].lower()}{cause[1:]})")


def _unless_too_deep(item: JsonValue) -> JsonValue | Problem:
    level = [item.value]
    for _ in range(limits.MAX_DEPTH):
        if not (level := gc.get_referents(*level)):  # the members of its lists and objects
            return item
    is_deeper = any(isinstance(member, dict | list) for member in level)
    return Problem(f"line {item.line}: {limits.TOO_DEEP}") if is_deeper else item


class _Scanner:
    def __init__(self, stream: IO[str], skip: int = 0) -> None:
        self._stream = stream
        self._text = stream.read(max(_WINDOW, skip + 1))
        self._at = 0
        self._line = 1
        self._broken = 0
        self._move_to(skip)

    def values(self) -> Iterator[JsonValue | Problem]:
        arrays = 0
        while mark := self._peek():
            if mark == "[":
                arrays += 1
                yield from self.array(arrays)
                continue
            item = self._value(0)
            yield item
            if isinstance(item, Problem):
                self._skip_to_next_line_of_json()

    def array(self, number: int) -> Iterator[JsonValue | Problem]:
        self._move_to(self._at + 1)
        while (mark := self._peek()) != "]":
            if not mark:
                yield Problem(f"line {self._line}: the file ends before its JSON does")
                return
            item = self._value(number)
            yield item
            if isinstance(item, Problem) and not self._skip_item():
                yield Problem(f"nothing after line {self._line} could be read")
                self._at = len(self._text)
                return
        self._move_to(self._at + 1)

    def _value(self, array: int) -> JsonValue | Problem:
        item = self._decode(array)
        self._broken += isinstance(item, Problem)
        if self._broken > limits.MAX_BROKEN_VALUES:
            limit = f"more than the limit of {limits.MAX_BROKEN_VALUES} broken values"
            raise InvalidInputError(f"line {self._line}: {limit}")
        return item

    def _decode(self, array: int) -> JsonValue | Problem:
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if not (cut_short and self._extend()):
                    return _broken(self._line + self._text.count("\n", self._at, error.pos), error)
            except (ValueError, RecursionError) as error:
                return _broken(self._line, error)
            else:
                item = _unless_too_deep(JsonValue(value, self._line, array))
                if isinstance(item, JsonValue):
                    self._move_to(end)
                return item

    def _skip_item(self) -> bool:
        """Pass a broken item by its brackets. False if they never balance."""
        while True:
            depth = 0
            for token in TOKEN.finditer(self._text, self._at):
                mark = self._text[token.start()]
                depth += (mark in "[{") - (mark in "]}")
                if depth <= 0 and mark != '"':
                    self._move_to(token.end())
                    return True
            if not self._extend():
                return False

    def _skip_to_next_line_of_json(self) -> None:
        while not (found := VALUE_AT_LINE_START.search(self._text, self._at + 1)):
            self._move_to(max(self._at, len(self._text) - 64))
            if not self._extend():
                self._move_to(len(self._text))
                return
        self._move_to(found.start())

    def _peek(self) -> str:
        while not (found := _CONTENT.search(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._extend():
                return ""
        self._move_to(found.start())
        return found[0]

    def _move_to(self, index: int) -> None:
        self._line += self._text.count("\n", self._at, index)
        self._at = index

    def _extend(self) -> bool:
        """Drop what has been read and double the rest. False at the end of the file."""
        held = len(self._text) - self._at
        room = limits.MAX_RECORD_CHARACTERS + 1 - held
        if room <= 0:
            raise InvalidInputError(f"line {self._line}: {limits.TOO_LARGE}")
        more = self._stream.read(min(room, max(_WINDOW, held)))
        if more:
            self._text = self._text[self._at :] + more
            self._at = 0
        return bool(more)
