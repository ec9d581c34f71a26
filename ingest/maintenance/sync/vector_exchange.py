"""Exchanges embeddings with a remote, for every model and without loading any.

They travel in packs: some vectors of one model in one immutable file, laid out as docs/sync.md
says. The packs' headers say what the remote holds, so whatever is lost there is sent again.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta, Struct

from eventlog.disk import names_in
from eventlog.errors import InvalidInputError
from eventlog.keys import derive_key
from eventlog.locks import hold
from eventlog.replication.storage import Stamp
from ingest.maintenance.sync.remote import Exchange, Remote
from projections.vectors.cache import DimensionError, EmbeddingCache, name_for_dimension
from projections.vectors.dimensions import identity_and_dimension
from projections.vectors.stored import CACHES, restore_marks

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PACK_VECTORS = 4096
SMALL_PACK = PACK_VECTORS // 4
MOST_SMALL_PACKS = 16

_IDENTITY = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
# The model's identity, the bytes before the vectors, and the whole file's digest.
_PACK = re.compile(rf"vectors/({_IDENTITY.pattern})/(\d{{1,8}})-([0-9a-f]{{32}})\.pack", re.ASCII)
_RENAMED = re.compile(r"vectors/[^/]+/\d+-[0-9a-f]{32}[^/]*\.pack")
_CHECKSUM_BYTES = 32
_FLOAT_BYTES = 4


class Header(Struct, frozen=True):
    identity: str
    dimension: Annotated[int, Meta(gt=0)]
    hashes: list[int]
    # How far the writer's log reached. It held every one of these texts.
    batches: dict[str, int]


def _encode_pack(header: Header, vectors: NDArray[np.float32]) -> tuple[str, bytes]:
    """Its name and content."""
    encoded = msgspec.msgpack.encode(header)
    start = hashlib.sha256(encoded).digest() + encoded
    content = start + vectors.astype("<f4", copy=False).tobytes()
    return f"vectors/{header.identity}/{len(start)}-{_digest(content)}.pack", content


def read_header(remote: Remote, name: str, size: int) -> Header:
    identity, length, _ = _name_parts(name)
    start = remote.read_start(name, length)
    checksum, encoded = start[:_CHECKSUM_BYTES], start[_CHECKSUM_BYTES:]
    if hashlib.sha256(encoded).digest() != checksum:
        raise InvalidInputError("its header fails its checksum")
    try:
        header = msgspec.msgpack.decode(encoded, type=Header)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInputError("its header is unreadable") from error
    if header.identity != identity:
        raise InvalidInputError("it belongs to another model")
    if size != length + len(header.hashes) * header.dimension * _FLOAT_BYTES:
        raise InvalidInputError("it is not of the size that it states")
    return header


def _read_vectors(remote: Remote, name: str, header: Header) -> NDArray[np.float32]:
    import numpy as np

    _, length, digest = _name_parts(name)
    content = remote.read(name)
    if _digest(content) != digest:
        raise InvalidInputError("it fails its checksum")
    return np.frombuffer(content, "<f4", offset=length).reshape(
        len(header.hashes), header.dimension
    )


def _name_parts(name: str) -> tuple[str, int, str]:
    ((identity, length, digest),) = _PACK.findall(name)
    return identity, int(length), digest


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def exchange_vectors(exchange: Exchange) -> None:
    store, remote, ledger = exchange.store, exchange.remote, exchange.ledger
    listing = remote.list("vectors/")
    for checked in (ledger.packs, ledger.damaged_packs):
        for name in [name for name, stamp in checked.items() if listing.get(name) != stamp]:
            del checked[name]
    local = (identity_and_dimension(name)[0] for name in names_in(store.path / CACHES))
    models: dict[str, dict[str, Stamp]] = {name: {} for name in local if _IDENTITY.fullmatch(name)}
    for name, stamp in listing.items():
        if match := _PACK.fullmatch(name):
            models.setdefault(match[1], {})[name] = stamp
        elif _RENAMED.fullmatch(name):  # a conflicted copy, which no erasure would reach
            remote.delete(name)
    # An erasure waits, or it could pass through the cache just before its vector arrives.
    with hold(store.log.lock_path("erasure"), timeout=None):
        for identity, stamps in sorted(models.items()):
            with closing(_Model(exchange, identity, stamps)) as model:
                model.settle()


class _Model:
    """Its packs may be of several dimensions, each of which has a cache of its own."""

    def __init__(self, exchange: Exchange, identity: str, stamps: dict[str, Stamp]) -> None:
        self._exchange, self._remote, self._ledger = exchange, exchange.remote, exchange.ledger
        self._identity, self._folder = identity, exchange.store.path / CACHES
        self._caches: dict[str, EmbeddingCache] = {}
        self._stamps = stamps
        self._headers: dict[str, Header] = {}  # of the packs believed intact
        self._batches: dict[str, int] = {}
        self._written: set[str] = set()
        self._is_settled = True

    def settle(self) -> None:
        for name in (self._identity, *names_in(self._folder)):
            if identity_and_dimension(name)[0] == self._identity:
                self._open(name)
        with self._exchange.store.reading() as view:
            self._batches = dict(sorted(view.position().batches.items()))
            before = self._state(self._cursors())
            if self._ledger.settled.get(self._identity) == before:
                return
            texts = {key for (key,) in view.rows("SELECT DISTINCT text_hash FROM spans")}
        self._read_headers()
        for dimension in self._dimensions():
            self._receive(dimension, texts)
        cursors = self._cursors()  # first, so that what arrives from now on is sent next time
        for dimension in self._dimensions():
            self._send(dimension, texts)
        if self._is_settled:
            self._ledger.settled[self._identity] = self._state(cursors)

    def close(self) -> None:
        for cache in self._caches.values():
            cache.close()
            self._exchange.notices += cache.notices

    def _open(self, name: str) -> EmbeddingCache:
        return self._caches.setdefault(name, EmbeddingCache(self._folder / name))

    def _cache_for(self, dimension: int) -> EmbeddingCache:
        return self._open(name_for_dimension(self._folder, self._identity, dimension))

    def _dimensions(self) -> list[int]:
        """The remote's commonest first, since a store without vectors goes on to use that one."""
        counts = Counter({cache.dimension(): 0 for cache in self._caches.values()})
        for header in self._headers.values():
            counts[header.dimension] += len(header.hashes)
        return [dimension for dimension, _ in counts.most_common() if dimension]

    def _headers_of(self, dimension: int) -> dict[str, Header]:
        return {name: h for name, h in self._headers.items() if h.dimension == dimension}

    def _cursors(self) -> dict[str, tuple[str, int]]:
        return {name: (cache.epoch(), cache.cursor()) for name, cache in self._caches.items()}

    def _state(self, cursors: dict[str, tuple[str, int]]) -> str:
        sides = [self._batches, self._stamps, cursors]
        return derive_key(msgspec.json.encode(sides, order="sorted").decode())

    def _read_headers(self) -> None:
        for name, stamp in sorted(self._stamps.items()):
            if name in self._ledger.damaged_packs:  # unchanged since last time, so not in transit
                self._delete(name)
                continue
            with self._skipping(name):
                self._headers[name] = read_header(self._remote, name, stamp.size)

    def _receive(self, dimension: int, texts: set[int]) -> None:
        """Takes only vectors of texts that the log holds, so never that of an erased one."""
        before = self._exchange.vectors_added
        cache, headers = self._cache_for(dimension), self._headers_of(dimension)
        lacking = texts.difference(cache.hashes_unchecked(by_index=True)) if headers else set()
        for name, header in headers.items():
            rows = [row for row, key in enumerate(header.hashes) if key in lacking]
            if rows or name not in self._ledger.packs:
                with self._skipping(name):
                    vectors = _read_vectors(self._remote, name, header)
                    hashes = [header.hashes[row] for row in rows]
                    cache.put(hashes, vectors[rows])
                    self._ledger.packs[name] = self._stamps[name]
                    self._exchange.vectors_added += len(hashes)
                    lacking.difference_update(hashes)
                self._exchange.progress("receiving vectors", self._exchange.vectors_added, None)
        if self._exchange.vectors_added > before:
            restore_marks(self._exchange.store.catalog, cache, checked=False)

    def _send(self, dimension: int, texts: set[int]) -> None:
        cache, headers = self._cache_for(dimension), self._headers_of(dimension)
        # Where this log reaches as far as its writer's did, a text unknown here was erased.
        judged = {name: h for name, h in headers.items() if self._reaches(h.batches)}
        small = [name for name, header in judged.items() if len(header.hashes) < SMALL_PACK]
        replaced = {name for name, header in judged.items() if not texts.issuperset(header.hashes)}
        replaced.update(name for name in judged if self._counts_a_moved_branch(name))
        replaced.update(small if len(small) > MOST_SMALL_PACKS else ())
        kept = self._hashes_in(headers.keys() - replaced)
        moved = self._hashes_in(replaced)
        unsent = sorted(texts - kept)
        unsent = sorted(set(unsent) - cache.missing(unsent))
        for start in range(0, len(unsent), PACK_VECTORS):
            hashes, vectors = cache.get(unsent[start : start + PACK_VECTORS])
            if hashes:
                header = Header(self._identity, vectors.shape[1], list(hashes), self._batches)
                self._write(*_encode_pack(header, vectors))
                self._exchange.vectors_sent += len(set(hashes) - moved)
                self._exchange.progress("sending vectors", self._exchange.vectors_sent, None)
        for name in replaced - self._written:
            self._delete(name)
        if self._written:
            listing = self._remote.list(f"vectors/{self._identity}/")
            stamps = {name: listing[name] for name in self._written if name in listing}
            self._stamps.update(stamps)
            self._ledger.packs.update(stamps)

    def _reaches(self, batches: Mapping[str, int]) -> bool:
        counted = batches.keys() - self._exchange.moved
        return all(self._batches.get(origin, 0) >= batches[origin] for origin in counted)

    def _counts_a_moved_branch(self, name: str) -> bool:
        """No log might reach that far again, and then no erasure would reach the pack."""
        return any(self._batches.get(o, 0) < n for o, n in self._headers[name].batches.items())

    def _hashes_in(self, names: Iterable[str]) -> set[int]:
        return {key for name in names for key in self._headers[name].hashes}

    def _write(self, name: str, content: bytes) -> None:
        if name in self._ledger.damaged_packs:
            self._delete(name)
        with suppress(FileNotFoundError):  # an erasure on another machine has emptied `tmp`
            self._remote.write(name, content)
            self._written.add(name)
        self._is_settled &= name in self._written

    def _delete(self, name: str) -> None:
        self._remote.delete(name)
        self._stamps.pop(name, None)
        self._ledger.damaged_packs.pop(name, None)

    @contextmanager
    def _skipping(self, name: str) -> Iterator[None]:
        try:
            yield
            return
        except FileNotFoundError:
            pass  # another machine has just replaced it
        except DimensionError:
            pass  # another process has just begun to fill the cache; the next sync takes another
        except InvalidInputError as error:
            self._ledger.damaged_packs[name] = self._stamps[name]
            self._exchange.problems.append(
                f"{self._remote}/{name} is damaged or half copied, and was skipped: {error}"
            )
        self._headers.pop(name, None)
        self._is_settled = False
