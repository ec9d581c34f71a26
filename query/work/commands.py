"""What a shell's command line does, and whether a run that passed settles one that failed."""

import re
from collections.abc import Sequence
from functools import lru_cache
from posixpath import basename, join, normpath
from typing import NamedTuple

from projections.catalog.paths import is_absolute, is_inside, normalised, spelt_alike
from projections.catalog.work import ToolCall
from query.work.shell import CHARACTERS_READ, pipelines_of, run_remotely

_PROGRAM = re.compile(r"[^\s-]")
# These look or move about. "No match" is their answer, and not a failure.
_LOOKUP = re.compile(
    r"(?:xargs(?: -\S+)* )?"
    r"(?:cd|pushd|popd|set|export|source|\.|true|exit|sleep|echo|printf|pwd|ls|tree|find|fd|cat|head"
    r"|tail|tee|less|nl|wc|sort|grep|egrep|rg|ag|awk|sed(?! -i)|jq|diff|cmp|test|\[\[?|which|type"
    r"|command|file|stat|ps|pgrep|lsof|netstat|ss|read|if|then|else|fi|for|while read|do|done"
    r"|break|continue|uniq|cut|tr|od|xxd|strings|du|df|date|printenv|whoami"
    r"|tar -?[a-z]*[tO]\w*|unzip -[lp]|ssh-add -l|systemctl (?:status|is-active)"
    r"|gh (?:run|pr|issue) (?:view|list|diff)|jj (?:log|show|diff|st|status|file show)"
    r"|gh api(?!(?s:.*) (?:-[XfF]|--(?:method|field|raw-field|input)))"
    r"|(?i:dir|findstr|where|more|tasklist|test-path|set-location"
    r"|(?:get|select|where|sort|format|measure|write|foreach|out)-\w+)"
    r"|tmux capture-pane|journalctl|(?:docker(?:[ -]compose)?|kubectl) logs"
    r"|git (?:status|log|diff|show|grep|blame|branch|rev-parse|ls-files|stash list|ls-tree|cat-file"
    r"|rev-list|merge-base|describe|reflog|remote -v|config (?:--\S+ )*\S+$))"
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
FILTER = re.compile(r"(?:e?grep|rg|findstr|(?i:select-string)) ")
_SHOWS_FAULTS = re.compile(r"(?i)error|fail|warn|pass| -\w*v")  # a tally has both counts
_HIDES_FILES = re.compile(r" -\w*v\w* .*\w/")
_FOLDER = re.compile(r"(?:^|[;&(\n] *)cd +(?:/[dD] +)?([^;&|)\n]+?)(?: +\d?>.*?)?(?=[;&|)\n]|$)")
_EXPANDED = re.compile(r"[$~%`]")  # by the shell
_INLINE_SCRIPT = re.compile(r"\n|(?:sh|python[\d.]*|node|ruby|perl) -[ce] |^ssh .* [\"'<]")
_TASK_RUNNERS = ("make", "just", "mise", "task", "tox", "nox", "rake")
_NODE_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_NODE_TOOLS = ("jest", "vitest", "mocha", "tsc", "tsgo", "eslint")
# A task, and those that do its work too: `cargo test` compiles.
_PART_OF: dict[tuple[str, ...], tuple[str, ...]] = {
    ("cargo", "check"): ("build", "clippy", "test"),
    ("go", "build"): ("test", "vet"),
    **{(tool, "build"): ("test",) for tool in ("cargo", "dotnet", "swift")},
}
_SET_APART = re.compile(r"integration|e2e|playwright|cypress")  # which the plain task leaves out
_WHOLE_TASK = re.compile(r"\w+[:-](?:ci|all|full)")  # which leaves out only the end-to-end ones
_AMOUNT = re.compile(
    r" --?(?:[nj]|[\w-]*(?:jobs|workers|threads|parallel|timeout)) \d+(?:ms|[smh])?(?!\S)", re.I
)
# Options that pick the tests whose names hold one of some words.
_BY_NAME = re.compile(r"(-run|-k|-t|--grep|--testNamePattern)=(\w+(?:(?:\|| or )\w+)*)")
_FROM_HERE = re.compile(r"^\./(?=\w)")  # of a path that passed after a `cd`
_SUBCOMMANDS = ("run", "check", "format")
# The options with which a check does less than without, and those with which it does more.
_SCOPE = re.compile(
    r" (?P<name>-[kmpt]|-run|-skip|-pl|-Dtest|--(?:ignore[\w-]*|exclude|deselect|select|skip|only"
    r"|filter|grep|shard|project|package|test|tests|bin|test(?:Name|Path)\w+)"
    r"|(?P<more>--?tags|--features|--target|-D))[= ](?P<value>\"[^\"]*\"|'[^']*'|[^\s-]\S*)"
    r"| (?P<flag>-short|--(?:lib|bins|doc|changed|onlyChanged|workspace=\S+)"
    r"|(?P<all>-race|--(?:all[\w-]*|workspaces?|include-ignored|strict)))(?!\S)"
)


class Step(NamedTuple):
    words: tuple[str, ...]  # a program and its arguments, without options
    narrowing: frozenset[str] = frozenset()  # a check's options that leave some of it out
    widening: frozenset[str] = frozenset()


@lru_cache(maxsize=1024)
def steps_of(command: str) -> tuple[Step, ...]:
    """What a command line does: `cd app && uv run pytest -q 2>&1 | tail` is `pytest`."""
    return tuple(step for step, _ in spelt_steps(command))


def spelt_steps(command: str) -> list[tuple[Step, str]]:
    """Each with its program and arguments as they are written."""
    return [
        (_filtered(_step(line), lines[number + 1 :]), line)
        for lines, _ in pipelines_of(command)
        for number, line in enumerate(lines)
        if acts(line)
    ]


def acts(line: str) -> bool:
    if remote := run_remotely(line):
        return bool(steps_of(remote))
    return bool(_PROGRAM.match(line)) and not _LOOKUP.match(line)


def _step(line: str) -> Step:
    def words(text: str) -> tuple[str, ...]:
        return tuple(word for word in text.split() if not word.startswith("-"))

    line = re.sub("^node --run ", "npm run ", line)
    line = re.sub(r"(?<= lint)[:-]fix(?!\S)", "", line)  # it fails if it leaves a fault
    plain, check = Step(words(line)), Step(words(_AMOUNT.sub("", _SCOPE.sub("", line))))
    if not is_check(check) or (kind_of(plain) and not kind_of(check)):  # as in `make -k test`
        return plain
    narrowing, widening = set[str](), set[str]()
    for option in _SCOPE.finditer(line):
        spelt = option["flag"] or option["name"] + "=" + option["value"].strip("\"'")
        (widening if option["more"] or option["all"] else narrowing).add(spelt)
    return Step(check.words, frozenset(narrowing), frozenset(widening))


def _filtered(step: Step, later: Sequence[str]) -> Step:
    """A check whose output is searched for something else shows only some of its faults."""
    filters = filter(FILTER.match, later if is_check(step) else ())
    blind = {
        line for line in filters if _HIDES_FILES.search(line) or not _SHOWS_FAULTS.search(line)
    }
    return step._replace(narrowing=step.narrowing | blind)


def is_script(command: str) -> bool:
    """Written for one run, so that it is never seen to pass."""
    return bool(_INLINE_SCRIPT.search(command))


def is_check(step: Step) -> bool:
    return bool(kind_of(step) or any(map(_OTHER_CHECKS.fullmatch, _names(step))))


def is_commit(step: Step) -> bool:
    return step.words[:2] == ("git", "commit")


def checks_older_code(steps: Sequence[Step]) -> bool:
    """Whether all its checks run while the work is in git's stash."""
    is_stashed, checks = False, []
    for step in steps:
        if step.words[:2] == ("git", "stash"):
            is_stashed = step.words[2:3] not in (("pop",), ("apply",))
        checks += [is_stashed] * is_check(step)
    return bool(checks) and all(checks)


def kind_of(step: Step) -> str | None:
    """`test`, `lint` or `build`."""
    return next((k for k, name in _CHECKS.items() if any(map(name.fullmatch, _names(step)))), None)


def _names(step: Step) -> tuple[str, ...]:
    """The words that may name its program or task."""
    words = step.words
    return words[: 3 if words[1:2] == ("run",) else 2] if words[0] not in _NO_CHECKS else ()


def must_pass(steps: Sequence[Step]) -> set[Step]:
    """Of a chain that failed, its last step and those that are likely to have stopped it."""
    return {steps[-1], *(s for s in steps if kind_of(s) or is_commit(s))}


def may_share_folder(one: ToolCall, other: ToolCall) -> bool:
    """Unless their names differ. A run from the folder above may have been the mistake."""
    (path, moves), (other_path, other_moves) = _folder_of(one), _folder_of(other)
    if basename(path) == basename(other_path):
        return True
    if moves and other_moves:
        return False
    is_known = all(is_absolute(each) and not _EXPANDED.search(each) for each in (path, other_path))
    return not is_known or is_inside(path, other_path) or is_inside(other_path, path)


def _folder_of(run: ToolCall) -> tuple[str, bool]:
    """And whether the command itself changes to it."""
    moves = _FOLDER.findall((run.command or "")[:CHARACTERS_READ])
    path = normalised(moves[-1].replace("\\ ", " ").strip("\"' ")) if moves else "."
    path = spelt_alike(path, run.folder)
    return path if is_absolute(path) else normalised(join(run.folder or "", path)), bool(moves)


def covers(passed: Step, failed: Step) -> bool:
    """A narrower run says nothing of what it left out."""
    passed = _as_far_as_it_compiles(passed, failed)
    if passed.narrowing and not _picks_as_many(passed, failed):
        return False
    is_alike = _is_same(_as_npm(passed.words), _as_npm(failed.words)) or _includes(passed, failed)
    return (is_alike and passed.widening >= failed.widening) or _is_task_for(passed, failed)


def _as_far_as_it_compiles(passed: Step, failed: Step) -> Step:
    """`go test ./a` as the `go build ./a` that it does first, whichever tests it picks."""
    tool, task = failed.words[0], passed.words[1:2]
    if passed.words[0] != tool or not set(task) & set(_PART_OF.get(failed.words[:2], ())):
        return passed
    narrowing = frozenset(each for each in passed.narrowing if not each.startswith("-run="))
    return Step(failed.words[:2] + passed.words[2:], narrowing, passed.widening)


def _picks_as_many(passed: Step, failed: Step) -> bool:
    """By the same options, or by a wider pattern for tests' names: `Fire` picks `FireLow` too."""
    differing = (passed.narrowing - failed.narrowing, failed.narrowing - passed.narrowing)
    match [list(map(_BY_NAME.fullmatch, options)) for options in differing]:
        case [[re.Match() as wide], [re.Match() as narrow]] if wide[1] == narrow[1]:
            words, names = (re.split(r"\|| or ", found[2]) for found in (wide, narrow))
            return kind_of(failed) == "test" and all(any(w in n for w in words) for n in names)
    return not any(differing)


def _as_npm(words: tuple[str, ...]) -> tuple[str, ...]:
    """They all run the same scripts of `package.json`."""
    is_runner = words[0] in _NODE_RUNNERS and words[:2] != ("bun", "test")  # which is bun's own
    return ("npm", *words[2 if words[1:2] == ("run",) else 1 :]) if is_runner else words


def _is_same(one: Sequence[str], other: Sequence[str]) -> bool:
    """Also from another folder. Git is set right by more arguments, or by other paths."""
    pairs = list(zip(one, other, strict=False))
    if one[0] == "git":
        is_of_paths = one[1:2] in (("add",), ("commit",))
        return one[:2] == other[:2] and (is_of_paths or all(a == b for a, b in pairs))
    return len(one) == len(other) and all(
        f"/{a}".endswith(f"/{b}") or f"/{b}".endswith("/" + _FROM_HERE.sub("", a)) for a, b in pairs
    )


def _includes(whole: Step, part: Step) -> bool:
    """Whether it is the same check, of everything or of paths that hold the other's."""
    if not kind_of(whole) or not kind_of(part):
        return False
    (check, paths), (other, within) = _aim(whole), _aim(part)
    if check[0] in _TASK_RUNNERS and any(is_check(Step((task,))) for task in within):
        return False  # `make test lint` names two tasks
    return check == other and all(any(_holds(check, a, b) for a in paths) for b in within)


def _aim(step: Step) -> tuple[tuple[str, ...], list[str]]:
    """The words that name a check, and the paths that it is given."""
    words = step.words
    end = next(n for n in range(1, len(words) + 1) if kind_of(Step(words[:n])))
    end += any(word in _SUBCOMMANDS for word in words[end : end + 1])
    return words[:end], [normpath(word) for word in words[end:]] or ["."]


def _holds(check: Sequence[str], folder: str, path: str) -> bool:
    if check[0] == "go":  # which takes one package, unless `...` follows
        if not folder.endswith("..."):
            return folder == path
        folder = normpath(folder.removesuffix("..."))
    return folder in (".", path) or path.startswith((f"{folder}/", f"{folder}::"))


def _is_task_for(task: Step, tool: Step) -> bool:
    """A project's task stands for the tool that is likely to be behind it."""
    runner, program, kind = task.words[0], tool.words[0], kind_of(task)
    if not kind or task.words != _names(task):
        return False
    compiles_it = kind in _PART_OF.get(tool.words[:2], ()) and not tool.widening
    if not (kind == kind_of(tool) or compiles_it):
        return False
    is_behind = (runner in _TASK_RUNNERS and program not in _TASK_RUNNERS) or (
        runner in _NODE_RUNNERS and program in _NODE_TOOLS
    )
    set_apart = set(_SET_APART.findall(" ".join((*tool.words, *tool.narrowing, *tool.widening))))
    if _WHOLE_TASK.fullmatch(task.words[-1]) and runner in _TASK_RUNNERS + _NODE_RUNNERS:
        is_other_task = program == runner and len(_names(tool)) == len(tool.words)
        is_other_task = is_other_task and not _WHOLE_TASK.fullmatch(tool.words[-1])
        return (is_behind or is_other_task) and set_apart <= {"integration"}
    return is_behind and task.words[-1] == kind and not set_apart
