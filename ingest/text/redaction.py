"""Replace secrets before they reach the log, which cannot be edited afterwards.

A false hit destroys the only copy of a text, so every rule needs positive evidence: a vendor's
prefix, or a secret's name beside a value that is neither code nor a placeholder.

Every pattern starts with a literal, which `re` finds much faster than a character class or an
alternation, and every repeat is bounded or consumes what it scans, which keeps the time linear.
"""

import re
from collections.abc import Iterator
from functools import cache

from ingest.text.secrets import (
    GATE_REACH,
    TOKEN_FORMATS,
    is_placeholder,
    is_secret_value,
    looks_random,
)

_Hit = tuple[int, int, str]  # start, end, kind

REDACTION_MARK = "[REDACTED:"
_SHORTEST_SECRET = 10  # no rule matches a shorter text
_MOST_PASSES = 8


def redact(text: str, *, keep_lines: bool = False) -> tuple[str, int]:
    """The text with each secret replaced by `[REDACTED:<kind>]`, and how many there were.

    With `keep_lines` a secret's line breaks follow its mark, so that line numbers still hold.
    """
    total = 0
    # A mark can uncover a secret that was glued to the one it replaced, hence the repeat.
    for _ in range(_MOST_PASSES):
        if len(text) < _SHORTEST_SECRET or not (hits := _find(text)):
            break
        pieces, position = [], 0
        for start, end, kind in sorted(hits, key=lambda hit: (hit[0], -hit[1])):
            if start >= position:
                pieces += [text[position:start], f"{REDACTION_MARK}{kind}]"]
                total += 1
            if keep_lines:
                pieces += _pattern(r"\r\n?|\n").findall(text, max(start, position), end)
            position = max(position, end)
        text = "".join(pieces) + text[position:]
    return text, total


def _find(text: str) -> list[_Hit]:
    """Most specific first: of two hits on the same characters, the first names the kind."""
    # Through ASCII, since lower() alone changes the length of some texts and so the positions.
    lowered = text.lower() if text.isascii() else text.encode("ascii", "replace").lower().decode()
    hits: list[_Hit] = []
    # A single character is found ten times as fast as a word, so each rule first asks for one.
    if "V" in text and "PRIVATE KEY" in text:
        hits += _private_keys(text)
    hits += _tokens(text)
    hits += _headers(text, lowered)
    if "@" in text and "://" in text:
        hits += _url_passwords(text)
    hits += _assignments(text, lowered)
    if "-" in text and " -" in text:
        hits += _command_passwords(text)
    return hits


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII)


def _starts_word(text: str, start: int) -> bool:
    """Not inside a longer word or blob. An escape such as `\\n` or `%3D` ends a word."""
    before = text[max(0, start - 6) : start]
    if not (before[-1:].isalnum() and before[-1:].isascii()):
        return True
    return bool(_pattern(r"(?:\\[nrt]|%[0-9A-Fa-f]{2}|\\u[0-9a-f]{4}|[\[;]\d+m)\Z").search(before))


def _tokens(text: str) -> Iterator[_Hit]:
    for gate, formats in TOKEN_FORMATS.items():
        if gate[0] not in text or not (places := list(_pattern(gate).finditer(text))):
            continue
        near = " ".join(text[max(0, p.start() - GATE_REACH) : p.end() + GATE_REACH] for p in places)
        for kind, literal, rest in formats:
            if literal not in near:
                continue
            for match in _pattern(re.escape(literal) + rest).finditer(text):
                body = match["body"]
                if body and _starts_word(text, match.start()) and looks_random(kind, body):
                    start = match.start("body") if kind.endswith("webhook") else match.start()
                    yield start, match.end(), kind


