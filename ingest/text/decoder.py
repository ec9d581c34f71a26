"""Bytes to text, for the encodings in which people's files are really saved."""

import codecs
import re

# An error handler: a byte that does not fit is read as Windows-1252, and spoils nothing else.
STRAY_BYTES = "mnemolog-stray-bytes"

# Of the library's hundred encodings, the rare ones are mostly wrong guesses.
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_CODE_PAGES = [
    *(f"cp{number}" for number in (866, 874, 932, 949, 950, *range(1250, 1258))),
    *("euc_jp", "iso2022_jp", "gb18030", "koi8_r", "koi8_u", "iso8859_2", "iso8859_5", "iso8859_7"),
]
_OPENING_BYTES = 8192
_CLOSE_CALL = 0.04
_RUN_OF_LETTERS = re.compile(rb"[\x80-\xff]{3}")  # of another script
_CONTROL = re.compile(r"[\0-\x06]")
_TO_JAPANESE = b"\x1b$B"  # ISO-2022-JP is valid UTF-8 too


def decode_text(content: bytes) -> str | None:
    """The text of a file, with its line endings as they are, or None if it is binary."""
    encoding = encoding_of(content)
    return encoding and content.decode(encoding, STRAY_BYTES)


def encoding_of(content: bytes, *, is_cut: bool = False) -> str | None:
    """None for a binary file. `is_cut` says that `content` is only the file's start."""
    if is_cut:
        # Such an end lies between two characters, in every one of those encodings.
        ends = range(len(content) // 4 * 4, 0, -4)
        content = content[: next((end for end in ends if content[end - 2 : end].isascii()), None)]
    opening = content[:_OPENING_BYTES]
    has_zeros = opening.count(0) > 1 + len(opening) // 50  # UTF-16 or binary, though valid UTF-8
    if not (has_zeros or _TO_JAPANESE in opening) and _is_utf8(content):
        return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet

    guesses = chardet.detect_all(
        content,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=_WIDE if has_zeros else _WIDE + _CODE_PAGES,
        no_match_encoding=None,
    )
    best, confidence = guesses[0]["encoding"], {g["encoding"]: g["confidence"] for g in guesses}
    if best and best.endswith(("le", "be")) and _CONTROL.search(opening.decode(best, "ignore")):
        return None  # without a byte order mark, any table of small numbers is valid UTF-16
    # An accent or two in English says little, and is nearly always Windows-1252.
    is_close = confidence[best] - confidence.get("cp1252", -1) < _CLOSE_CALL
    return "cp1252" if is_close and not _RUN_OF_LETTERS.search(content) else best


def _is_utf8(content: bytes) -> bool:
    """The library takes one damaged byte for a sign that all the rest is in a code page."""
    if content.isascii():
        return True
    valid = content.decode("utf-8", "ignore")
    stray = len(content) - len(valid.encode())
    return not stray or stray <= len(valid) - len(valid.encode("ascii", "ignore"))


def _read_stray_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    # Windows leaves five bytes undefined; they keep their number, as in browsers.
    stray = error.object[error.start : error.end]
    return "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in stray), error.end


codecs.register_error(STRAY_BYTES, _read_stray_bytes)
