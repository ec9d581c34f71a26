"""Writing to a terminal. Stored text must never act on it."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # An ASCII locale is nearly always an unset one, not a terminal that lacks UTF-8.
            is_ascii = stream.encoding.lower() in ("ascii", "ansi_x3.4-1968", "us-ascii")
            stream.reconfigure(encoding="utf-8" if is_ascii else None, errors="backslashreplace")


def safe(text: object) -> str:
    """Shows control characters instead of sending them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def one_line(text: object) -> str:
    return safe(" ".join(str(text).split()))


def tell(message: str) -> None:
    print(one_line(message), file=sys.stderr)


def print_json(result: object) -> None:
    import json

    import msgspec

    try:
        content = msgspec.json.encode(result)
    except UnicodeEncodeError:  # an argument that was not valid text, quoted in a message
        content = json.dumps(msgspec.to_builtins(result)).encode()
    sys.stdout.flush()
    sys.stdout.buffer.write(content + b"\n")


def styled(text: str, code: str) -> str:
    plain = (
        not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    )
    return text if plain else f"\x1b[{code}m{text}\x1b[0m"


def bold(text: str) -> str:
    return styled(text, "1")


def dim(text: str) -> str:
    return styled(text, "2")


def indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in safe(text).rstrip("\n").split("\n"))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def clock(moment: datetime) -> str:
    """A recording time, exact enough to be given back as --known-at."""
    return moment.isoformat().replace("+00:00", "Z")


def table(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [[one_line("" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
