"""Imports a MemPalace store. A file or a record that cannot be read is reported and passed over."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.events import TunnelCreated, TunnelRemoved
from eventlog.keys import derive_key
from eventlog.periods import Period, parse_period
from ingest.facts.claims import Claim, ClaimMaker, end_of, start_of
from ingest.importing.drafts import Outcome, TextDraft
from ingest.importing.facts import import_facts
from ingest.importing.files import modified_at, open_json
from ingest.importing.palace_drawers import SOURCE_FORMAT, DrawerReader, drawer_key
from ingest.importing.palace_files import PalaceFiles, open_copy, read_text
from ingest.importing.palace_rows import live_rows
from ingest.importing.run import Run
from ingest.mining.batching import State
from ingest.notes import DEFAULT_WING
from ingest.sources.json_stream import read_objects
from ingest.sources.records import Problem
from ingest.sources.values import Json, as_dict, as_id, as_text, parse_time
from projections.tunnels import tunnel_key


class _TunnelDraft(NamedTuple):
    tunnel: TunnelCreated
    counted_as: str = "tunnels"

    def outcome(self, state: State) -> Outcome:
        """A new label is taken over, but a tunnel that was removed here stays removed."""
        if state.view.value("SELECT 1 FROM erased WHERE key = ?", [self.tunnel.key]):
            return Outcome([], erased=True)
        for *_, change in state.entries(self.tunnel.key):
            if isinstance(change, TunnelRemoved) or (
                isinstance(change, TunnelCreated)
                and (change.label, change.aliases) == (self.tunnel.label, self.tunnel.aliases)
            ):
                return Outcome([])
        state.plan(self.tunnel)
        return Outcome([self.tunnel])


def import_palace(run: Run, files: PalaceFiles) -> None:
    if path := files.drawers:
        with _reporting(run, path), open_copy(path) as database:
            complain = partial(run.report.complain, path)
            reader = DrawerReader(run.cleaner, run.zone, modified_at(path), complain)
            run.write(reader.drafts(live_rows(database, files.collection)))
    else:
        run.report.notices.append("no chroma.sqlite3 was found, so no drawers were imported")
    claims: list[Claim] = []
    for path in files.graphs:
        with _reporting(run, path):
            claims += _claims(run, path)
    import_facts(run.operation, claims, run.report)
    for path in files.tunnels:
        with _reporting(run, path):
            run.write(list(_tunnels(run, path)))
    for path in files.identity:
        with _reporting(run, path):
            run.write(list(_identity(run, path)))


@contextmanager
def _reporting(run: Run, path: Path) -> Iterator[None]:
    try:
        yield
    except (InvalidInputError, OSError) as error:
        run.report.complain(path, getattr(error, "strerror", None) or str(error))


def _claims(run: Run, path: Path) -> list[Claim]:
    with open_copy(path) as database:
        names = dict(database.execute("SELECT id, name FROM entities"))
        cursor = database.execute("SELECT * FROM triples")  # older files have fewer columns
        columns = [column[0] for column in cursor.description]
        rows = [dict(zip(columns, values, strict=True)) for values in cursor]
    maker, claims = ClaimMaker(run.cleaner.plain), []
    for row in rows:
        try:
            claims.append(_claim(maker, row, names, run.zone))
        except InvalidInputError as error:
            run.report.complain(path, f"{row.get('id')}: {error}")
    run.report.redactions += maker.redactions
    return claims


def _claim(maker: ClaimMaker, row: Json, names: dict[Any, Any], zone: str) -> Claim:
    subject, value = (as_id(names.get(row.get(n)) or row.get(n)) for n in ("subject", "object"))
    drawer, confidence = as_text(row.get("source_drawer_id")), row.get("confidence")
    return maker.claim(
        subject,
        as_id(row.get("predicate")),
        value,
        start=start_of(_period(row.get("valid_from"), zone)),
        end=end_of(_period(row.get("valid_to"), zone)),
        sources=[
            drawer and drawer_key(drawer),
            *(as_text(row.get(name)) for name in ("source_file", "source_closet")),
        ],
        confidence=confidence if isinstance(confidence, int | float) else None,
    )


def _period(value: object, zone: str) -> Period | None:
    text = as_id(value).strip()
    if text and not any(map(str.isdigit, text)):  # "today" meant some other day
        raise InvalidInputError(f"cannot read the date {text[:80]!r}")
    return parse_period(text, zone, times.now()) if text else None


def _tunnels(run: Run, path: Path) -> Iterator[_TunnelDraft]:
    derived = 0
    for item in read_objects(open_json(path)):
        if isinstance(item, Problem):
            run.report.complain(path, item.reason)
        elif (item.value.get("kind") or "explicit") != "explicit":
            derived += 1
        else:
            try:
                yield _TunnelDraft(_tunnel(run, item.value))
            except InvalidInputError as error:
                run.report.complain(path, f"line {item.line}: {error}")
    if derived:
        run.report.notices.append(
            f"tunnels that MemPalace derived are left out ({derived}): mnemolog derives its own"
        )


def _tunnel(run: Run, record: Json) -> TunnelCreated:
    ends = [as_dict(record.get(side)) for side in ("source", "target")]
    names = [
        run.cleaner.plain.name(as_id(end.get(part)), part) or ""
        for end in ends
        for part in ("wing", "room")
    ]
    if not all(names):
        raise InvalidInputError("a tunnel needs a wing and a room at both ends")
    created = parse_time(record.get("created_at"))
    if created is None and record.get("created_at"):
        raise InvalidInputError(f"cannot read the date {str(record['created_at'])[:80]!r}")
    drawers = filter(None, (as_text(end.get("drawer_id")) for end in ends))
    tunnel = TunnelCreated(
        key=tunnel_key(*names),
        wing=names[0],
        room=names[1],
        target_wing=names[2],
        target_room=names[3],
        label=as_text(record.get("label")) or None,
        valid_from=created,
        sources=tuple(dict.fromkeys(map(drawer_key, drawers))),
        aliases=(old_id,) if (old_id := as_id(record.get("id"))) else None,
    )
    return run.cleaner.fields(tunnel)


def _identity(run: Run, path: Path) -> Iterator[TextDraft]:
    text, modified = read_text(path), modified_at(path)
    if text.strip():
        yield TextDraft.of(
            run.cleaner,
            "identity",
            text=text,
            details={},
            modified=modified,
            key=derive_key(SOURCE_FORMAT, "identity"),
            kind="identity",
            wing=DEFAULT_WING,
            room="identity",
            source=str(path),
            source_format=SOURCE_FORMAT,
            valid_from=modified,
            inferred=True,
        )
