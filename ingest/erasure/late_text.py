"""An erasure keeps no copy of its words, so it cannot be applied to what is stored later."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from eventlog.events import ChunkAdded, Erased, Payload
from eventlog.times import FOREVER
from projections.catalog.view import IN_LIST, listed
from projections.store import Store

ERASE_AGAIN = (
    "text from before the last erasure was stored after it: "
    "if that was to remove a secret, run `mnemolog erase --text` again"
)


def last_erasure(store: Store, *, apart_from: Iterable[str] = ()) -> int | None:
    """Of text, and not of a fact."""
    sql = (
        "SELECT max(recorded_at) FROM erased CROSS JOIN entries USING (key) "
        f"WHERE horizon = ? AND key NOT {IN_LIST}"
    )
    with store.reading() as view:
        at: int | None = view.value(sql, [FOREVER, listed(apart_from)])
    return at


@dataclass
class Arrivals:
    """What one import or sync has brought. An erasure that came with the text has seen it."""

    oldest_text: int = FOREVER
    erased_keys: set[str] = field(default_factory=set)

    def note(self, payloads: Iterable[Payload]) -> None:
        for payload in payloads:
            if isinstance(payload, Erased):
                self.erased_keys.add(payload.key)
            elif isinstance(payload, ChunkAdded):
                self.note_text(payload.valid_from)

    def note_text(self, said: int | None) -> None:
        if said is not None:
            self.oldest_text = min(self.oldest_text, said)

    def notices(self, store: Store) -> list[str]:
        if self.oldest_text == FOREVER:
            return []
        erased_at = last_erasure(store, apart_from=self.erased_keys)
        return [ERASE_AGAIN] if erased_at is not None and self.oldest_text <= erased_at else []