_BREAK = r"(?:[ \t\r\n\"',+>#]|\\{1,4}[nr\"]){1,40}+"
_LINE_NUMBER = r"(?:\d{1,6}(?:\t|→|\\t|[:|] ?))?"
_KEY_LINE = r"(?:[A-Za-z0-9+/=]|\\/)"
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{1,100}+"
_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = (
    rf"-----BEGIN {_KEY_LABEL}(?:{_BREAK}{_LINE_NUMBER}{_KEY_HEADER}){{0,4}}"
    rf"(?P<body>(?:(?:{_BREAK}{_LINE_NUMBER}){{0,3}}{_KEY_LINE}{{16,}}+)++)"
    rf"(?:(?:(?:{_BREAK}{_LINE_NUMBER}){{1,2}}{_KEY_LINE}{{1,15}}+){{0,2}}(?:\.\.\.|…)?"
    rf"(?:{_BREAK}{_LINE_NUMBER}){{0,3}}-----END {_KEY_LABEL})?"
)


def _private_keys(text: str) -> Iterator[_Hit]:
    """A key that was cut short ends with its last line of base64, so the text after it stays."""
    return ((*match.span(), "private-key") for match in _pattern(_PRIVATE_KEY).finditer(text))


def _headers(text: str, lowered: str) -> Iterator[_Hit]:
    for scheme in ("bearer ", "authorization"):
        if scheme not in lowered:
            continue
        lead = "" if scheme == "bearer " else r"""[\\"' :=,\]]{1,9}(?P<scheme>basic|token|bot) """
        source = scheme + lead + r" ?(?P<value>[\w.~+/-]{8,}+=*+)(?![(\[])"
        for match in _pattern(source).finditer(lowered):
            start, end = match.span("value")
            value = text[start:end].rstrip(".")
            if match.groupdict().get("scheme") == "basic":
                if _is_basic_login(value):
                    yield start, start + len(value), "basic-auth"
            elif len(value) >= 16 and is_secret_value(value, "token", quoted=False):
                yield start, start + len(value), "bearer-token"


def _is_basic_login(value: str) -> bool:
    import binascii

    try:
        return b":" in binascii.a2b_base64(value + "==") and not value.islower()
    except binascii.Error:
        return False


# The password may itself hold an "@", so it runs to the last one before the host.
_URL_PASSWORD = r"""://[^\s:/?#"'<>\[\]]{0,128}+:(?P<value>[^\s/"'<>\\]{1,256})@(?=[\w\[$({/])"""


def _url_passwords(text: str) -> Iterator[_Hit]:
    for match in _pattern(_URL_PASSWORD).finditer(text):
        value = match["value"]
        is_port = _pattern(r"\d+[?#,]").match(value)
        if not (is_port or is_placeholder(value)):
            yield *match.span("value"), "password"


# A name counts by its last word: `password_file` and `token_count` hold no secret.
_NAME_ENDINGS = {
    "pass": r"(?:word|wd|phrase)?",
    "pwd": "",
    "secret": "",
    "token": "",
    "key": r"(?:_base)?",
}
_ASSIGNED = (
    r"""(?P<link>\\{0,3}["']?\]?[ \t]{0,20}(?::=|=>|=|:(?: ?str ?=)?)[ \t]{0,20}|>| (?=\S))"""
)
# In a quoted header that a terminal has wrapped. Elsewhere the next line is a block's first.
_QUOTED_NAME = r"""(?<!["'])["'][\w-]+\Z"""
_WRAPPED = r"""(?P<link>:[ \t]{0,80}\r?\n[ \t]{0,80})(?=[\w.~+/=-]{4,4096}+["'])"""
_VALUE = (
    r"""(?P<quote>\\{0,3}["'`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\\\r\n])){1,4096}+)(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\<]{4,4096}+)"""
)
_SECRET_KEY_NAME = (
    r"(?:api|access|secret|private|signing|encryption|master|account|auth|license|client|app"
    r"|admin|session|subscription|service|role|shared)[_.-]?key(?:_base)?\Z"
)
_NOT_A_SECRET_NAME = (
    r"(?:(?:page|next|continuation|cursor|sync|cancel|cancellation|idempotency|client|resume"
    r"|publickey|pad|bos|eos|unk|sep|cls|mask|start|end|stop|last|first)[_.-]?token"
    r"|(?:by|com|sur|over|under|tres|low|high|band|multi|first|second|render)[_.-]?pass|oldpwd)\Z"
)


