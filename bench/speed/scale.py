"""Search, add, rebuild and memory on a large generated store; see bench/support/corpus.py.

    python -m bench.speed.scale --chunks 100000 --work DIR

The store is kept in DIR. A second run resumes an interrupted build, or only measures. Every
search includes the real model's embedding of its query.
"""

import json
import random
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated, Any

from typer import Option

from bench.support.corpus import PERIOD, START, TURNS, WINGS, Corpus, StandInEmbedder, wing_name
from bench.support.mcp_client import serving_mnemolog
from bench.support.measurement import (
    compile_bytecode,
    machine,
    percentile,
    run_mnemolog,
    seconds_of,
)
from bench.support.script import (
    Work,
    keep_state_in,
    run_main,
)
from mnemolog import Memory
from projections.catalog.records import Filters
from projections.visibility import OWNER
from query.search.candidates import BY_MEANING, LEAST_BY_MEANING
from query.search.similarity import nearest_spans

CONVERSATIONS_PER_FILE = 250
WARM_UP = 10
FILTERS = ("no filter", "a wing", "another wing", "as-of")


class Workbench:
    def __init__(self, work: Path, chunks: int) -> None:
        self.folder = work / str(chunks)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.store = self.folder / "store"
        self.conversations = -(-chunks // TURNS)
        self.corpus = Corpus()
        self.embedder = StandInEmbedder(self.corpus, work / "words.npy")
        self._record = self.folder / "stages.json"
        self._stages: dict[str, Any] = (
            json.loads(self._record.read_text()) if self._record.exists() else {}
        )

    def build(self, *, rebuild: bool) -> None:
        sources = self.folder / "transcripts"
        self.embedder.table  # noqa: B018  # made before anything is timed
        with Memory(self.store, embedder=self.embedder) as memory:
            self._stage("generate transcripts", lambda: self._generate(sources))
            self._stage("mine", lambda: memory.mine(sources, embed=False))
            shutil.rmtree(sources, ignore_errors=True)
            self._stage("store the vectors and build the graph", memory.embed)
            if rebuild:
                self._stage("rebuild without vectors", lambda: memory.rebuild(embed=False))

    def _generate(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for first in range(0, self.conversations, CONVERSATIONS_PER_FILE):
            numbers = range(first, min(first + CONVERSATIONS_PER_FILE, self.conversations))
            (folder / f"{first}.jsonl").write_text("".join(map(self.corpus.transcript, numbers)))

    def _stage(self, name: str, action: Callable[[], object]) -> None:
        if name not in self._stages:
            self._save(name, "started")
            cpu = time.process_time()
            seconds = seconds_of(action)
            self._save(name, f"{seconds:.1f} s ({time.process_time() - cpu:.1f} s of CPU)")
        elif self._stages[name] == "started":
            action()
            self._save(name, "interrupted and resumed, so not timed")
        print(f"{name}: {self._stages[name]}", flush=True)

    def _save(self, name: str, outcome: str) -> None:
        self._stages[name] = outcome
        self._record.write_text(json.dumps(self._stages))

    def searches(self, kind: str, count: int) -> list[dict[str, Any]]:
        """Each asks after the subject of some conversation, which `another wing` leaves out."""
        chance, searches = random.Random(kind), []
        for _ in range(count):
            conversation = chance.randrange(self.conversations)
            filters = {
                "a wing": {"wing": wing_name(conversation)},
                "another wing": {"wing": wing_name(conversation + 1)},
                "as-of": {"as_of": str((START + PERIOD * chance.uniform(0.02, 1)).date())},
            }
            query = self.corpus.question(chance, conversation)
            searches.append({"query": query, **filters.get(kind, {})})
        return searches

    def opening(self) -> list[dict[str, Any]]:
        """After a warm-up, two searches in each wing, which make its sketch."""
        searches = self.searches("opening", WARM_UP + 2 * WINGS)
        for number, search in enumerate(searches[WARM_UP:]):
            search["wing"] = wing_name(number)
        return searches

    def notes(self, count: int) -> list[dict[str, Any]]:
        chance = random.Random()  # new texts on every run
        subjects = (self.corpus.subject(chance.randrange(self.conversations)) for _ in range(count))
        return [{"text": self.corpus.sentence(chance, each, 15, 75) + "."} for each in subjects]


def time_calls(what: str, call: Callable[..., object], calls: list[dict[str, Any]]) -> None:
    time_in_turns(call, {what: calls})


def time_in_turns(call: Callable[..., object], kinds: dict[str, list[dict[str, Any]]]) -> None:
    """One call of each kind at a time, so that the machine's drift is the same for all."""
    times: dict[str, list[tuple[float, float]]] = {what: [] for what in kinds}
    for turn in zip(*kinds.values(), strict=True):
        for own, arguments in zip(times.values(), turn, strict=True):
            before = time.process_time()
            own.append((seconds_of(call, **arguments), time.process_time() - before))
    for what, own in times.items():
        wall, cpu = ([1000 * pair[n] for pair in own[WARM_UP:]] for n in (0, 1))
        print(f"{what}, ms: {_spread(wall)} ({len(wall)} calls)")
        print(f"  of this process's CPU: {_spread(cpu)}", flush=True)


def _spread(times: list[float]) -> str:
    return f"median {median(times):.1f}, p95 {percentile(times, 95):.1f}, most {max(times):.1f}"


def measure_library(bench: Workbench, count: int) -> None:
    with Memory(bench.store) as memory:

        def search(**arguments: Any) -> None:
            result = memory.search(**arguments)
            if result.notices or not result.results:
                raise SystemExit(f"{arguments} was not answered in full: {result.notices}")

        memory.embed()  # the notes of an earlier run
        time_calls("the first two searches in each wing", search, bench.opening())
        rounds = {f"warm search, {kind}": bench.searches(kind, WARM_UP + count) for kind in FILTERS}
        time_in_turns(search, rounds)
        time_calls("warm add", memory.add, bench.notes(WARM_UP + count // 2))
        memory.embed()


def measure_neighbours(bench: Workbench, count: int) -> None:
    """The part of a search that a wing changes most, without the embedding of the query."""
    with Memory(bench.store) as memory:
        vectors = memory._vectors()
        with memory._store.read(OWNER, memory._ask(), searching=True) as reader:
            nearest = partial(
                nearest_spans, vectors, reader, least=LEAST_BY_MEANING, most=BY_MEANING
            )
            rounds = {kind: bench.searches(kind, WARM_UP + count) for kind in FILTERS[:3]}
            for kind, searches in {"the first two in each wing": bench.opening(), **rounds}.items():
                calls = [
                    {
                        "query": bench.embedder.embed_query(s["query"]),
                        "filters": Filters(wing=s.get("wing")),
                    }
                    for s in searches
                ]
                time_calls(f"nearest vectors, {kind}", nearest, calls)


def measure_server(bench: Workbench, count: int) -> None:
    searches = [each for kind in FILTERS for each in bench.searches(kind, count // len(FILTERS))]
    random.Random(0).shuffle(searches)
    with serving_mnemolog(bench.store) as client:
        time_calls("MCP search, all filters", partial(client.call, "search"), searches)
        time_calls("MCP add", partial(client.call, "add"), bench.notes(WARM_UP + 20))
        for search in searches[:WARM_UP]:
            client.call("search", **search)
        if sys.platform == "linux":
            print(f"the server's peak memory: {client.peak_megabytes():,.0f} MB")


def measure_commands(bench: Workbench, files: int) -> None:
    queries = (search["query"] for search in bench.searches("no filter", 5))
    seconds = median(run_mnemolog(bench.store, "search", query).seconds for query in queries)
    print(f"`search`, whole process: {seconds:.2f} s")
    folder = bench.folder / f"{files}-files"
    for number in range(files):
        path = folder / str(number // 100) / f"{number}.jsonl"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(bench.corpus.transcript(bench.conversations + number, turns=1))
    with Memory(bench.store, embedder=bench.embedder) as memory:
        memory.mine(folder)
    runs = [run_mnemolog(bench.store, "mine", folder) for _ in range(3)]
    if any(each.result["files"]["unchanged"] != files for each in runs):
        raise SystemExit(f"not every file was unchanged: {runs[0].result['files']}")
    seconds, cpu = median(each.seconds for each in runs), median(each.cpu_seconds for each in runs)
    print(f"unchanged re-mine of {files:,} files, whole process: {seconds:.2f} s", end="")
    print(f" ({cpu:.2f} s of CPU)")


def main(
    work: Work,
    chunks: int = 100_000,
    searches: Annotated[int, Option(help="for each filter")] = 200,
    files: Annotated[int, Option(help="for the re-mine")] = 10_000,
    rebuild: Annotated[bool, Option(help="time that stage too")] = True,
    build_only: Annotated[bool, Option("--build-only")] = False,
) -> None:
    keep_state_in(work)
    compile_bytecode()
    print(f"{machine()}; {chunks:,} chunks of generated text and vectors")
    bench = Workbench(work.absolute(), chunks)
    bench.build(rebuild=rebuild)
    if not build_only:
        measure_library(bench, searches)
        measure_neighbours(bench, searches)
        measure_server(bench, max(searches, 2 * WARM_UP))
        measure_commands(bench, files)


if __name__ == "__main__":
    run_main(main)
