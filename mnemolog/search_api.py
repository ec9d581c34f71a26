"""`Memory`'s methods that find and show what was said."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import structs

from eventlog.errors import InvalidInputError, ModelUnavailableError, RerankerError
from mnemolog.core import MOST, MemoryCore, api_key, public, require_count
from query.timeframe import When, between, named

if TYPE_CHECKING:
    from projections.embedders.rerankers import Reranker
    from projections.reader import Reader
    from projections.vectors.index import VectorIndex
    from projections.visibility import AskedTime
    from query.answers import Answer, Chunk
    from query.browse.diff import Diff
    from query.browse.memories import FromSource, History, Recalled, Shown
    from query.changes.timeline import Timeline
    from query.context.reminders import Reminders
    from query.context.shorthand import Compressed
    from query.context.wake_up import WakeUp
    from query.duplicates.groups import Duplicates
    from query.search.hits import SearchResult
    from query.search.question import Mode, Question

Found = TypeVar("Found", bound="Answer")

MODES = ("hybrid", "keyword", "vector")
DEFAULT_BUDGET = 900
STATEMENTS_READ = 500


class SearchApi(MemoryCore):
    @public
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        mode: Mode = "hybrid",
        wing: str | None = None,
        room: str | None = None,
        hall: str | None = None,
        speaker: str | None = None,
        person: str | None = None,
        project: str | None = None,
        kind: str | None = None,
        source: str | None = None,
        conversation: str | None = None,
        since: When = None,
        until: When = None,
        as_of: When = None,
        known_at: When = None,
        recent: bool = False,
        explain: bool = False,
        rerank: str | None = None,
        rerank_endpoint: str | None = None,
    ) -> SearchResult:
        """The chunks that best answer `query`, which may be any text."""
        from query.search.hits import search
        from query.search.question import Question

        if mode not in MODES:
            raise InvalidInputError(f"the mode must be one of {', '.join(MODES)}, not {mode!r}")
        if rerank_endpoint and not rerank:
            raise InvalidInputError("a rerank endpoint needs the name of a model to rerank with")
        filters = named(
            wing=self._wing(wing),
            room=room,
            hall=hall,
            speaker=speaker,
            person=person,
            project=project,
            kind=kind,
            source=source,
            conversation=conversation,
        )
        when, filters = between(self._ask(as_of, known_at), filters, since, until)
        require_count(limit, "limit")
        reranker = _reranker(rerank, rerank_endpoint) if rerank else None
        question = Question(_valid(query), filters, limit, mode, recent, reranker=reranker)
        return self._searched(question, when, partial(search, explain=explain))

    @public
    def show(
        self, id: str, *, context: int = 0, as_of: When = None, known_at: When = None
    ) -> Shown:
        """The whole message or file that a chunk is part of, with `context` messages each side."""
        from query.browse.memories import show

        with self._read(as_of, known_at) as reader:
            return show(reader, id, require_count(context, "context", least=0))

    @public
    def history(self, id: str) -> History:
        """Everything recorded about a message, note or file."""
        from query.browse.memories import history

        with self._read() as reader:
            return history(reader, id)

    @public
    def timeline(
        self, topic: str, *, wing: str | None = None, as_of: When = None, known_at: When = None
    ) -> Timeline:
        """How the answer to a question changed, oldest first."""
        from query.changes.timeline import timeline
        from query.search.question import Question

        if not topic.strip():
            raise InvalidInputError("give a question or a topic")
        question = Question(_valid(topic), named(wing=self._wing(wing)), limit=10)
        return self._searched(question, self._ask(as_of, known_at), timeline)

    @public
    def diff(
        self,
        start: When,
        end: When = None,
        *,
        wing: str | None = None,
        known_at: When = None,
        limit: int | None = None,
        offset: int = 0,
        latest_first: bool = False,
        statements: int = STATEMENTS_READ,
    ) -> Diff:
        """What began, ended or changed after `start` and through `end`, both read like `as_of`.

        Changes are inferred from the latest `statements`, each of which takes a search.
        """
        from query.browse.diff import diff

        require_count(limit or 0, "limit", least=0, most=MOST)
        require_count(offset, "offset", least=0, most=MOST)
        require_count(statements, "statements", most=MOST)
        filters = named(wing=self._wing(wing))
        with self._store.read(self._access, self._ask(end, known_at), searching=True) as reader:
            return diff(reader, self._ask(start), filters, limit, offset, latest_first, statements)

    @public
    def recall(
        self,
        *,
        wing: str | None = None,
        room: str | None = None,
        hall: str | None = None,
        limit: int = 10,
        offset: int = 0,
        since: When = None,
        until: When = None,
        as_of: When = None,
        known_at: When = None,
        first_chunks: bool = False,
        with_tools: bool = False,
        with_ended: bool = False,
    ) -> Recalled:
        """The latest chunks of a wing or room, without tool calls and their output.

        With `first_chunks`, a long message or note counts once. `with_tools` adds the calls, their
        output and thinking, and `with_ended` what was superseded or is no longer in its file.
        """
        from query.browse.memories import recall

        require_count(limit, "limit")
        require_count(offset, "offset", least=0, most=MOST)
        filters = named(wing=self._wing(wing), room=room, hall=hall)
        when, filters = between(self._ask(as_of, known_at), filters, since, until)
        filters = structs.replace(
            filters, first_parts=first_chunks, spoken=not with_tools, with_ended=with_ended
        )
        with self._store.read(self._access, when) as reader:
            return recall(reader, filters, limit, offset)

    @public
    def wake_up(
        self,
        *,
        wing: str | None = None,
        branch: str | None = None,
        budget: int = DEFAULT_BUDGET,
        as_of: When = None,
        known_at: When = None,
    ) -> WakeUp:
        """What to know at the start of a conversation, in at most `budget` tokens."""
        from query.context.wake_up import wake_up

        require_count(budget, "budget", least=50, most=100_000)
        self._warn_of_unsaved()
        with self._store.read(self._access, self._ask(as_of, known_at), searching=True) as reader:
            return wake_up(reader, self._wing(wing), branch, budget)

    @public
    def recall_for(
        self,
        prompt: str,
        *,
        wing: str | None = None,
        conversation: str | None = None,
        seen: Collection[str] = (),
        limit: int = 3,
    ) -> Reminders:
        """Sentences that clearly bear on a prompt, from outside `conversation` and not `seen`.

        By keyword only, in `wing` and among the notes that name no wing.
        """
        from query.context.reminders import recall_for

        require_count(limit, "limit", most=20)
        with self._store.read(self._access, self._ask(), searching=True) as reader:
            return recall_for(
                reader,
                _valid(prompt),
                self._wing(wing),
                conversation=conversation,
                seen=seen,
                limit=limit,
            )

    @public
    def compress(
        self,
        *,
        wing: str | None = None,
        room: str | None = None,
        query: str | None = None,
        ids: Sequence[str] = (),
        limit: int = 50,
        as_of: When = None,
        known_at: When = None,
        tokenizer: str | None = None,
    ) -> Compressed:
        """A lossy shorthand of given chunks, of a search's best, or of a wing's or room's latest.

        `tokenizer` names a `tokenizer.json` or a Hugging Face model to count the saving with.
        """
        from query.context.quotations import estimate_tokens
        from query.context.shorthand import chunks_by_id, compress, oldest_first, token_counter

        chunks: Sequence[Chunk]
        notices: list[str] = []
        if ids and (query or wing or room):
            raise InvalidInputError("give either ids, or a query, wing or room")
        if ids:
            with self._read(as_of, known_at) as reader:
                chunks = chunks_by_id(reader, [ids] if isinstance(ids, str) else ids)
        elif query:
            found = self.search(
                query, limit=limit, wing=wing, room=room, as_of=as_of, known_at=known_at
            )
            # The shorthand has no mark for a superseded note or version.
            chunks = [hit for hit in found.results if not hit.outdated or hit.ended_facts]
            notices = found.notices
        else:
            latest = self.recall(wing=wing, room=room, limit=limit, as_of=as_of, known_at=known_at)
            chunks, notices = oldest_first(latest.results), latest.notices
            if latest.total > limit:
                notices.append(f"these are the latest {limit:,} of {latest.total:,} chunks")
        count = token_counter(tokenizer) if tokenizer else estimate_tokens
        result = compress(chunks, count, tokenizer)
        result.notices.extend(notices)
        return result

    @public
    def similarity(self, text: str, stored: Sequence[str]) -> list[float]:
        """The cosine of `text` with each text of a search's hits: by meaning, else by words."""
        from query.search.similarity import similarities

        try:
            return similarities(_valid(text), stored, self._vectors())
        except ModelUnavailableError:
            return similarities(_valid(text), stored, None)

    @public
    def find_duplicates(
        self, text: str, *, wing: str | None = None, speaker: str | None = None, limit: int = 5
    ) -> Duplicates:
        """The memories that say the same as `text`, by the rule of `dedup`. Needs no model."""
        from query.duplicates.groups import Duplicates, find_duplicates

        require_count(limit, "limit")
        text, filters = self._cleaner.clean(text).text, named(wing=self._wing(wing))
        with self._store.read(self._access, self._ask(), searching=True) as reader:
            return Duplicates(
                duplicates=find_duplicates(reader, text, filters, speaker=speaker, limit=limit)
            )

    @public
    def find_source(self, source: str) -> FromSource:
        """What is stored from a source, named as results show it or by the file's full path."""
        from query.browse.memories import from_source

        with self._read() as reader:
            return from_source(reader, source)

    @public
    def wing_of(self, folder: str | os.PathLike[str], *, conversation: str | None = None) -> str:
        """The wing of a working folder. A `conversation` that is stored already keeps its own."""
        from query.context.project import wing_of

        with self._read() as reader:
            return wing_of(reader, Path(os.path.abspath(folder)), conversation)

    def _searched(
        self, question: Question, when: AskedTime, answer: Callable[[Reader, Question], Found]
    ) -> Found:
        """By meaning too, if the question wants that and the model can be had."""
        read, notices = partial(self._store.read, self._access, when, searching=True), []
        try:
            if question.mode != "keyword":
                return _by_meaning(read, question, self._vectors(), answer)
        except ModelUnavailableError as error:
            if question.mode == "vector" or isinstance(error, RerankerError):
                raise
            notices = [f"searched by keyword only: {error}"]
        with read() as reader:
            found = answer(reader, question)
        found.notices.extend(notices)
        return found


def _by_meaning(
    read: Callable[[], AbstractContextManager[Reader]],
    question: Question,
    vectors: VectorIndex,
    answer: Callable[[Reader, Question], Found],
) -> Found:
    from query.search.candidates import begun

    if question.mode == "vector":  # where no word would make up for nonsense
        vectors.check_weights()
    asked = begun(structs.replace(question, vectors=vectors))
    with read() as reader:
        if reader.is_empty or not reader.lacks_vectors(vectors):
            return answer(reader, asked)
    vectors.embed_small_backlog()
    if ahead := asked.head_start:  # it may have missed what is new
        asked = structs.replace(asked, head_start=ahead._replace(neighbours=0))
    with read() as reader:
        return answer(reader, asked)


@lru_cache(maxsize=2)
def _reranker(model: str, endpoint: str | None) -> Reranker:
    from projections.embedders.rerankers import load_reranker

    return load_reranker(model, download=True, endpoint=endpoint, api_key=api_key())


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()
