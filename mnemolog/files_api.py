"""`Memory`'s methods that read files into the store, and write it out to one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from eventlog.errors import InvalidInputError, ModelUnavailableError, NotFoundError
from mnemolog.core import MOST, Progress, api_key, public, require_count
from mnemolog.settings import update_settings
from mnemolog.upkeep_api import UpkeepApi

if TYPE_CHECKING:
    from ingest.imports.run import Imported
    from ingest.mining.discovery import Survey
    from ingest.mining.job import MineReport, Mode, Pauses
    from ingest.mining.pruner import Pruned
    from ingest.mining.splitter import SplitReport
    from query.export.exporter import Exported


class FilesApi(UpkeepApi):
    @public
    def mine(
        self,
        *paths: str | os.PathLike[str],
        wing: str | None = None,
        room: str | None = None,
        mode: Mode = "auto",
        git_history: bool = False,
        embed: bool = True,
        dry_run: bool = False,
        limit: int | None = None,
        leave_out: Sequence[tuple[int, int]] = (),
        pauses: Pauses | None = None,
        session: str | None = None,
        progress: Progress | None = None,
    ) -> MineReport:
        """Stores what is new in transcripts and project folders. Safe to interrupt and repeat.

        With `git_history`, also the commits, past files and facts in git. `leave_out` names
        half-open intervals, in UTC microseconds, whose messages are not stored, and `pauses`
        gives more of them for the folder where a message was said. `session` is the only one to
        take from a database. `limit` stops after so many new or changed files, and the next mine
        goes on from there.
        """
        from ingest.mining.job import MineOptions
        from ingest.mining.miner import mine

        self._access.require_whole_store("mining")
        cleaner, tell = self._cleaner, progress or (lambda *_: None)
        options = MineOptions(
            wing=cleaner.name(wing, "wing"),
            room=cleaner.name(room, "room"),
            mode=mode,
            dry_run=dry_run,
            git_history=git_history,
            limit=None if limit is None else require_count(limit, "limit", most=MOST),
            leave_out=[(start, end) for start, end in leave_out],
            message_pauses=cache(pauses) if pauses else None,
            session=session,
            wing_keywords=self.settings.wings,
            max_file_bytes=self.settings.max_file_bytes,
        )
        report = mine(self._operation(), cleaner, _paths(paths, "mine"), options, tell)
        if embed and not dry_run:
            self._embed_new(report, progress)
        return report

    @public
    def refresh(
        self, folder: str | os.PathLike[str], *, pauses: Pauses | None = None
    ) -> MineReport:
        """Brings what was mined of the projects at `folder` up to date, as the hooks' worker does.

        It stores no transcripts and embeds nothing. `pauses` gives a folder's intervals of
        `leave_out`; one without an end, 2**62, keeps that folder out altogether.
        """
        from ingest.mining.job import MineOptions
        from ingest.mining.refresher import refresh

        self._access.require_whole_store("mining")
        options = MineOptions(
            max_file_bytes=self.settings.max_file_bytes, pauses=cache(pauses or (lambda _: ()))
        )
        return refresh(self._operation(), self._cleaner, _folder(folder), options)

    @public
    def survey(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        endpoint: str | None = None,
        chat_model: str | None = None,
    ) -> Survey:
        """This machine's transcripts, and the rooms, topics and people of the project in `folder`.

        It changes nothing. With `endpoint`, that chat model refines the rooms and people.
        """
        from ingest.mining.discovery import survey
        from ingest.mining.refinement import Chat

        self._access.require_whole_store("looking for transcripts")
        if bool(endpoint) != bool(chat_model):
            raise InvalidInputError("a chat model needs both --endpoint and --chat-model")
        return survey(
            self._store,
            None if folder is None else _folder(folder),
            self.settings.rooms,
            self._cleaner,
            Chat(endpoint, chat_model, api_key()) if endpoint and chat_model else None,
        )

    @public
    def split(
        self,
        *paths: str | os.PathLike[str],
        output_dir: str | os.PathLike[str] | None = None,
        min_sessions: int = 2,
        dry_run: bool = False,
    ) -> SplitReport:
        """Writes each conversation of a file to a file of its own, by default beside it."""
        from ingest.mining.splitter import split_paths

        self._access.require_whole_store("splitting files")
        self._access.require_writable()
        require_count(min_sessions, "the least number of sessions", most=1_000_000)
        return split_paths(
            _paths(paths, "split"),
            Path(os.path.expanduser(output_dir)) if output_dir else None,
            min_sessions=min_sessions,
            dry_run=dry_run,
        )

    @public
    def prune(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        wing: str | None = None,
        dry_run: bool = False,
    ) -> Pruned:
        """Ends the project files that were deleted or are now ignored, as `mine` would."""
        from ingest.mining.pruner import prune

        path = None if folder is None else _folder(folder)
        return prune(self._operation(), path, self._wing(wing), dry_run=dry_run)

    @public
    def import_(
        self,
        path: str | os.PathLike[str],
        *,
        dry_run: bool = False,
        embed: bool = True,
        progress: Progress | None = None,
    ) -> Imported:
        """Adds what is new in an export, a MemPalace store or AMCP records. Safe to repeat."""
        from ingest.imports.importer import import_path

        self._access.require_whole_store("importing")
        tell = progress or (lambda *_: None)
        is_new = not self.settings.timezone
        report = import_path(
            self._operation(),
            self._cleaner,
            _path(path, "import"),
            dry_run=dry_run,
            progress=lambda added: tell("importing", added, None),
        )
        if dry_run or not self._store.log.origins():
            return report
        if is_new and report.timezone not in (None, self._store.zone):
            # Else a date such as `--as-of 2026-03-05` would name other instants than it did.
            update_settings(self.path, {"timezone": report.timezone})
            report.notices.append(f"the new store took the export's timezone, {report.timezone}")
        self._store.text.apply()
        if embed:
            self._embed_new(report, progress)
        return report

    @public
    def export(
        self, path: str | os.PathLike[str], *, wing: str | None = None, format: str | None = None
    ) -> Exported:
        """Writes the store, or one wing, to a file as `jsonl` (lossless), `amcp` or `markdown`.

        Without `format`, a name ending in `.md` gives Markdown and any other JSONL.
        """
        from query.export.exporter import export

        self._access.require_whole_store("exporting")
        with self._suggesting(wing), self._read() as reader:
            return export(reader, self.path, _path(path, "export to"), self._wing(wing), format)

    def _embed_new(self, report: MineReport | Imported, progress: Progress | None) -> None:
        try:
            if self._store.log.origins():
                done = self._embed(progress, download=True, retry="when due")
                report.embedded = done.embedded
                report.notices.extend(done.notices)
        except ModelUnavailableError as error:
            report.notices.append(f"searchable by keyword only: {error}")


def _path(path: str | os.PathLike[str], purpose: str) -> Path:
    if not os.fspath(path) or "\0" in os.fspath(path):
        raise InvalidInputError(f"name a path to {purpose}")
    return Path(os.path.expanduser(path))


def _paths(paths: Sequence[str | os.PathLike[str]], purpose: str) -> list[Path]:
    if not paths or not all(map(os.fspath, paths)):
        raise InvalidInputError(f"name a file or folder to {purpose}")
    return [Path(os.path.expanduser(path)) for path in paths]


def _folder(given: str | os.PathLike[str]) -> Path:
    if not os.path.isdir(os.path.expanduser(given)):
        raise NotFoundError(f"{os.fspath(given)[:200]!r} is not a folder")
    return Path(os.path.realpath(os.path.expanduser(given)))
