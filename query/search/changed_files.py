"""Which of the files that a text names have changed since it was said."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct, structs

from eventlog import times
from eventlog.times import BEGINNING
from projections.catalog.paths import normalised
from projections.catalog.records import COMMIT, Filters, Span, place_of
from projections.reader import Reader
from query.answers import shown_time
from query.search.question import files_named

MOST_NAMES = 12
MOST_EDITS = 12


class ChangedFile(Struct, frozen=True):
    path: str  # in its project, if that is mined, else as the text names it
    at: datetime  # of the latest change
    date: str  # `at` on the store's clock


def changed_since(reader: Reader, span: Span, text: str) -> list[ChangedFile]:
    """By a mined version of the file, or by an assistant's edit, in the text's own wing."""
    names = [] if span.kind in ("file", COMMIT) else files_named(text)[:MOST_NAMES]
    found = dict(_changes(reader, span, list(map(normalised, names)))) if names else {}
    return [
        ChangedFile(path, times.to_datetime(at), shown_time(at, "day", reader.zone))
        for path, at in found.items()
    ]


def _changes(reader: Reader, said: Span, names: list[str]) -> Iterator[tuple[str, int]]:
    mined = {reader.files.paths(file): file for file in reader.files.called(names, said.wing)}
    edits = _edits(reader, names, Filters(wing=said.wing, since=said.at + 1))
    for name in names:
        files = [paths for paths in mined if _is_among(name, paths)]
        files = files or list({frozenset([path]) for _, path in edits if _is_same(path, name)})
        if len(files) != 1:  # `index.js` may be any of several
            continue
        [paths] = files
        edit = next((span for span, path in edits if _is_among(path, paths)), None)
        moments = [edit.at] if edit and _is_later_work(reader, edit, said) else []
        if file := mined.get(paths):
            *_, before, last = BEGINNING, *reader.files.change_times(file.key, said.wing)
            # The first version after an edit only records it.
            between = Filters(wing=said.wing, since=before + 1, until=last + 1)
            recorded = _edits(reader, [name], between) if last > said.at else []
            is_new = last > said.at and not any(_is_among(path, paths) for _, path in recorded)
            if is_new and not reader.files.is_as_it_was(file.key, said.wing, said.at):
                moments.append(last)
        if moments:
            yield file.source if file else name, max(moments)


def _edits(reader: Reader, names: list[str], filters: Filters) -> list[tuple[Span, str]]:
    return reader.work.changing(names, structs.replace(filters, kind="tool_call"), MOST_EDITS)


def _is_among(path: str, paths: Iterable[str]) -> bool:
    return any(_is_same(path, each) for each in paths)


def _is_same(one: str, other: str) -> bool:
    """One may leave out the folders that lead to it."""
    one, other = sorted((f"/{one.lstrip('/')}", f"/{other.lstrip('/')}"), key=len)
    return other.endswith(one)


def _is_later_work(reader: Reader, edit: Span, said: Span) -> bool:
    """Not in the same turn, whose edits are what the text is about."""
    if edit.conversation != said.conversation:
        return True
    prompts = reader.work.prompts_before(edit, 1)
    return any(place_of(prompt) > place_of(said) for prompt in prompts)
