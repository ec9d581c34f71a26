"""Compares the facts mined from real repositories with `git show` of their manifests.

    python -m bench.acceptance.git_facts REPOSITORY...

The dates are spread evenly over the commits. The manifests are read here by other code than the
product's, Python's requirements by `packaging`. It exits with 1 on any difference.
"""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from bench.support.measurement import run_mnemolog
from bench.support.repositories import git
from bench.support.script import run_main, scratch_folder
from mnemolog import Memory

Found = Iterator[tuple[str, str]]  # a name and its versions; `engine:` marks no dependency
Facts = set[tuple[str, ...]]
NOT_ITS_OWN = {"example", "examples", "fixtures", "testdata", "vendor", "node_modules"}


def npm(text: str) -> Found:
    for key, table in json.loads(text).items():
        if re.fullmatch(r"(dev|optional|peer)?dependencies", key.lower()):
            yield from table.items()
        elif key == "engines" and "node" in table:
            yield "engine:node", table["node"]


def python(lines: list[Any]) -> Found:
    for line in lines:
        with suppress(InvalidRequirement):
            parsed = Requirement(str(line))
            yield parsed.name, parsed.url or str(parsed.specifier)


def requirements(text: str) -> Found:
    entries: list[str] = []
    for line in text.splitlines():
        if line.startswith(" ") and entries:
            entries[-1] += line
        else:
            entries.append(line)
    direct = (entry for entry in entries if "# via" not in entry or "-r " in entry)
    yield from python([entry.split("#")[0].strip() for entry in direct])


def pyproject(text: str) -> Found:
    document = tomllib.loads(text)
    project = document.get("project", {})
    yield "engine:python", project.get("requires-python", "")
    yield from python(project.get("dependencies", []))
    for table in (project.get("optional-dependencies", {}), document.get("dependency-groups", {})):
        yield from python([line for group in table.values() for line in group])


def cargo_tables(table: dict[str, Any]) -> Found:
    for key, value in table.items():
        if key.endswith("dependencies"):
            for name, given in value.items():
                details = given if isinstance(given, dict) else {"version": given}
                yield details.get("package", name), details.get("version", "")
        elif key == "rust-version" and isinstance(value, str):
            yield "engine:rust", value
        elif isinstance(value, dict) and key != "metadata":
            yield from cargo_tables(value)


def go(text: str) -> Found:
    yield from re.findall(r"(?m)^(?:require |\t)(\S+) (v\S+)$", text)
    yield from (("engine:go", version) for version in re.findall(r"(?m)^go (\S+)", text))


READERS = {
    "package.json": npm,
    "pyproject.toml": pyproject,
    "*requirements*.txt": requirements,
    "requirements/*": requirements,
    "Cargo.toml": lambda text: cargo_tables(tomllib.loads(text)),
    "go.mod": go,
    "Dockerfile*": lambda text: re.findall(r"(?m)^FROM (?:--\S+ )?([^:\s]+):?(\S*)", text),
    ".tool-versions": lambda text: re.findall(r"(\S+) (\S+)", text.replace("golang", "go")),
}


def comparable(subject: str, predicate: str, value: str) -> tuple[str, ...]:
    """Names match in any case, and `packaging` sorts a requirement's clauses."""
    return subject.lower(), predicate, ",".join(sorted(value.lower().replace(" ", "").split(",")))


def shown_by_git(repository: Path, moment: str) -> Facts:
    commit = git(
        repository, "rev-list", "-1", "--first-parent", f"--before={moment}", "HEAD"
    ).strip()
    facts: Facts = set()
    for name in git(repository, "ls-tree", "-rz", "--name-only", commit).split("\0"):
        path = PurePosixPath(name)
        reader = next((read for names, read in READERS.items() if path.match(names)), None)
        if reader and NOT_ITS_OWN.isdisjoint(path.parts):
            for package, spec in reader(git(repository, "show", f"{commit}:{name}")):
                if not package.startswith("engine:"):
                    facts.add(comparable(repository.name, "depends_on", package))
                if spec:
                    facts.add(comparable(package.removeprefix("engine:"), "version", spec))
    return facts


def differences(repository: Path, store: Path, dates: int) -> int:
    mined = run_mnemolog(store, "mine", repository, "--git-history")
    log = git(repository, "log", "--first-parent", "--format=%H %ct").split()
    times = dict(zip(log[::2], map(int, log[1::2]), strict=True))
    moments = sorted(times.values(), reverse=True)[:: -(-len(times) // dates)]
    compared = wrong = 0
    with Memory(store) as memory:
        for moment in (datetime.fromtimestamp(at, UTC).isoformat() for at in moments):
            found = memory.kg_query(as_of=moment, limit=10_000).facts
            ours = {
                comparable(fact.subject, fact.predicate, fact.object)
                for fact in found
                if fact.predicate in ("depends_on", "version")
            }
            theirs = shown_by_git(repository, moment)
            for fact in sorted(ours ^ theirs):
                print(f"  {moment} {'extra' if fact in ours else 'missing'}: {' '.join(fact)}")
            compared, wrong = compared + len(theirs), wrong + len(ours ^ theirs)
        for interval in memory.kg_timeline(limit=10_000).facts:
            cited = [times[source] for source in interval.sources if source in times]
            if not (interval.valid_from and interval.valid_from.timestamp() in cited):
                print(f"  cites no commit of its start: {interval}")
                wrong += 1
    commits, seconds = mined.result["commits"], mined.cpu_seconds
    print(f"{repository.name}: {commits:,} commits mined in {seconds:.0f} s of CPU; ", end="")
    print(f"{compared:,} facts at {len(moments)} dates, {wrong} differences", flush=True)
    return wrong


def main(repositories: list[Path], dates: int = 40) -> None:
    with scratch_folder() as scratch:
        wrong = sum(
            differences(repository.resolve(), scratch / str(number), dates)
            for number, repository in enumerate(repositories)
        )
    sys.exit(bool(wrong))


if __name__ == "__main__":
    run_main(main)
