"""The same as `tunnel`."""

from cli.commands.tunnel import configure, render, run

__all__ = ["configure", "render", "run"]
