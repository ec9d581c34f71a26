"""How to add an optional package to this very installation."""

import re
import shlex
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl


def install_command(*packages: str) -> str:
    """One that outlasts an upgrade, at which `uv tool` removes all that its receipt lacks."""
    with suppress(OSError, ValueError, LookupError):
        return _for_shell([*_uv_tool_install(), *(w for p in packages for w in ("--with", p))])
    return pip_command(*packages)


def pip_command(*packages: str) -> str:
    """pipx and uv make environments that have no pip."""
    if Path(sys.prefix, "pipx_metadata.json").exists():
        command = ["pipx", "inject", Path(sys.prefix).name]
    elif find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install"]
    else:
        command = ["uv", "pip", "install", "--python", sys.executable]
    return _for_shell([*command, *packages])


def _uv_tool_install() -> list[str]:
    """The command that made this installation. uv has none that adds to one."""
    receipt = Path(sys.prefix, "uv-receipt.toml").read_text("utf-8")
    import tomllib

    tool = tomllib.loads(receipt)["tool"]
    own, *others = tool["requirements"]
    command = ["uv", "tool", "install", *["--editable"] * ("editable" in own), _requirement(own)]
    if "python" in tool:
        command += ["--python", tool["python"]]
    for other in others:
        command += ["--with-editable" if "editable" in other else "--with", _requirement(other)]
    return command


def _requirement(entry: dict[str, Any]) -> str:
    """From uv's table back to pip's notation."""
    text: str = entry["name"] + (f"[{','.join(entry['extras'])}]" if entry.get("extras") else "")
    url, inside = entry.get("url"), entry.get("subdirectory")
    if path := entry.get("path") or entry.get("directory") or entry.get("editable"):
        url = Path(path).as_uri()
    elif "git" in entry:
        repository, _, query = entry["git"].partition("#")[0].partition("?")
        asked = dict(parse_qsl(query))
        revision = asked.get("rev") or asked.get("tag") or asked.get("branch")
        url = f"git+{repository}@{revision}" if revision else f"git+{repository}"
        inside = asked.get("subdirectory")
    text += f" @ {url}" if url else entry.get("specifier", "")
    text += f"#subdirectory={inside}" if inside else ""
    return f"{text} ; {entry['marker']}" if "marker" in entry else text


def _for_shell(words: list[str]) -> str:
    if sys.platform == "win32":  # whose shells take no single quotes, and read > as a redirection
        return " ".join(w if re.fullmatch(r"[\w:.\\-]+", w) else f'"{w}"' for w in words)
    return shlex.join(words)
