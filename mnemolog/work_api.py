"""`Memory`'s methods about the work in conversations and commits."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from eventlog.errors import InvalidInputError
from mnemolog.core import MOST, MemoryCore, public, require_count
from query.timeframe import When, between, named

if TYPE_CHECKING:
    from query.work.blame import Blame
    from query.work.stats import Stats

_LINE_NUMBER = re.compile(r"(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?)$")


class WorkApi(MemoryCore):
    @public
    def stats(
        self,
        *,
        wing: str | None = None,
        limit: int = 10,
        since: When = None,
        until: When = None,
        as_of: When = None,
        known_at: When = None,
    ) -> Stats:
        """Tokens by wing, model and week, the tools most used and most failing, and the files
        most edited. `limit` is for each table. Costs come from the setting `prices`."""
        from query.work.stats import stats

        require_count(limit, "limit", most=MOST)
        filters = named(wing=self._wing(wing))
        when, filters = between(self._ask(as_of, known_at), filters, since, until)
        with self._store.read(self._access, when) as reader:
            return stats(reader, filters, self.settings.prices, limit)

    @public
    def blame(
        self,
        path: str | os.PathLike[str],
        *,
        folder: str | os.PathLike[str] | None = None,
        wing: str | None = None,
        limit: int = 20,
        offset: int = 0,
        as_of: When = None,
        known_at: When = None,
    ) -> Blame:
        """The conversations and commits that changed a file, each with the request behind it.

        The file's name, or any ending of its path, is enough. Where several files fit, the one
        at that path from `folder` is meant. No file is opened.
        """
        from query.work.blame import blame

        require_count(limit, "limit", most=MOST)
        require_count(offset, "offset", least=0, most=MOST)
        typed = os.fspath(path).strip().encode(errors="replace").decode()
        typed = _LINE_NUMBER.sub("", typed)
        if re.split(r"[/\\]", typed)[-1] in ("", ".", ".."):
            raise InvalidInputError(f"{typed[:200]!r} names no file")
        here = None if folder is None else os.fspath(folder)
        with self._read(as_of, known_at) as reader:
            return blame(reader, typed, here, named(wing=self._wing(wing)), limit, offset)
