"""A shell's command line as pipelines of programs, without what launches or redirects them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

CHARACTERS_READ = 20_000
# One that has no end is a shift, unless its quotes say that it was cut off.
_HEREDOC = re.compile(
    r"(?<!<)<<-? *(['\"])?(?P<end>\w++)(?(1)\1)(?P<rest>[^\n]*+)"
    r"(?P<body>(?:\n[^\n]*+)*?)(?:\n[ \t]*(?P=end)\r?$|(?(1)\Z|(?!)))",
    re.MULTILINE,
)
_HERE_STRING = re.compile(
    r"@(['\"])\r?$(?P<body>.*?)(?:^\1@|\Z)(?P<rest>)", re.MULTILINE | re.DOTALL
)
_QUOTED = r""""(?:\\.|[^"\\])*+"|'[^']*+'"""
_WORD = re.compile(rf"#[^\n]*|(?:{_QUOTED}|\\.|>&|&>|[^\s;&|()])+|&&|\|\||[;&|\n]", re.DOTALL)
_REDIRECTION = re.compile(r"[\d&]?(?:>>|<|(?P<anew>>))(?P<target>.*)", re.DOTALL)
_LAUNCHERS = re.compile(
    rf"(?:(?:(?:\w+=|\$[\w:]+ = (?=[\"']))(?:{_QUOTED}|\S)*+|\$[\w:]+ ="
    r"|sudo|time|env(?: -u \w+)*|nice|nohup|timeout \S+|corepack|npx(?: -y| --yes)?|bunx|uvx"
    r"|(?:uv|poetry|pdm|pipenv) run|(?:bundle|npm|pnpm|yarn) exec(?: --)?"
    r"|(?:fnm|mise) exec(?: --using[= ]\S+| \S+@\S+)*(?: --)?"
    r"|rtk(?: proxy)?|\S*python[\d.]*(?:\.exe)? -m)(?: |$))*",
    re.DOTALL,
)
_INSTALLED = re.compile(
    r"""^(?:"[^"]*[/\\]bin[/\\]([^"/\\]+?)(?:\.exe)?"|(?:\S*/bin/)?(\S+?)(?:\.exe|\.cmd)?)(?= |$)"""
)
_GIT_SETTINGS = re.compile(r"^git(?: -[Cc] \S+| --no-pager)+")
_READS_A_FILE = re.compile(r"(?:cat|head|tail|e?grep|rg) ")
STOPS_AT_A_FAILURE = re.compile(r"set -[a-z]*e")
_KEEPS_AN_EXIT = re.compile(rf'\bexit "?\$|\b{STOPS_AT_A_FAILURE.pattern}')
_LOG = re.compile(r"(?<![a-z])logs?(?![a-z])")
_REMOTE = re.compile(rf"ssh (?:[^\s\"']+ )+({_QUOTED})", re.DOTALL)


class Pipeline(NamedTuple):
    commands: tuple[str, ...]
    then: str  # the operator before the next one, if there is one


@lru_cache(maxsize=1024)
def pipelines_of(command: str) -> tuple[Pipeline, ...]:
    """`make >log; tail log` is given as `make | tail`, unless it keeps the exit of `make`."""
    parsed, keeps_an_exit = list(_parsed(command)), _KEEPS_AN_EXIT.search(command)
    last_readers = {_file_read(each): each for each, _ in parsed}
    found: list[Pipeline] = []
    writers: dict[str | None, Pipeline] = {}  # by the file
    for each, logs in parsed:
        file = _file_read(each)
        if last_readers[file] is each and (writer := writers.get(file)):
            found = [other for other in found if other is not writer]
            reader, *later = each.commands
            each = Pipeline((*writer.commands, reader.rpartition(" ")[0], *later), each.then)
        found.append(each)
        if each.then in (";", "\n") and not keeps_an_exit:
            writers.update((log, each) for log in logs)
    return (*found[:-1], *(last._replace(then="") for last in found[-1:]))


def _file_read(pipeline: Pipeline) -> str | None:
    first = pipeline.commands[0]
    return first.rpartition(" ")[2] if _READS_A_FILE.match(first) else None


def _parsed(command: str) -> Iterator[tuple[Pipeline, list[str]]]:
    """Each with the logs that it writes: files of that name, or all if it catches errors too."""
    commands: list[list[str]] = [[]]
    targets: list[str] = []
    has_errors = False
    script = _HEREDOC.sub(_as_one_word, command[:CHARACTERS_READ])
    script = _HERE_STRING.sub(_as_one_word, script).replace("\\\n", " ")
    words = iter([*_WORD.findall(script), ";"])
    for word in words:
        if word in ("&&", "||", ";", "&", "\n"):
            if commands[-1] or (commands[1:] and word != "\n"):  # a line may end in `|`
                logs = [file for file in targets if has_errors or _LOG.search(file)]
                yield Pipeline(tuple(map(_launched, commands)), word), logs
                commands, targets, has_errors = [[]], [], False
        elif word == "|":
            commands.append([])
        elif redirection := _REDIRECTION.fullmatch(word):
            target = redirection["target"] or next(words, "")
            if redirection["anew"] and target != "/dev/null":
                targets.append(target)
                has_errors |= word.startswith(("2", "&"))
        elif not word.startswith("#"):
            commands[-1].append(word)


def _as_one_word(heredoc: re.Match[str]) -> str:
    """Its lines are no commands, but tell one script from another."""
    return f" …{crc32(heredoc['body'].encode(errors='replace')):08x} {heredoc['rest']}"


def _launched(words: list[str]) -> str:
    line = _INSTALLED.sub(r"\1\2", _LAUNCHERS.sub("", " ".join(words), 1))
    return _GIT_SETTINGS.sub("git", line)


def run_remotely(line: str) -> str | None:
    """The command that it gives to `ssh` in quotes."""
    remote = _REMOTE.fullmatch(line)
    return remote[1][1:-1].replace('\\"', '"') if remote else None
