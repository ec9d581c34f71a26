"""The one process that stores queued transcripts, refreshes projects and wake-ups, then exits."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from cli.hooks import queue, refreshes
from cli.hooks.pause_tracker import switching, track_pauses
from cli.hooks.queue import take_lock
from cli.hooks.repeated_dates import anew_in_history, anew_in_session, session_files
from cli.hooks.sessions import drop_old_sessions
from cli.hooks.switches import Switches, read_pauses, read_switches
from cli.hooks.wake_cache import make_wake_up, stale_projects, store_stamp
from eventlog.hook_folder import FAILED, FAILURE_SECONDS, WAITING, HookFolder
from eventlog.locks import hold
from mnemolog import Memory, MnemologError, ModelUnavailableError, StorageError
from mnemolog.choices import recall_choices
from projections.catalog.wings import folder_wing
from query.context.project import HOOK_ACTOR

POLL_SECONDS = 0.05
# A host may write its last reply after it has run the hook, so a transcript is watched a while:
# briefly in any case, and longer when the reply is known to be missing.
SETTLE_SECONDS = 1.5
REPLY_SECONDS = 10.0
WAKE_UP_SECONDS = 3.0  # between renewals, while another process keeps writing
NICENESS = 5
# A long backlog is worked off a little with each save, rather than by an hour's hidden load.
EMBEDDING_SECONDS = 60.0
TOAST_SECONDS = 5


class _OutOfTimeError(Exception):
    pass


class _Job:
    """A request that is being watched."""

    def __init__(self, request: queue.SaveRequest) -> None:
        self.request = request
        self.stored: tuple[int, int] | None = None  # the size and time of the file, as mined
        self.has_failed = False

    def look(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self.request.transcript)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def is_settled(self) -> bool:
        size, changed = self.stored or (0, 0)
        waited = time.time() - self.request.at
        if size < self.request.awaited_size:
            return waited >= REPLY_SECONDS
        is_quiet = self.request.awaited_size == 0 or time.time() - changed / 1e9 >= SETTLE_SECONDS
        return waited >= (SETTLE_SECONDS if is_quiet else REPLY_SECONDS)


class Worker:
    def __init__(self, hooks: HookFolder, memory: Memory) -> None:
        self._hooks = hooks
        self._memory = memory
        self._jobs: dict[Path, _Job] = {}
        self._renewed_for = ""  # the store's stamp
        self._renewed_at = -WAKE_UP_SECONDS
        self._embedder = threading.Thread()  # beside the loop, so that no request waits for it
        self._refresher = threading.Thread()  # likewise
        self._picker = threading.Thread()  # likewise
        self._is_pick_up_wanted = False
        self._projects: dict[str, str] = {}  # to refresh, each with the event that asked last
        self._has_new_text = False
        self._embed_until = 0.0

    def work_until_idle(self) -> None:
        # Leftovers come last: one of them may be what brought the previous worker down.
        self._accept(queue.take_waiting(self._hooks) + queue.take_leftovers(self._hooks))
        self._is_pick_up_wanted = True
        while True:
            for path, job in list(self._jobs.items()):
                self._attend(path, job)
            if time.monotonic() - self._renewed_at >= WAKE_UP_SECONDS:
                self._renew_wake_ups()
            if self._projects and not self._refresher.is_alive():
                due = self._projects.popitem()
                self._refresher = threading.Thread(target=self._refresh, args=due, daemon=True)
                self._refresher.start()
            if self._is_pick_up_wanted and not self._picker.is_alive():
                self._is_pick_up_wanted = False
                self._picker = threading.Thread(target=self._pick_up, daemon=True)
                self._picker.start()
            # Asked first, since these leave new text as their last act.
            is_refreshing = self._projects or self._refresher.is_alive()
            is_refreshing = is_refreshing or self._is_pick_up_wanted or self._picker.is_alive()
            if self._has_new_text and not self._embedder.is_alive():
                self._has_new_text = False
                self._embedder = threading.Thread(target=self._embed, daemon=True)
                self._embedder.start()
            if not (self._jobs or is_refreshing or self._has_new_text or self._embedder.is_alive()):
                self._renew_wake_ups()
                return
            time.sleep(POLL_SECONDS)
            self._accept(queue.take_waiting(self._hooks))

    def _accept(self, paths: list[Path]) -> None:
        for path in dict.fromkeys(paths):
            if request := queue.read_request(path):
                self._projects[request.project or request.folder] = request.event
                self._is_pick_up_wanted = True
            else:
                self._hooks.note_failure("worker", f"the request {path.name} was damaged")
            if request and request.transcript:
                self._jobs[path] = _Job(request)
            else:
                self._jobs.pop(path, None)
                path.unlink(missing_ok=True)

    def _attend(self, path: Path, job: _Job) -> None:
        transcript, is_last_look = job.request.transcript, job.is_settled()
        del self._jobs[path]
        # After a failure here the request stays on disk, and the next worker tries again.
        with self._reporting(f"cannot store {transcript} yet", job.request.subject):
            if (seen := job.look()) != job.stored and os.path.isfile(transcript):
                with self._capturing("save") as switches:
                    self._store(job, switches)
                job.stored = seen
            if not (is_last_look and job.is_settled()):
                self._jobs[path] = job
                return
            if job.stored is None:
                reason = f"nothing was saved: the transcript {transcript} is missing or not a file"
                self._hooks.note_failure(job.request.event, reason, subject=job.request.subject)
                # Its drive may come back, but a session may also keep no transcript.
                job.has_failed = time.time() - job.request.at < FAILURE_SECONDS
            if job.has_failed:
                path.replace(path.with_suffix(FAILED))
            path.unlink(missing_ok=True)

    def _store(self, job: _Job, switches: Switches) -> None:
        request, transcript = job.request, job.request.transcript
        if request.is_shared:
            anew = anew_in_history(self._hooks, transcript, [Path(transcript)])
        else:
            anew = anew_in_session(self._hooks, transcript, request.session)
        leave_out = read_pauses(self._hooks, anew)(request.folder)
        report = self._memory.mine(
            *session_files(transcript, request.session),
            wing=self._wing(request),
            mode="convos",
            embed=False,
            leave_out=leave_out,
            session=request.session if request.is_shared else None,
        )
        self._hooks.note_predating_erasure(report.predating_erasure)
        self._hooks.note_outcome(request.event, request.subject, report.failures)
        job.has_failed = bool(report.failures)
        if not job.has_failed:
            self._hooks.note_saved(report.wings)
        if report.added:
            self._renewed_at = -WAKE_UP_SECONDS
            if switches.desktop_toast:
                self._toast(report.added)
        self._note_new_text()

    def _refresh(self, project: str, event: str) -> None:
        hooks = self._hooks
        with (
            self._reporting(f"cannot refresh {project}", project),
            self._capturing("refresh") as switches,
        ):
            is_wanted = switches.refresh_projects and switches.captures(project)
            if not (is_wanted and os.path.isdir(project) and (hooks.store / "log").is_dir()):
                hooks.clear_failure(project)
                return
            if event == "stop" and refreshes.is_resting(hooks, project):
                return
            head, began = refreshes.head_mark(project), time.thread_time()
            report = self._memory.refresh(project, pauses=read_pauses(hooks))
            hooks.note_predating_erasure(report.predating_erasure)
            refreshes.note_refreshed(hooks, project, head, time.thread_time() - began)
            hooks.note_outcome("worker", project, report.failures)
            if report.added:
                self._note_new_text()

    def _pick_up(self) -> None:
        if queue.is_pick_up_due(self._hooks, after=0):
            with self._reporting("cannot pick up the other assistants' histories", "pick-up"):
                from cli.hooks.histories import pick_up

                with self._capturing("pick-up"):
                    if pick_up(self._hooks, self._memory):
                        self._note_new_text()
                self._hooks.clear_failure("pick-up")

    @contextmanager
    def _capturing(self, way: str) -> Iterator[Switches]:
        """A mine goes by the pauses as they were at its start, so `capture pause` waits for it."""
        if obstacle := self._hooks.obstacle():
            raise StorageError(obstacle)
        # Locking would bring back a folder that was deleted.
        with hold(self._hooks.lock_path(way)) if self._hooks.path.is_dir() else nullcontext():
            with switching(self._hooks):
                recall_choices(self._hooks.store)
                switches = read_switches(self._hooks)
                track_pauses(self._hooks, switches)
            yield switches

    def _note_new_text(self) -> None:
        self._embed_until = time.monotonic() + EMBEDDING_SECONDS
        self._has_new_text = True

    def _embed(self) -> None:
        def watch_time(*_: object) -> None:
            if time.monotonic() > self._embed_until:
                raise _OutOfTimeError

        with self._reporting("cannot embed", "embedding"), suppress(_OutOfTimeError):
            try:
                self._memory.embed(download=False, progress=watch_time)
            except ModelUnavailableError:
                # `status` says why there is no local model, but not of an endpoint's errors.
                if self._memory.settings.endpoint and not os.environ.get("MNEMOLOG_MODEL"):
                    raise
            self._hooks.clear_failure("embedding")

    def _toast(self, chunks: int) -> None:
        """It shows a count and never any text, since a lock screen may display it."""
        text = f"Saved {chunks:,} new {'chunk' if chunks == 1 else 'chunks'}"
        command = ["notify-send", "mnemolog", text]
        if sys.platform == "darwin":
            command = ["osascript", "-e", f'display notification "{text}" with title "mnemolog"']
        action = "saved, but cannot show a notification (hooks.desktop_toast)"
        with self._reporting(action, "toast"):
            subprocess.run(command, check=True, timeout=TOAST_SECONDS)
            self._hooks.clear_failure("toast")

    def _wing(self, request: queue.SaveRequest) -> str | None:
        """None leaves it to the transcript, which knows best where its session began."""
        project = request.project or request.folder
        wing = self._memory.wing_of(project, conversation=request.session)
        return None if wing == folder_wing(project) else wing

    def _renew_wake_ups(self) -> None:
        self._renewed_at = time.monotonic()
        stamp = store_stamp(self._hooks)
        was_current, self._renewed_for = stamp == self._renewed_for, stamp
        if was_current or not (self._hooks.store / "log").is_dir():
            return
        with self._reporting("cannot prepare the wake-up", "wake-up"):
            for project in stale_projects(self._hooks):
                if queue.requests(self._hooks, WAITING):
                    self._renewed_for = ""
                    return
                make_wake_up(self._hooks, self._memory, project)
            self._hooks.clear_failure("wake-up")

    @contextmanager
    def _reporting(self, action: str, subject: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001  # one bad transcript must not stop the others
            is_worded = isinstance(error, MnemologError | OSError | subprocess.SubprocessError)
            cause = str(error) if is_worded else repr(error)
            if self._hooks.path.is_dir():  # a store that was deleted stays deleted
                self._hooks.note_failure("worker", f"{action}: {cause}", subject=subject)


def main(store: str, inherited_lock: str | None = None) -> None:
    hooks = HookFolder(Path(store))
    if hooks.obstacle():
        return
    lock = int(inherited_lock) if inherited_lock else take_lock(hooks)
    try:
        with Memory(store, actor=HOOK_ACTOR) as memory:
            worker = Worker(hooks, memory.restricted(unattended=True))
            while lock is not None:
                try:
                    drop_old_sessions(hooks)
                    worker.work_until_idle()
                    hooks.starts.unlink(missing_ok=True)
                finally:  # `doctor --retry` works in its caller's process, which may live on
                    os.close(lock)
                lock = take_lock(hooks) if queue.requests(hooks, WAITING) else None
    except Exception as error:  # noqa: BLE001  # nobody reads this process's stderr
        if hooks.path.is_dir():
            hooks.note_failure("worker", f"stopped by {error!r}")


if __name__ == "__main__":
    with suppress(AttributeError, OSError):
        os.nice(NICENESS)
    main(*sys.argv[1:])
