"""Lists a folder's files as git would, and minds .mnemologignore too."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from ingest.text.decoder import decode_text
from projections.repositories import repository_at

OWN_IGNORE_FILE = ".mnemologignore"
IGNORE_FILES = (".git/info/exclude", ".gitignore", OWN_IGNORE_FILE)
LOCK_FILES = (
    *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"),
    *("deno.lock", "poetry.lock", "uv.lock", "pdm.lock", "Pipfile.lock", "pixi.lock"),
    *("pylock.toml", "pylock.*.toml", "conda-lock.yml", "requirements*.lock", "Cargo.lock"),
    *("go.sum", "go.work.sum", "Gopkg.lock", "glide.lock", "Gemfile.lock", "composer.lock"),
    *("mix.lock", "pubspec.lock", "Podfile.lock", "Package.resolved", "packages.lock.json"),
    *("gradle.lockfile", "flake.lock", ".terraform.lock.hcl", "MODULE.bazel.lock", "Chart.lock"),
)
# A `!` line in an ignore file brings any of these back.
USUALLY_IGNORED = (
    "node_modules/",
    "__pycache__/",
    ".venv/",
    ".tox/",
    ".mypy_cache/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".DS_Store",
    ".gitignore",
    OWN_IGNORE_FILE,
    *LOCK_FILES,
)
VERSION_CONTROL = frozenset((".git", ".hg", ".svn", ".jj"))
STORE_ENTRIES = frozenset(
    ("log", "projections", "cache", "hooks", "locks", "tmp", "heads", "damaged", "erasing")
) | {"rescued", "config.toml", "tokens.json"}


class _Rules(NamedTuple):
    base: str  # the folder that its patterns are relative to, with a final slash
    spec: GitIgnoreSpec


class Unreadable(NamedTuple):
    path: Path
    reason: str


class Walk:
    def __init__(
        self, folder: Path, *, project: Path, store: Path, own_rules: bool = False
    ) -> None:
        """With `own_rules` it leaves out only what the user has asked mnemolog to."""
        self._ignore_files = (OWN_IGNORE_FILE,) if own_rules else IGNORE_FILES
        self._usually_ignored = () if own_rules else USUALLY_IGNORED
        self._folder = folder
        self._project = project
        self._store = store.resolve()
        self._entered: dict[Path, list[_Rules] | None] = {}
        self.saw_anything = False  # ignored files count: a folder of only those was not emptied

    def __iter__(self) -> Iterator[Path | Unreadable]:
        waiting = [self._folder]
        while waiting:
            folder = waiting.pop()
            try:
                if (rules := self._rules_inside(folder)) is None:
                    continue
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError as error:
                # Without its ignore file, mining the folder could store what was meant to stay out.
                yield Unreadable(folder, f"cannot read {error.filename}: {error.strerror}")
                continue
            base, below = _slashed(folder), []
            for entry in entries:
                is_ours = folder == self._store and entry.name in STORE_ENTRIES
                if is_ours or entry.name in VERSION_CONTROL:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    below.append(Path(entry.path))
                    continue
                self.saw_anything |= entry.name not in USUALLY_IGNORED
                if not _is_ignored(base + entry.name, rules):
                    yield Path(entry.path)
            waiting += reversed(below)

    def admits(self, file: Path) -> bool:
        """Whether a walk would list this path, which need not exist any more."""
        rules = self._rules_inside(file.parent)
        return rules is not None and not _is_ignored(file.as_posix(), rules)

    def rules_met(self) -> list[str]:
        """The patterns of the ignore files that it has read so far, to tell when they change."""
        met = {id(rule): rule for rules in self._entered.values() for rule in rules or ()}
        return sorted(
            str((base, [getattr(each, "pattern", None) for each in spec.patterns]))
            for base, spec in met.values()
        )

    def _rules_inside(self, folder: Path) -> list[_Rules] | None:
        """None if a walk would not enter the folder."""
        if folder not in self._entered:
            rules = None
            if folder == self._folder:
                rules = self._first_rules()
            elif folder.is_relative_to(self._folder) and folder != self._store:
                rules = self._rules_inside(folder.parent)
                # A worktree inside its repository would repeat every file.
                is_apart = folder.name in VERSION_CONTROL or self._is_own_worktree(folder)
                if is_apart or _is_ignored(_slashed(folder), rules or []):
                    rules = None
            self._entered[folder] = None if rules is None else rules + self._rules_in(folder)
        return self._entered[folder]

    def _is_own_worktree(self, folder: Path) -> bool:
        found = os.path.isfile(folder / ".git") and repository_at(str(folder))
        is_nested = found and str(folder).startswith(found.root + os.sep)
        return bool(found and is_nested and found.git_folder == os.path.join(found.root, ".git"))

    def _first_rules(self) -> list[_Rules]:
        usual = _Rules(_slashed(self._folder), GitIgnoreSpec.from_lines(self._usually_ignored))
        top = repository_of(self._folder) or self._project
        above = [parent for parent in self._folder.parents if parent.is_relative_to(top)]
        rules = [rule for parent in reversed(above) for rule in self._rules_in(parent)]
        # The user named this folder, so rules that would hide all of it do not apply.
        return [usual] if _is_ignored(usual.base, rules) else [usual, *rules]

    def _rules_in(self, folder: Path) -> list[_Rules]:
        rules = []
        for name in self._ignore_files:
            if os.path.isfile(folder / name):
                lines = (decode_text((folder / name).read_bytes()) or "").splitlines()
                spec = GitIgnoreSpec.from_lines(filter(_is_valid, lines))
                rules.append(_Rules(_slashed(folder), spec))
        return rules


def is_part_of_store(path: Path, store: Path) -> bool:
    """Other files that someone keeps in the store's folder are not."""
    return any(path.is_relative_to(store.resolve() / name) for name in STORE_ENTRIES)


def repository_of(folder: Path) -> Path | None:
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)


def _slashed(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _is_valid(pattern: str) -> bool:
    """Git passes over a malformed pattern; pathspec would refuse the whole file."""
    try:
        GitIgnoreSpec.from_lines([pattern])
    except ValueError:
        return False
    return True


def _is_ignored(path: str, rules: list[_Rules]) -> bool:
    for base, spec in reversed(rules):
        verdict = spec.check_file(path[len(base) :]).include
        if verdict is not None:
            return verdict
    return False
