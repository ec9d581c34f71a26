"""What a shell's command line does, and whether a run that passed settles one that failed."""

import re
from collections.abc import Sequence
from functools import lru_cache

Step = tuple[str, ...]  # a program and its arguments, without options

_LONGEST_COMMAND = 4_000
_HEREDOC = re.compile(r"<<-? *(['\"]?)(\w+)\1.*?^\s*\2$", re.MULTILINE | re.DOTALL)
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
    r"|git (?:status|log|diff|show|grep|blame|branch|rev-parse|ls-files|config (?:--\S+ )*\S+$))"
    r"(?: |$)"
    r"|.* --(?:help|version|dry-run|collect-only)\b"
)
_CHECKS = {
    "test": re.compile(r"\w*test\b|jest|rspec|mocha|phpunit"),
    "lint": re.compile(r"lint|clippy|credo|ruff|rubocop|flake8"),
    "build": re.compile(r"build|compile|\b(?:tsc|tsgo)\b"),
}
_OTHER_CHECKS = re.compile(r"test|\b(?:spec|check|make|mypy|cargo|gradlew?|mvn)\b")
_TASK_RUNNERS = ("make", "just", "mise", "task", "tox", "nox", "rake")
_NODE_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_NODE_TOOLS = ("node", "jest", "vitest", "mocha", "tsc", "tsgo", "eslint")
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


def is_check(command: str) -> bool:
    """A test, a build or a linter."""
    runs = " ".join(" ".join(step[:3]) for step in steps_of(command) if step[0] != "git")
    return any(named.search(runs) for named in (*_CHECKS.values(), _OTHER_CHECKS))


def covers(passed: Sequence[Step], failed: Sequence[Step]) -> bool:
    """A chain's last step stands for it."""
    return any(_is_same(step, failed[-1]) or _includes(step, failed[-1]) for step in passed)


def _is_same(one: Step, other: Step) -> bool:
    """Also from another folder. Git is set right by other arguments, as an upstream or a path."""
    if one[0] == "git":
        return one[:2] == other[:2]
    pairs = zip(one, other, strict=False)
    return len(one) == len(other) and all(
        f"/{a}".endswith(f"/{b}") or f"/{b}".endswith(f"/{a}") for a, b in pairs
    )


def _includes(whole: Step, part: Step) -> bool:
    """A whole check stands for any part of it, and a project's task for the tool behind it."""
    if not (kind := next((k for k, named in _CHECKS.items() if named.search(whole[-1])), None)):
        return False
    if whole == part[: len(whole)]:
        return True
    is_behind = (whole[0] in _TASK_RUNNERS and part[0] not in _TASK_RUNNERS) or (
        whole[0] in _NODE_RUNNERS and part[0] in _NODE_TOOLS
    )
    is_of_the_kind = whole[-1] == kind and _CHECKS[kind].search(" ".join(part[:2]))
    return bool(is_behind and is_of_the_kind and not _SET_APART.search(" ".join(part)))
