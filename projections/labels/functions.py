"""Which functions each chunk of a source file lies in, read from keywords and indentation.

No grammar is used, so one rule serves all languages, and a file that does not compile.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

_KEYWORD_LANGUAGES = "py pyi rs go rb ex exs lua php swift kt kts scala zig jl pl pm nim"
# These write some functions with no keyword: a name and brackets.
_SCRIPT_LANGUAGES = "js jsx mjs cjs ts tsx mts cts vue svelte"
_TYPED_LANGUAGES = "c h cc cpp cxx hh hpp cs java dart groovy sh bash zsh"
_BY_INDENT_ALONE = ("py", "pyi", "nim", "scala")

LONGEST_HEAD = 200  # of a line, in characters; minified code is not read further

_MODIFIERS = r"(?:(?:[a-z]+(?:\([\w: ]*\))?|\"C\") +){0,4}"
_NAME = r"(?P<name>[\w$#~][\w$]*(?:(?:\.|::?)~?[\w$]+)*)"
_KEYWORD = (
    rf"{_MODIFIERS}(?:def(?:macro)?p?|fn|func?|function|sub|proc(?! do\b))(?:\s*\*\s*|\s+)"
    rf"(?:\((?:\w+ )?\*?(?P<receiver>\w+)[^)]*\) +)?(?:self\.)?{_NAME}(?P<mark>[?!])?"
)
_INITIALISER = r"(?:[a-z]+ ){0,3}(?P<name>init|deinit|subscript|constructor)[?!]?(?:\(| \{)"
_ASSIGNED = (
    rf"{_MODIFIERS}{_NAME}(?:: [^=]+)? *[=:] *(?:async )?"
    r"(?:function\b|(?:\([^()]*\)|[\w$]+)(?:: [^=]+)? *=>|(?<!: )\(\{?$)"
)
_METHOD = rf"{_MODIFIERS}\*?{_NAME}(?:<[^(]*>)?\("
_TYPED = rf"(?:\w[\w:<>,\[\]?.]*[ *&]+|(?<=\w )\([\w ,.?]+\) ){{0,6}}{_NAME} ?\("
_ANNOTATIONS = re.compile(r"^(?:@[\w.:]+(?:\([^()]*\))? +|\[[A-Z]\w*(?:\([^()]*\))?\] *)+")
_TYPE_ARGUMENTS = re.compile(r"<(?:[\w\s,.:?*&\[\]]|<[\w\s,.:?*&\[\]]*>)*>")
_CONTAINER = re.compile(
    rf"{_MODIFIERS}(?:(?:class|struct|trait|interface|enum|object|extension|defmodule) +"
    r"(?:[A-Z_]+ +(?=[A-Z]))?"  # a macro
    r"|impl\b(?:<.*?>)? +(?:.* for +)?&?(?:\w+::)*)"
    r"(?P<name>[A-Z_$][\w.]*(?:::\w+)*|[a-z]\w*(?= *[:{(]))"
)
_STATEMENT = re.compile(
    r"(?:if|else|for|foreach|while|do|switch|case|catch|return|throw|await|new|using|typedef)\b"
    r"|(?:lock|fixed|typeof|sizeof) ?\("
)
_COMMENT = re.compile(r"//|/\*|--|#(?:\s|$|if|el|endif|define)")
# At a definition's own depth, these go on with it: the end of its arguments, a brace or a label.
_CONTINUATION = re.compile(r"[){\]>]|where\b|(?!else|try|except|finally)\w+:$|\}[^;]*[{(,]$")
# Outside quotes and comments, since a false one would last to the end of the file.
_CODE = r"""(?:[^"'#<]|"[^"]*"|'[^']*')*?"""
_HEREDOCS = {
    suffix: re.compile(rf"""{_CODE}{opener}['"]?([A-Z][A-Z_]{{2,}})(?![\w-])""")
    for suffixes, opener in (
        ("sh bash zsh", r"<<-? ?(?![^(]*\)\))"),
        ("rb", "<<[-~]"),
        ("php", "<<<"),
    )
    for suffix in suffixes.split()
}
_QUOTED_OR_COMMENT = re.compile(
    r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<!\S)//.*|/\*.*?\*/"""
)
_TRIPLE_QUOTES = ('"""', "'''")


class _Definition(NamedTuple):
    indent: int
    name: str
    is_function: bool


class _Place(NamedTuple):
    """What is open where a chunk begins."""

    definitions: tuple[_Definition, ...] = ()
    closer: str = ""  # what ends the long string or comment
    in_line: bool = False


class Outline:
    """Of one file. Its versions share most chunks, and each is read once."""

    def __init__(self, source: str, text_of: Callable[[str], str | None]) -> None:
        self._suffix = PurePosixPath(source).suffix[1:].lower()
        self._text_of = text_of
        self._read = cache(self._read_chunk)

    def of(self, chunk_keys: Iterable[str]) -> Iterator[tuple[str, ...]]:
        """For each chunk of a version, names such as `Queue.push`."""
        place, is_code = _Place(), bool(_patterns(self._suffix))
        for key in chunk_keys:
            place, names = self._read(place, key) if is_code else (place, ())
            yield names

    def _read_chunk(self, place: _Place, key: str) -> tuple[_Place, tuple[str, ...]]:
        if (text := self._text_of(key)) is None:  # erased, so what it opened or closed is unknown
            return _Place(), ()
        definitions, closer = list(place.definitions), place.closer
        names: dict[str, None] = {}
        for number, line in enumerate(text.lstrip("\ufeff").expandtabs(4).splitlines()):
            if not (head := line.lstrip()):
                continue
            indent, is_rest = len(line) - len(head), place.in_line and not number
            is_comment = closer == "*/" or (not closer and bool(_COMMENT.match(head)))
            if not (closer or is_comment or is_rest):
                self._follow(definitions, indent, head[:LONGEST_HEAD].rstrip())
            inner = definitions[-1] if definitions else None
            if inner and inner.is_function and (indent > inner.indent or not is_comment):
                names[".".join(each.name for each in definitions)] = None
            closer = _closer_after(head, closer, "" if is_comment else self._suffix)
        return _Place(tuple(definitions), closer, not text.endswith(("\n", "\r"))), tuple(names)

    def _follow(self, definitions: list[_Definition], indent: int, head: str) -> None:
        if definitions and indent <= definitions[-1].indent:
            # Where a brace must end it, a line further left is the inside of a long string.
            is_quoted = indent < definitions[-1].indent and not head.startswith(("}", "end"))
            if _CONTINUATION.match(head) or (is_quoted and self._suffix not in _BY_INDENT_ALONE):
                return
            while definitions and indent <= definitions[-1].indent:
                definitions.pop()
        if definitions and definitions[-1].is_function:  # what it defines inside is part of it
            return
        head = _TYPE_ARGUMENTS.sub("", _ANNOTATIONS.sub("", head)).replace("?.", ".")
        is_listed = head.endswith(",") and head.count("(") == head.count(")")
        is_listed &= not head.startswith("def")  # Elixir's, with `do:` on the next line
        if is_listed or head.endswith(";") or _STATEMENT.match(head):
            return
        for pattern, needs_container in _patterns(self._suffix):
            if (definitions or not needs_container) and (match := pattern.match(head)):
                parts = match.groupdict("")
                own = parts["name"] + parts.get("mark", "")
                name = ".".join(filter(None, [parts.get("receiver"), own]))
                definitions.append(_Definition(indent, name, pattern is not _CONTAINER))
                return


def _closer_after(line: str, closer: str, suffix: str) -> str:
    if closer[:1].isalpha():
        return "" if re.match(rf"{closer}\s*(?:[;,.)\]]|$)", line) else closer
    if closer == "\\" or (not closer and line.startswith("#define")):  # a macro's lines
        return "\\" if line.endswith("\\") else ""
    if closer == "`" and "`" in line:
        closer, line = "", line.partition("`")[2]
    if closer:
        return "" if line.count(closer) % 2 else closer
    if suffix == "go" and "`" in line:
        return "`" if "`" in _QUOTED_OR_COMMENT.sub("", line) else ""
    if "<<" in line and suffix in _HEREDOCS and (heredoc := _HEREDOCS[suffix].match(line)):
        return heredoc[1]
    if line.startswith("/*"):
        return "" if "*/" in line else "*/"
    return next((quotes for quotes in _TRIPLE_QUOTES if line.count(quotes) % 2), "")


@cache
def _patterns(suffix: str) -> list[tuple[re.Pattern[str], bool]]:
    """Each with whether it holds only inside a class, because elsewhere it would be a call."""
    common = [(re.compile(_KEYWORD), False), (_CONTAINER, False)]
    if suffix in _SCRIPT_LANGUAGES.split():
        return [*common, (re.compile(_ASSIGNED), False), (re.compile(_METHOD), True)]
    if suffix in _TYPED_LANGUAGES.split():
        return [*common, (re.compile(_TYPED), False)]
    if suffix in ("swift", "kt", "kts"):
        return [*common, (re.compile(_INITIALISER), True)]
    return common if suffix in _KEYWORD_LANGUAGES.split() else []
