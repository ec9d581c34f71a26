"""Child processes that give a large mine more cores. None of them writes to the log.

Not multiprocessing: forking is unsafe beside threads, and spawning runs the caller's script again.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Queue
from typing import IO, Any

# The caller may have found these packages, or a source plugin, by a path that only it has.
_PROGRAM = "import sys; sys.path += sys.argv[1:]; from ingest.mining.helpers import main; main()"
SLICES_HELD, SLICE_BYTES = 32, 2**20


class HelperGoneError(OSError):
    pass


def spare_cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return (usable or 1) - 1


class Helper:
    def __init__(self, work: Callable[..., None], *arguments: object) -> None:
        """Runs `work(requests, reply, *arguments)`. The last request in that queue is None."""
        # In its own group Ctrl-C does not reach it. It ends when its input does.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(os.fspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        if sys.platform == "linux" and self._child.stdout:
            import fcntl

            with suppress(OSError):  # or each 64 kB of a reply waits for the helper to get a core
                fcntl.fcntl(self._child.stdout, fcntl.F_SETPIPE_SZ, SLICE_BYTES)
        self.ask((work, arguments))

    def ask(self, request: object) -> None:
        assert self._child.stdin
        with suppress(OSError):  # `reply` will tell
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()

    def reply(self) -> Any:
        assert self._child.stdout
        try:
            return pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = self._child.wait()
            raise HelperGoneError(f"the process that read it ended with status {status}") from None

    def finish(self) -> list[Any]:
        """Waits for its end, and returns the replies that are left."""
        assert self._child.stdin
        replies = []
        with suppress(OSError):
            self._child.stdin.close()
        with self._child, suppress(HelperGoneError):
            while True:
                replies.append(self.reply())
        return replies

    def kill(self) -> None:
        self._child.kill()
        with suppress(OSError):
            self._child.communicate()


def main() -> None:
    """Threads tend both pipes, so that the work goes on while the parent is busy."""
    gc.set_threshold(50_000)
    if sys.platform != "win32":
        os.nice(3)  # a miner that fell behind would finish alone, beside idle cores
    sys.setswitchinterval(0.0005)  # or the parent would wait 5 ms for each step of those threads
    incoming, outgoing = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # a plugin may print
    work, arguments = pickle.load(incoming)
    requests, replies = Queue[Any](), Queue[bytes](SLICES_HELD)
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    threading.Thread(target=_answer, args=(outgoing, replies), daemon=True).start()

    def reply(value: object) -> None:
        content = pickle.dumps(value)
        for start in range(0, len(content), SLICE_BYTES):
            replies.put(content[start : start + SLICE_BYTES])

    work(requests, reply, *arguments)
    replies.join()
    os._exit(0)


def _listen(stream: IO[bytes], requests: Queue[Any]) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(stream))
    requests.put(None)


def _answer(stream: IO[bytes], replies: Queue[bytes]) -> None:
    with suppress(OSError):
        while True:
            stream.write(replies.get())
            stream.flush()
            replies.task_done()
    os._exit(1)  # the parent has gone
