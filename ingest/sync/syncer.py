"""One run of `sync`. Every step leaves both sides valid, so an interrupted run is just repeated."""

from eventlog.disk import storage_errors
from eventlog.locks import hold
from ingest.sync.events import exchange_events
from ingest.sync.ledger import kept_ledger
from ingest.sync.remote import Remote
from ingest.sync.report import Exchange, Progress
from ingest.sync.vectors import exchange_vectors
from projections.store import Store


def sync(store: Store, remote: Remote, progress: Progress) -> Exchange:
    report = Exchange()
    with (
        hold(store.log.lock_path("sync"), timeout=None),
        kept_ledger(store.path, remote) as ledger,
        storage_errors(f"sync with {remote}"),
    ):
        exchange_events(store, remote, ledger, report, progress)
        if report.added:
            progress("indexing", 0, None)
            store.text.apply()
        exchange_vectors(store, remote, ledger, report, progress)
    return report
