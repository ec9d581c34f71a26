"""Files in a remote's log that are not named like segments."""

import re
from contextlib import suppress

from eventlog.errors import DamagedLogError, NewerFormatError
from eventlog.segments import Segment, parse_name
from ingest.sync.remote import Remote, is_litter
from ingest.sync.report import Exchange

# Syncing tools add words of their own to a name, such as " (conflicted copy)" or " 2".
_RENAMED = re.compile(
    r"log/(origin=o[0-9a-f]+)[^/]*/(month=\d{4}-\d\d)[^/]*/(\d{10}-\d{10}(?:-e\d+(?!\w))?)"
    r"[^/]*\.parquet[^/]*",
    re.ASCII,
)
_UNFINISHED = (".tmp", ".part", ".partial", ".!sync")
_NAMED_AT_MOST = 3


def settle_strays(remote: Remote, report: Exchange) -> None:
    """Gives each conflicted copy its own name back, since no erasure would reach it otherwise."""
    ignored = []
    for name in sorted(remote.list("log/")):
        if parse_name(name) or is_litter(name) or name.lower().endswith(_UNFINISHED):
            continue
        match = _RENAMED.fullmatch(name)
        if segment := match and parse_name("log/{}/{}/{}.parquet".format(*match.groups())):
            with suppress(FileNotFoundError):  # another machine has seen to it
                if problem := _take_back(remote, name, segment):
                    report.problems.append(f"{remote}/{name} {problem}")
        elif name.endswith(".parquet"):  # other readers of the log would take it in
            report.problems.append(f"{remote}/{name} is not a segment of the log: move it away")
        else:
            ignored.append(name)
    if ignored:
        more = ", ..." * (len(ignored) > _NAMED_AT_MOST)
        report.notices.append(f"ignored in {remote}: {', '.join(ignored[:_NAMED_AT_MOST])}{more}")


def _take_back(remote: Remote, name: str, segment: Segment) -> str | None:
    """Returns why it could not."""
    proper, content = segment.path.as_posix(), remote.read(name)
    try:
        copied, original = _last_hash(content, segment), None
        with suppress(FileNotFoundError):
            original = _last_hash(remote.read(proper), segment)
    except NewerFormatError:
        return "is a copy of a segment in a newer format: upgrade mnemolog"
    if copied is None and original is None:
        return "is a damaged or half-copied copy of a segment: delete it if it stays so"
    if copied and original and copied != original:
        return f"and {segment.name} hold different histories of origin {segment.origin}"
    if original is None:
        remote.delete(proper)
        remote.write(proper, content)
    remote.delete(name)
    return None


def _last_hash(content: bytes, segment: Segment) -> bytes | None:
    """It vouches for every event before it. None if the file is damaged."""
    from eventlog import parquet

    with suppress(DamagedLogError):
        return bytes(parquet.checked_rows(parquet.decode(content, segment), segment)[-1]["hash"])
    return None
