"""Tells from its content what a path is, and imports it."""

import os
from collections.abc import Callable
from pathlib import Path

from eventlog.errors import InvalidInputError, NotFoundError
from eventlog.interchange import HEADER_KEY
from ingest.imports.amcp_records import import_amcp, is_amcp
from ingest.imports.excerpts import retire_covered
from ingest.imports.jsonl_events import JsonlImport
from ingest.imports.palace import import_palace
from ingest.imports.palace_files import find_palace
from ingest.imports.run import Imported, ImportRun, modified_at
from ingest.mining.job import printable
from ingest.operation import Operation
from ingest.sources.source import SourceFile
from ingest.text.chunker import Cleaner

_FOR_THE_MINER = "transcripts and project files are for `mnemolog mine`"


def import_path(
    operation: Operation,
    cleaner: Cleaner,
    path: Path,
    *,
    dry_run: bool,
    progress: Callable[[int], None],
) -> Imported:
    run = ImportRun(operation, cleaner, dry_run, progress)
    report = run.report
    if not os.path.exists(path):
        raise NotFoundError(f"{printable(path)} does not exist, or may not be read")
    if palace := find_palace(Path(os.path.abspath(path))):
        report.format, report.files = "mempalace", [printable(each) for each in palace.all()]
        import_palace(run, palace)
    else:
        file = _open(path)
        report.files = [printable(path)]
        if _is_export(file):
            report.format = "jsonl"
            JsonlImport(run).read(file)
        elif is_amcp(file):
            report.format = "amcp"
            import_amcp(run, file, modified_at(path))
        else:
            raise InvalidInputError(
                f"{printable(path)} is not a mnemolog export, AMCP records or a MemPalace store; "
                + _FOR_THE_MINER
            )
    if dry_run:
        return report
    report.notices += run.arrivals.notices(operation.store)
    if report.format != "jsonl" and (retired := retire_covered(operation, everything=True)):
        report.retired, report.operation = retired, operation.id
    return report


def _open(path: Path) -> SourceFile:
    name = printable(path)
    if path.is_dir():
        if any(path.glob("log/origin=*")):
            raise InvalidInputError(f"{name} is a mnemolog store: export it, and import that file")
        raise InvalidInputError(
            f"{name} holds no MemPalace store (chroma.sqlite3, or palace/chroma.sqlite3); "
            + _FOR_THE_MINER
        )
    if not path.is_file():
        raise InvalidInputError(f"{name} is not a regular file: it has to be read twice")
    file = SourceFile.alone(path)
    try:
        if not file.head_bytes:
            raise InvalidInputError(f"{name} is empty")
    except OSError as error:
        raise InvalidInputError(f"cannot read {name}: {error.strerror}") from error
    if file.encoding is None:
        raise InvalidInputError(f"{name} is not text; if it is compressed, unpack it first")
    return file


def _is_export(file: SourceFile) -> bool:
    """One that has lost its first line counts too, so that the error can say so."""
    return any(
        HEADER_KEY in sample or {"event_id", "recorded_at", "operation"} <= sample.keys()
        for sample in file.samples
    )
