"""The `mnemolog` command: finds the verb's module, then parses, calls and renders.

A module in `cli/commands` has a docstring for the help, `configure(parser)`, `run(memory,
arguments)` and `render(result)`, which yields lines. It may add `failed(result)` for exit status
1, and `FREE_TEXT`, the name of a last argument that may look like a flag. One that has
`main(argv)` instead takes over entirely, and nothing more is imported for it.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

STORE_FLAGS = ("--store", "--palace")
INTERRUPTED = 130
# With Python's 700, looking for cycles among a batch's objects takes a tenth of a mine.
ALLOCATIONS_PER_COLLECTION = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None and sys.getfilesystemencoding() == "ascii" and not "".join(sys.argv).isascii():
        # Python has garbled the arguments: they are UTF-8, as with every unset locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    os.umask(0o077)
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)  # spares the last collection, over every module
    verb, rest = _split_verb(list(sys.argv[1:] if argv is None else argv))
    try:
        if verb is None or (name := module_name(verb)) is None:
            from cli.overview import overview

            return overview(verb, rest)
        command = import_module(name)
        if hasattr(command, "main"):
            return int(command.main(rest))
        from cli.running import run_command

        return run_command(verb, command, rest)
    except KeyboardInterrupt:
        print("\ninterrupted; all that was stored is kept", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def module_name(verb: str) -> str | None:
    folder = os.path.join(os.path.dirname(__file__), "commands")
    stem = verb.replace("-", "_")
    for name in (stem, f"{stem}_"):  # `import` is a keyword
        if stem.isidentifier() and stem[0] != "_" and os.path.exists(f"{folder}/{name}.py"):
            return f"cli.commands.{name}"
    return None


def _split_verb(words: list[str]) -> tuple[str | None, list[str]]:
    """Options may stand before the verb too."""
    index = 0
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in STORE_FLAGS else 1
    if index >= len(words):
        return None, words
    return words[index], words[:index] + words[index + 1 :]
