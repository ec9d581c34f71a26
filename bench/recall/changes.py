"""Whether a search gives the answer that holds, with no typed fact.

    python -m bench.recall.changes --work DIR --longmemeval FOLDER --cases team.tsv

Each table of cases has a row for each question: `wing`, `question`, the statements of `january`,
`april` and `july`, and in `holds` the number of the one that is true today. Without --cases or a
data set, the held-out tables in change_cases/ are asked. They are invented and model-labelled.
"""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from typer import Option

from bench.recall.systems import CachedEmbedder
from bench.support.datasets import Haystack, Session, Turn, load_locomo, load_longmemeval
from bench.support.haystack_files import folder_of, write_transcripts
from bench.support.script import Embeddings, Model, Show, Work, keep_state_in, run_main
from mnemolog import Memory
from projections.embedders.hub import DEFAULT_MODEL

CASES = Path(__file__).with_name("change_cases")
MONTHS = {"january": 1, "april": 4, "july": 7}
REPLIES = ("Noted.", "Understood, thanks.", "OK, I'll keep that in mind.")
HITS = 10
# Only selects LongMemEval's questions about the present.
ABOUT_THE_PAST = re.compile(
    r"\b(previous(ly)?|initially|earlier|before|first three|originally|used to"
    r"|when I (first|just) started|switch|more or less|compared|increase|decrease)\b",
    re.IGNORECASE,
)

Row = dict[str, str]
Outcome = tuple[str, bool, str]  # the measure, whether it is met, and the question


@contextmanager
def mined_cases(table: Path, embedder: CachedEmbedder) -> Iterator[tuple[Memory, list[Row]]]:
    """Each statement is a conversation of its own."""
    rows = rows_of(table)
    with TemporaryDirectory() as name, Memory(f"{name}/store", embedder=embedder) as memory:
        for wing in {row["wing"] for row in rows}:
            own = [row for row in rows if row["wing"] == wing]
            write_transcripts(Haystack(wing, tuple(_sessions(own)), ()), Path(name, "of", wing))
            memory.mine(Path(name, "of", wing), wing=wing)
        yield memory, rows


def rows_of(table: Path) -> list[Row]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def statements_of(row: Row) -> list[str]:
    return [row[month] for month in MONTHS if row[month]]


def ask_cases(
    table: Path, beside: Path | None, embedder: CachedEmbedder, **options: Any
) -> Iterator[Outcome]:
    with mined_cases(table, embedder) as (memory, rows):
        if beside:
            memory.mine(beside)
        for row in rows:
            question, asked = row["question"], {"wing": row["wing"], "limit": HITS, **options}
            statements = statements_of(row)
            holds = statements[int(row["holds"]) - 1]
            hits = memory.search(question, **asked).results
            kind = "unchanged" if row["holds"] == "1" else "changed"
            is_right = bool(hits) and hits[0].text == holds and not hits[0].outdated
            yield f"{kind}: what holds is first", is_right, question
            marked = {hit.text for hit in hits if hit.outdated}
            if kind == "changed":
                yield "changed: the first answer is marked", statements[0] in marked, question
            replaced = statements[: int(row["holds"]) - 1]
            yield "something is wrongly marked", bool(marked.difference(replaced)), question
            then = memory.search(question, as_of="2025-02", **asked).results
            is_right = bool(then) and then[0].text == statements[0] and not then[0].outdated
            yield "as of February", is_right, question


def _sessions(rows: list[Row]) -> Iterator[Session]:
    for number, row in enumerate(rows):
        for name, month in MONTHS.items():
            if row[name]:
                reply = REPLIES[(number + month) % len(REPLIES)]
                turns = (Turn("", "user", row[name]), Turn("", "assistant", reply))
                yield Session(name, datetime(2025, month, number % 28 + 1, 9, tzinfo=UTC), turns)


