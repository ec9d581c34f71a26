"""Fits query/changes/weights.tsv by logistic regression, to all cases but those held out.

Wording is learnt from each row's own later statements. Being about the same thing is learnt from
the tuning tables, where a question meets the statements of its wing and then those of the whole
table, as in a small store and a crowded one.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from bench.recall.changes import CASES, Row, mined_cases, rows_of, statements_of
from bench.recall.systems import CachedEmbedder
from bench.support.script import Embeddings, Work, keep_state_in, run_main
from projections.catalog.records import Filters, Span
from query.changes.claims import Claim
from query.changes.evidence import WEIGHTS, Signs, link_signs, wording_signs
from query.changes.inference import BY_PEOPLE
from query.changes.meaning import Meaning, ModelledMeaning
from query.changes.steps import Step, conflict_of
from query.changes.topic import topic_of

Example = tuple[Signs, bool]

RIDGES = {"wording": 0.5, "meaning": 0.1, "words": 0.1}
LEAST_COUNT, LEAST_WEIGHT = 3, 0.1  # of a sign that is kept
MESSAGE = Span._make([None] * len(Span._fields))._replace(kind="message", role="user", wing="")


def wording_examples(table: Path) -> Iterator[Example]:
    for row in rows_of(table):
        topic = topic_of(row["question"], rarity=lambda *forms: 1.0)
        first, *later = statements_of(row)
        steps = [Step.of(Claim(MESSAGE, first, topic))]
        for number, text in enumerate(later, 2):
            claim, is_change = (
                Claim(MESSAGE, text, topic, steps[-1].terms),
                number <= int(row["holds"]),
            )
            yield wording_signs(steps, claim, conflict_of(steps, claim)), is_change
            if is_change:
                steps.append(Step.of(claim, steps[-1]))


def link_examples(table: Path, embedder: CachedEmbedder) -> Iterator[tuple[str, Example]]:
    with mined_cases(table, embedder) as (memory, rows):
        vectors = memory._vectors()
        with memory._store.read(memory._access, memory._ask(None), searching=True) as reader:
            spans = {text: span for span, text in reader.scan(Filters(by_people=True))}
            texts, matrix = list(spans), embedder.embed_documents(list(spans))
            for row, is_crowded in product(rows, (False, True)):
                topic = topic_of(row["question"], reader.keywords.rarity)
                (query,) = embedder.embed_documents([row["question"]])
                ranked = (texts[number] for number in np.argsort(-(matrix @ query)))
                near = [t for t in ranked if is_crowded or spans[t].wing == row["wing"]][:BY_PEOPLE]
                claims = {t: Claim(spans[t], t, topic) for t in near + statements_of(row)}
                nearest = [claims[text] for text in near]
                meanings = {
                    "meaning": ModelledMeaning(nearest, vectors, query),
                    "words": Meaning(nearest),
                }
                meanings["meaning"].meet([claim.span for claim in claims.values()])
                for steps, new, is_linked in _pairs(row, claims):
                    for name, meaning in (
                        meanings.items() if (conflict := conflict_of(steps, new)) else ()
                    ):
                        yield name, (link_signs(steps, new, conflict, meaning), is_linked)


def _pairs(row: Row, claims: dict[str, Claim]) -> Iterator[tuple[list[Step], Claim, bool]]:
    own, steps = statements_of(row), []
    strangers = [claim for text, claim in claims.items() if text not in own]
    for text in own[: int(row["holds"])]:
        if steps:
            yield steps, Claim(claims[text].span, text, claims[text].topic, steps[-1].terms), True
        steps = [*steps, Step.of(claims[text], steps[-1] if steps else None)]
        for stranger in strangers:
            yield steps, stranger, False
            if not (stranger.is_hedged or stranger.is_episode):
                yield [Step.of(stranger)], claims[text], False


def fitted(examples: list[Example], ridge: float) -> dict[str, float]:
    """By Newton's method."""
    counts = Counter(name for signs, _ in examples for name in signs)
    columns = {
        name: n for n, name in enumerate(sorted(n for n in counts if counts[n] >= LEAST_COUNT))
    }
    x, y = (
        np.zeros((len(examples), len(columns))),
        np.array([label for _, label in examples], float),
    )
    for row, (signs, _) in zip(x, examples, strict=True):
        kept = [name for name in signs if name in columns]
        row[[columns[name] for name in kept]] = [signs[name] for name in kept]
    weights = np.zeros(len(columns))
    for _ in range(12):
        chances = 1 / (1 + np.exp(-x @ weights))
        weights -= _newton_step(
            x, chances * (1 - chances), ridge, x.T @ (chances - y) + ridge * weights
        )
    return {name: w for name, w in zip(columns, weights, strict=True) if abs(w) >= LEAST_WEIGHT}


def _newton_step(x: np.ndarray, spread: np.ndarray, ridge: float, slope: np.ndarray) -> np.ndarray:
    """By conjugate gradients, since there are too many signs to solve for."""
    step, rest, way = np.zeros_like(slope), slope, slope
    for _ in range(25):
        bent = x.T @ (spread * (x @ way)) + ridge * way
        length = rest @ rest / (way @ bent or 1)
        step, left = step + length * way, rest - length * bent
        rest, way = left, left + (left @ left) / (rest @ rest or 1) * way
    return step


def main(work: Work, embeddings: Embeddings = None) -> None:
    keep_state_in(work)
    embedder = CachedEmbedder(embeddings or work / "embeddings")
    examples: dict[str, list[Example]] = {name: [] for name in RIDGES}
    for table in sorted(set(CASES.iterdir()) - set(CASES.glob("held-out-*"))):
        examples["wording"] += wording_examples(table)
        for name, example in link_examples(table, embedder) if table.match("tuning-*") else ():
            examples[name].append(example)
    lines = (
        f"{of}\t{sign}\t{weight:.2f}\n"
        for of, ridge in RIDGES.items()
        for sign, weight in fitted(examples[of], ridge).items()
    )
    WEIGHTS.write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    run_main(main)
