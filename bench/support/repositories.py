"""Public repositories, and the coding sessions that Entire (entireio/cli) keeps in some of them."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from mnemolog import Memory


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.check_output(command, encoding="utf-8", errors="replace")


class Checkpoint(NamedTuple):
    """One session, as far as it had come when a commit was made."""

    id: str  # as in the commit's trailer
    session: str
    blob: str
    size: int


def checkpoints_in(clone: Path) -> list[Checkpoint]:
    branches = git(clone, "for-each-ref", "--format=%(refname)", "refs/**/entire/checkpoints/v1")
    if not branches:
        raise FileNotFoundError(f"{clone} has no branch entire/checkpoints/v1")
    branch, found = branches.split()[0], []
    for line in git(clone, "ls-tree", "-r", "-l", branch).splitlines():
        _, _, blob, size, path = line.split(maxsplit=4)
        if path.endswith("/full.jsonl") and size.isdigit():  # a partial clone lacks large ones
            folder = path.rpartition("/")[0]
            about = json.loads(git(clone, "show", f"{branch}:{folder}/metadata.json"))
            id = "".join(folder.split("/")[:2])
            found.append(Checkpoint(id, session_id(about["session_id"]), blob, int(size)))
    return found


def session_id(name: str) -> str:
    """Entire's early versions put a date before the host's UUID."""
    return name[-36:]


def mine_sessions(memory: Memory, clone: Path, work: Path) -> dict[str, set[str]]:
    """Mines the longest copy of each into the clone's wing. Gives the sessions by checkpoint."""
    checkpoints, folder = checkpoints_in(clone), work / "sessions" / clone.name
    folder.mkdir(parents=True, exist_ok=True)
    longest = {each.session: each for each in sorted(checkpoints, key=lambda each: each.size)}
    for checkpoint in longest.values():
        if not (copy := folder / f"{checkpoint.blob}.jsonl").exists():
            copy.write_text(git(clone, "cat-file", "blob", checkpoint.blob), "utf-8")
    memory.mine(folder, wing=clone.name, mode="convos", embed=False)
    sessions = defaultdict(set)
    for checkpoint in checkpoints:
        sessions[checkpoint.id].add(checkpoint.session)
    return sessions
