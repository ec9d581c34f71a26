"""How often a developer's question has its answer among the first three hits.

    python -m bench.recall.developer DATA REPOSITORIES --work DIR [--held-out] [--model NAME]

REPOSITORIES holds clones of the projects that the script names, which it checks out at fixed
commits. Three of them and the coding transcripts share one store, and a question searches all of
it. The others stand in for the three in further stores.

The questions are model-labelled. Any one of a question's answers will do: a phrase in a hit from
its source, or `@` and a commit whose message the hit is from. Tune on developer_tuning.tsv, the
default. developer_held_out.tsv gives only totals, so that it stays a fair test.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from typer import Argument, Option

from bench.recall.systems import CachedEmbedder
from bench.support.repositories import git
from bench.support.script import Data, Embeddings, Model, Show, Work, keep_state_in, run_main
from mnemolog import Memory
from mnemolog.results import Hit
from projections.catalog.records import Span
from projections.embedders.hub import DEFAULT_MODEL

FOR_TUNING = Path(__file__).with_name("developer_tuning.tsv")
HELD_OUT = FOR_TUNING.with_stem("developer_held_out")
ASSISTANTS = ("claude-code", "codex", "gemini-cli")
# By store, its projects and their commits.
STORES = {
    "store": {
        "python-dotenv": "bca6644d9aedbe287b792b756b3ae3d650cd0d3a",  # theskumar/python-dotenv
        "walkdir": "6fd031c82ba5a4204b4ce6eae73dacb00dc072ec",  # BurntSushi/walkdir
        "p-queue": "180ab9e25cd10b6f548767d7176076b50d25e188",  # sindresorhus/p-queue
    },
    "second-store": {
        "mux": "db9d1d0073d27a0a2d9a8c1bc52aa0af4374d265",  # gorilla/mux
        "itsdangerous": "672971d66a2ef9f85151e53283113f33d642dabd",  # pallets/itsdangerous
    },
    "third-store": {
        "tenacity": "c650fb45204635f07910948d5fc59a8c551ffdda",  # jd/tenacity
        "tempfile": "889f7bfbd8a61cfa87cb0886c4dbfbca1ef08919",  # Stebalien/tempfile
        "ora": "86403dcc176ad26a94f3005774f8c7fbebad2714",  # sindresorhus/ora
        "spotter": "8cc42b0bd39d04e71e509d7d58e6782ab435329f",  # marot/spotter
    },
    "fourth-store": {
        "entire": "394f81fab87f71aa8938d91ff7a067c524ff344b",  # entireio/cli, entire/checkpoints/v1
        "pi-mono": "83378aad7e74a0e2bb8f37c007a9685fb4609d8a",  # badlogic/pi-mono
    },
    "held-out-store": {
        "cachecontrol": "7f04affb7a4686851e79ffcae3efea2df1743135",  # psf/cachecontrol
        "semver": "8591f2344b52b31d85b538de58b76a676fe9ff90",  # dtolnay/semver
        "p-retry": "e11ca9c9c4a8032182403871593a67a49e948568",  # sindresorhus/p-retry
    },
}
PROJECTS = {name: store for store, projects in STORES.items() for name in projects}
# Of these projects only some transcripts are mined, which they keep as samples.
SESSIONS = {
    "spotter": [
        f"test/fixtures/transcripts/{id}.jsonl"
        for id in (
            "258c7280-ae70-4798-800f-63464d01a85d",
            "4d5611e5-241a-462a-8d15-5122611a9569",
            "8463c716-a2ea-4c14-9efa-87158ebd9f20",
            "ae4a77f8-aedd-4bc1-888f-c94edc91af04",
            "fa812bfe-b295-4cca-9c2f-fdf01028cb46",
            "258c7280-ae70-4798-800f-63464d01a85d/subagents/agent-a881341",
            "8463c716-a2ea-4c14-9efa-87158ebd9f20/subagents/agent-a7be2f0",
            "ae4a77f8-aedd-4bc1-888f-c94edc91af04/subagents/agent-aac57f5",
            "fa812bfe-b295-4cca-9c2f-fdf01028cb46/subagents/agent-a93ccab",
            "fa812bfe-b295-4cca-9c2f-fdf01028cb46/subagents/agent-aa84377",
        )
    ],
    "entire": [
        f"{checkpoint}/full.jsonl"
        for checkpoint in (
            "13/db96e5c261/0",
            "1a/8a83a35a9b/0",
            "24/ac2c6a5ad4/0",
            "32/f95fca3df2/0",
            "a2/00dee20660/0",
            "bb/781d6f3a8e/0",
            "bc/b1ad8ffbac/0",
            "d3/7d736cbc10/0",
            "e4/65290d9661/2",
        )
    ],
    "pi-mono": ["packages/coding-agent/test/fixtures/large-session.jsonl"],
}
FIRST, HITS = 3, 10

Repositories = Annotated[Path, Argument(help=f"holds {', '.join(PROJECTS)}")]


class Case(NamedTuple):
    kind: str
    source: str  # a repository, or how a transcript's path ends
    question: str
    answers: list[str]


def cases(*, held_out: bool) -> list[Case]:
    table = HELD_OUT if held_out else FOR_TUNING
    rows = (line.split("\t") for line in table.read_text("utf-8").splitlines()[1:])
    return [Case(kind, source, question, answers) for kind, source, question, *answers in rows]


@cache
def _message_of(checkout: Path, commit: str) -> str:
    return _plain(git(checkout, "log", "-1", "--format=%B", commit))


def answers(hit: Hit | Span, text: str, case: Case, work: Path) -> bool:
    if hit.wing != case.source and not (hit.source or "").endswith(case.source):
        return False
    text = _plain(text)
    for answer in case.answers:
        if answer.startswith("@") and hit.kind == "commit":
            if text in _message_of(_checkout(work, case.source), answer[1:]):
                return True
        elif _plain(answer) in text:
            return True
    return False


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def asked(
    data: Path,
    repositories: Path,
    work: Path,
    embeddings: Path | None,
    model: str,
    *,
    held_out: bool,
) -> Iterator[tuple[Memory, Case]]:
    """Each question, with its store open and filled."""
    keep_state_in(work)
    embedder = CachedEmbedder(embeddings or work / "embeddings", model)
    for store, commits in STORES.items():
        if not (own := [case for case in cases(held_out=held_out) if store_of(case) == store]):
            continue
        with Memory(work / store, embedder=embedder) as memory:
            memory.mine(*(data / "transcripts" / name for name in ASSISTANTS))
            for name, commit in commits.items():
                _mine(memory, repositories / name, commit, _checkout(work, name))
            yield from ((memory, case) for case in own)


def _mine(memory: Memory, clone: Path, commit: str, checkout: Path) -> None:
    if sessions := SESSIONS.get(clone.name):
        for path in sessions:
            if not (copy := checkout / path).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(git(clone, "show", f"{commit}:{path}"), "utf-8")
        memory.mine(checkout, wing=clone.name)
        return
    if not checkout.exists():
        git(clone.parent, "clone", "--quiet", "--no-checkout", clone.name, str(checkout))
        git(checkout, "checkout", "--quiet", "--detach", commit)
    memory.mine(checkout, git_history=True)


def store_of(case: Case) -> str:
    return PROJECTS.get(case.source, "store")


def _checkout(work: Path, name: str) -> Path:
    return work.absolute() / "checkouts" / name


def summary(name: str, places: list[int]) -> str:
    shares = (
        f"@{k} {100 * sum(p < k for p in places) / len(places):5.1f}" for k in (1, FIRST, HITS)
    )
    return f"{name:<14}{len(places):>4} questions  {'  '.join(shares)}"


def totals(name: str, found: Sequence[tuple[Case, int]]) -> Iterator[str]:
    yield summary(name, [place for _, place in found])
    repositories = PROJECTS.keys() - SESSIONS.keys()
    yield summary("  repositories", [p for case, p in found if case.source in repositories])
    yield summary("  transcripts", [p for case, p in found if case.source not in repositories])


def main(
    data: Data,
    repositories: Repositories,
    work: Work,
    embeddings: Embeddings = None,
    model: Model = DEFAULT_MODEL,
    held_out: Annotated[bool, Option("--held-out", help="those questions, as totals")] = False,
    mode: Annotated[Literal["hybrid", "keyword"], Option()] = "hybrid",
    rerank: Annotated[str | None, Option(metavar="MODEL", help="a cross-encoder")] = None,
    show: Show = False,
) -> None:
    places = []
    for memory, case in asked(data, repositories, work, embeddings, model, held_out=held_out):
        hits = memory.search(case.question, limit=HITS, mode=mode, rerank=rerank).results
        place = next((n for n, hit in enumerate(hits) if answers(hit, hit.text, case, work)), HITS)
        places.append((case, place))
        if show and not held_out and place >= FIRST:
            print(case.question, *(f"  {h.id} {h.snippet}" for h in hits[:FIRST]), sep="\n")
    print(*totals("held out" if held_out else "for tuning", places), sep="\n")
    for kind in () if held_out else sorted({case.kind for case, _ in places}):
        print(summary(f"  {kind}", [place for case, place in places if case.kind == kind]))


if __name__ == "__main__":
    run_main(main)
