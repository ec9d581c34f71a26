"""A session of opencode in one file: what `opencode export` prints, or the data of a share."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ingest.sources import limits
from ingest.sources.json_stream import JsonFormat, JsonValue, read_objects
from ingest.sources.opencode import FORMAT, VERSION, created, from_newer_layout, read_session
from ingest.sources.source import Problem, Record, SourceFile
from ingest.sources.values import Json, as_dict, as_id, as_text, dicts_in

# The command says so on stderr, which is often saved with the rest.
_BLANK = r"(?:\s|\x1b\[[\d;]*m)*"  # with a terminal's colours
_ANNOUNCEMENT = re.compile(rf"{_BLANK}Exporting session: \w+{_BLANK}(?=\{{)")


def _is_export(file: SourceFile) -> bool:
    return bool(_ANNOUNCEMENT.match(file.head)) or any(map(_is_session, file.samples))


def _is_session(export: Json) -> bool:
    """The earliest versions name no folder."""
    info, messages = as_dict(export.get("info")), dicts_in(export.get("messages"))
    is_early = as_id(info.get("id")).startswith("ses_") and all("info" in m for m in messages)
    return "messages" in export and ({"id", "directory"} <= info.keys() or is_early)


class _Export(JsonFormat):
    def values(self) -> Iterator[JsonValue | Problem]:
        if not (announcement := _ANNOUNCEMENT.match(self.file.head)):
            return super().values()
        with self.file.open_text() as stream:
            text = stream.read(limits.MAX_RECORD_CHARACTERS)[announcement.end() :]
        return read_objects(SourceFile.alone(self.file.path, text.encode(errors="replace")))

    def take(self, item: JsonValue) -> Iterator[Record]:
        info, messages = as_dict(item.value.get("info")), dicts_in(item.value.get("messages"))
        self.session = as_id(info.get("id"))
        entries = [
            (as_dict(each.get("info")), dicts_in(each.get("parts")))
            if "parts" in each
            else from_newer_layout(as_text(each.get("type")), each)
            for each in messages
        ]
        return read_session(info, entries)


def _is_share(file: SourceFile) -> bool:
    return any(
        item.get("type") in ("message", "part")
        and as_id(as_dict(item.get("data")).get("sessionID")).startswith("ses_")
        for item in file.samples
    )


class _Share(JsonFormat):
    """A flat list of the session, its messages and their parts, in any order."""

    can_split = False

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._items: dict[str, dict[str, Json]] = defaultdict(dict)  # by type and id

    def take(self, item: JsonValue) -> tuple[()]:
        data = as_dict(item.value.get("data"))
        self._items[as_text(item.value.get("type"))][as_id(data.get("id"))] = data
        return ()

    def finish(self) -> Iterator[Record]:
        parts, sessions = defaultdict(list), defaultdict(list)
        for _, part in sorted(self._items["part"].items()):
            parts[as_id(part.get("messageID"))].append(part)
        for id, message in sorted(self._items["message"].items(), key=lambda m: created(m[1])):
            sessions[as_id(message.get("sessionID"))].append((message, parts[id]))
        for id, entries in sessions.items():
            yield from read_session(self._items["session"].get(id, {"id": id}), entries)


EXPORT = _Export.source(FORMAT, VERSION, _is_export)
SHARE = _Share.source(FORMAT, VERSION, _is_share)
