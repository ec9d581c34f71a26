"""What `doctor` finds out about the hosts, and about the worker that saves for them."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from cli.hooks.histories import HOOKED_TOOLS
from cli.hooks.pause_tracker import kept_out
from cli.hooks.queue import take_lock
from cli.hooks.sessions import Turn
from cli.hooks.switches import read_switches
from cli.install import entries, variables
from cli.install.checks import Check, State
from cli.install.hosts import HOSTS, Host, host_named
from cli.install.installer import Wiring
from cli.install.trust import obstacles
from eventlog.hook_folder import HookFolder, records_in
from ingest.sources.locations import locations
from mnemolog import Memory, MnemologError
from query.browse.census import NO_MODEL

START_SECONDS = 20
UNFINISHED_WORKERS = 3  # one or two may have met a shutdown
TRANSCRIPTS_TRIED = 5


def check_hosts(memory: Memory) -> Iterator[Check]:
    yield from _check_worker(HookFolder(memory.path))
    yield from _check_pick_up(HookFolder(memory.path))
    for name in HOSTS:
        try:
            yield from _check_host(Wiring(host_named(name)), memory)
        except MnemologError as error:
            cause = str(error).replace(" was left alone, since ", " cannot be checked, since ")
            yield Check(name, "warning", cause, "mend that file")


def _check_worker(hooks: HookFolder) -> Iterator[Check]:
    """One that crashes, is killed or cannot even start leaves no failure of its own."""
    with suppress(OSError):
        starts = hooks.starts.stat().st_size
        if starts >= UNFINISHED_WORKERS and (lock := take_lock(hooks)) is not None:
            os.close(lock)
            by_hand = shlex.join([sys.executable, "-P", "-m", "cli.hooks.worker", str(hooks.store)])
            detail = f"the last {starts:,} workers stopped before they had finished"
            yield Check("worker", "broken", detail, f"run one to see why: {by_hand}")


def _check_pick_up(hooks: HookFolder) -> Iterator[Check]:
    places = (place for place in locations(Path.cwd()) if place.tool not in HOOKED_TOOLS)
    if tools := ", ".join(dict.fromkeys(place.tool for place in places if place.paths())):
        with suppress(ValueError, OSError):  # the store's own checks say why
            if read_switches(hooks).pick_up:
                yield Check("pick-up", "ok", tools)
            else:
                yield Check("pick-up", "off", f"new chats are not saved: {tools}", "mnemolog init")


def _check_host(wiring: Wiring, memory: Memory) -> Iterator[Check]:
    host = wiring.host
    yield (setup := _check_entries(wiring))
    if setup.state == "off":
        return
    if wiring.settings and wiring.settings.data.get("disableAllHooks") is True:
        yield Check(host.name, "warning", "disableAllHooks is set", f"edit {wiring.settings.path}")
    if setup.state == "broken":
        return
    other, unsaved = wiring.other_store(memory.path), None
    if other:
        again = f"mnemolog doctor --store {shlex.quote(other)}"
        yield Check(host.name, "warning", f"uses another store, {other}", again)
    else:
        with suppress(MnemologError, OSError, ValueError):  # the store's own checks say why
            unsaved = _check_saving(host, memory)
            yield from _check_model(host, entries.server_entry(wiring.servers), memory)
    for part, detail, fix in obstacles(host, wiring.files, os.getcwd()):
        state: State = "broken" if unsaved and part == "hooks" else "warning"
        yield Check(f"{host.name} {part}", state, detail, fix)
    yield from filter(None, [unsaved])


def _check_entries(wiring: Wiring) -> Check:
    name, commands, hooks = wiring.host.name, wiring.commands(), wiring.hooks()
    fix = f"mnemolog install {name}"
    if wiring.has_claude_plugin:
        if commands:
            detail = "set up both by the plugin and by `install`, so hooks run twice"
            return Check(name, "warning", detail, f"mnemolog uninstall {name}")
        if not shutil.which("mnemolog"):
            detail = "the plugin is enabled, but the command mnemolog is not on the PATH"
            return Check(name, "broken", detail, f"add it, or use `{fix}` instead")
        return Check(name, "ok", "set up by the plugin")
    if not commands:
        return Check(name, "off", "not set up", fix)
    faults = [f"no {event} hook" for event, found in hooks.items() if not found]
    faults += [f"the {event} hook is there twice" for event, found in hooks.items() if found[1:]]
    faults += ["no MCP server"] * (entries.find_server(wiring.servers) is None)
    faults += ["no plugin"] * bool(wiring.plugin and not wiring.plugin.launcher)
    faults += dict.fromkeys(filter(None, (_fault_of(words[0]) for words in commands)))
    if len(stores := wiring.stores()) > 1:
        faults.append(f"its entries use different stores: {', '.join(stores)}")
    if faults:
        return Check(name, "broken", "; ".join(faults), fix)
    if wiring.plugin and wiring.plugin.is_changed:
        return Check(name, "warning", "its plugin is not this version's", fix)
    saving = " and plugin" if wiring.plugin else f" and {len(hooks)} hooks" * bool(hooks)
    return Check(name, "ok", f"MCP server{saving}")


def _check_model(host: Host, entry: Mapping[str, Any] | None, memory: Memory) -> Iterator[Check]:
    theirs = variables.seen_by_server(host, entry) if entry else dict(os.environ)
    names = (*variables.FOLDERS, variables.MODEL, variables.KEY)
    differing = [name for name in names if theirs.get(name) != os.environ.get(name)]
    subject, fix = f"{host.name} server", f"mnemolog install {host.name}"
    if variables.KEY in differing and variables.KEY not in theirs and memory.settings.endpoint:
        detail = f"it does not get {variables.KEY}, so its endpoint may refuse it"
        yield Check(subject, "warning", detail, f"{fix}, or add the key to its `env`")
    elif differing and (model := memory.status().model):
        # Hosts go by their own environment, so only a process with that one can tell.
        with suppress(subprocess.TimeoutExpired):
            done = _run(sys.executable, "status", "--json", "--store", str(memory.path), env=theirs)
            if NO_MODEL.encode() in done.stdout:
                cause = f"{' and '.join(differing)} {'are' if differing[1:] else 'is'} not as here"
                detail = f"it lacks {model} and searches by keyword only, since {cause}"
                yield Check(subject, "warning", detail, f"{fix}, or edit its `env`")


def _check_saving(host: Host, memory: Memory) -> Check | None:
    """Tries the latest transcripts, since a host also writes to them when nobody talks."""
    hooks, installed = HookFolder(memory.path), host.hooks_file or host.plugin
    is_expected = not (records_in(hooks.queue) or Turn(hooks, host.name).is_under_way())
    if not (installed and is_expected):
        return None
    since = installed.stat().st_mtime
    last = hooks.status()["last_saved_at"]
    saved_at = datetime.fromisoformat(last).timestamp() if last else None
    pauses = kept_out(hooks)
    for changed, path in _latest_transcripts(host, min(since, saved_at or since)):
        # A database also has the sessions from before the hooks.
        before = [(0, int(since * 1e6))] * (path.suffix == ".db")
        report = memory.mine(path, mode="convos", dry_run=True, pauses=pauses, leave_out=before)
        # A host may give an old conversation a title at any time.
        if report.added > (changed < (saved_at or 0)):
            detail = f"it has talked since the last save: {path} is not all stored"
            fix = shlex.join(["mnemolog", "mine", str(path)])
            if pauses or before:
                fix += "  # also stores what the hooks were not to save"
            return Check(f"{host.name} saving", "warning", detail, fix)
    return None


def _latest_transcripts(host: Host, since: float) -> list[tuple[float, Path]]:
    found = []
    for path in (path for at in locations() if at.tool == host.title for path in at.paths()):
        for file in [path] if path.suffix == ".db" else path.rglob("*.jsonl"):
            parts = [part for part in (str(file), f"{file}-wal") if os.path.exists(part)]
            found.append((max(map(os.path.getmtime, parts), default=0), file))
    return sorted((each for each in found if each[0] >= since), reverse=True)[:TRANSCRIPTS_TRIED]


@cache
def _fault_of(program: str) -> str | None:
    """Why this interpreter or command cannot run mnemolog, if it cannot."""
    if not program or program == os.path.abspath(sys.executable):
        return None
    if not shutil.which(program):
        return f"{program} is missing"
    if not Path(program).name.startswith("python"):
        return None  # the user's own launcher, which is not ours to run
    try:
        return f"{program} cannot run mnemolog" if _run(program, "--version").returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{program} does not start: {error}"


def _run(
    python: str, *words: str, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [python, "-P", "-m", "mnemolog", *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=START_SECONDS,
        env=env,
    )
