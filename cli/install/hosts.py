"""Where each host keeps its settings, and what it calls the hooks."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from cli.hooks.call import HOST_EVENTS

HOSTS = ("claude-code", "codex", "gemini", "cursor", "claude-desktop")
TIMEOUT_SECONDS = 10  # twice a hook's own deadline
SESSION_END_SECONDS = 3  # it only queues, and a host that is quitting grants little


class Hook(NamedTuple):
    event: str
    host_event: str
    matcher: str | None
    timeout: int


class Host(NamedTuple):
    name: str
    servers: Path  # the file that lists MCP servers
    hooks_file: Path | None = None
    hooks: tuple[Hook, ...] = ()
    next_step: str = "restart it"

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(filter(None, (self.servers, self.hooks_file))))


def host_named(name: str) -> Host:
    home = Path.home()
    match name:
        case "claude-code":
            moved = _variable("CLAUDE_CONFIG_DIR")
            settings = (moved or home / ".claude") / "settings.json"
            hooks = _hooks("Write|Edit|MultiEdit")
            return Host(name, (moved or home) / ".claude.json", settings, hooks)
        case "codex":
            folder = _variable("CODEX_HOME") or home / ".codex"
            hooks = _hooks("apply_patch|Write|Edit")
            trust = "restart it and approve the hooks with /hooks; until then it skips them"
            return Host(name, folder / "config.toml", folder / "hooks.json", hooks, trust)
        case "gemini":
            settings = (_variable("GEMINI_CLI_HOME") or home) / ".gemini" / "settings.json"
            return Host(name, settings, settings, _hooks("write_file|replace", gemini=True))
        case "cursor":
            return Host(name, home / ".cursor" / "mcp.json")
    return Host(name, _applications_folder(home) / "Claude" / "claude_desktop_config.json")


def _hooks(editing_tools: str, *, gemini: bool = False) -> tuple[Hook, ...]:
    unit = 1000 if gemini else 1  # Gemini CLI counts milliseconds
    return tuple(
        Hook(
            event,
            names[gemini],
            editing_tools if event == "post-edit" else None,
            unit * (SESSION_END_SECONDS if event == "session-end" else TIMEOUT_SECONDS),
        )
        for event, names in HOST_EVENTS.items()
    )


def _applications_folder(home: Path) -> Path:
    if sys.platform == "darwin":
        return home / "Library" / "Application Support"
    if sys.platform == "win32":
        return _variable("APPDATA") or home / "AppData" / "Roaming"
    return _variable("XDG_CONFIG_HOME") or home / ".config"


def _variable(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
