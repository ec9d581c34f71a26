"""The worker's embedding, in a thread so that a new request never waits for it."""

import threading
import time

from mnemolog import Memory, MnemologError, ModelUnavailableError
from mnemolog.hook_state import HookFolder

# A long backlog is worked off a little with each save, rather than by an hour's hidden load.
SECONDS_PER_SAVE = 60.0
_SUBJECT = "embedding"


class _OutOfTimeError(Exception):
    pass


class BackgroundEmbedding:
    def __init__(self, hooks: HookFolder, memory: Memory) -> None:
        self._hooks = hooks
        self._memory = memory
        self._thread: threading.Thread | None = None
        self._is_wanted = False
        self._deadline = 0.0

    def request(self) -> None:
        self._is_wanted = True
        self._deadline = time.monotonic() + SECONDS_PER_SAVE

    def advance(self) -> bool:
        """Starts a pass if one is wanted. Returns whether one is running."""
        if self._thread and self._thread.is_alive():
            return True
        if not self._is_wanted:
            return False
        self._is_wanted = False
        self._thread = threading.Thread(target=self._embed, daemon=True)
        self._thread.start()
        return True

    def _embed(self) -> None:
        try:
            self._memory.embed(download=False, progress=self._watch_time)
        except (_OutOfTimeError, ModelUnavailableError):
            pass  # `status` counts what waits, and says why there is no model
        except MnemologError as error:
            self._hooks.note_failure("worker", f"cannot embed: {error}", subject=_SUBJECT)
        else:
            self._hooks.clear_failure(_SUBJECT)

    def _watch_time(self, stage: str, done: int, total: int | None) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTimeError
