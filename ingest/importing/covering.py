"""Whether mined text holds every word of an imported excerpt. White space does not count."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

# A line this long is not found somewhere else by chance.
DISTINCTIVE = 24
_STARTS_TRIED = 200
# MemPalace's own marks: a turn, a tool call and its output, and what it left out of them.
_TURN = re.compile(r"^(?:>|USER:|ASSISTANT:) ?")
_SWEPT = re.compile(r"\[tool_(?:use: (?P<tool>\S+) input=|result: )(?P<json>.*)\]")
_CALL = re.compile(r"^\[(?P<tool>[\w.:-]+)(?: (?P<path>.*?)(?::\d+-\d+)?)?\](?: (?P<rest>.*))?$")
_OUTPUT = re.compile(r"^→ ?")
_OMISSION = re.compile(r"\.\.\. ?\[[^\]]*(?:omitted|truncated|more match)[^\]]*\](?: ?\.\.\.)?")
_BLOCK_TYPE = re.compile(r'"type": "text"')
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*)(?:"(?!:)|(?P<name>":)|\\?$)')
_JSON_MEMBER = re.compile(r'"\w+": ?["\[{]')
_JSON_FILE = re.compile(r'[\s\ufeff]*\[?\s*\{\s*"')
_JSON_BREAK = re.compile(r'\\(?:u\w{0,3}(?!\w)|[^u]|$)|"')
_CODE_POINTS = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_IDE_HEADINGS = ("# Context from my IDE setup:", "## My request for Codex:")


def is_raw_json(opening: str) -> bool:
    """MemPalace cuts up a transcript whose format it does not know as if it were prose."""
    return bool(_JSON_FILE.match(opening))


def squeezed(text: str) -> str:
    return "".join(text.split())


class _Joined:
    """Texts end to end, and whose each character is."""

    def __init__(self, texts: list[tuple[str, str]]) -> None:
        self._keys = [key for key, _ in texts]
        self._ends = list(accumulate(len(text) for _, text in texts))
        self.text = "".join(text for _, text in texts)
        self._hint = 0  # excerpts come in the order of their source

    def key_at(self, index: int) -> str:
        return self._keys[bisect_right(self._ends, index)]

    def find(self, piece: str) -> int:
        return next(self.places(piece), -1)

    def places(self, piece: str) -> Iterator[int]:
        for start, end in ((self._hint, len(self.text)), (0, self._hint + len(piece) - 1)):
            while (start := self.text.find(piece, start, end)) >= 0:
                self._hint = start
                yield start
                start += 1


class MinedTalk:
    """Conversations as they were mined."""

    def __init__(self, chunks: Iterable[tuple[str, bool, str]]) -> None:
        """Takes each chunk's message key, whether a tool wrote it, and its text, in order."""
        texts: dict[bool, list[tuple[str, str]]] = {False: [], True: []}
        for key, by_machine, text in chunks:
            texts[by_machine].append((key, squeezed(text)))
        self._speech, self._tools = _Joined(texts[False]), _Joined(texts[True])

    def covering(self, excerpt: str) -> str | None:
        """The key of the message where the excerpt starts, if all of it is here."""
        lines = [line.strip() for line in excerpt.splitlines() if line.strip(" \t>")]
        lines = [line for line in lines if _TURN.sub("", line) not in _IDE_HEADINGS]
        for number, line in enumerate(lines):
            for spoken in _readings(line):
                for start in islice(self._speech.places(spoken), _STARTS_TRIED):
                    if self._follows(lines[number + 1 :], start + len(spoken), in_tool=number > 0):
                        return self._speech.key_at(start)
                    if len(spoken) >= DISTINCTIVE * 4:
                        break
            if not self._is_tool_text(line):
                return None
        found = (self._tools.find(piece) for line in lines for piece in _tool_pieces(line))
        return next((self._tools.key_at(index) for index in found if index >= 0), None)

    def covering_json(self, excerpt: str) -> str | None:
        """The same for a cut of the transcript's own JSON, whose keys and ids do not count."""
        holders = [self._holder(phrase) for phrase in _json_phrases(excerpt)]
        return holders[0] if holders and all(holders) else None

    def _holder(self, phrase: str) -> str | None:
        for joined in (self._speech, self._tools):
            if (index := joined.find(phrase)) >= 0:
                return joined.key_at(index)
        return None

    def _follows(self, lines: list[str], cursor: int, *, in_tool: bool) -> bool:
        """A short line must come next, or "no" would be covered by any "not" further on."""
        speech = self._speech.text
        for line in lines:
            readings = _readings(line)
            in_tool = in_tool or any(mark.match(line) for mark in (_CALL, _OUTPUT, _SWEPT))
            if spoken := next((r for r in readings if speech.startswith(r, cursor)), None):
                cursor += len(spoken)
            elif not (in_tool and self._is_tool_text(line)):
                spoken = readings[-1]
                start = self._speech.find(spoken) if len(spoken) >= DISTINCTIVE else -1
                if start < 0:
                    return False
                cursor, in_tool = start + len(spoken), False
        return True

    def _is_tool_text(self, line: str) -> bool:
        return self._tools.find(squeezed(line)) >= 0 or all(
            self._tools.find(piece) >= 0 for piece in _tool_pieces(line)
        )


def _readings(line: str) -> list[str]:
    """A leading `>` or role is MemPalace's mark, unless the speaker wrote it."""
    return list(filter(None, dict.fromkeys(map(squeezed, (line, _TURN.sub("", line))))))


def _tool_pieces(line: str) -> list[str]:
    """The words in MemPalace's summary of a tool call or of its output."""
    pieces = [_OUTPUT.sub("", line)]
    if swept := _SWEPT.fullmatch(_TURN.sub("", line)):
        pieces = [swept["tool"] or "", *_json_strings(swept["json"])]
    elif call := _CALL.match(line):
        rest = call["rest"] or ""
        pieces = [call["tool"], call["path"] or "", *_arguments(call["tool"], rest)]
    elif _JSON_MEMBER.search(line):  # arguments, cut off from their tool's name
        pieces = _json_phrases(pieces[0].removesuffix("...")) or pieces
    pieces = [part for piece in pieces for part in _OMISSION.split(piece)]
    return list(filter(None, (squeezed(piece.removesuffix("...")) for piece in pieces)))


def _arguments(tool: str, summary: str) -> list[str]:
    if tool == "Grep":
        return summary.removesuffix(" in").rsplit(" in ", 1)
    return _json_strings(summary.removesuffix("...")) if summary.startswith("{") else [summary]


def _json_phrases(text: str) -> list[str]:
    """The stretches of several words in JSON that may be cut anywhere, even inside a string."""
    pieces = (_CODE_POINTS.sub(_characters, piece) for piece in _JSON_BREAK.split(text))
    return [
        squeezed(piece)
        for piece in pieces
        if not piece.isascii() or sum(word != word.swapcase() for word in piece.split()) > 1
    ]


def _characters(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "ignore")


def _json_strings(text: str) -> list[str]:
    """The stretches between escapes in the values of JSON that may be cut short."""
    strings = _JSON_STRING.finditer(_BLOCK_TYPE.sub("", text))
    values = [string[1] for string in strings if not string["name"]]
    return [piece for value in values for piece in re.split(r"\\(?:u\w{0,4}|.)", value)]
