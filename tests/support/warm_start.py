"""Starts commands and `python -P -c` by forking an interpreter that has done their imports.

Imports are most of what a short process costs. The result is still a real child process, with
its own streams, folder, variables, locks and exit status, so `subprocess` and asyncio need not
know. Whatever depends on how Python itself starts gets a new interpreter: see `_can_fork`.
"""

import atexit
import ctypes
import gc
import inspect
import os
import pickle
import pkgutil
import runpy
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest import mock

PACKAGES = ("eventlog", "projections", "query", "ingest", "mnemolog", "cli")
# Those that the product imports at first use. Not the model's: they read variables on import.
LIBRARIES = (
    "duckdb",
    "filelock",
    "hnswlib",
    "pyarrow.compute",
    "pyarrow.dataset",
    "pyarrow.parquet",
)
READ_AT_START = ("PYTHON", "LANG", "LC_", "LOCPATH", "LD_")
LARGEST_REQUEST = 200_000
PR_SET_CHILD_SUBREAPER = 36

_start_cold = subprocess.Popen._execute_child


@contextmanager
def warm_starts():
    if sys.platform != "linux":  # elsewhere a process cannot adopt another's child
        yield
        return
    template = _Template()

    def start(*values):
        asked = inspect.signature(_start_cold).bind(*values).arguments
        if not _can_fork(asked, template.variables):
            return _start_cold(*values)
        child = asked["self"]
        child.pid, child._child_created = template.fork(asked), True
        ends = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        return child._close_pipe_fds(*(asked[end] for end in ends))

    try:
        with mock.patch.object(subprocess.Popen, "_execute_child", start):
            yield
    finally:
        template.stop()


def _can_fork(asked, variables):
    match asked["args"]:
        case [sys.executable, "-P", "-m", "mnemolog", *words]:
            is_known = "hook" not in words  # a hook's point is to start on its own
        case [sys.executable, "-P", "-c", str(program), *_]:
            is_known = "sys.modules" not in program  # or it asks what has been imported
        case _:
            return False
    is_plain = not (asked["preexec_fn"] or asked["pass_fds"])
    is_small = len(repr(asked["args"])) < LARGEST_REQUEST / 10
    starts_alike = _read_at_start(_variables(asked)) == _read_at_start(variables)
    return is_known and is_plain and is_small and starts_alike


def _variables(asked):
    return dict(os.environ if asked["env"] is None else asked["env"])


def _read_at_start(variables):
    return {name: value for name, value in variables.items() if name.startswith(READ_AT_START)}


class _Template:
    """The interpreter that is forked. It starts when first needed."""

    def __init__(self):
        self.variables = dict(os.environ)
        self._process = None
        self._lock = threading.Lock()

    def fork(self, asked):
        umask = Path("/proc/self/status").read_text().partition("Umask:")[2].split()[0]
        request = {
            "argv": [os.fsdecode(word) for word in asked["args"]],
            "variables": _variables(asked),
            "folder": os.path.abspath(asked["cwd"] or "."),
            "umask": int(umask, 8),
            "new_session": asked["start_new_session"] or asked["process_group"] == 0,
        }
        given = (asked["p2cread"], asked["c2pwrite"], asked["errwrite"])
        streams = [number if end == -1 else end for number, end in enumerate(given)]
        with self._lock:
            if self._process is None:
                self._start()
            # The fork is orphaned at once, and so becomes this process's child.
            _adopt_orphans(True)
            try:
                socket.send_fds(self._channel, [pickle.dumps(request)], streams)
                pid = self._channel.recv(100)
            finally:
                _adopt_orphans(False)
        assert pid, f"python {__file__} has exited: does every module import?"
        return int(pid)

    def _start(self):
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", __file__]
            self._process = subprocess.Popen(command, stdin=theirs, env=self.variables)

    def stop(self):
        if self._process:
            self._channel.close()
            self._process.wait()


def _adopt_orphans(wanted):
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0) == 0


def import_everything():
    for name in LIBRARIES:
        import_module(name)
    for package in PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if not module.name.endswith(".__main__"):
                import_module(module.name)
    program = import_module("cli.program").build_program()
    for verb in program.list_commands(None):
        program.get_command(None, verb)
    gc.freeze()


def _serve():
    """Returns only in a fork, with what it was asked to run."""
    with socket.socket(fileno=os.dup(0)) as channel:
        while True:
            request, streams, *_ = socket.recv_fds(channel, LARGEST_REQUEST, 3)
            if not request:
                os._exit(0)
            reading, writing = os.pipe()
            if not (parent := os.fork()):
                if pid := os.fork():
                    os.write(writing, b"%d" % pid)
                    os._exit(0)
                for number, stream in enumerate(streams):
                    os.dup2(stream, number)
            for descriptor in (*streams, writing):
                os.close(descriptor)
            if not parent:
                os.close(reading)
                return pickle.loads(request)
            os.waitpid(parent, 0)
            channel.send(os.read(reading, 100))
            os.close(reading)


def _run(argv, variables, folder, umask, new_session):
    if new_session:
        os.setsid()
    os.chdir(folder)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    for number, (name, mode) in enumerate({"stdin": "r", "stdout": "w", "stderr": "w"}.items()):
        old, buffering = getattr(sys, name), 1 if name == "stderr" else -1
        new = open(number, mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    _, _, flag, program, *words = sys.orig_argv = argv
    sys.argv = [flag, *words]
    if flag == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


def _exit(status):
    """As Python does, but without taking every module apart, which would copy all their pages."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    import_everything()
    try:
        _run(**_serve())
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        _exit(stop.code)
