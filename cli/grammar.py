"""Where mnemolog's commands differ from typer's own: how they read words, and what they get.

A command is a typer function. It takes an `Invocation`, which opens the store, does its work and
yields a `Report`. Then it yields the lines that say the same to a person: these are asked for only
without `--json`, and after the store is closed. Every command accepts `--store` and `--json`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from difflib import get_close_matches
from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption
from typer.main import get_group

from cli.main import STORE_FLAGS
from cli.render.terminal import ProgressDisplay

if TYPE_CHECKING:
    from datetime import datetime

    from mnemolog import Memory

Function = TypeVar("Function", bound=Callable[..., Any])


class Report(NamedTuple):
    """What a command found or did: its JSON document, and its `notices` for stderr."""

    result: object
    failed: object = False
    echo_dates: bool = True  # begin the lines with how the question's dates were read


Output = Iterator[Report | str]


class Invocation(typer.Context):
    """`params` holds the command's own arguments and options, by the names of its parameters."""

    @property
    def memory(self) -> Memory:
        if "memory" not in self.meta:
            from mnemolog import Memory

            self.meta["memory"] = self.with_resource(Memory(self.meta.get("store")))
        opened: Memory = self.meta["memory"]
        return opened

    @cached_property
    def progress(self) -> ProgressDisplay:
        return self.with_resource(closing(ProgressDisplay()))

    @property
    def wants_json(self) -> bool:
        return bool(self.meta.get("json"))

    @cached_property
    def _zone(self) -> str:
        return self.memory.settings.zone

    def day_of(self, moment: datetime) -> str:
        """On the store's clock."""
        from eventlog import times

        return times.display(times.from_datetime(moment), "day", self._zone)

    def without(self, *names: str) -> dict[str, Any]:
        """The other `params`, to pass on as they are."""
        return {name: value for name, value in self.params.items() if name not in names}

    def invoke(self, callback: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs a command as far as its report. Returns that, if any, and the lines to come."""
        output = super().invoke(callback, *args, **kwargs) or iter(())
        return next(output, None), output


def unknown(kind: str, word: str, known: Iterable[str]) -> str:
    near = get_close_matches(word, list(known), 1)
    return f"there is no {kind} {word!r}" + (f"; did you mean {near[0]!r}?" if near else "")


def _remember(call: typer.Context, option: typer.CallbackParam, value: object) -> None:
    if value == "":  # an unset shell variable must not send a script's writes to the default store
        raise typer.BadParameter("it is empty")
    if value:
        call.meta[option.name] = value


def _common(
    store: Annotated[
        str | None,
        typer.Option(
            *STORE_FLAGS,
            metavar="DIR",
            help="else MNEMOLOG_STORE, or the default",
            callback=_remember,
            expose_value=False,
        ),
    ] = None,
    json: Annotated[
        bool,
        typer.Option(
            "--json", help="print one JSON document", callback=_remember, expose_value=False
        ),
    ] = False,
) -> None:
    """Declares the options that are accepted before and after every name of a command."""


@cache
def common_options() -> list[Any]:
    return get_group(typer.Typer(callback=_common)).params


class _Conversion:
    """Stands in for typer's conversion of values, which is done by pydantic.

    Importing that takes as long as a whole keyword search, and it refuses the name of a file that
    is not valid UTF-8.
    """

    def coerce(self, value: Any, param: TyperArgument | TyperOption, ctx: object) -> Any:
        kind, choices = param.type_descriptor.annotation, param.type_descriptor.choices
        if value is None:
            return None
        if choices and value not in choices:
            raise typer.BadParameter(f"{value!r} is not one of {', '.join(choices)}")
        try:
            return kind(value) if kind in (int, float) else value
        except ValueError:
            whole = "whole " if kind is int else ""
            raise typer.BadParameter(f"{value!r} is not a {whole}number") from None


class _Conventions:
    """What commands and groups have in common."""

    context_class: Any = Invocation
    params: list[Any]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.params += common_options()

    def get_params(self, ctx: Any) -> list[Any]:
        params: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for param in params:  # here, since these include --help
            param._runtime_param = _Conversion()
        return params

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from cli.manual import write_help

        write_help(ctx, formatter)


class Group(_Conventions, TyperGroup):
    def sections(self) -> list[tuple[str, list[str]]]:
        """The headings of its help, each with the names of some commands."""
        return [("Commands", list(self.commands))]

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if not (ctx.resilient_parsing or self.get_command(ctx, args[0])):
            ctx.fail(unknown("command", args[0], self.list_commands(ctx)))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        if not (ctx._protected_args or self.invoke_without_command):
            names = [name for name, command in self.commands.items() if not command.hidden]
            ctx.fail(f"name one of {', '.join(names)}")
        return super().invoke(ctx)


class Command(_Conventions, TyperCommand):
    """Tells options from arguments before typer does, which takes any `-word` for options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            options, words = self.sort_words(ctx, args)
            args = [*options, "--", *words]
        return super().parse_args(ctx, args)

    def sort_words(self, ctx: Any, args: list[str]) -> tuple[list[str], list[str]]:
        options, words = _split(ctx, args, self.flags(ctx), _is_plain)
        return options, list(words.values())

    def flags(self, ctx: Any) -> dict[str, TyperOption]:
        options = (param for param in self.get_params(ctx) if isinstance(param, TyperOption))
        return {flag: option for option in options for flag in option.opts}


class TextCommand(Command):
    """Its arguments are free text: `-hotfix` or `-5C` is one, and no bundle of short options.

    A last argument whose metavar ends in `...` takes all the words that are left.
    """

    def sort_words(self, ctx: Any, args: list[str]) -> tuple[list[str], list[str]]:
        arguments = [param for param in self.params if isinstance(param, TyperArgument)]
        flags, last = self.flags(ctx), arguments[-1].metavar or ""
        # Even `-n` is a word, as in `kg add grep has -n`, unless that makes too many.
        long_flags = {flag: flags[flag] for flag in flags if len(flag) > 2 or flag == "-h"}
        options, words = _split(ctx, args, long_flags, _is_text)
        if len(words) > len(arguments):
            options, words = _split(ctx, args, flags, _is_text)
        if not words and len(arguments) == 1 and last.startswith(("TEXT", "QUERY")):
            # So is what looks like an unknown option, if it is all there is: `search --force`.
            others, alone = _split(ctx, args, flags, lambda _: True)
            if len(alone) == 1 and arguments[0].required:
                options, words = others, alone
        found, places = list(words.values()), list(words)[len(arguments) - 1 :]
        if len(places) > 1 and last.endswith("..."):
            # `add fired --wing my kiln` more likely lacks quotes than means "fired kiln".
            if last == "TEXT..." and places[-1] - places[0] >= len(places) + ("--" in args):
                ctx.fail("options stand in the middle of the text; put it in quotes")
            found[len(arguments) - 1 :] = [" ".join(words[place] for place in places)]
        return options, found


def _is_plain(word: str) -> bool:
    return not word.startswith("-") or " " in word or bool(re.fullmatch(r"-[\d.]*", word))


def _is_text(word: str) -> bool:
    return not word.startswith("--") or " " in word


def _split(
    ctx: Any, args: list[str], flags: dict[str, TyperOption], is_word: Callable[[str], bool]
) -> tuple[list[str], dict[int, str]]:
    """The options with their values, and the other words by their place."""
    options: list[str] = []
    words: dict[int, str] = {}
    remaining = enumerate(args)
    for place, word in remaining:
        flag = "-n" if re.fullmatch(r"-n\d+", word) else word.partition("=")[0]
        if word == "--":
            words.update(remaining)
        elif flag not in flags and is_word(word):
            words[place] = word
        else:
            options.append(word)
            for _ in range(flags[word].nargs if word in flags and not flags[word].is_flag else 0):
                # With an unset variable, `--wing $WING --dry-run` must not lose its --dry-run.
                _, value = next(remaining, (None, "--"))
                if not _is_text(value):
                    ctx.fail(f"{word} needs a value")
                options.append(value)
    return options, words


class App(typer.Typer):
    """A typer application that is made of the classes above."""

    def __init__(self, *, cls: type[Group] = Group, **settings: Any) -> None:
        super().__init__(cls=cls, rich_markup_mode=None, **settings)

    def command(
        self, name: str | None = None, *, cls: type[TyperCommand] | None = None, **settings: Any
    ) -> Callable[[Function], Function]:
        return super().command(name, cls=cls or Command, **settings)
