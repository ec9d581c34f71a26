"""Reads the whole log and names what is damaged or missing."""

from msgspec import Struct

from eventlog.disk import storage_errors
from eventlog.events import Blank, Erased
from eventlog.log import EventLog
from eventlog.position import Gap, Position
from eventlog.writer import reaches


class Fault(Struct, frozen=True):
    """Events that cannot be read. `last_seq` is None where no later event shows it."""

    origin: str
    first_batch: int
    last_batch: int
    first_seq: int
    last_seq: int | None
    reason: str


class Verification(Struct, frozen=True):
    ok: bool
    events: int
    segments: int
    origins: int
    problems: list[Fault]


def verify(log: EventLog) -> Verification:
    # Read first, so that batches appended meanwhile are not taken for lost ones.
    record = log.head_file.read()
    position, count = Position(), 0
    seqs: dict[tuple[str, int], tuple[int, int]] = {}  # first and last seq of each batch
    erased, blanks = set(), {}
    for stretch in log.read(position):
        position = stretch.position
        count += len(stretch.events)
        for event in stretch.events:
            batch = (event.origin, event.batch)
            seqs[batch] = (seqs.get(batch, (event.seq,))[0], event.seq)
            if isinstance(event.payload, Erased):
                erased.add(event.payload.key)
            elif isinstance(event.payload, Blank):
                blanks[event.payload.key] = event

    problems = [_fault(gap, seqs) for gap in position.gaps]
    with storage_errors(f"read the log in {log.folder}"):
        for head in (*record.unmatched, record.head) if record else ():
            reached = position.batches.get(head.origin, 0)
            if head.batch > reached:
                reason = f"the last batches of origin {head.origin} are missing"
                first_seq = seqs.get((head.origin, reached), (0, 0))[1] + 1
                problems.append(
                    Fault(head.origin, reached + 1, head.batch, first_seq, head.seq, reason)
                )
            elif (head.origin, head.batch) in seqs and not reaches(log.folder, head):
                reason = f"origin {head.origin} differs from what this machine wrote"
                problems.append(Fault(head.origin, 1, head.batch, 1, head.seq, reason))
    for key, event in blanks.items():
        if key not in erased:
            reason = "the payload is gone, but no event erased it"
            problems.append(
                Fault(event.origin, event.batch, event.batch, event.seq, event.seq, reason)
            )
    segments = sum(len(log.segments(origin)) for origin in position.cursors)
    return Verification(not problems, count, segments, len(position.cursors), problems)


def _fault(gap: Gap, seqs: dict[tuple[str, int], tuple[int, int]]) -> Fault:
    before = seqs.get((gap.origin, gap.first - 1), (0, 0))
    after = seqs.get((gap.origin, gap.last + 1))
    last_seq = after[0] - 1 if after else None
    return Fault(gap.origin, gap.first, gap.last, before[1] + 1, last_seq, gap.reason)
