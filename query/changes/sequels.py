"""What replaced a statement, where nobody has asked a question: its own words are the topic.

This goes by keyword alone, and so asks for more evidence than a search does.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from projections.catalog.records import STATING_KINDS, Filters, Span
from projections.reader import Reader
from projections.text.analysis import terms_of
from projections.text.searcher import Clause
from query.changes.chain import Replacement
from query.changes.claims import Claim, prose_of
from query.changes.grammar import CHANGE
from query.changes.inference import Inference
from query.changes.steps import Step, conflict_of
from query.changes.topic import subject_of, topic_of
from query.search.question import common_terms

FORERUNNERS = 3
SHORT_TEXT = 2  # sentences; in a longer text only one with a word of change is followed up
MOST_SENTENCES = 4


class Turn(NamedTuple):
    old: Span
    old_words: str
    new: Replacement


def later_answers(
    reader: Reader, span: Span, sentence: str, until: int | None = None, question: str = ""
) -> list[Replacement]:
    """Oldest first; none if the sentence still holds. A `question` that it answers is tried too."""
    own = _statement(reader, span, sentence)
    claims = [own] if own else []
    if (
        span.kind in STATING_KINDS
        and (topic := topic_of(question, reader.keywords.rarity)).is_question
    ):
        claims.append(Claim(span, sentence, topic))
    for claim in (claim for claim in claims if not claim.is_hedged):
        steps = Inference(reader, claim.topic).following(claim).steps[1:]
        if steps := [step for step in steps if until is None or step.begins <= until]:
            return [Replacement.of(step) for step in steps]
    return []


def turn_of(reader: Reader, span: Span, text: str) -> Turn | None:
    """What this text replaced."""
    sentences = [sentence for sentence in prose_of(span, text) if not sentence.endswith("?")]
    if len(sentences) > SHORT_TEXT:
        sentences = list(filter(CHANGE.is_in, sentences))[:MOST_SENTENCES]
    for old in _forerunners(reader, span, set(terms_of(" ".join(sentences))) - common_terms()):
        step = Step.of(old)
        if conflict_of([step], Claim(span, text, old.topic, step.terms)):
            chain = Inference(reader, old.topic).following(old)
            for before, after in pairwise(chain.steps):
                if after.claim.span.key == span.key:
                    return Turn(before.claim.span, before.claim.text, Replacement.of(after))
    return None


def _forerunners(reader: Reader, span: Span, terms: set[str]) -> Iterator[Claim]:
    clauses = [Clause((term,)) for term in sorted(terms)]
    earlier = Filters(wing=span.wing, until=span.at)
    found = reader.keywords.search(clauses, earlier, 4 * FORERUNNERS, machine_text=False)
    spans = [s for s, _ in found if s.kind in STATING_KINDS and s.role != "assistant"][:FORERUNNERS]
    texts = reader.texts(spans)
    for old in spans:
        sentences = prose_of(old, texts[old.chunk])
        best = max(sentences, key=lambda s: len(terms.intersection(terms_of(s))), default="")
        if claim := _statement(reader, old, best):
            yield claim


def _statement(reader: Reader, span: Span, sentence: str) -> Claim | None:
    """If it says how something is, with a name or a quantity."""
    if span.kind not in STATING_KINDS:
        return None
    claim = Claim(span, sentence, subject_of(sentence, reader.keywords.rarity))
    is_definite = any(value.kind != "word" for value in Step.of(claim).answer)
    is_lasting = not claim.is_episode or claim.tells_news
    return claim if is_definite and is_lasting and not claim.is_hedged else None
