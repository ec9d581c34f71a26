"""The templates, and the small helpers that they call."""

import re
import zlib
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from cli.render.passages import patch_base
from cli.render.terminal import counted
from cli.web.address import EXTENT, MOST_LISTED, SCOPE
from cli.web.markup import Text
from cli.web.views.lists import SEARCH_FILTERS
from cli.web.views.sql import EXAMPLES, columns_of_views

HUES = 8
_ID = re.compile(r"[0-9a-f]{16}(?:-[0-9]+)?|[0-9a-f]{40}")


def abridged(number: float) -> str:
    """Such as 1.2M."""
    for size, letter in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.{1 if number < 100 * size else 0}f}{letter}"
    return f"{number:g}"


_TEMPLATES = Environment(
    loader=PackageLoader("cli.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "counted": counted,
    "abridged": abridged,
    "patch_base": patch_base,
    "number": "{:,}".format,
    "hue": lambda name: zlib.crc32(name.encode(errors="replace")) % HUES,
    "digest": lambda value: f"{zlib.crc32(str(value).encode(errors='replace')):x}",
    "marked": lambda text, words: Text(text, words=words).plain(),
    "json": lambda value: msgspec.json.encode(value).decode(),
    "literal": lambda text: "'" + text.replace("'", "''") + "'",
    "sentence": lambda text: text[:1].upper() + text[1:],
}
_TEMPLATES.tests["id"] = lambda value: isinstance(value, str) and bool(_ID.fullmatch(value))
_TEMPLATES.tests["commit"] = lambda value: len(value) == 40 and bool(_ID.fullmatch(value))
_TEMPLATES.globals.update(
    SCOPE=SCOPE,
    EXTENT=EXTENT,
    MOST_LISTED=MOST_LISTED,
    SEARCH_FILTERS=SEARCH_FILTERS,
    EXAMPLES=EXAMPLES,
    columns_of_views=columns_of_views,
)


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)
