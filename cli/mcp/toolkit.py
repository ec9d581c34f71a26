"""Turns typed functions into tools: a compact schema, and arguments read leniently but not blindly.

The SDK's decorator is not used because it drops a misspelt argument in silence, and its schemas
are several times larger, which every conversation pays for.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec

from mnemolog import InvalidInputError, Memory

Access = Literal["read", "write", "destructive"]
Function = TypeVar("Function", bound=Callable[..., Any])

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object"}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    access: Access
    function: Callable[..., Any]
    types: Mapping[str, Any]
    required: tuple[str, ...]

    def schema(self) -> dict[str, Any]:
        properties = {name: _schema(kind) for name, kind in self.types.items()}
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": properties, **required}

    def call(self, memory: Memory, arguments: Mapping[str, Any]) -> Any:
        """The result as JSON values. Raises MnemologError."""
        ignored = [name for name in arguments if name not in self.types]
        for name in ignored:
            if near := get_close_matches(name.lower().replace("-", "_"), self.types, 1, 0.7):
                raise InvalidInputError(f"there is no argument {name!r}; did you mean {near[0]!r}?")
        values = {
            name: _read(name, value, self.types[name])
            for name, value in arguments.items()
            if name in self.types and value is not None and (value != "" or name in self.required)
        }
        if missing := [name for name in self.required if name not in values]:
            raise InvalidInputError(f"the argument {missing[0]!r} is required")
        result = msgspec.to_builtins(self.function(memory, **values))
        if ignored and isinstance(result, dict):
            notice = f"ignored the unknown arguments {', '.join(ignored)[:200]}"
            result["notices"] = [*result.get("notices", ()), notice]
        return result


@dataclass(frozen=True)
class Toolkit:
    instructions: str
    prefix: str = ""
    errors_as_results: bool = False  # as `{"error": ...}`, without the protocol's error flag
    tools: dict[str, Tool] = field(default_factory=dict)

    def find(self, name: str) -> Tool:
        if name not in self.tools:
            raise InvalidInputError(f"there is no tool {name[:100]!r}")
        return self.tools[name]

    def tool(self, access: Access) -> Callable[[Function], Function]:
        """The function's first parameter is the memory; its docstring is the description."""

        def register(function: Function) -> Function:
            _, *parameters = inspect.signature(function).parameters.values()
            hints = get_type_hints(function, include_extras=True)
            name = self.prefix + function.__name__
            self.tools[name] = Tool(
                name=name,
                description=" ".join((function.__doc__ or "").split()),
                access=access,
                function=function,
                types={parameter.name: hints[parameter.name] for parameter in parameters},
                required=tuple(p.name for p in parameters if p.default is p.empty),
            )
            return function

        return register


def _schema(kind: Any) -> dict[str, Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return {**_schema(arguments[0]), "description": arguments[1]}
    if origin in (Union, UnionType):
        return _schema(next(argument for argument in arguments if argument is not NoneType))
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0])}
    return {"type": _JSON_TYPES[origin or kind]}


def _read(name: str, value: Any, kind: Any) -> Any:
    wanted = _schema(kind)["type"]
    if wanted == "string" and type(value) is int:  # a year, or an id that is all digits
        value = str(value)
    elif wanted == "array" and isinstance(value, str):
        value = [value]
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        choices = _schema(kind).get("enum")
        cause = f"it must be one of {', '.join(choices)}" if choices else str(error)
        raise InvalidInputError(f"bad value for the argument {name!r}: {cause}") from error
