"""What inferred changes mean for a list of hits: which comes first, and which are outdated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from eventlog.times import FOREVER
from projections.catalog.records import STATING_KINDS, Span
from projections.reader import Reader
from projections.text.analysis import terms_of
from query.changes.chain import Chain, Replacement
from query.changes.claims import prose_of
from query.changes.inference import Inference
from query.changes.sequels import later_answers
from query.changes.topic import topic_of
from query.search.intent import asks_for_history
from query.search.question import Question, is_about_the_asker, split_query
from query.search.ranker import Ranking

SURE = 0.4  # the worth of a best answer, from which the question is taken to be about it
FOLLOWED = 3  # hits, for a query that names an answer and not its topic


@dataclass
class Verdict:
    answer: Span  # the one that holds, or that a question about the past wants
    chain: Chain
    is_humble: bool  # it outranks only what it replaced

    def outranks(self, span: Span) -> bool:
        """A file keeps its place: its versions tell what holds better than talk does."""
        chain, topic = self.chain, self.chain.topic
        if span.kind == "file" or span.wing != self.answer.wing:
            return False
        has_changed = len(chain.steps) > 1
        rivals = [claim for step in chain.steps for claim in step.claims] * has_changed
        if span in (claim.span for claim in rivals + chain.overruled):
            return True
        if self.is_humble or topic.asks == "why":
            return False
        if has_changed and not topic.is_of_the_past and chain.worth >= SURE:
            return True
        if span.role == "assistant":  # which says back what people tell of themselves
            return span.conversation == self.answer.conversation and is_about_the_asker(topic.text)
        if topic.tense != "state" or not (topic.is_question or has_changed):
            return False
        lesser = (c for c in chain.others if c.span == span and chain.is_lesser(c))
        return any(lesser) or span in (claim.span for claim in chain.steps[-1].repeats)


@dataclass
class Inferred:
    verdicts: list[Verdict]
    replaced: dict[str, Replacement]  # by key
    is_question: bool


def infer(reader: Reader, question: Question, ranking: Ranking) -> Inferred:
    topic = topic_of(split_query(question.text)[0], reader.keywords.rarity)
    if question.about:
        topic = replace(topic, tense="state")
    spans = [hit.span for hit in ranking.ranked]
    if topic.tense == "event" and not is_about_the_asker(topic.text):
        return Inferred([], {}, topic.is_question)
    chains = Inference(reader, topic, question.vectors, ranking.query).chains(spans)
    verdicts = [v for chain in chains for v in _verdict(reader, chain, question)]
    moment = question.about or reader.when.as_of
    replaced = {k: v for chain in chains for k, v in chain.replacements(moment).items()}
    if not replaced and (topic.tense == "earlier" or not topic.is_question):
        followed = [
            s for s in spans[:FOLLOWED] if s.kind in STATING_KINDS and s.role != "assistant"
        ]
        texts = reader.texts(followed)
        for span in followed:
            sentences = prose_of(span, texts[span.chunk])
            statement = max(sentences, key=lambda s: topic.cover(terms_of(s)), default="")
            for answer in later_answers(reader, span, statement, moment)[:1]:
                replaced[span.key] = answer
    return Inferred(verdicts, replaced, topic.is_question)


def _verdict(reader: Reader, chain: Chain, question: Question) -> Iterator[Verdict]:
    steps = [step for step in chain.steps if step.begins <= (question.about or FOREVER)]
    wants_earlier = chain.topic.tense == "earlier" and len(steps) > 1
    # A commit gives its own reason and date, so neither an earlier nor a later one answers better.
    if steps and not (chain.anchor.span.kind == "commit" and asks_for_history(chain.topic.text)):
        answer = steps[-2 if wants_earlier else -1].claim.span
        has_own_order = question.recent or bool(question.reranker)
        is_humble = has_own_order or (len(steps) > 1 and _is_amid_work(reader, answer))
        yield Verdict(answer, chain, is_humble)


def _is_amid_work(reader: Reader, span: Span) -> bool:
    """A coding session changes a hundred things on one subject, so its last change is seldom the
    one that is asked about."""
    name = span.conversation
    return bool(span.kind == "message" and name and reader.conversations.with_calls([name]))
