"""What `mnemolog` says without a known verb."""

import pkgutil
import sys
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import version

from cli import commands

USAGE = "usage: mnemolog [--store DIR] COMMAND [--json] ..."
FIRST = ("init", "mine", "search", "show", "add", "kg", "status", "install")


def overview(verb: str | None, options: list[str]) -> int:
    modules = {
        module.name.rstrip("_").replace("_", "-"): f"{commands.__name__}.{module.name}"
        for module in pkgutil.iter_modules(commands.__path__)
    }
    if verb not in (None, "help"):
        near = "".join(
            f"; did you mean {name!r}?" for name in get_close_matches(verb or "", modules, 1)
        )
        print(f"error: there is no command {verb!r}{near}", file=sys.stderr)
        return 2
    if "--version" in options:
        print(f"mnemolog {version('mnemolog')}")
        return 0
    asked = verb == "help" or {"-h", "--help"}.intersection(options)
    lines = [USAGE, "", "A local, verbatim memory that you can search as of any date.", ""]
    for name in [*(n for n in FIRST if n in modules), "", *(n for n in modules if n not in FIRST)]:
        summary = (import_module(modules[name]).__doc__ or "").partition("\n")[0] if name else ""
        lines.append(f"  {name:<11} {summary}".rstrip())
    lines += ["", "`mnemolog COMMAND --help` describes a command."]
    print("\n".join(lines), file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2
