"""Text that a program put into a turn, a memory tool's traffic included, which nobody said."""

import re
import shlex
from typing import NamedTuple

from ingest.sources.values import DECODER, as_dict, as_text, dicts_in, first_of

RECALL_TAG = "mnemolog-recall"
PASTE_TAG = "pasted_content"
REPLY_MARK = "[mnemolog]"  # opens the text of our tools' replies

# Storing a memory tool's traffic would store every recalled memory again.
_PROGRAMS = ("mnemolog", "mempalace")
_OWN_TOOL = re.compile(
    r"^(?:mcp_.*)?(?:mnemolog|mempalace)(?:[\w-]*__|[_.:/])|(?:__|[.:/])mempalace_", re.IGNORECASE
)
# In a script through which a model calls its tools.
_NESTED_TOOL = re.compile(r"\btools\.(?:mcp__\w{0,60})?(?:mnemolog|mempalace)\w*\(")
_NESTED_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1).)*+)""", re.DOTALL)
# A host saves a long reply to a file, and the model reads that.
_SAVED_REPLY = re.compile(r"tool-(?:results|outputs)[/\\](?:[\w-]+[/\\])?mcp[\w-]{1,60}?mnemolog")
_TOOL_VERB = re.compile(
    r"(?:^|[_.:/])(?:search|show|add|recall|history|query|timeline|wake_up|sql|diary_read)$"
)
# Verbs that print no stored text. Any other is taken to read, so a new verb is safe by default.
_SILENT_VERBS = frozenset(
    {"mine", "init", "import", "sync", "rebuild", "compact", "verify", "repair", "backup"}
    | {"split", "status", "serve", "mcp", "embed", "config", "install", "uninstall", "help"}
)
_LAUNCHER = re.compile(
    r"\w+=.*|-.*|\d+[sm]?|python[\d.]*|py|uvx?|pipx|poetry|pdm|run|tool|env|sudo|time|timeout"
    r"|nice|exec|command|xargs|do|then|else|if|!|\{",
    re.DOTALL,
)
_ATTRIBUTES = r'\s(?:"[^"\n]{0,500}"|[^<>]){0,2000}+'
_SHELLS = frozenset({"bash", "sh", "zsh", "fish", "pwsh", "powershell"})
_SEPARATORS = ";&|()`\n"
_MARKED = re.compile(rf'(?:^|Output:|"text": ?"){re.escape(REPLY_MARK)}', re.MULTILINE)
_WRAPPED = re.compile(r'"(?:text|output|content|result)": ?"(?=\{(?:\\n| )*\\")')
_ESCAPE = re.compile(r'\\([\\"n])')
_RESULT_START = re.compile(r'\{\s*"')
_OWN_ID = re.compile(r"[0-9a-f]{16}")
_SHAPES = (
    {"id", "text", "wing", "recorded_at"},
    {"subject", "predicate", "object", "valid_from", "recorded_at"},
)


class Block(NamedTuple):
    name: str
    attributes: str
    content: str


class Tags:
    """Removes `<tag>...</tag>` blocks, and leaves a text that has none untouched.

    A block counts when it starts a line or ends the text; one in mid-sentence is being talked
    about. Our own recall block counts anywhere.
    """

    def __init__(self, *names: str) -> None:
        choices = "|".join(map(re.escape, (RECALL_TAG, *names)))
        self._opening = re.compile(rf"<({choices})({_ATTRIBUTES})?>")

    def remove(self, text: str) -> str:
        return self.split(text)[0]

    def split(self, text: str) -> tuple[str, list[Block]]:
        """What is left, and the blocks."""
        if "<" not in text:
            return text, []
        kept: list[str] = []
        blocks: list[Block] = []
        unclosed: set[str] = set()
        done = 0
        last = len(text.rstrip())
        for opening in self._opening.finditer(text, 0, last):
            name, attributes, start = opening[1], opening[2] or "", opening.start()
            if start < done or name in unclosed:
                continue
            is_marked = name == RECALL_TAG or (name == PASTE_TAG and "id=" in attributes)
            leads = is_marked or _starts_line(text, done, start)
            if not (leads or text.endswith(f"</{name}>", 0, last)):
                continue
            # A paste's closing tag repeats its id, so that the paste may hold such tags itself.
            closings = [f"</{name}{attributes}>"] * (name == PASTE_TAG) + [f"</{name}>"]
            for closing in closings:
                if (close := text.find(closing, opening.end())) >= 0:
                    kept.append(text[done:start])
                    blocks.append(Block(name, attributes, text[opening.end() : close]))
                    done = close + len(closing)
                    break
            else:
                unclosed.add(name)
        if not kept:
            return text, []
        kept.append(text[done:])
        # The line breaks that set a block apart go with it.
        pieces = [kept[0].rstrip("\r\n"), *(p.strip("\r\n") for p in kept[1:-1])]
        pieces.append(kept[-1].lstrip(" ").lstrip("\r\n"))
        return "\n".join(piece for piece in pieces if piece.strip()), blocks


def _starts_line(text: str, floor: int, index: int) -> bool:
    while index > floor and text[index - 1] in " \t":
        index -= 1
    return index == floor or text[index - 1] == "\n"


def tag_content(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


_RECALL = Tags()
# As it is, or as HTML or JSON writes it, once or twice over.
_ESCAPED_TAG = re.compile(
    rf"(?:<|&(?:amp;)?(?:lt|#60|#x3[cC]);|\\{{1,4}}u003[cC])\\?(/?{RECALL_TAG})(?:\s[^<>&]{{0,200}})?"
    r"(?:>|&(?:amp;)?(?:gt|#62|#x3[eE]);|\\{1,4}u003[eE])"
)


def without_recall(text: str) -> str:
    return _RECALL.remove(_ESCAPED_TAG.sub(r"<\1>", text)) if _has_recall(text) else text


def _has_recall(text: str) -> bool:
    tags = _ESCAPED_TAG.findall(text) if RECALL_TAG in text else []
    return RECALL_TAG in tags and f"/{RECALL_TAG}" in tags


def is_memory_call(tool: str, arguments: object) -> bool:
    if _OWN_TOOL.search(tool):
        return True
    given = as_dict(arguments)
    if isinstance(arguments, str) and tool.endswith("exec"):
        commands = (literal[2] for literal in _NESTED_COMMAND.finditer(arguments[:20_000]))
        return bool(_NESTED_TOOL.search(arguments)) or any(map(_script_reads_memory, commands))
    command = first_of(given, "command", "cmd")
    if _SAVED_REPLY.search(as_text(first_of(given, "file_path", "path") or command)):
        return True
    if isinstance(command, list):
        return _reads_memory([word for word in command if isinstance(word, str)])
    return isinstance(command, str) and _script_reads_memory(command)


def may_be_memory_call(tool: str) -> bool:
    """Whether this could be one of our tools on a server registered under another name."""
    return bool(_TOOL_VERB.search(tool))


def is_memory_result(tool: str, text: str) -> bool:
    if _MARKED.search(text, 0, 200):
        return True
    if text.find('\\"', 0, 400) >= 0 and (inner := _WRAPPED.search(text, 0, 400)):
        # A host may put the reply in JSON of its own, as a string, and may cut that short.
        return is_memory_result(tool, _ESCAPE.sub(_unescaped, text[inner.end() :]))
    acknowledges_add = tool.endswith("add")
    if not (acknowledges_add or '"recorded_at"' in text or '"facts"' in text):
        return False
    start = _RESULT_START.search(text, 0, 200)  # a host may put a line of its own first
    if not start:
        return False
    try:
        result = DECODER.raw_decode(text, start.start())[0]
    except (ValueError, RecursionError):
        # Hosts cut long output short.
        return any(all(f'"{key}":' in text for key in shape) for shape in _SHAPES)
    if acknowledges_add and _OWN_ID.fullmatch(str(result.get("id"))):
        return True
    if result.get("results") == [] == result.get("facts"):
        return True
    entries = [result, *(entry for value in result.values() for entry in dicts_in(value)[:1])]
    return any(shape <= entry.keys() for entry in entries for shape in _SHAPES)


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]


def _script_reads_memory(script: str) -> bool:
    if not any(program in script for program in _PROGRAMS):
        return False
    lexer = shlex.shlex(
        script[:20_000].replace("\\\n", " "), posix=True, punctuation_chars=_SEPARATORS
    )
    lexer.whitespace, lexer.whitespace_split, lexer.escape, lexer.commenters = " \t\r", True, "", ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(_SEPARATORS):
                commands.append([])
            else:
                commands[-1].append(word)
                if "$(" in word and _script_reads_memory(word.partition("$(")[2][:500]):
                    return True
    except ValueError:
        pass  # an unclosed quote: judge the words before it
    return any(map(_reads_memory, commands))


def _reads_memory(words: list[str]) -> bool:
    for index, word in enumerate(words):
        program = re.split(r"[/\\]", word)[-1].removesuffix(".exe")
        if program in _PROGRAMS:
            return _verb(words[index + 1 :]) not in _SILENT_VERBS
        if program in _SHELLS:
            return any(map(_script_reads_memory, words[index + 1 :]))
        if not (_LAUNCHER.fullmatch(word) or _LAUNCHER.fullmatch(program)):
            return False
    return False


def _verb(arguments: list[str]) -> str:
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if not word.startswith("-") and previous not in ("--store", "--palace"):
            return word
    return "help"
