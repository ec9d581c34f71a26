"""Opens a JSON file to import, and gathers what is wrong with it."""

from pathlib import Path

from eventlog import times
from eventlog.errors import InvalidInputError
from ingest.sources.source import SourceFile

FAULTS_NAMED = 5


def open_json(path: Path) -> SourceFile:
    return SourceFile(path, lambda: path.open("rb"), lambda _: None)


def modified_at(path: Path) -> int:
    return min(path.stat().st_mtime_ns // 1000, times.now())


class Faults:
    def __init__(self, path: object) -> None:
        self._path = path
        self._named: list[str] = []
        self._count = 0

    def __bool__(self) -> bool:
        return self._count > 0

    def add(self, fault: str) -> None:
        self._count += 1
        if self._count <= FAULTS_NAMED:
            self._named.append(fault)

    def raise_if_any(self) -> None:
        if self._count:
            more = f"; and {self._count - FAULTS_NAMED} more" * (self._count > FAULTS_NAMED)
            raise InvalidInputError(
                f"nothing was imported from {self._path}: {'; '.join(self._named)}{more}"
            )
