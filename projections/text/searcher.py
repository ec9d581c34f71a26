"""BM25 over the index and the spans that it does not hold yet, on one scale."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, cast

import msgspec
import tantivy
from msgspec import structs
from tantivy import Occur, Query

from projections.catalog.records import ALL, MACHINE_KINDS, Filters, Span
from projections.catalog.view import SPAN_TEXT
from projections.text.analysis import terms_of
from projections.text.bm25 import Document, Phrase, Sought, document_of, idf, score
from projections.text.fields import Marker, exact_term, schema, scope_filter
from projections.visibility import Visibility

COMPLETIONS = 8
SPARE = 2  # times as many matches are asked for, where the scope is applied afterwards
# `having_all` tries so many words, and so many of the newest spans that the index lacks.
PROBES, PATTERNS, RECENT_SPANS = 8, 24, 2_000
_RUN = re.compile(r"[a-zA-Z0-9]+|[^\W\x00-\x7f]+")


class Clause(NamedTuple):
    """A term, or several that must follow each other."""

    terms: tuple[str, ...]
    weight: float = 1.0


class _Commit(NamedTuple):
    searcher: tantivy.Searcher | None
    marker: Marker


class Committed(_Commit):
    """The index as some commit left it."""

    average_length: float | None = None  # of its documents, once a search has found that out


class TextSearcher:
    def __init__(self, visibility: Visibility, index: Committed) -> None:
        self._visibility = visibility
        self._view = visibility.view
        self._index = index
        self._searcher, self._marker = index
        self._indexed = self._searcher.num_docs if self._searcher else 0
        self._frequencies: dict[str, tuple[int, int]] = {}

    def search(
        self,
        clauses: Sequence[Clause],
        filters: Filters,
        limit: int,
        *,
        machine_text: bool = True,
        except_conversation: str | None = None,
    ) -> list[tuple[Span, float]]:
        """The best spans in scope that match any clause, best first."""
        clauses = [clause for clause in clauses if all(map(self.frequency, clause.terms))]
        if not clauses:
            return []
        scores: dict[int, float] = {}
        if self._tail:
            scored = zip(self._tail, self.examine(self._tail, clauses), strict=True)
            scores = {document.span: own for document, (own, _) in scored if own}
        wanted = filters if machine_text else structs.replace(filters, spoken=True)
        spans = self._visibility.numbered(scores, wanted)
        if except_conversation is not None:
            spans = [span for span in spans if span.conversation != except_conversation]
        if self._searcher:
            query = Query.boolean_query([(Occur.Should, self._query(c)) for c in clauses])
            if except_conversation is not None:
                query = query.and_must_not_match(exact_term("conversation", except_conversation))
            best, indexed = self._best_indexed(query, wanted, limit)
            spans, scores = spans + best, scores | indexed
        spans.sort(key=lambda span: (-scores[span.span], -span.at, span.id))
        return [(span, scores[span.span]) for span in spans[:limit]]

    def _best_indexed(
        self, query: Query, filters: Filters, limit: int
    ) -> tuple[list[Span], dict[int, float]]:
        """With no filter Tantivy skips most matches unscored, so a wide scope is tried that way."""
        attempts = [(_both(query, self._filter(filters, not filters.spoken)), limit + self._stale)]
        is_wide = structs.replace(filters, with_replaced=False) == ALL
        if is_wide and self._visibility.when.is_present and not self._visibility.access.wing:
            attempts.insert(0, (query, SPARE * limit))
        for attempt, count in attempts:
            scores = self._top(attempt, count)
            spans = self._visibility.numbered(scores, filters, limit)
            if len(spans) == limit or len(scores) < count:
                break
        return spans, scores

    def examine(
        self,
        documents: Sequence[Document],
        clauses: Sequence[Clause],
        groups: Sequence[Sequence[Clause]] = (),
    ) -> list[tuple[float, int]]:
        """For each: its score by `clauses`, and a bit for each of `groups` of which it matches a
        clause."""
        weights, bits = defaultdict[Phrase, float](float), defaultdict[Phrase, int](int)
        for clause in clauses:
            weights[clause.terms] += self._weight(clause)
        for bit, group in enumerate(groups):
            for clause in group:
                bits[clause.terms] |= 1 << bit
        sought = [Sought(phrase, weights[phrase], bits[phrase]) for phrase in [*(weights | bits)]]
        return score(documents, sought, self._average_length)

    def frequency(self, term: str) -> int:
        """In how many spans, of any scope, the term occurs."""
        return sum(self._frequency(term))

    def rarity(self, *forms: str) -> float:
        """Of a term, or of several taken as one. None is rarer than one that occurs once."""
        return idf(sum(map(self.frequency, forms)) or 1, self._indexed + len(self._tail))

    def rarity_of_unique(self) -> float:
        """Terms as rare as this, taken together, would meet by chance in less than one chunk."""
        return idf(1, self._view.last_span())

    def completions(self, prefix: str) -> list[str]:
        """Terms that begin with `prefix`, such as the whole of a shortened hash."""
        found = (
            self._searcher.terms_with_prefix("text", prefix, None, COMPLETIONS)
            if self._searcher
            else []
        )
        pattern = re.compile(f"(?<= ){re.escape(prefix)}[^ ]*")
        recent = [term for document in self._tail for term in pattern.findall(document.spaced)]
        return list(dict.fromkeys([*(term for term, _ in found), *recent]))[:COMPLETIONS]

    def containing(self, fragment: str, filters: Filters, limit: int) -> list[Span]:
        """Spans with a term that has `fragment`, of letters and digits, inside it. Slow."""
        found = [document.span for document in self._tail if fragment in document.spaced]
        if self._searcher and fragment.isalnum():
            inside = Query.regex_query(schema(), "text", f".*{fragment}.*")
            found += self._top(_both(inside, self._filter(filters, True)), limit + self._stale)
        return self._visibility.numbered(sorted(found), filters, limit)

    def having_all(self, words: Sequence[str], filters: Filters, count: int) -> list[Span]:
        """Some spans with all of these words. Unlike ranking, it is quick with any backlog."""
        terms = list(dict.fromkeys(terms_of(" ".join(words))))
        indexed: Iterable[int] = ()
        if (searcher := self._searcher) and terms:
            terms.sort(key=lambda term: searcher.doc_freq("text", term))
            rarest = [(Occur.Must, _matching(Clause((term,)))) for term in terms[:PROBES]]
            query = _both(Query.boolean_query(rarest), self._filter(filters, True))
            indexed = self._top(query, count)
        spans = self._visibility.numbered(sorted(indexed), filters)
        return spans + self._recent_with(words, filters, count)

    def _recent_with(self, words: Sequence[str], filters: Filters, count: int) -> list[Span]:
        # LIKE ignores case only in ASCII. Elsewhere, all but a word's first letter are in one case.
        runs = {run if run.isascii() else run[1:] for word in words for run in _RUN.findall(word)}
        tests, patterns = "", []
        for run in sorted(filter(None, runs), key=lambda run: (-len(run), run))[:PATTERNS]:
            forms = [run] if run.isascii() else [run, run.upper()]
            tests += f" AND ({' OR '.join(['text LIKE ?'] * len(forms))})"
            patterns += [f"%{form[:40]}%" for form in forms]
        return self._visibility.spans(
            filters,
            # With the limit, SQLite unpacks each text once, and not once for each test.
            f"span > ? AND EXISTS (SELECT 1 FROM (SELECT {SPAN_TEXT} AS text LIMIT 1) "
            f"WHERE 1{tests})",
            [max(self._marker.last_span, self._view.last_span() - RECENT_SPANS), *patterns],
            order="span DESC",
            limit=count,
        )

    def count(self, filters: Filters, *, machine_text: bool) -> int:
        """How many spans in scope the index holds, which leaves out the latest few."""
        if self._searcher is None:
            return 0
        found = self._searcher.search(self._filter(filters, machine_text), 1, count=True)
        return int(found.count)  # type: ignore[attr-defined]

    def text_hashes(self, filters: Filters, count: int, *, machine_text: bool) -> list[int]:
        """The hashes of all texts in scope, and perhaps a few more, given the scope's `count`.

        A hash may come more than once.
        """
        tail = self._visibility.spans(filters, "span > ?", [self._marker.last_span])
        hashes = [span.text_hash for span in tail]
        if self._searcher and count:
            hits = self._searcher.search(
                self._filter(filters, machine_text), count, count=False
            ).hits
            values = self._searcher.fast_field_values("text_hash", [address for _, address in hits])
            hashes += cast(list[int], values)  # only the marker has none, and it is in no scope
        return hashes

    def _filter(self, filters: Filters, machine_text: bool) -> Query:
        scope = self._visibility.scope(filters)
        if machine_text:
            return scope_filter(scope)
        left_out = [(Occur.MustNot, exact_term("kind", kind)) for kind in MACHINE_KINDS]
        return Query.boolean_query([(Occur.Must, scope_filter(scope)), *left_out])

    @cached_property
    def _stale(self) -> int:
        """How many indexed spans the catalog may have dropped since."""
        return self._view.last_drop() - self._marker.last_drop

    @cached_property
    def _tail(self) -> list[Document]:
        spans = self._view.recurring_spans("spans WHERE span > ?", [self._marker.last_span])
        texts = self._view.recurring_texts(spans)
        return [document_of(span, texts[span.text_hash]) for span in spans]

    def _frequency(self, term: str) -> tuple[int, int]:
        if term not in self._frequencies:
            indexed = self._searcher.doc_freq("text", term) if self._searcher else 0
            self._frequencies[term] = indexed, sum(term in doc.terms for doc in self._tail)
        return self._frequencies[term]

    def _top(self, query: Query, limit: int) -> dict[int, float]:
        assert self._searcher is not None
        hits = self._searcher.search(query, limit, count=False).hits
        spans = self._searcher.fast_field_values("span", [address for _, address in hits])
        return {int(span or 0): score for span, (score, _) in zip(spans, hits, strict=True)}

    def _query(self, clause: Clause) -> Query:
        # Tantivy weighs a term by its own documents; the tail's must count as well.
        own = sum(idf(self._frequency(t)[0], self._indexed) for t in clause.terms)
        return Query.boost_query(_matching(clause), self._weight(clause) / own)

    def _weight(self, clause: Clause) -> float:
        return clause.weight * sum(map(self.rarity, clause.terms))

    @cached_property
    def _average_length(self) -> float:
        if self._index.average_length is None:
            self._index.average_length = self._explained_length()
        average, lengths = self._index.average_length, [document.length for document in self._tail]
        indexed = self._indexed if average else 0
        return max(average * indexed + sum(lengths), 1) / max(indexed + len(lengths), 1)

    def _explained_length(self) -> float:
        """Tantivy tells that of its documents only in explaining a match. 0 if none has a term."""
        if not (searcher := self._searcher):
            return 0.0

        def terms() -> Iterator[str]:
            """The quickest first. It must not matter which question came first."""
            known = sorted((count, term) for term, (count, _) in self._frequencies.items() if count)
            yield from (term for _, term in known)
            yield "the"
            yield from (term for term, _ in searcher.terms_with_prefix("text", "", None, 1))

        for query in (_matching(Clause((term,))) for term in terms()):
            for _, address in searcher.search(query, 1, count=False).hits:
                told = msgspec.json.decode(query.explain(searcher, address).to_json())
                return float(told["details"][-1]["details"][-1]["value"])
        return 0.0


def _matching(clause: Clause) -> Query:
    if len(clause.terms) == 1:
        return Query.term_query(schema(), "text", clause.terms[0], index_option="freq")
    return Query.phrase_query(schema(), "text", list(clause.terms))


def _both(first: Query, second: Query) -> Query:
    return Query.boolean_query([(Occur.Must, first), (Occur.Must, second)])
