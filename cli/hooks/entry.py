"""Runs one hook. Whatever happens, the host gets one JSON object and exit status 0, in time."""

import json
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from cli.hooks.call import HOST_EVENTS, Call, tagged
from cli.hooks.pause_tracker import switching, track_pauses
from cli.hooks.queue import is_pick_up_due, is_work_due, start_worker
from cli.hooks.refreshes import ask_if_moved
from cli.hooks.repeated_dates import note_session
from cli.hooks.switches import Switches, read_switches
from cli.hooks.wake_cache import stale_projects
from cli.main import STORE_FLAGS
from eventlog.hook_folder import HookFolder, records_in
from mnemolog import MnemologError
from mnemolog.location import store_path

_OPTIONS = dict.fromkeys(STORE_FLAGS, "store") | {"--hook": "event", "--harness": "harness"}
# Each event's module, imported only when it runs. All other events save, as `stop` does.
_HANDLERS = {"session-start": "session_start", "prompt": "prompt", "post-edit": "post_edit"}
# A projection that is being rebuilt can keep a read waiting for minutes.
DEADLINE_SECONDS = 5.0
_TELL = "A warning from mnemolog, the user's memory store. Tell the user now that"
_STATE_FILES = "state files"


def run_hook(argv: Sequence[str]) -> int:
    arguments = _parse_arguments(argv)
    run = _HookRun(arguments)
    # A thread, since signals cannot interrupt a native library and Windows has no alarm.
    thread = threading.Thread(target=run.attempt, daemon=True)
    thread.start()
    with suppress(KeyboardInterrupt):
        thread.join(DEADLINE_SECONDS)
    if thread.is_alive():
        run.abandon()
    _answer(run.reply)
    return 0


def _parse_arguments(argv: Sequence[str]) -> dict[str, str]:
    """`event`, `store` and `harness`, where given, and `problem` for what is left over."""
    # By hand: typer would take longer to import than a whole hook takes, and exits on a mistake.
    found: dict[str, str] = {}
    words = iter(argv)
    for word in words:
        flag, joined, value = word.partition("=")
        if flag in _OPTIONS:
            found[_OPTIONS[flag]] = value if joined else next(words, "")
        elif word in HOST_EVENTS and "event" not in found:
            found["event"] = word
        elif word not in ("run", "--json"):
            found.setdefault("problem", f"unknown argument {word[:100]!r}")
    if found.get("event") not in HOST_EVENTS:
        given = found.pop("event", None)
        cause = found.get("problem") or (f"unknown event {given[:100]!r}" if given else "no event")
        found["problem"] = f"{cause}; the events are {', '.join(HOST_EVENTS)}"
    return found


class _HookRun:
    def __init__(self, arguments: dict[str, str]) -> None:
        self.reply: dict[str, object] = {}
        self._arguments = arguments
        self._event = arguments.get("event", "hook")
        self._hooks: HookFolder | None = None
        self._waiting_for = "its input"
        self._warning = ""

    def attempt(self) -> None:
        try:
            self._hooks = HookFolder(store_path(self._arguments.get("store")))
            if obstacle := self._hooks.obstacle():
                _complain(obstacle)
                self._hooks = self._hooks.aside()
            self._handle(self._hooks)
        except (MnemologError, OSError) as error:
            self._fail(str(error))
        except BaseException as error:  # noqa: BLE001  # not even a native panic may reach the host
            self._fail(f"{type(error).__name__}: {error}")
        self._wake_worker()

    def abandon(self) -> NoReturn:
        self._fail(f"gave up after waiting {DEADLINE_SECONDS:g} seconds for {self._waiting_for}")
        self._wake_worker(to_catch_up=True)
        _answer(self.reply)
        os._exit(0)

    def _handle(self, hooks: HookFolder) -> None:
        if problem := self._arguments.get("problem"):
            self._fail(problem)
        if "event" not in self._arguments:
            return
        call = Call(self._event, self._arguments.get("harness"), _read_input())
        self._waiting_for = "the store"
        handler = import_module(f"cli.hooks.{_HANDLERS.get(self._event, 'stop')}")
        if self._event != "session-start":
            self.reply = call.reply(handler.handle(hooks, call, self._switches(hooks, call)))
            return
        context, switches = "", self._switches(hooks, call)
        try:
            context = handler.handle(HookFolder(hooks.store), call, switches)
        except MnemologError as error:
            self._fail_to_save(str(error))
        if warning := self._warning or HookFolder(hooks.store).warning():
            call.message = f"mnemolog: {warning}"
            context = f"{tagged(f'{_TELL} {warning}')}\n{context}".strip()
        self.reply = call.reply(context)
        ask_if_moved(hooks, call, switches)

    def _switches(self, hooks: HookFolder, call: Call) -> Switches:
        switches = Switches()
        try:
            with switching(hooks, DEADLINE_SECONDS / 2):
                switches = read_switches(hooks)
                if switches.off_for or not hooks.is_aside:
                    track_pauses(hooks, switches, call)
            note_session(hooks, call)
        except (ValueError, OSError, MnemologError) as error:
            # The request is kept; the worker stores nothing until the file is mended.
            self._fail_to_save(str(error))
        else:
            hooks.clear_failure(_STATE_FILES)
        return switches

    def _fail_to_save(self, reason: str) -> None:
        self._warning = f"conversations are not being saved, but wait: {reason}"
        self._fail(reason, subject=_STATE_FILES)

    def _wake_worker(self, *, to_catch_up: bool = False) -> None:
        """Any hook does, so that the requests of a worker that was killed do not wait long."""
        if hooks := self._hooks:
            try:
                is_due = is_work_due(hooks) or bool(to_catch_up and stale_projects(hooks))
                if self._event == "session-start":  # which also takes up what could not be saved
                    is_due = is_due or any(records_in(h.queue) for h in (hooks, hooks.aside()))
                    is_due = is_due or is_pick_up_due(hooks, after=0)
                if is_due:
                    start_worker(hooks)
            except OSError as error:
                self._fail(f"cannot start the worker: {error}")

    def _fail(self, reason: str, *, subject: str = "") -> None:
        _complain(reason)
        if self._hooks:
            with suppress(OSError):  # stderr is all there is when the store cannot be written
                self._hooks.note_failure(self._event, reason, subject=subject)


def _complain(reason: str) -> None:
    with suppress(OSError, ValueError):
        print(f"mnemolog hook: {reason!a}", file=sys.stderr, flush=True)


def _read_input() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    return sys.stdin.buffer.read()


def _answer(reply: dict[str, object]) -> None:
    content = json.dumps(reply).encode() + b"\n"
    with suppress(OSError):  # the host has stopped listening
        while content:
            content = content[os.write(1, content) :]
