"""Gathers the chunks worth scoring and all that is known of them, in a fixed number of reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from heapq import nlargest
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from projections.catalog.records import MACHINE_KINDS, Span
from projections.dates.periods import find_dates
from projections.kept import Kept
from projections.reader import Reader
from projections.text.analysis import terms_of
from projections.text.bm25 import Document, document_of
from projections.text.searcher import Clause
from query.search.gist import HeadStart, Setting, gist_of, head_start, remember
from query.search.intent import OPENING_WORDS, Intent, intent_of
from query.search.question import (
    Question,
    assistants_named,
    common_terms,
    comparable,
    files_named,
    keywords_of,
    named_in,
    person_speaking,
    split_query,
    surroundings,
    wings_named,
)
from query.search.related_words import Sense, related_clauses, senses_of
from query.search.roles import Role, role_of

if TYPE_CHECKING:
    from projections.embedders.embedder import Vectors
    from projections.vectors.index import VectorIndex
    from query.search.links import Link

BY_KEYWORD = 80
BY_MEANING = 60
LEAST_BY_MEANING = 12
# For each narrower search: exact matches, a named date, beyond one long conversation.
EXTRA = 20
WHERE_SOUGHT = 40  # of the kind of text that the question seeks
MAX_PERIODS = 2
SEEDS = 12  # the best candidates, whose neighbours are read
TOPIC_SEEDS = 3
WORK_SEEDS = 8  # the best candidates, from which links are followed
WORK_DECIDERS = 2  # if none of these is work, the question is about something else
LINKED_PARTS = 2  # at each end of a long message
TRACED = 40  # the best chunks of calls and results, which are traced to their files
FRAGMENT_LENGTHS = range(8, 41)


class Candidate(Struct, gc=False):
    span: Span
    text: str
    document: Document
    person: str | None
    is_machine: bool
    bm25: float = 0.0
    words: int = 0  # a bit for each of the query's words that it has
    pairs: float = 0.0  # the weight of the query's pairs of words that it has
    exact: float = 0.0
    cosine: float | None = None  # with the query; None without a vector
    topic: float = 0.0  # the mean cosine with the best candidates
    before: int | None = None  # the neighbours' span numbers, where they were read
    after: int | None = None
    role: Role | None = None  # in a developer's work
    files: Sequence[str] = ()  # whose text it is, in a call that wrote or a result that read them
    call: int | None = None  # the span number of the call that a result answers
    cue: int = 0  # 1 for a word that announces the kind of answer sought, -1 for a misleading one


# As they are before any question, by the identity of their span, which each one keeps alive.
_blanks = Kept[int, Candidate](bulk=2)


class Pool:
    def __init__(self, question: Question, reader: Reader) -> None:
        self._reader, self._searcher = reader, reader.keywords
        self._filters, self._limit, vectors = question.filters, question.limit, question.vectors
        self.as_of, self.by_meaning = reader.when.as_of, vectors is not None
        self.focus, background = split_query(question.text)
        dates = find_dates(self.focus, reader.zone, self.as_of)
        self.periods = [date.likeliest for date in dates]
        self._date_words = " ".join(date.words for date in dates)
        self.keywords = keywords_of(self.focus, background, self._searcher, bool(self.periods))
        self.candidates: dict[int, Candidate] = {}  # by span number
        self.query: Vectors | None = None
        self.unrelated = 0.0  # the cosine that the model gives to unrelated texts
        self.is_work = False  # of the best matches. If not, the next six stay empty.
        self.intent: Intent | None = None
        self.senses: list[Sense] = []
        self.links: list[Link] = []
        self.wings: dict[str, str] = {}  # the projects that the query names, and by which word
        self.file_changes: list[tuple[Span, str]] = []  # calls and commits, of files that it names
        self.by_named_assistant: set[str] = set()  # conversations
        self._uses_tools: dict[str | None, bool] = {None: False}  # by conversation

        self._find_by_keyword()
        is_fragment = not self.candidates and self._find_fragment()
        # The speakers that the query names.
        self.people = named_in(self.focus, {c.person for c in self.candidates.values() if c.person})
        names = set(terms_of(" ".join(self.people)))
        self.keywords = self.keywords.discounting(names)
        if vectors:
            self.query = query = self._find_by_meaning(vectors, question.head_start)
        self._link_neighbours()
        self._follow_work()
        if not is_fragment:
            self._match_words()
        if self.intent:
            self._trace_files()
            self._trace_assistants()
        if vectors:
            self._compare_vectors(vectors, query)

        self.terms = frozenset(terms_of(self.focus)) if is_fragment else self.keywords.terms()
        weights = [word.weight for word in self.keywords.words]
        self.query_weight = sum(weights) + self.keywords.unknown_weight
        self.date_weight = self._weight_of_words(self._date_words)
        self.weight_of = cache(lambda words: _total(weights, words))

    def _weight_of_words(self, words: str) -> float:
        """Their part of `query_weight`."""
        known = {word.forms[0]: word.weight for word in self.keywords.words}
        terms = (set(terms_of(words)) & set(terms_of(self.focus))) - common_terms()
        return sum(known.get(term) or self._searcher.rarity(term) for term in terms)

    def _add(self, spans: Iterable[Span]) -> None:
        candidates, uses_tools = self.candidates, self._uses_tools
        new = {id(span): span for span in spans if span.span not in candidates}
        blanks = _blanks.holding(new, lambda keys: self._blank([new[key] for key in keys]))
        if unseen := {s.conversation for s in new.values() if s.conversation} - uses_tools.keys():
            working = self._reader.conversations.with_calls(unseen)
            uses_tools |= {name: name in working for name in unseen}
        for key, span in new.items():
            candidates[span.span] = candidate = structs.replace(blanks[key])
            if uses_tools[span.conversation]:
                candidate.role = role_of(span, among_calls=True)

    def _blank(self, spans: list[Span]) -> dict[int, Candidate]:
        texts = self._reader.texts(spans)
        return {
            id(span): Candidate(
                span,
                text := texts[span.chunk],
                document_of(span, text),
                person_speaking(span, text),
                is_machine=span.kind in MACHINE_KINDS,
                role=role_of(span, among_calls=False),
            )
            for span in spans
        }

    def _find_by_keyword(self) -> None:
        search, filters = self._searcher.search, self._filters
        clauses = self.keywords.clauses(self._searcher)
        count = max(BY_KEYWORD, self._limit)
        matches = search(clauses, filters, count)
        if len(matches) == count:  # or else every match is here already
            if 2 * sum(span.kind in MACHINE_KINDS for span, _ in matches) > count:
                matches += search(clauses, filters, count // 2, machine_text=False)
            commonest, share = Counter(span.conversation for span, _ in matches).most_common(1)[0]
            if commonest is not None and 2 * share > len(matches):
                matches += search(clauses, filters, EXTRA, except_conversation=commonest)
            for start, end in map(surroundings, self.periods[:MAX_PERIODS]):
                since = start if filters.since is None else max(start, filters.since)
                until = end if filters.until is None else min(end, filters.until)
                around = structs.replace(filters, since=since, until=until)
                matches += search(clauses, around, EXTRA)
            exact = [form for literal in self.keywords.literals for form in literal.forms]
            self._add(span for span, _ in search(exact, filters, EXTRA))
        self._add(span for span, _ in matches)
        for span, score in matches:
            self.candidates[span.span].bm25 = score

    def _find_fragment(self) -> bool:
        """A last resort for one word that stands only inside a longer run, as in minified text."""
        terms = terms_of(self.focus)
        if len(terms) == 1 and len(terms[0]) in FRAGMENT_LENGTHS:
            self._add(self._searcher.containing(terms[0], self._filters, self._limit))
        for candidate in self.candidates.values():
            candidate.bm25 = candidate.exact = 1.0
        return bool(self.candidates)

    def _find_by_meaning(self, vectors: VectorIndex, ahead: HeadStart | None) -> Vectors:
        from query.search.similarity import nearest_spans

        wings = frozenset(self._wings_named()) if self._looks_like_work() else None
        remember(vectors, setting := Setting(frozenset(self.people), wings))
        gist, known = gist_of(self.focus, setting), None
        least, most = max(LEAST_BY_MEANING, self._limit), max(BY_MEANING, self._limit)
        # One that has not begun may never do so, as in the child of a fork.
        if ahead and not ahead.found.cancel() and ahead.gist == gist:
            query, known = ahead.found.result()
            known = known if ahead.neighbours == 2 * most else None
        else:
            query = vectors.embedder.embed_query(gist)
        nearest = nearest_spans(vectors, self._reader, query, self._filters, least, most, known)
        self._add(span for span, _ in nearest)
        for span, cosine in nearest:
            self.candidates[span.span].cosine = cosine
        return query

    def _link_neighbours(self) -> None:
        spoken = [c for c in self.candidates.values() if c.span.conversation and not c.is_machine]
        if not spoken:
            return
        seeds = (c.span.span for c in _leaders(spoken, SEEDS))
        pairs = self._reader.conversations.adjacent_pairs(seeds, self._filters)
        new = {number for pair in pairs for number in pair} - self.candidates.keys()
        self._add(self._reader.numbered(new, self._filters))
        for earlier, later in sorted(pairs):
            self.candidates[earlier].after, self.candidates[later].before = later, earlier

    def _looks_like_work(self) -> bool:
        """By the best matches so far."""
        candidates = [*self.candidates.values()]
        has_work = any(c.role for c in candidates)
        return has_work and any(c.role for c in _leaders(candidates, WORK_DECIDERS))

    def _wings_named(self) -> dict[str, str]:
        work = [c for c in self.candidates.values() if c.role]
        named = wings_named(self.focus, {c.span.wing for c in work})
        return {wing: word for wing, word in named.items() if _is_own(word, wing, work)}

    def _find_where_sought(self, intent: Intent) -> None:
        """Commits are short and few, so the code and its documentation crowd them out."""
        filters, searcher = self._filters, self._searcher
        wing = filters.wing or min(self.wings, default=None)
        narrow = structs.replace(filters, kind=filters.kind or intent.kind, wing=wing)
        clauses = self.keywords.clauses(searcher) + related_clauses(self.senses, searcher)
        self._add(span for span, _ in searcher.search(clauses, narrow, WHERE_SOUGHT))

    def _follow_work(self) -> None:
        self.is_work = self._looks_like_work()
        if not self.is_work:
            return
        best = _leaders([*self.candidates.values()], WORK_SEEDS)
        reader, filters = self._reader, self._filters
        self.intent = intent_of(self.focus)
        self.wings = self._wings_named()
        answered = terms_of(" ".join(self.wings.values()))
        if intent := self.intent:
            answered += terms_of(f"{OPENING_WORDS} {intent.frame}")
            self.keywords = self.keywords.with_compounds(self.focus, self._searcher)
        self.keywords = self.keywords.discounting(answered)
        if intent:
            answered += terms_of(self._date_words)
            self.senses = senses_of(self.focus, self.keywords, answered)
            self._find_where_sought(intent)
        if names := files_named(self.focus):
            self.file_changes = reader.work.changing(names, filters, EXTRA)
        if self.intent and (said := [c.span for c in best if c.role and c.span.conversation]):
            from query.search.links import links_from

            self.links = links_from(reader, said, self.intent.sought)
            targets = {key for link in self.links if link.sources for key in link.targets}
            linked = reader.spans_of(targets, filters)
            self._add(s for s in linked if min(s.part, s.parts - 1 - s.part) < LINKED_PARTS)

    def _match_words(self) -> None:
        searcher, (words, pairs, literals, *_) = self._searcher, self.keywords
        groups = [[Clause((form,)) for form in word.forms] for word in words]
        groups += [[pair] for pair in pairs] + [list(literal.forms) for literal in literals]
        cues = (self.intent.cues, self.intent.misleading) if self.intent else ()
        first_cue, all_words = len(groups), (1 << len(words)) - 1
        groups += [[Clause((term,)) for term in terms_of(words)] for words in cues if words]
        candidates = self.candidates.values()
        documents = [candidate.document for candidate in candidates]
        examined = searcher.examine(documents, self.keywords.clauses(searcher), groups)
        weight_of = {form: word.weight for word in words for form in word.forms}
        pair_weights = [sum(weight_of.get(term, 0.0) for term in pair.terms) for pair in pairs]
        for candidate, (bm25, held) in zip(candidates, examined, strict=True):
            candidate.bm25, candidate.words = bm25, held & all_words
            if held <= all_words:
                continue
            cue, rest = divmod(held, 1 << first_cue)
            candidate.cue = (cue & 1) - (cue >> 1)
            if rest := rest >> len(words):
                candidate.pairs = _total(pair_weights, rest)
            if rest := rest >> len(pairs):
                text = comparable(f"{candidate.text} {candidate.span.source}")
                candidate.exact = _total([each.credit(text) for each in literals], rest)

    def _trace_files(self) -> None:
        machine = [c for c in self.candidates.values() if c.is_machine]
        if best := nlargest(TRACED, machine, key=lambda c: (c.bm25, c.span.at, c.span.id)):
            from query.search.quoted_files import trace_calls

            trace_calls(self._reader.work.calls_behind(c.span for c in best), machine)

    def _trace_assistants(self) -> None:
        if named := assistants_named(self.focus):
            spans = {c.span.conversation: c.span for c in self.candidates.values() if c.role}
            for name, span in spans.items():
                if name and (self._reader.work.assistant(span) or "").startswith(named):
                    self.by_named_assistant.add(name)

    def _compare_vectors(self, vectors: VectorIndex, query: Vectors) -> None:
        from projections.vectors.brute_force import cosines
        from query.search.similarity import unrelated_cosine

        wanted = [c for c in self.candidates.values() if vectors.machine_text or not c.is_machine]
        keys = [c.span.text_hash for c in wanted]
        hashes, matrix = vectors.cache.get(keys)
        if not hashes:
            return
        rows = dict(zip(hashes, range(len(hashes)), strict=True))
        embedded = [(c, rows[key]) for c, key in zip(wanted, keys, strict=True) if key in rows]
        self.unrelated = unrelated_cosine(vectors.embedder, matrix)
        with_query = cosines(matrix, query).tolist()
        for candidate, row in embedded:
            candidate.cosine = with_query[row]
        leaders = [rows[c.span.text_hash] for c in _leaders([c for c, _ in embedded], TOPIC_SEEDS)]
        with_leaders = cosines(matrix, matrix[leaders].mean(axis=0)).tolist()
        for candidate, row in embedded:
            candidate.topic = with_leaders[row]


def begun(question: Question) -> Question:
    """With its search by meaning under way, if that can be. Its wing must be the caller's."""
    if not question.vectors or question.mode != "hybrid":
        return question
    count = 0 if question.filters.wing else 2 * max(BY_MEANING, question.limit)
    return structs.replace(question, head_start=head_start(question.vectors, question.text, count))


def _is_own(word: str, wing: str, candidates: list[Candidate]) -> bool:
    """A project may be called `api` or `work`, which others then say as well."""
    users = [c.span.wing for c in candidates if word.casefold() in c.text.casefold()]
    return 2 * users.count(wing) >= len(users)


def _leaders(among: list[Candidate], count: int) -> list[Candidate]:
    """The best by a rough score: keyword and meaning in equal shares."""
    cosines = [c.cosine for c in among if c.cosine is not None] or [0.0]
    low = min(cosines)
    spread = max(cosines) - low or 1.0
    top = max((c.bm25 for c in among), default=0.0) or 1.0

    def rough(c: Candidate) -> tuple[float, int, str]:
        guess = c.is_machine * c.bm25 / top / 2  # as a rule it has no vector
        meaning = guess if c.cosine is None else (c.cosine - low) / spread
        return c.bm25 / top + meaning, c.span.at, c.span.id

    return nlargest(count, among, key=rough)


def _total(weights: list[float], chosen: int) -> float:
    """Of those whose bit is set."""
    return sum(weight for bit, weight in enumerate(weights) if chosen >> bit & 1)
