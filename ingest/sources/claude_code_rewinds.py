"""Telling a rewind from the other branches in a Claude Code session.

Parallel tool calls, retries and subagents all give a record several children. Only a rewind puts
a second typed prompt directly after the same message.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ingest.sources.records import Abandoned, Resumed


@dataclass(slots=True, eq=False)
class Turn:
    """A typed prompt and all that answers it."""

    parent: "Turn | None"
    follows: str | None  # the message before the prompt
    started: int
    last_active: int = 0
    ids: list[str] = field(default_factory=list)


class Rewinds:
    def __init__(self) -> None:
        self._turns: list[Turn] = []
        self._places: dict[str, tuple[Turn | None, str | None]] = {}  # turn and last message
        self._clock = 0

    def add(self, uuid: str, parent: str, ids: list[str], *, prompt: bool, spoken: bool) -> None:
        """Place a record. Records that are not `spoken` only link others."""
        self._clock += 1
        if uuid in self._places:
            turn = self._places[uuid][0]
        else:
            turn, follows = self._places.get(parent, (None, None))
            if prompt:
                turn = Turn(turn, follows, self._clock)
                self._turns.append(turn)
            self._places[uuid] = (turn, uuid if spoken else follows)
        if turn and ids:
            turn.ids += ids
            turn.last_active = self._clock

    def branches(self) -> Iterator[Abandoned | Resumed]:
        for turn in reversed(self._turns):
            if turn.parent:
                turn.parent.last_active = max(turn.parent.last_active, turn.last_active)
        newest = {turn.follows: turn for turn in self._turns if turn.follows}
        left: set[Turn] = set()
        forked: dict[Turn | None, int] = {}  # when a rival to the turn or one above it last started
        for turn in self._turns:
            rival = newest.get(turn.follows or "", turn)
            # A branch that went on afterwards belongs to a second terminal, and is live.
            if turn.parent in left or (rival is not turn and turn.last_active < rival.started):
                left.add(turn)
                yield from map(Abandoned, turn.ids)
            else:
                forked[turn] = max(forked.get(turn.parent, 0), rival.started)
                if turn.started < forked[turn]:
                    yield from map(Resumed, turn.ids)
