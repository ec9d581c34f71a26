"""`Memory.mine`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from eventlog.errors import InvalidInputError, ModelUnavailableError
from mnemolog.core import Progress, public
from mnemolog.upkeep import UpkeepMethods

if TYPE_CHECKING:
    from ingest.mining.report import MineReport, Mode

MODES = ("auto", "projects", "convos")


class MiningMethods(UpkeepMethods):
    @public
    def mine(
        self,
        *paths: str | os.PathLike[str],
        wing: str | None = None,
        room: str | None = None,
        mode: Mode = "auto",
        embed: bool = True,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> MineReport:
        """Stores what is new in transcripts and project folders. Safe to interrupt and repeat."""
        from ingest.mining.miner import Miner
        from ingest.mining.report import MineOptions

        self._require_whole_store("mining")
        if mode not in MODES:
            raise InvalidInputError(f"the mode must be one of {', '.join(MODES)}, not {mode!r}")
        if not paths or not all(map(os.fspath, paths)):
            raise InvalidInputError("name a file or folder to mine")
        cleaner, tell = self._cleaner, progress or (lambda *_: None)
        options = MineOptions(
            wing=cleaner.name(wing, "wing"),
            room=cleaner.name(room, "room"),
            mode=mode,
            dry_run=dry_run,
            wing_keywords=self.settings.wings,
            max_file_bytes=self.settings.max_file_bytes,
        )
        miner = Miner(self._operation(), cleaner, options, lambda r: tell("mining", r.added, None))
        report = miner.mine([Path(path).expanduser() for path in paths])
        if dry_run:
            return report
        self._store.text.apply()
        if embed and self._store.log.origins():
            try:
                report.embedded = self.embed(progress=progress).embedded
            except ModelUnavailableError as error:
                report.notices.append(f"searchable by keyword only: {error}")
        return report
