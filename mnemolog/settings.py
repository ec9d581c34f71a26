"""A store's `config.toml`. docs/settings.md describes each setting."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from eventlog import times
from eventlog.disk import Disk, storage_errors
from eventlog.errors import InvalidInputError
from eventlog.locks import hold
from eventlog.whereabouts import require_own_place
from mnemolog.location import CONFIG_NAME
from query.work.prices import Price

NO_MODEL = "none"
MODEL_OFF = f"the model is set to {NO_MODEL}"  # ends a notice that is no fault
Count = Annotated[int, Meta(ge=0)]


class HookSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    paused: bool = False
    excluded_projects: list[str] = []
    remind_every: Count = 15
    recall_on_prompt: bool = False
    check_edits: bool = False
    refresh_projects: bool = True
    pick_up: bool = False
    silent_save: bool = True
    desktop_toast: bool = False
    wake_up_budget: Annotated[int, Meta(ge=50, le=100_000)] = 900


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    timezone: str = ""  # empty until the first write fixes it
    model: str = ""  # empty for the default
    endpoint: str = ""
    redact: bool = True
    embed_tools: bool = False
    tool_output_limit: Count = 200_000
    max_file_bytes: Count = 20_000_000
    wings: dict[str, list[str]] = {}
    rooms: dict[str, list[str]] = {}
    prices: dict[str, Price] = {}  # by a model's name, or a pattern
    hooks: HookSettings = HookSettings()

    @property
    def zone(self) -> str:
        """The time zone in use."""
        return self.timezone or times.machine_zone()


def load_settings(store: Path) -> Settings:
    path = store / CONFIG_NAME
    with storage_errors(f"read {path}"):
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            content = b""
    return _parse(content, path)


def update_settings(store: Path, changes: Mapping[str, object]) -> None:
    """Keeps the user's comments and layout. Names are dotted; None removes a setting."""
    import tomlkit

    path, disk = store / CONFIG_NAME, Disk()
    require_own_place(store)
    load_settings(store)  # before a lock is made beside another program's file of that name
    with storage_errors(f"write {path}"):
        disk.make_folder(store / "locks")
        with hold(store / "locks" / "settings.lock"):
            load_settings(store)
            document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
            for name, value in changes.items():
                section, _, key = name.partition(".")
                table = document.setdefault(section, tomlkit.table()) if key else document
                if value is None:
                    table.pop(key or section, None)
                else:
                    table[key or section] = value
            content = tomlkit.dumps(document).encode()
            _parse(content, path)
            disk.replace(path.resolve(), content)  # a link stays a link


def settings_stamp(store: Path) -> tuple[int, int, int] | None:
    try:
        status = os.stat(f"{store}/{CONFIG_NAME}")  # every call asks, and pathlib is slow
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _parse(content: bytes, path: Path) -> Settings:
    try:
        settings = msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), Settings)
        if settings.timezone:
            times.zone_named(settings.timezone)
    except (ValueError, msgspec.ValidationError, InvalidInputError) as error:
        raise InvalidInputError(f"{path}: {error}") from error
    return settings
