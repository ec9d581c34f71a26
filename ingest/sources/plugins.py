"""Third-party sources, found through entry points."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import entry_points

from eventlog.errors import InvalidInputError, MnemologError
from ingest.sources.records import Record
from ingest.sources.source import Source, SourceFile


def load_plugins(group: str) -> Iterator[Source]:
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        with _blamed_on(entry.name):
            source = entry.load()
            if not isinstance(source, Source):
                raise TypeError(f"{entry.value} is not a mnemolog.sources.Source")
        yield _guarded(entry.name, source)


def _guarded(name: str, source: Source) -> Source:
    def recognises(file: SourceFile) -> bool:
        with _blamed_on(name):
            return source.recognises(file)

    def read(file: SourceFile) -> Iterator[Record]:
        with _blamed_on(name):
            for record in source.read(file):
                if not isinstance(record, Record):
                    raise TypeError(f"it yielded a {type(record).__name__}, not a record")
                yield record

    return replace(source, recognises=recognises, read=read)


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except (MnemologError, OSError):
        raise
    except Exception as error:  # other people's code can raise anything
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InvalidInputError(f"the source plugin '{name}' failed: {cause}") from error