def ask_longmemeval(
    data: Path, work: Path, embedder: CachedEmbedder, **options: Any
) -> Iterator[Outcome]:
    for haystack in filter(_is_asked, load_longmemeval(data)):
        (question,), folder = (
            haystack.questions,
            folder_of(work, "longmemeval", "claude-code", haystack),
        )
        sessions = write_transcripts(haystack, folder / "transcripts")
        with Memory(folder / "store", embedder=embedder) as memory:
            memory.mine(folder / "transcripts")
            day = question.asked_at.date() if question.asked_at else None
            hits = memory.search(question.text, limit=HITS, as_of=day, **options).results
        evidence = _evidence(haystack)
        times = [
            next((s.at for s, turn in evidence if s.id == own and hit.text in turn.text), None)
            for hit in hits
            for own in [sessions[hit.conversation or ""]]
        ]
        marked = {at for at, hit in zip(times, hits, strict=True) if at and hit.outdated}
        if question.category == "knowledge-update":
            latest = max(session.at for session, _ in evidence)
            yield "updates: newest first", times[0] == latest, question.text
            yield "updates: stale first", times[0] not in (None, latest), question.text
            yield "updates: stale marked", bool(marked - {latest}), question.text
            yield "updates: newest wrongly marked", latest in marked, question.text
        else:
            yield "controls: evidence first", times[0] is not None, question.text
            yield "controls: wrongly marked", bool(marked), question.text


def ask_locomo(
    data: Path, work: Path, embedder: CachedEmbedder, **options: Any
) -> Iterator[Outcome]:
    """Everyday chat, in which hardly any answer changes."""
    for haystack in load_locomo(data):
        folder = folder_of(work, "locomo", "claude-code", haystack)
        write_transcripts(haystack, folder / "transcripts")
        with Memory(folder / "store", embedder=embedder) as memory:
            memory.mine(folder / "transcripts")
            for question in haystack.questions:
                hits = memory.search(question.text, limit=5, **options).results
                is_marked = any(hit.outdated for hit in hits)
                yield "marked among five, nearly always wrongly", is_marked, question.text


def _evidence(haystack: Haystack) -> list[tuple[Session, Turn]]:
    wanted = haystack.questions[0].evidence_turns
    return [(s, turn) for s in haystack.sessions for turn in s.turns if turn.id in wanted]


def _is_asked(haystack: Haystack) -> bool:
    (question,) = haystack.questions
    if question.category == "knowledge-update":
        sessions = {session.id for session, _ in _evidence(haystack)}
        return len(sessions) > 1 and not ABOUT_THE_PAST.search(question.text)
    return question.category == "single-session-user"


def report(name: str, outcomes: Iterator[Outcome], show: bool) -> None:
    measures: dict[str, list[tuple[bool, str]]] = defaultdict(list)
    for measure, is_met, question in outcomes:
        measures[measure].append((is_met, question))
    print(name)
    for measure, own in sorted(measures.items()):
        met = sum(is_met for is_met, _ in own)
        print(f"  {measure:<40} {met:>3} of {len(own):<3} {met / len(own):4.0%}", flush=True)
        is_fault = "wrongly" in measure or "stale first" in measure
        for is_met, question in own if show else ():
            if is_met == is_fault:
                print(f"      {question}")


def main(
    work: Work,
    longmemeval: Annotated[Path | None, Option(metavar="FOLDER")] = None,
    locomo: Annotated[Path | None, Option(metavar="FOLDER")] = None,
    cases: Annotated[list[Path] | None, Option(metavar="TSV", help="tables of cases")] = None,
    beside: Annotated[
        Path | None, Option(metavar="TRANSCRIPT", help="mined into the cases' store too")
    ] = None,
    embeddings: Embeddings = None,
    mode: Annotated[Literal["hybrid", "keyword", "vector"], Option()] = "hybrid",
    model: Model = DEFAULT_MODEL,
    show: Show = False,
) -> None:
    keep_state_in(work)
    os.environ["TZ"] = "UTC"
    embedder = CachedEmbedder(embeddings or work / "embeddings", model)
    for table in cases or (() if longmemeval or locomo else sorted(CASES.glob("held-out-*"))):
        report(table.name, ask_cases(table, beside, embedder, mode=mode), show)
    if longmemeval:
        report("LongMemEval", ask_longmemeval(longmemeval, work, embedder, mode=mode), show)
    if locomo:
        report("LoCoMo", ask_locomo(locomo, work, embedder, mode=mode), show)


if __name__ == "__main__":
    run_main(main)
