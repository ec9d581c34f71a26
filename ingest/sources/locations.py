"""Where assistants keep their histories by default, on Linux, macOS and Windows."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# In a project's folder, where git usually ignores them.
PROJECT_HISTORIES = {"Aider": ".aider.chat.history.md", "SpecStory": ".specstory/history"}
_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_EXTENSIONS = {
    "Cline": "saoudrizwan.claude-dev",
    "Roo Code": "rooveterinaryinc.roo-cline",
    "Kilo Code": "kilocode.kilo-code",
}


class Location(NamedTuple):
    tool: str
    root: Path
    patterns: tuple[str, ...]  # of the files and folders below it to give to `mine`

    def paths(self) -> list[Path]:
        """Those that exist and can be seen."""
        found = (glob.glob(p, root_dir=self.root, include_hidden=True) for p in self.patterns)
        return sorted(self.root / name for names in found for name in names)


def locations(project: Path | None = None) -> Iterator[Location]:
    """Whether they exist or not. A tool may have several."""
    from platformdirs import user_config_path

    yield Location("Claude Code", _folder("CLAUDE_CONFIG_DIR", ".claude"), ("projects",))
    yield Location("Codex", _folder("CODEX_HOME", ".codex"), ("sessions", "archived_sessions"))
    yield Location("Gemini CLI", _folder("GEMINI_CLI_HOME", "") / ".gemini", ("tmp/*/chats",))
    data = _folder("XDG_DATA_HOME", ".local/share")  # on every system
    folders = ("storage/session", "project/*/storage/session/info")
    yield Location("opencode", data / "opencode", ("opencode*.db", *folders))
    yield Location("Kilo Code", data / "kilo", ("kilo*.db", "storage/session"))
    yield Location("Kilo Code", _folder("", ".kilocode/cli/global"), ("tasks",))
    settings = user_config_path(roaming=True)
    editors = [settings / editor / "User" for editor in _EDITORS]
    editors.append(_folder("", ".vscode-server/data/User"))
    yield Location("Cursor", settings / "Cursor" / "User", ("globalStorage/state.vscdb",))
    yield Location("Cursor", _folder("", ".cursor"), ("projects/*/agent-transcripts",))
    for editor in editors:
        chats = ("chatSessions", "GitHub.copilot-chat/transcripts")
        patterns = [f"workspaceStorage/*/{name}" for name in chats]
        yield Location("Copilot Chat", editor, (*patterns, "globalStorage/emptyWindowChatSessions"))
        for tool, extension in _EXTENSIONS.items():
            yield Location(tool, editor / "globalStorage" / extension, ("tasks",))
    events = ("session-state/*/events.jsonl", "session-state/*.jsonl")
    yield Location("Copilot CLI", _folder("COPILOT_HOME", ".copilot"), events)
    yield Location("Cline", _folder("CLINE_DIR", ".cline") / "data", ("sessions", "tasks"))
    yield Location("Pi", _folder("PI_CODING_AGENT_DIR", ".pi/agent"), ("sessions",))
    yield Location("Continue", _folder("CONTINUE_GLOBAL_DIR", ".continue"), ("sessions",))
    aider = _folder("AIDER_CHAT_HISTORY_FILE", PROJECT_HISTORIES["Aider"])
    yield Location("Aider", aider.parent, (glob.escape(aider.name),))
    for tool, name in PROJECT_HISTORIES.items() if project else ():
        if project and project / name != aider:
            yield Location(tool, project, (name,))


def _folder(variable: str, below_home: str) -> Path:
    named = os.environ.get(variable) or Path("~", below_home)
    return Path(os.path.abspath(os.path.expanduser(named)))
