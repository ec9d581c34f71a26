"""Keeps a session from being stored twice where two readings of it cannot share their ids.

SpecStory copies other assistants' sessions, and gives way to the original. And a file that was once
read as a generic transcript gives way to the reader of its own format.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from eventlog.errors import InvalidInputError
from eventlog.keys import derive_key
from eventlog.times import FOREVER
from ingest.mining.cut_turns import FORMATS, CutTurns, OlderReading
from ingest.mining.job import FileRun, MineJob
from ingest.mining.messages import MessageWithdrawn, is_censored
from ingest.sources import specstory
from ingest.sources.registry import Misread, Transcript
from ingest.sources.source import Message
from projections.catalog.view import CatalogView

_STANDING = "conversation = ? AND recorded_to = ? AND part = 0"
_BREAK = re.compile(r"\n|</?\w+>|^ *[\w.]+: ", re.MULTILINE)
_SHORT_LINE, _FEW_WORDS, _LONG_LINE = 4, 12, 24  # characters; less may well be said twice


class _Stored(NamedTuple):
    copies: list[str]  # SpecStory's files
    original_until: int | None  # the time of the original's last message


class _Censored:
    """What the user removed or changed in an older reading, which cut the turns differently."""

    def __init__(self, removed: list[str], kept: list[str], later: list[str]) -> None:
        """The `later` turns were added to the file since, so the user has not seen them."""
        self._removed, self._kept = removed, "\n".join(kept)
        # A line that also stands in what was kept gives nothing away.
        self._lines = _lines_of("\n".join(removed)) - _lines_of(self._kept)
        self._long_lines = [line for line in self._lines if len(line) >= _LONG_LINE]
        self._later = "\n".join(later)
        self._left_out = Counter[str]()

    def leaves_out(self, text: str) -> bool:
        """Asked of the new reading's texts in order: a later turn may repeat a removed one."""
        if not self._overlaps(text):
            return False
        pieces = _pieces_of(text)
        *in_removed, is_later = (
            all(piece in turn for piece in pieces) for turn in (*self._removed, self._later)
        )
        self._left_out[text] += 1
        return not (is_later and self._left_out[text] > sum(in_removed))

    def _overlaps(self, text: str) -> bool:
        shared = self._lines & _lines_of(text)
        if any(len(line) >= _SHORT_LINE for line in shared):
            return True
        if any(line in text for line in self._long_lines):
            return True
        pairs = (sorted((text, old), key=len) for old in self._removed)
        return any(
            part == whole or (len(part) >= _FEW_WORDS and part in whole and part not in self._kept)
            for part, whole in pairs
        )


def _pieces_of(text: str) -> set[str]:
    """An argument counts without its name, which one reading gives as a tag."""
    return {piece.strip() for piece in _BREAK.split(text)} - {""}


def _lines_of(text: str) -> set[str]:
    return _pieces_of(text) | {line.strip() for line in text.splitlines()}


class Copies:
    def __init__(self, job: MineJob) -> None:
        self._job = job
        self._mined: set[str] = set()  # the conversations of this mine
        self._has_unflushed_originals = False

    def filter_for(
        self, transcript: Transcript, run: FileRun, begun: Iterable[str]
    ) -> Callable[[Message], str | None]:
        """Gives the reason to leave a message of this transcript out, if there is one.

        `begun` names the conversations of its part that is not read again.
        """
        self._mined.update(begun)
        is_copy = transcript.format == specstory.FORMAT
        if is_copy and self._has_unflushed_originals:
            self._job.batcher.flush()
        self._has_unflushed_originals = not is_copy
        censored, older = self._withdraw_misread(transcript.misread, run)
        cut_turns = CutTurns(self._job.store, older) if transcript.format in FORMATS else None
        run.may_bookmark &= not censored

        ends: dict[str, int | None] = {}  # of each conversation's original

        def reason(message: Message) -> str | None:
            if censored and censored.leaves_out(message.text.strip()):
                return "erased, forgotten or edited before"
            if message.secondhand and cut_turns:
                return cut_turns.why_left_out(message)
            if not is_copy:
                self._mined.add(message.conversation)
                return None
            if message.conversation not in ends:
                with self._job.store.reading() as view:
                    ends[message.conversation] = _stored(view, message.conversation).original_until
            until = ends[message.conversation]
            is_covered = until is not None and (message.at or 0) <= until
            return "copy of a stored conversation" if is_covered else None

        return reason

    def retire(self) -> None:
        """Retires what a copy stored before its original was mined."""
        self._job.batcher.flush()
        with self._job.store.reading() as view:
            if not view.value("SELECT 1 FROM formats WHERE format = ?", [specstory.FORMAT]):
                return
        for conversation in sorted(self._mined):
            with self._job.store.reading() as view:
                copies, until = _stored(view, conversation)
                if not copies or until is None:
                    continue
                sql = f"SELECT key, source FROM spans WHERE {_STANDING} AND at <= ?"
                rows = view.rows(sql, (conversation, FOREVER, until))
            for key in (key for key, source in rows if source in copies):
                self._job.add(MessageWithdrawn(key, {conversation}))

    def _withdraw_misread(
        self, misread: Misread | None, run: FileRun
    ) -> tuple[_Censored | None, OlderReading]:
        if not misread:
            return None, OlderReading()
        keys, conversations = set[str](), set[str]()
        removed, kept, later = list[str](), list[str](), list[str]()
        withdrawals: list[MessageWithdrawn] = []
        with suppress(InvalidInputError), self._job.store.reading() as view:
            for format, message in misread():
                item = view.item(key := derive_key(format, message.id))
                header = item.revision.header if item and item.revision else None
                if (is_erased := view.is_erased(key)) or item:
                    keys.add(key)
                if header:
                    conversations.add(header.conversation or "")
                if is_erased or (item and is_censored(item)):
                    removed.append(message.text.strip())
                elif header:
                    withdrawals.append(MessageWithdrawn(key, {header.conversation or ""}))
                    kept.append(message.text)
                elif removed:
                    later.append(message.text)
        for withdrawal in withdrawals:
            self._job.add(withdrawal, run)
        older = OlderReading(frozenset(keys), frozenset(conversations))
        return _Censored(removed, kept, later) if removed else None, older


def _stored(view: CatalogView, conversation: str) -> _Stored:
    copies, ends, has_prompts = [], [], False
    for source, key, last, is_prompted in view.rows(
        f"SELECT source, min(key), max(at), max(role = 'user') FROM spans WHERE {_STANDING} "
        "AND kind != 'title' GROUP BY source",
        (conversation.encode(errors="replace").decode(), FOREVER),
    ):
        item = view.item(key)
        header = item.revision.header if item and item.revision else None
        if header and header.source_format == specstory.FORMAT:
            copies.append(source)
        elif header and header.kind != "excerpt":
            ends.append(last)
            has_prompts |= bool(is_prompted)  # a subagent's file may outlive its session's
    return _Stored(copies, max(ends) if has_prompts else None)
