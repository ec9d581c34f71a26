"""What an import did."""

from msgspec import Struct, field

from ingest.mining.report import FileProblem, printable


class Imported(Struct, kw_only=True):
    format: str  # jsonl, mempalace or amcp
    added: int = 0  # events
    counts: dict[str, int] = field(default_factory=dict)  # what is new, by kind
    unchanged: int = 0  # events or records that the store already had
    erased: int = 0  # left out, because they were erased
    retired: int = 0  # drawers that mined text has taken over from
    redactions: int = 0
    embedded: int = 0
    files: list[str] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)
    timezone: str | None = None  # of the store that a whole-history export was made from
    dry_run: bool = False
    operation: str | None = None  # None for JSONL, whose events keep their own
    notices: list[str] = field(default_factory=list)

    def count(self, kind: str) -> None:
        self.counts[kind] = self.counts.get(kind, 0) + 1

    def complain(self, path: object, reason: str) -> None:
        self.problems.append(FileProblem(printable(str(path)), printable(reason)))
