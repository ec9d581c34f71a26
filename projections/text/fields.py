"""The index's schema: a span as a document, and a scope as a filter."""

from functools import cache
from pathlib import Path

import msgspec
import tantivy
from msgspec import Struct
from tantivy import Document, FieldType, Occur, Query

from eventlog.disk import native_path
from eventlog.reader import Position
from eventlog.times import FOREVER
from projections.catalog.records import Scope, Span, name_terms, split_names
from projections.text.analysis import camel_parts, normalise, spaced_terms

# Raise with any change to the schema or the analyzer; older indexes are then rebuilt.
VERSION = 5
_EXACT = ("wing", "room", "hall", "speaker", "kind", "source", "conversation")
_NAMES = ("people", "projects")
_NUMBERS = ("at", "valid_to", "shown_to", "recorded_from", "recorded_to", "text_hash")
_encode = msgspec.json.Encoder().encode


class Marker(Struct, frozen=True):
    """How far the index has come. It is a document, so it commits together with the others."""

    version: int = VERSION
    position: Position = Position()
    last_span: int = 0
    last_drop: int = 0
    last_document: str = ""  # tells whether the catalog still has the spans that were indexed


@cache
def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="whitespace")  # it is given terms
    builder.add_integer_field("span", indexed=True, fast=True)
    for name in (*_EXACT, *_NAMES):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in _NUMBERS:
        builder.add_integer_field(name, fast=True)
    builder.add_bytes_field("marker", stored=True)
    return builder.build()


def open_index(folder: Path, *, create: bool = False) -> tantivy.Index:
    with native_path(folder) as name:
        index = tantivy.Index(schema(), name) if create else tantivy.Index.open(name)
    index.config_reader("manual")
    return index


def searchable_text(span: Span, text: str) -> str:
    """A file is also found by its path and functions, and a camelCase word by its parts."""
    if span.kind == "file":
        text = " ".join([text, span.source or "", *split_names(span.functions)])
    text = normalise(text)
    return " ".join([text, *camel_parts(text)])


def span_document(span: Span, text: str) -> str:
    """As JSON, which Tantivy reads in a third of the time that filling a `Document` takes."""
    document = {
        "text": spaced_terms(searchable_text(span, text)),
        "span": span.span,
        "at": span.at,
        "valid_to": span.valid_to,
        "shown_to": FOREVER if span.replaced_by else span.valid_to,
        "recorded_from": span.recorded_from,
        "recorded_to": span.recorded_to,
        "text_hash": span.text_hash,
        "people": name_terms(span.people) if span.people else (),
        "projects": name_terms(span.projects) if span.projects else (),
    }
    for name in _EXACT:
        if (value := getattr(span, name)) is not None:
            document[name] = value
    return _encode(document).decode()


def marker_document(marker: Marker) -> Document:
    document = Document()
    document.add_integer("span", 0)
    document.add_bytes("marker", msgspec.json.encode(marker))
    return document


def markers() -> Query:
    return Query.term_query(schema(), "span", 0)


def read_marker(searcher: tantivy.Searcher) -> Marker:
    hits = searcher.search(markers(), 1, count=False).hits
    if not hits:
        return Marker()
    return msgspec.json.decode(bytes(searcher.doc(hits[0][1])["marker"][0]), type=Marker)


def exact_term(field: str, value: str) -> Query:
    return Query.term_query(schema(), field, value, index_option="basic")


def scope_filter(scope: Scope) -> Query:
    def within(field: str, low: int, high: int) -> Query:
        return Query.range_query(schema(), field, FieldType.Integer, low, high)

    latest = scope.as_of if scope.until is None else min(scope.as_of, scope.until - 1)
    earliest = -FOREVER if scope.since is None else scope.since
    if earliest > latest:
        return Query.empty_query()
    names = {**scope.exact_filters(), **scope.name_filters()}
    holds = within("shown_to" if scope.with_replaced else "valid_to", scope.as_of + 1, FOREVER)
    for start, end in scope.held:
        began = within("at", -FOREVER, end - 1)
        holds = holds.or_should_match(began.and_must_match(within("valid_to", start + 1, FOREVER)))
    tests = [
        *(exact_term(field, value) for field, value in names.items()),
        within("at", earliest, latest),
        holds,
        within("recorded_from", -FOREVER, scope.known_at),
        within("recorded_to", scope.known_at + 1, FOREVER),
    ]
    # Unwrapped, a range adds to the score in some segments and not in others.
    return Query.const_score_query(Query.boolean_query([(Occur.Must, t) for t in tests]), 0.0)
