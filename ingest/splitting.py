"""`split` over several files and folders."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from eventlog.errors import InvalidInputError, NotFoundError
from ingest.mining.report import FileProblem, printable
from ingest.split import SplitResult, split_file


class SplitReport(Struct, kw_only=True):
    files: list[SplitResult] = field(default_factory=list)
    written: int = 0  # new parts
    failed: int = 0
    problems: list[FileProblem] = field(default_factory=list)
    dry_run: bool = False
    notices: list[str] = field(default_factory=list)


def split_paths(
    paths: Sequence[Path], output_dir: Path | None, *, min_sessions: int, dry_run: bool
) -> SplitReport:
    """A folder stands for the files directly in it. One that fails does not stop the others."""
    report = SplitReport(dry_run=dry_run)
    for path in paths:
        is_folder = path.is_dir()
        for file in sorted(filter(Path.is_file, path.iterdir())) if is_folder else [path]:
            target = output_dir or file.parent
            try:
                result = split_file(file, target, min_sessions=min_sessions, dry_run=dry_run)
            except (InvalidInputError, NotFoundError) as error:
                if len(paths) == 1 and not is_folder:
                    raise
                reason = printable(str(error).removeprefix(f"{file}: "))
                is_other = is_folder and reason.startswith("not a transcript")
                report.failed += not is_other
                report.problems.append(
                    FileProblem(printable(file), "skipped: " * is_other + reason)
                )
            else:
                report.files.append(result)
                report.written += sum(not part.existed for part in result.parts)
                report.problems += [FileProblem(printable(file), p) for p in result.problems]
    return report
