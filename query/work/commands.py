"""What a shell's command line does, and whether a run that passed settles one that failed."""

import re
from collections.abc import Sequence
from functools import lru_cache

Step = tuple[str, ...]  # a program and its arguments, without options

_LONGEST_COMMAND = 4_000
_HEREDOC = re.compile(r"<<-? *(['\"]?)(\w+)\b\1.*?^[ \t]*\2$", re.MULTILINE | re.DOTALL)
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|>&|&>|[^\s;&|()])+|&&|\|\||[;&|\n]""", re.S)
_REDIRECTION = re.compile(r"[\d&]?(?:>>?|<)(?P<target>.*)", re.DOTALL)
_LAUNCHER = re.compile(
    r"(?:(?:\w+=\S*|sudo|time|env|nice|timeout \S+|npx|(?:uv|poetry|pdm) run|bundle exec"
    r"|\S*python[\d.]* -m) )*(?:\S*/bin/)?"
)
_GIT_SETTINGS = re.compile(r"^git(?: -[Cc] \S+)+")
# These look or move about. "No match" is their answer, and not a failure.
_LOOKUP = re.compile(
    r"(?:cd|pushd|popd|set|export|source|\.|true|exit|sleep|echo|printf|pwd|ls|tree|find|fd|cat|head"
    r"|tail|tee|less|nl|wc|sort|grep|egrep|rg|ag|awk|sed(?! -i)|jq|diff|cmp|test|\[\[?|which|type"
    r"|command|file|stat|ps|pgrep|lsof|#\S*|if|then|else|fi|for|do|done"
    r"|git (?:status|log|diff|show|grep|blame|branch|rev-parse|ls-files|stash list"
    r"|config (?:--\S+ )*\S+$))"
    r"(?: |$)"
    r"|.* --(?:help|version|dry-run|collect-only|abort)\b"
)
_CHECKS = {  # by a program's or a task's name
    "test": re.compile(r"(?:\w*tests?|jest|rspec|mocha|phpunit)(?:[:-][\w:-]+)?"),
    "lint": re.compile(r"[\w-]*lint|clippy|credo|ruff|rubocop|flake8"),
    "build": re.compile(r"build|compile|tsc|tsgo"),
}
_OTHER_CHECKS = re.compile(r"spec|check|typecheck|make|mypy|cargo|(?:\./)?gradlew?|mvn")
_NO_CHECKS = ("git", "mkdir", "rm", "cp", "mv", "touch", "chmod")  # whatever they are given
_FOLDER = re.compile(r"(?:^|[;&(\n] *)cd +(\S+)")
_INLINE_SCRIPT = re.compile(r"\n|(?:sh|python[\d.]*|node|ruby|perl) -[ce] ")
_TASK_RUNNERS = ("make", "just", "mise", "task", "tox", "nox", "rake")
_NODE_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_NODE_TOOLS = ("jest", "vitest", "mocha", "tsc", "tsgo", "eslint")
_SET_APART = re.compile(r"integration|e2e")  # tests that the plain task leaves out


@lru_cache(maxsize=1024)
def steps_of(command: str) -> tuple[Step, ...]:
    """What a command line does: `cd app && uv run pytest -q 2>&1 | tail` is `pytest`."""
    commands: list[list[str]] = [[]]
    script = _HEREDOC.sub(lambda match: repr(match[0]), command[:_LONGEST_COMMAND])
    words = iter(_WORD.findall(script.replace("\\\n", " ")))
    for word in words:
        if word in ("&&", "||", ";", "&", "\n", "|"):
            commands.append([])
        elif not (redirection := _REDIRECTION.fullmatch(word)):
            commands[-1].append(word)
        elif not redirection["target"]:
            next(words, None)
    launched = (_LAUNCHER.sub("", " ".join(words), 1) for words in commands if words)
    lines = (_GIT_SETTINGS.sub("git", line) for line in launched)
    return tuple(
        tuple(word for word in line.split() if not word.startswith("-"))
        for line in lines
        if line[:1] not in "- " and not _LOOKUP.match(line)
    )


def is_script(command: str) -> bool:
    """Written for one run, so that it is never seen to pass."""
    return bool(_INLINE_SCRIPT.search(command))


def is_check(step: Step) -> bool:
    return bool(kind_of(step) or any(map(_OTHER_CHECKS.fullmatch, _names(step))))


def kind_of(step: Step) -> str | None:
    """`test`, `lint` or `build`."""
    return next((k for k, name in _CHECKS.items() if any(map(name.fullmatch, _names(step)))), None)


def _names(step: Step) -> Step:
    """The words that may name its program or task."""
    return step[: 3 if step[1:2] == ("run",) else 2] if step[0] not in _NO_CHECKS else ()


def must_pass(steps: Sequence[Step]) -> set[Step]:
    """Of a chain that failed, its last step and those that are likely to have stopped it."""
    return {steps[-1], *(step for step in steps if kind_of(step) or step[:2] == ("git", "commit"))}


def may_share_folder(one: str, other: str) -> bool:
    """Unless both change to a folder, and those have different names."""
    folders = (_FOLDER.findall(command[:_LONGEST_COMMAND])[-1:] for command in (one, other))
    return len({path.strip("\"';/").rpartition("/")[2] for own in folders for path in own}) < 2


def covers(passed: Step, failed: Step) -> bool:
    return _is_same(passed, failed) or _includes(passed, failed)


def _is_same(one: Step, other: Step) -> bool:
    """Also from another folder. Git is set right by more arguments, or by other paths."""
    pairs = list(zip(one, other, strict=False))
    if one[0] == "git":
        is_of_paths = one[1:2] in (("add",), ("commit",))
        return one[:2] == other[:2] and (is_of_paths or all(a == b for a, b in pairs))
    return len(one) == len(other) and all(
        f"/{a}".endswith(f"/{b}") or f"/{b}".endswith(f"/{a}") for a, b in pairs
    )


def _includes(whole: Step, part: Step) -> bool:
    """A whole check stands for any part of it, and a project's task for the tool behind it."""
    if not (kind := kind_of(whole)) or kind != kind_of(part) or whole != _names(whole):
        return False
    if whole == part[: len(whole)]:
        return True
    is_behind = (whole[0] in _TASK_RUNNERS and part[0] not in _TASK_RUNNERS) or (
        whole[0] in _NODE_RUNNERS and part[0] in _NODE_TOOLS
    )
    return is_behind and whole[-1] == kind and not _SET_APART.search(" ".join(part))
