"""Which names stand for one entity."""

from collections.abc import Iterable

from eventlog.events import EntityAliased
from projections.triples.names import entity_id


class Aliases:
    """Each event puts one name's group under the other's leading name, so cycles cannot form."""

    def __init__(self, events: Iterable[EntityAliased]) -> None:
        self.leaders: dict[str, str] = {}
        self.spellings: dict[str, str] = {}
        self._groups: dict[str, list[str]] = {}
        for event in events:
            for name in (event.subject, event.object):
                self.spellings.setdefault(entity_id(name), name)
            old, new = self.leader(entity_id(event.subject)), self.leader(entity_id(event.object))
            if old != new:
                group = self._groups.setdefault(new, [new])
                group += self._groups.pop(old, [old])
                self.leaders.update(dict.fromkeys(group, new))

    def leader(self, entity: str) -> str:
        return self.leaders.get(entity, entity)

    def members(self, entity: str) -> list[str]:
        return self._groups.get(self.leader(entity)) or [entity]
