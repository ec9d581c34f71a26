"""The command and the files in a tool's arguments, by the names that assistants give them."""

import posixpath
import re
import shlex
from urllib.parse import unquote

from eventlog.details import Details
from ingest.sources.values import as_dict, as_list, as_text, first_of

_SHELL_TOOL = re.compile(r"bash|shell|exec|terminal|command|cmd", re.IGNORECASE)
_EDITING_TOOL = re.compile(
    r"^(?:create|delete)$|(?<!cr)edit|write|replace|(?<!dis)patch|insert|apply_?diff|(?:create|delete|move|rename|save)_?(?:new_)?file",
    re.IGNORECASE,
)
_PATH_KEYS = (
    *("file_path", "filePath", "filepath", "path", "absolute_path", "notebook_path", "dir_path"),
    *("target_file", "targetFile", "relative_workspace_path", "relativeWorkspacePath"),
    *("absolutePath", "file_paths", "filePaths", "paths"),
)
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)
_SCRIPT_FLAG = re.compile(r"-[a-z]*c|-Command|/c")
_SHELL = re.compile(r"(?:^|[/\\])(?:(?:ba|z|da|fi|pw)?sh|powershell|cmd)(?:\.exe)?$")
_ROOTED = re.compile(r"[/~]|[A-Za-z][\w+.-]*:/")


def call_details(tool: str, arguments: object, cwd: str) -> Details:
    given = as_dict(arguments)
    is_shell = _SHELL_TOOL.search(tool)
    command = command_line(first_of(given, "command", "cmd")) if is_shell else ""
    if is_shell and (folder := as_text(first_of(given, "workdir", "cwd", "dir_path", "directory"))):
        cwd = full_path(folder, cwd)
    values = [] if command else [given[key] for key in _PATH_KEYS if key in given]
    named = [as_text(path) for value in values for path in as_list(value) or [value]]
    edits = _EDITING_TOOL.search(tool.rpartition("__")[2]) and given.get("command") != "view"
    patch = command or as_text(first_of(given, "input", "patch", "patchText") or arguments)
    patched = _PATCHED.findall(patch) if (edits or command) and "*** Begin Patch" in patch else []
    return Details(
        cwd=cwd or None,
        tool=tool or None,
        command=command or None,
        paths=_full_paths(named + patched, cwd),
        edited=_full_paths(named + patched if edits else patched, cwd),
    )


def command_line(command: object) -> str:
    """As a person would type it, without the shell that a list of words may start with."""
    words = [word for word in as_list(command) if isinstance(word, str)]
    if len(words) >= 3 and _SHELL.search(words[0]) and _SCRIPT_FLAG.fullmatch(words[-2]):
        return words[-1]
    return words[0] if len(words) == 1 else shlex.join(words) or as_text(command)


def full_path(path: str, cwd: str) -> str:
    """With forward slashes. It may be another machine's, so the disk is not asked."""
    if path.startswith("file://"):
        path = re.sub("^/(?=[A-Za-z]:)", "", unquote(path.removeprefix("file://")))
    path = path.replace("\\", "/")
    if cwd and not _ROOTED.match(path):
        path = posixpath.join(cwd.replace("\\", "/"), path)
    return path if "://" in path else posixpath.normpath(path)


def _full_paths(paths: list[str], cwd: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(full_path(path, cwd) for path in paths if path.strip()))
