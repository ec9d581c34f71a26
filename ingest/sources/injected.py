"""Text that a program put into a turn, as opposed to what someone said."""

import re

RECALL_TAG = "mnemolog-recall"


class Tags:
    """Removes `<tag>...</tag>` blocks, and leaves a text that has none untouched.

    A block counts when it starts a line or ends the text; one in mid-sentence is being talked
    about. Our own recall block counts anywhere.
    """

    def __init__(self, *names: str) -> None:
        choices = "|".join(map(re.escape, (RECALL_TAG, *names)))
        self._opening = re.compile(rf"<({choices})(?:\s[^<>]{{0,2000}})?>")

    def remove(self, text: str) -> str:
        kept: list[str] = []
        unclosed: set[str] = set()
        done = 0
        last = len(text.rstrip()) if "<" in text else 0
        for opening in self._opening.finditer(text, 0, last):
            name, start = opening[1], opening.start()
            if start < done or name in unclosed:
                continue
            leads = _starts_line(text, done, start)
            if not (leads or name == RECALL_TAG or text.endswith(f"</{name}>", 0, last)):
                continue
            close = text.find(f"</{name}>", opening.end())
            if close < 0:
                unclosed.add(name)
                continue
            kept.append(text[done:start])
            done = close + len(name) + 3
        if not kept:
            return text
        kept.append(text[done:])
        # The line breaks that set a block apart go with it.
        pieces = [kept[0].rstrip("\r\n"), *(p.strip("\r\n") for p in kept[1:-1])]
        pieces.append(kept[-1].lstrip(" ").lstrip("\r\n"))
        return "\n".join(piece for piece in pieces if piece.strip())


def _starts_line(text: str, floor: int, index: int) -> bool:
    while index > floor and text[index - 1] in " \t":
        index -= 1
    return index == floor or text[index - 1] == "\n"


def tag_content(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


_RECALL = Tags()


def without_recall(text: str) -> str:
    return _RECALL.remove(text) if RECALL_TAG in text else text