def _assignments(text: str, lowered: str) -> Iterator[_Hit]:
    for word, ending in _NAME_ENDINGS.items():
        if word not in lowered:
            continue
        resume, name = 0, rf"{word}{ending}(?=[\\\"'\]=:>]|[ \t]{{1,20}}[=:])"
        for match in _pattern(name).finditer(lowered):
            if match.start() >= resume and (kind := _kind_of_name(text, word, *match.span())):
                hit, resume = _assigned_value(text, match.end(), kind)
                if hit:
                    yield hit
    if "-" in text and "--" in text:
        flag = r"--(?:[a-z]{1,20}-){0,3}(?P<word>pass(?:word)?|secret|token|key)(?= [^\s=:-])"
        for match in _pattern(flag).finditer(text):
            if kind := _kind_of_name(text, match["word"].removesuffix("word"), *match.span("word")):
                hit, _ = _assigned_value(text, match.end(), kind)
                if hit:
                    yield hit


def _kind_of_name(text: str, word: str, start: int, end: int) -> str | None:
    """What the name that ends at `end` would hold, or None if it is not a secret's name."""
    name = text[max(0, start - 16) : end]
    if word == "key":
        if _pattern(_SECRET_KEY_NAME).search(name.lower()):
            return "key"
        # In an environment, `STRIPE_KEY` is a secret; in code, `CACHE_KEY` is not.
        is_variable = name.endswith("_KEY") and text[end : end + 1] == "="
        return "unnamed" if is_variable and not _pattern("PUB|CACHE|GPG").search(name) else None
    if _pattern(_NOT_A_SECRET_NAME).search(name.lower()):
        return None
    if text[start:end].lower() == "pass" and text[start - 1 : start] not in ("_", '"', "-"):
        return "token"  # "tests pass: ..." is ordinary speech, so ask as much as of a token
    return "password" if word in ("pass", "pwd") else word


def _assigned_value(text: str, name_end: int, kind: str) -> tuple[_Hit | None, int]:
    """The secret after a name, if it is one, and how far the text has been judged."""
    match = _pattern(rf"{_ASSIGNED}(?:{_VALUE})").match(text, name_end)
    if not match and _pattern(_QUOTED_NAME).search(text, max(0, name_end - 80), name_end):
        match = _pattern(rf"{_WRAPPED}(?:{_VALUE})").match(text, name_end)
    if not match or (match["link"] == ">" and not text.startswith("</", match.end())):
        return None, name_end
    quoted = match["quoted"] is not None
    start, end = match.span("quoted" if quoted else "bare")
    value = text[start:end]
    if not quoted:
        # A URL's next parameter, or what follows a call's bracket, is not part of the value.
        ending = _pattern(r"[&;,][A-Za-z_][\w.-]{0,40}=|,[a-z_]{1,40}\Z|\)[.:\[(]")
        value = ending.split(value, 1)[0].rstrip(".,;:)]}&")
    name = text[max(0, name_end - 4) : name_end]
    in_environment = match["link"] == "=" and name.isupper() and text[end - 1] not in ",)]"
    if is_secret_value(value, kind, quoted=quoted, in_environment=in_environment):
        end = start + len(value)
        return (start, end, "key" if kind == "unnamed" else kind), end
    # A name may hide in a short value that was turned down; a long one is not scanned again.
    return None, name_end if len(value) < 200 else start + len(value) - 200


_COMMAND_PASSWORDS = (
    ("curl ", r"""[^\n]{0,200}?(?<= )(?:-u|--user)[ =]?["']?[\w.@-]{1,64}:"""),
    ("mysql", r"""[^\n|;&]{0,120}? -p["']?"""),
    ("sshpass -p", r""" ?["']?"""),
)


def _command_passwords(text: str) -> Iterator[_Hit]:
    for command, lead in _COMMAND_PASSWORDS:
        if command in text:
            pattern = _pattern(rf"""{command}{lead}(?P<value>[^\s"'`\\]{{4,200}})""")
            for match in pattern.finditer(text):
                if is_secret_value(match["value"], "password", quoted=False):
                    yield *match.span("value"), "password"
