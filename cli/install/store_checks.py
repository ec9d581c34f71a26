"""What `doctor` finds out about the store, its copies and what the hooks have left to do."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cli.install.checks import Check, State, cured_by
from cli.web.tokens import Tokens
from eventlog import times
from eventlog.errors import NewerFormatError
from eventlog.hook_folder import HookFolder
from eventlog.log import EventLog
from eventlog.store_folder import has_events, is_full, is_read_only, require_adoptable
from eventlog.whereabouts import Copy, Whereabouts, command_for
from ingest.erasure.late_text import ERASE_AGAIN
from ingest.maintenance.restoration import batches_only_in
from mnemolog import Memory, MnemologError, ModelUnavailableError
from mnemolog.choices import lacks_choices
from mnemolog.location import CONFIG_NAME
from mnemolog.settings import MODEL_OFF
from projections.catalog.leap import SKEW
from projections.embedders.embedder import AbsentModelError, DamagedCopyError, load_embedder
from projections.embedders.refusals import PROBE
from projections.vectors.cache import DimensionError
from query.browse.census import NO_MODEL

FAULTS_SHOWN = 5
_OWN = (
    "log",
    "locks",
    "tmp",
    "hooks",
    "projections",
    "cache",
    "erasing",
    CONFIG_NAME,
    "tokens.json",
)
_CURE_IN_A_NOTICE = re.compile(r"`mnemolog (repair(?: --redate)?|embed)`")


def check_store(memory: Memory) -> Iterator[Check]:
    """Reads the whole log, as `verify` does. Causes come before what follows from them."""
    yield from _Examiner(memory).checks()


class _Examiner:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._store = memory, memory.path
        self._whereabouts = Whereabouts(memory.path)

    def checks(self) -> Iterator[Check]:
        try:
            yield from self._usable()
        except NewerFormatError as error:
            yield Check("store", "broken", str(error), "upgrade mnemolog")
        except (MnemologError, OSError) as error:
            yield self._cure(self._repair(), "store", "broken", str(error))
        yield from self._hooks()

    def _usable(self) -> Iterator[Check]:
        if barred := next(self._permissions(), None):
            yield barred
            if barred.state == "broken":
                return
        if absence := self._whereabouts.absence():
            is_gone = not has_events(self._store)
            state: State = "broken" if is_gone and absence.is_missed else "warning"
            if absence.command:
                detail = str(absence) if "--afresh" in absence.command else absence.reason
                yield cured_by(absence.command, "store", state, detail)
            else:
                yield Check("store", state, absence.reason, absence.advice)
            if is_gone:
                return
        try:
            require_adoptable(self._store)
        except MnemologError as error:
            yield Check("store", "broken", str(error), "give another --store")
            return
        try:
            settings = self._memory.settings
        except MnemologError as error:
            yield self._unreadable_settings(str(error))
            return
        yield from self._state_files()
        yield from self._contents()
        yield from self._copies()
        if settings.hooks.paused:
            yield Check("capture", "warning", "paused", "mnemolog capture resume")
        for project in settings.hooks.excluded_projects:
            yield Check(
                "capture", "off", project, shlex.join(["mnemolog", "capture", "on", project])
            )

    def _permissions(self) -> Iterator[Check]:
        store = self._store
        nearest = next(path for path in (store, *store.parents) if os.path.exists(path))
        own = [path for name in _OWN for path in _walk(store / name)]
        unreadable = [path for path in (nearest, *own) if not _allows(path, os.R_OK)]
        # A segment or a setting is replaced, and never written to.
        written = [p for p in own if os.path.isdir(p) or p.suffix in (".lock", ".sqlite")]
        unwritable = [path for path in (nearest, *written) if not _allows(path, os.W_OK)]
        for path in [*unreadable, *unwritable][:1]:
            detail = f"{path} is not {'readable' if unreadable else 'writable'}"
            # A backup may well be read-only, and the rest can be checked.
            is_archive = is_read_only(store) and not (unreadable or self._whereabouts.is_known())
            state: State = "warning" if is_archive else "broken"
            if nearest == store and _may_chmod(path):
                yield cured_by(["chmod", "-R", "u+rwX", f"{store}/"], "store", state, detail)
            else:
                yield Check("store", state, detail, "make it yours, on a drive that can be written")
        if not unwritable and is_full(nearest):
            yield Check("store", "broken", f"the disk of {store} is full", "make room on it")

    def _unreadable_settings(self, error: str) -> Check:
        for copy in self._whereabouts.copies():
            if os.path.exists(Path(copy.place, CONFIG_NAME)):
                detail = f"{error}; correct it, or take the backup's"
                return self._cure(["restore", copy.place], "settings", "broken", detail)
        return Check("settings", "broken", error, f"correct {self._store / CONFIG_NAME}")

    def _state_files(self) -> Iterator[Check]:
        try:
            Tokens(self._store).by_digest()
        except MnemologError as error:
            yield self._cure(["token", "repair"], "tokens", "broken", str(error))
        try:
            if has_events(self._store) and lacks_choices(self._store):
                detail = "the store has lost pauses or exclusions, which this machine remembers"
                yield self._cure(["repair"], "capture", "broken", detail)
        except MnemologError as error:
            yield self._cure(["repair"], "capture", "broken", str(error))

    def _contents(self) -> Iterator[Check]:
        memory, notices, faults = self._memory, [], []
        if has_events(self._store):
            verified = memory.verify()
            notices, faults = verified.notices, verified.problems
            for fault in faults[:FAULTS_SHOWN]:
                yield self._cure(self._repair(), "log", "broken", fault.reason)
            yield from (Check("log", "off", f"lost earlier: {x.reason}") for x in verified.losses)
            yield from (Check("store", "ok", healed) for healed in verified.healed)
        status = memory.status()
        if not status.events:
            yield Check("store", "off", f"{status.store} is empty", "mnemolog init")
        elif not faults:
            yield Check("store", "ok", f"{status.store}, {status.chunks:,} chunks")
        if status.events:
            yield from self._future()
        for notice in dict.fromkeys([*notices, *status.notices]):
            if notice.startswith(NO_MODEL):
                yield from self._no_model(notice)
            elif cure := _CURE_IN_A_NOTICE.search(notice):
                yield self._cure(cure[1].split(), "store", "warning", notice)
            elif "mnemolog verify" not in notice:  # which has just said more
                yield Check("store", "warning", notice)
        if (
            status.model
            and status.provider
            and (failed := self._try(status.model, status.provider))
        ):
            yield failed
        elif status.model and status.pending:
            yield self._embed("ok", f"{status.pending:,} chunks await a vector")
        elif status.model:
            yield Check("model", "ok", status.model)

    def _future(self) -> Iterator[Check]:
        """A hook that stores them has nobody to tell."""
        soon = times.iso(times.now() + SKEW)
        for chunk in self._memory.recall(since=soon, as_of="9000", limit=1).results:
            detail = f"memories such as {chunk.id} are dated in the future, up to {chunk.at}"
            yield Check("store", "off", f"{detail}: they show only from then on, or with --as-of")

    def _no_model(self, notice: str) -> Iterator[Check]:
        if notice.endswith(MODEL_OFF):
            yield Check("model", "off", notice)
            return
        try:  # for the error itself, of which `status` gives only the words
            self._memory.search(PROBE, mode="vector", limit=1)
        except ModelUnavailableError as error:
            yield self._failed_model(error, notice)

    def _try(self, model: str, provider: str) -> Check | None:
        """`status` starts no model."""
        try:
            if provider == "endpoint":  # whose vector must also fit the stored ones
                self._memory.search(PROBE, mode="vector", limit=1)
            else:
                load_embedder(model, download=False).embed_query(PROBE)
        except DimensionError as error:
            endpoint = self._memory.settings.endpoint
            if "@" in endpoint or "?" in endpoint:  # either may hold a secret
                return Check("model", "broken", str(error), "run that, with your name and URL")
            words = ["rebuild", "--model", model, "--endpoint", endpoint]
            return self._cure(words, "model", "broken", str(error))
        except MnemologError as error:
            if provider == "endpoint":
                return Check("model", "broken", str(error), "start or mend that server")
            return self._failed_model(error, str(error))
        return None

    def _failed_model(self, error: MnemologError, detail: str) -> Check:
        if isinstance(error, AbsentModelError):
            return self._embed("warning", detail)
        if isinstance(error, DamagedCopyError):
            return self._embed("broken", detail)
        advice = "mend that, or choose another model: mnemolog rebuild --model NAME"
        return Check("model", "broken", detail, advice)

    def _copies(self) -> Iterator[Check]:
        for copy in self._whereabouts.copies():
            if copy.verb != "sync" and (count := self._only_in(copy)):
                detail = f"{copy.place} holds batches of events that the store lacks ({count:,})"
                yield self._cure(["restore", copy.place], copy.verb, "warning", detail)
            elif copy.problem:
                detail = f"the last {copy.verb} with {copy.place} failed: {copy.problem}"
                yield self._cure(
                    [copy.verb, copy.place, *copy.options], copy.verb, "warning", detail
                )
                if "`mnemolog repair --from" in copy.problem and os.path.isdir(copy.place):
                    detail = "if it fails again, and no other machine can put that right"
                    yield self._cure(["repair", "--from", copy.place], copy.verb, "warning", detail)

    def _hooks(self) -> Iterator[Check]:
        hooks = HookFolder(self._store)
        status = hooks.status()
        if os.path.exists(hooks.erase_again):
            clear = shlex.join(command_for(self._store, "doctor", "--clear"))
            yield Check("hooks", "warning", ERASE_AGAIN, f"afterwards, or if it was not: {clear}")
        if status["last_saved_at"]:
            yield Check("hooks", "ok", f"last saved a conversation at {status['last_saved_at']}")
        if status["queued"]:
            detail = f"transcripts waiting to be stored: {status['queued']}"
            yield self._cure(["doctor", "--retry"], "hooks", "warning", detail)
        for failure in status["failures"]:
            detail = f"{failure['hook']} failed at {failure['at']}: {failure['reason']}"
            flag = "--retry" if failure["is_retried"] else "--clear"
            yield self._cure(["doctor", flag], "hooks", "broken", detail)

    def _repair(self) -> list[str]:
        """From the copy that has the most to give. Alone, it would record the rest as lost."""
        copies = self._whereabouts.copies()
        at_hand = []
        for copy in copies:
            with suppress(OSError):
                at_hand += [copy] if has_events(Path(copy.place)) else []
        if at_hand:
            return ["repair", "--from", max(at_hand, key=self._only_in).place]
        return ["repair"]

    def _only_in(self, copy: Copy) -> int:
        with suppress(OSError):
            return batches_only_in(EventLog(Path(copy.place)), EventLog(self._store))
        return 0

    def _embed(self, state: State, detail: str) -> Check:
        return self._cure(["embed"], "model", state, detail)

    def _cure(self, words: list[str], subject: str, state: State, detail: str) -> Check:
        return cured_by(command_for(self._store, *words), subject, state, detail)


def _walk(top: Path) -> Iterator[Path]:
    if os.path.exists(top):
        yield top
    for folder, folders, files in os.walk(top):
        yield from (Path(folder, name) for name in (*folders, *files))


def _allows(path: Path, mode: int) -> bool:
    """Another process may have just removed it."""
    return os.access(path, mode | os.X_OK * os.path.isdir(path)) or not os.path.lexists(path)


def _may_chmod(path: Path) -> bool:
    with suppress(OSError, AttributeError):  # Windows has neither
        return path.stat().st_uid == os.getuid() and not os.statvfs(path).f_flag & os.ST_RDONLY
    return False
