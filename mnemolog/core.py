"""What all of `Memory`'s methods share: the open store, its settings, the model and the actor."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from eventlog.disk import PRIVATE_FOLDER, storage_errors
from eventlog.errors import InvalidInputError, ModelUnavailableError, NotFoundError, StorageError
from eventlog.hook_folder import HookFolder
from eventlog.log import EventLog
from eventlog.store_folder import has_events, is_read_only
from eventlog.whereabouts import Absence, Whereabouts, require_own_place
from mnemolog.location import default_store, store_path
from mnemolog.settings import (
    MODEL_OFF,
    NO_MODEL,
    Settings,
    load_settings,
    settings_stamp,
    update_settings,
)
from projections.store import Store
from projections.visibility import OWNER, Access, AskedTime
from query.timeframe import When, ask, named, read_period

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from ingest.operation import Operation
    from ingest.text.chunker import Cleaner
    from projections.dates.periods import Period
    from projections.embedders.embedder import Embedder
    from projections.reader import Reader
    from projections.vectors.index import VectorIndex

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Caller = TypeVar("Caller", bound="MemoryCore")

MOST = 10**9  # for a count that needs no bound
# Called with a stage's name, how much is done, and of how much where that is known.
Progress = Callable[[str, int, int | None], None]


def public(
    method: Callable[Concatenate[Caller, Arguments], Result],
) -> Callable[Concatenate[Caller, Arguments], Result]:
    """Heals a damaged catalog, raises only MnemologError, and adds the store's notices."""

    @wraps(method)
    def guarded(self: Caller, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        store, absence = self._shared.current(anew=True)[1], self._absence()
        if absence and self._is_unattended and (absence.is_missed or self._shared.had_events):
            raise StorageError(str(absence))
        if store.log.unfinished_erasures():
            from ingest.erasure.purge import finish_interrupted

            finish_interrupted(store)
        try:
            result = store.healing(lambda: method(self, *args, **kwargs))
        finally:
            self._shared.note_changes()
        if absence and not self.confined_to and (absence := Whereabouts(self.path).absence()):
            store.notices.append(str(absence))
        if isinstance(notices := getattr(result, "notices", None), list):
            notices += [notice for notice in store.take_notices() if notice not in notices]
        return result

    return guarded


class _Shared:
    """The part that a memory shares with its restricted views."""

    def __init__(self, log: EventLog, embedder: Embedder | None) -> None:
        self.log = self._own_log = log
        self.disk = log.disk
        self.had_events = False
        self.has_changed = False  # since this machine's record of the store was made
        self._workspace: TemporaryDirectory[str] | None = None
        self.given_embedder = embedder
        self.embedders: dict[tuple[str, str], Embedder] = {}
        self._guard = threading.Lock()
        self._stamp: object = None
        self._opened: tuple[Settings, Store] | None = None

    def current(self, *, anew: bool = False) -> tuple[Settings, Store]:
        """Follows changes to the settings, so that a running server needs no restart.

        With `anew`, also to the permissions.
        """
        with self._guard:
            is_due = anew or self._opened is None
            if is_due and is_read_only(self.log.store) != bool(self._workspace):
                self._switch_workspace()
            stamp = settings_stamp(self.log.store)
            if self._opened is None or stamp != self._stamp:
                settings = load_settings(self.log.store)
                store = Store(
                    self.log,
                    zone=settings.zone,
                    rooms=settings.rooms,
                    embed_machine_text=settings.embed_tools,
                )
                if self._opened and _shape(self._opened[0], self._opened[1]) == _shape(
                    settings, store
                ):
                    store = self._opened[1]
                self._opened, self._stamp = (settings, store), stamp
            return self._opened

    def require_writable(self) -> None:
        if is_read_only(self.log.store):
            raise StorageError(
                f"the store {self.log.store} is read-only: to change it, mend its permissions, "
                "or `mnemolog restore` it to another --store"
            )

    def note_changes(self) -> None:
        if self.has_changed:
            self.has_changed = False
            Whereabouts(self.log.store).note()
            self.had_events = self.had_events or has_events(self.log.store)

    def close(self) -> None:
        with self._guard:
            if self._opened:
                self._opened[1].close()
            self._opened = None
            if self._workspace:
                self._switch_workspace()

    def _switch_workspace(self) -> None:
        """What is derived from a read-only store lies in a temporary folder until it is closed."""
        from tempfile import TemporaryDirectory

        self._opened = None
        if self._workspace:
            self._workspace.cleanup()
            self._workspace, self.log = None, self._own_log
            return
        with storage_errors(f"make room to read {self.log.store}, which is read-only"):
            self._workspace = TemporaryDirectory(prefix="mnemolog-", ignore_cleanup_errors=True)
        self.log = EventLog(self.log.store, workspace=Path(self._workspace.name))


def _shape(settings: Settings, store: Store) -> object:
    return store.zone, settings.rooms, settings.embed_tools


class MemoryCore:
    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        actor: str | None = None,
        embedder: Embedder | None = None,
    ) -> None:
        """Opens nothing yet; the first write creates the store.

        `actor` is recorded with each write. `embedder` replaces the model of the settings.
        """
        self.path: Path = store_path(store)
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise InvalidInputError(f"the store {self.path} is a file, not a folder")
        self._shared = _Shared(EventLog(self.path), embedder)
        self._actor = actor
        self._access = OWNER
        self._is_unattended = False

    def restricted(
        self,
        *,
        wing: str | None = None,
        read_only: bool = False,
        actor: str | None = None,
        unattended: bool = False,
    ) -> Self:
        """The same memory for a caller who sees and changes one wing only, or may not write.

        An `unattended` one, such as a server's, fails while its store is gone.
        """
        view = copy.copy(self)
        view._is_unattended = unattended or self._is_unattended
        if unattended and has_events(self.path):
            self._shared.had_events = True
        view._access = Access(wing=self._wing(wing), read_only=read_only or self.read_only)
        view._actor = actor or self._actor
        return view

    @property
    def settings(self) -> Settings:
        return self._shared.current()[0]

    @property
    def read_only(self) -> bool:
        return self._access.read_only

    @property
    def confined_to(self) -> str | None:
        """The one wing that this memory may use, if it is `restricted` to one."""
        return self._access.wing

    def close(self) -> None:
        """Frees the open files. A later call opens them again."""
        self._shared.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _store(self) -> Store:
        return self._shared.current()[1]

    @property
    def _cleaner(self) -> Cleaner:
        from ingest.text.chunker import Cleaner

        return Cleaner(self.settings.redact, self.settings.tool_output_limit)

    def _wing(self, wing: str | None) -> str | None:
        return self._access.wing_for(wing)

    def _period(self, given: When) -> Period | None:
        return read_period(given, self._store.zone)

    def _ask(self, as_of: When = None, known_at: When = None) -> AskedTime:
        return ask(self._store.zone, as_of=as_of, known_at=known_at)

    def _read(self, as_of: When = None, known_at: When = None) -> AbstractContextManager[Reader]:
        return self._store.read(self._access, self._ask(as_of, known_at))

    def _unknown_wings(self, *wings: str | None) -> list[str]:
        """A notice, with the nearest names, for each that holds nothing."""
        from query.answers import unknown_names

        with self._read() as reader:
            return [notice for wing in wings for notice in unknown_names(reader, named(wing=wing))]

    @contextmanager
    def _suggesting(self, wing: str | None) -> Iterator[None]:
        try:
            yield
        except NotFoundError as error:
            raise NotFoundError("; ".join([str(error), *self._unknown_wings(wing)])) from error

    def _operation(self) -> Operation:
        from ingest.operation import Operation

        self._require_changeable()
        actor = self._cleaner.field(self._actor or _login_name())
        return Operation(self._store, actor, self._create_store, self._access)

    def _absence(self) -> Absence | None:
        with storage_errors(f"read the log in {self.path / 'log'}"):
            if has_events(self.path):
                self._shared.had_events = True
                return None
        absence = Whereabouts(self.path).gone()
        if absence and self.path == default_store():
            absence = absence._replace(is_missed=True)
        if absence and self.confined_to:  # who must not learn of paths
            return absence._replace(reason="the store is gone", advice="tell its owner")
        return absence

    def _warn_of_unsaved(self) -> None:
        if has_events(self.path) and not (self.confined_to or is_read_only(self.path)):
            self._store.notices += filter(None, [HookFolder(self.path).warning()])

    def _require_changeable(self) -> None:
        self._access.require_writable()
        self._shared.require_writable()
        require_own_place(self.path)
        self._shared.has_changed = True

    def _create_store(self) -> None:
        log = self._shared.log
        self._shared.has_changed = True
        if self.settings.timezone and log.folder.exists():
            return
        if self._is_unattended and self._shared.had_events and (absence := self._absence()):
            raise StorageError(str(absence))  # it went in the middle of this call
        with storage_errors(f"create the store {self.path}"), log.writing():
            if not log.folder.exists():
                if {entry.name for entry in self.path.iterdir()} <= {"locks", "config.toml"}:
                    with suppress(OSError):  # an empty folder made for the store
                        self.path.chmod(PRIVATE_FOLDER)
                if not self.settings.timezone:
                    log.head_file.forget()
                log.disk.make_folder(log.folder)
            from mnemolog.choices import recall_choices

            self._store.notices += recall_choices(self.path)
            if not self.settings.timezone:
                update_settings(self.path, {"timezone": self._store.zone})

    def _model(self) -> tuple[str, str]:
        """The embedding model's name or folder, and its endpoint if it has one."""
        from projections.embedders.hub import DEFAULT_MODEL

        if self._shared.given_embedder:
            return self._shared.given_embedder.name, ""
        if chosen := os.environ.get("MNEMOLOG_MODEL"):
            return chosen, self.settings.endpoint if chosen == self.settings.model else ""
        return self.settings.model or DEFAULT_MODEL, self.settings.endpoint

    def _vectors(
        self, *, download: bool = False, model: tuple[str, str] | None = None
    ) -> VectorIndex:
        """Raises ModelUnavailableError, saying why."""
        if model is None and self._shared.given_embedder:
            return self._store.vectors(self._shared.given_embedder)
        name, endpoint = model = model or self._model()
        if name == NO_MODEL:
            raise ModelUnavailableError(MODEL_OFF)
        if model not in self._shared.embedders:
            from projections.embedders.embedder import load_embedder

            self._shared.embedders[model] = load_embedder(
                name, download=download, endpoint=endpoint or None, api_key=api_key()
            )
        return self._store.vectors(self._shared.embedders[model])


def api_key() -> str | None:
    return os.environ.get("MNEMOLOG_API_KEY")


def folder_named(given: str | os.PathLike[str]) -> Path:
    if not os.fspath(given) or "\0" in os.fspath(given):
        raise InvalidInputError("name a folder")
    return Path(given).expanduser().absolute()


def require_count(value: int, name: str, *, least: int = 1, most: int = 10_000) -> int:
    if not least <= value <= most:
        raise InvalidInputError(f"{name} must be between {least} and {most}, not {value}")
    return value


def _login_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"
