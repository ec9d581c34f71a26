"""What the model is shown of a question, and a head start on embedding that.

That depends on what its keywords find, which is mostly of a kind with the last question's finds. So
a process that is asked again guesses, and another core embeds that during the search by keyword.
A wrong guess is thrown away, and no result depends on one.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import dropwhile
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from projections.text.analysis import terms_of
from query.search.intent import asks_for_history
from query.search.question import (
    common_terms,
    named_in,
    split_query,
    wings_named,
    without_names,
    word_of,
)

if TYPE_CHECKING:
    from concurrent.futures import Future

    from projections.embedders.embedder import Vectors
    from projections.vectors.index import VectorIndex
    from query.search.similarity import Neighbours


class Setting(NamedTuple):
    people: frozenset[str]  # speakers that questions name
    wings: frozenset[str] | None  # projects that they name; None unless the question is about work


class HeadStart(NamedTuple):
    gist: str
    neighbours: int  # how many were asked for, in the whole store
    found: Future[tuple[Vectors, Neighbours]]


_settings: WeakKeyDictionary[VectorIndex, Setting] = WeakKeyDictionary()


def gist_of(question: str, setting: Setting) -> str:
    people = named_in(question, setting.people)
    if not common_terms().union(terms_of(" ".join(people))).issuperset(terms_of(question)):
        question = without_names(question, people.values())
    question = " ".join(question.split())
    return question if setting.wings is None else _subject_of(question, setting.wings)


def _subject_of(question: str, wings: Collection[str]) -> str:
    """To the model a project's name outweighs the topic, and "why did we" blurs it."""
    names = wings_named(question, wings).values()
    words = [word for word in question.split() if word_of(word) not in map(str.casefold, names)]
    # Inferred changes measure their answers against the question as it was asked.
    if asks_for_history(question):
        words = list(dropwhile(lambda word: common_terms().issuperset(terms_of(word)), words))
    return " ".join(words).rstrip("?") or question


def remember(vectors: VectorIndex, setting: Setting) -> None:
    people, wings = _settings.get(vectors, setting)
    named = None if setting.wings is None else setting.wings.union(wings or ())
    _settings[vectors] = Setting(people | setting.people, named)


def head_start(vectors: VectorIndex, text: str, neighbours: int) -> HeadStart | None:
    """None for a process's first question, which only has the model get ready, and for a model that
    may charge for each text."""
    vectors.get_ready()
    if vectors not in _settings or not vectors.is_local:
        return None
    gist = gist_of(split_query(text)[0], _settings[vectors])

    def find() -> tuple[Vectors, Neighbours]:
        query = vectors.embedder.embed_query(gist)
        return query, vectors.graph.nearest(query, neighbours)

    try:
        return HeadStart(gist, neighbours, vectors.helpers.submit(find))
    except RuntimeError:  # the program is ending, and may start no thread
        return None
