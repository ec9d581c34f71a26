"""Makes the disk agree with the log's `erased` events."""

from eventlog.disk import keyed_paths, storage_errors
from eventlog.erasure import clear_leftovers, read_erasures, scrub, united
from eventlog.errors import StorageError
from eventlog.events import Erased
from eventlog.integrity.losses import scrub_rescued
from eventlog.locks import hold, try_hold
from eventlog.log import REWRITING
from ingest.erasure.copies import copies_with_erased_text, scrub_copies
from ingest.operation import Operation
from projections.catalog.traces import Traces
from projections.catalog.view import CatalogView
from projections.store import Store


def enforce(store: Store) -> None:
    """Removes every erased payload from the log and from all that was derived from it.

    Call it after adding events from elsewhere, holding no lock and no view. It is idempotent,
    and purges nothing unless an erasure is new or a segment had to be rewritten.
    """
    if store.log.origins():
        with hold(store.log.lock_path("erasure"), timeout=None):
            enforce_locked(store, store.notices)


def finish_interrupted(store: Store) -> None:
    """Takes up an erasure that was killed, unless another process is at it."""
    try:
        with try_hold(store.log.lock_path("erasure")) as taken:
            if taken and store.log.unfinished_erasures():
                enforce_locked(store, store.notices)
    except StorageError as error:
        store.notices.append(f"an erasure is unfinished, so its text is still on disk: {error}")


def enforce_locked(
    store: Store, notices: list[str], is_verified: bool = False, traces: Traces | None = None
) -> None:
    """For the holder of the erasure lock.

    `is_verified` says that the catalog has just been checked whole, and `traces` are those of a
    small erasure. Warnings go to `notices`, since another thread may take those of the store.
    """
    store.healing(lambda: _enforce(store, notices, is_verified, traces))
    notices += copies_with_erased_text(store.log)


def _enforce(store: Store, notices: list[str], is_verified: bool, traces: Traces | None) -> None:
    log = store.log
    with storage_errors(f"erase from {store.path}"):
        if store.catalog.current_folder():
            Operation(store, "mnemolog").commit(_chunks_of_erased_files)
        with log.maintaining():
            # Under both locks, each note's events are in the log or never will be.
            with log.writing():
                notes = log.unfinished_erasures()
            erasures = united(read_erasures(log).items(), store.catalog.erasures().items())
            problems = scrub(log, erasures) if erasures else []
            if erasures:
                scrub_copies(log, erasures)
            if not notes and not log.unfinished_erasures():
                return
            # What was set aside after an erasure had been through it already.
            is_new = any(note.name != REWRITING for note in notes)
            aside = log.damaged_files() if is_new and erasures else []
            clear_leftovers(log, set_aside=bool(aside))
        if aside:
            notices.append(
                f"an erasure deleted the damaged files in {log.set_aside} ({len(aside)}), "
                "since they cannot be searched"
            )
        notices += [
            f"erased text may remain in a file that cannot be read: {problem}; "
            f"run `mnemolog repair`, then delete it from {log.set_aside}"
            for problem in problems
        ]
        if erasures:
            if not (traces and len(notes) == 1 and store.purge_in_place(traces)):
                if not is_verified:
                    store.catalog.verify()  # damage could hide a row, which would then be copied
                store.purge()
            _drop_cached_wake_ups(store)
            scrub_rescued(log, erasures)
        for note in {*notes, log.erasure_notes / REWRITING}:
            log.disk.remove(note)


def _chunks_of_erased_files(view: CatalogView) -> list[Erased]:
    """Another machine, or an export, may have had a version of the file that this one had not."""
    sql = "SELECT key FROM chunks WHERE file IN (SELECT key FROM erased)"
    return [Erased(key=key, forever=True) for (key,) in view.rows(sql)]


def _drop_cached_wake_ups(store: Store) -> None:
    for path in keyed_paths(store.path / "hooks" / "cache", r"\.json|\.tmp"):
        path.unlink(missing_ok=True)
