"""Stored text, with its date, speaker and place."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.render.terminal import (
    bold,
    cut,
    dim,
    indented,
    is_plain,
    one_line,
    styled,
    table,
)

if TYPE_CHECKING:
    from mnemolog.results import Chunk, Hit
    from query.duplicates.marks import Member
    from query.work.patches import Patch

RED, MARKED = "31", "1;33"
_DIFF_COLOURS = {"-": RED, "+": "32", "@": "2"}
_PLAIN_KINDS = ("message", "file")
_SHOWN_MEMBERS = 5
QUOTED_CHARACTERS = 160


def hit_lines(number: int, hit: Hit) -> Iterator[str]:
    yield f"{number:>2}. {heading(hit)}"
    yield from _highlighted(hit)
    yield from origin(hit, f" in {', '.join(hit.functions)}" * bool(hit.functions))
    for warning in _replacements(hit):
        yield from (styled(line, RED) for line in indented(one_line(warning)))
    if hit.changed_files:
        files = ", ".join(f"{file.path} ({file.date})" for file in hit.changed_files)
        yield from indented(one_line(f"changed since: {files}"))
    if hit.copies:
        yield f"    {hit.copies:,} copies:"
        yield from members(hit.duplicates, hit.copies)
    if hit.explanation:
        signals = ", ".join(f"{name} {value:.2f}" for name, value in hit.explanation.items())
        yield from indented(f"score {hit.score:.2f}: {signals}")


def _replacements(hit: Hit) -> Iterator[str]:
    if hit.replaced_how == "inferred":
        words = cut(hit.replaced_words or "", QUOTED_CHARACTERS)
        yield f'replaced on {hit.replaced_date} by {hit.replaced_by} (inferred): "{words}"'
    elif hit.kind == "file" and hit.replaced_at and not (hit.replaced_by or hit.ended_facts):
        yield f"an earlier version, which held until {hit.replaced_date}"
    elif hit.replaced_by or (hit.replaced_at and not hit.ended_facts):
        yield f"superseded on {hit.replaced_date} by {hit.replaced_by or 'another note'}"
    for ended in hit.ended_facts:
        values = ", ".join(f"{fact.object} ({fact.when})" for fact in ended.replaced_by)
        yield f"no longer true: {ended.fact}" + f"; replaced by {values}" * bool(values)


def _highlighted(hit: Hit) -> list[str]:
    lines = indented(one_line(hit.snippet))
    if not hit.matches or is_plain():
        return lines
    words = "|".join(map(re.escape, sorted(hit.matches, key=len, reverse=True)))
    whole_words = re.compile(rf"(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])")
    return [whole_words.sub(lambda match: styled(match[0], MARKED), line) for line in lines]


def heading(chunk: Chunk) -> str:
    """Date, speaker, place and id."""
    kind = None if chunk.kind in _PLAIN_KINDS else chunk.kind.replace("_", " ")
    who = (
        kind if chunk.speaker in (None, "tool") else chunk.speaker + (f" ({kind})" if kind else "")
    )
    date = chunk.date + " (inferred)" * chunk.inferred
    parts = [bold(date), one_line(who or ""), one_line(f"{chunk.wing}/{chunk.room}"), dim(chunk.id)]
    return "  ".join(filter(None, parts))


def origin(chunk: Chunk, within: str = "") -> Iterator[str]:
    if chunk.source:
        yield dim("    " + one_line(chunk.source + f":{chunk.line}" * bool(chunk.line) + within))


def patch_base(commit: str | None) -> str:
    return f"since commit {commit[:12]}" if commit else "its first version"


def patch_lines(patch: Patch) -> Iterator[str]:
    yield f"{bold(one_line(patch.path))}  {patch_base(patch.since)}  {dim(patch.id)}"
    for line in patch.diff.split("\n"):
        colour = _DIFF_COLOURS.get(line[:1])
        yield from (styled(part, colour) if colour else part for part in indented(line))
    if patch.omitted:
        yield dim(f"    and {patch.omitted:,} more lines")


def members(copies: list[Member], size: int) -> Iterator[str]:
    shown = copies[:_SHOWN_MEMBERS]
    # Three empty columns indent it.
    yield from table(("", "", "", m.date, f"{m.wing}/{m.room}", m.id, m.source) for m in shown)
    if size > len(shown):
        yield f"      and {size - len(shown):,} more"
