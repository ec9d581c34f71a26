"""How a model wants its texts prepared: by its family, its own files and the user's overrides."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from eventlog.errors import ModelUnavailableError

OVERRIDES = "mnemolog.json"
CONFIGS = (
    "config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    OVERRIDES,
)

_POOLING_FLAGS = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_lasttoken": "last",
}
_QWEN_SEARCH = (
    "Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery:"
)
_PASSAGE_SEARCH = "Represent this sentence for searching relevant passages: "


class Recipe(NamedTuple):
    """How a model wants its input prepared and its output pooled."""

    pooling: str = "mean"
    query_prefix: str = ""
    document_prefix: str = ""
    max_tokens: int = 256  # holds a whole chunk of English


# Families whose model cards ask for something that their files, or their exports, leave out.
_FAMILIES = {
    r"\be5-(small|base|large)(?!-instruct)": Recipe("mean", "query: ", "passage: "),
    r"\bnomic-embed-text": Recipe("mean", "search_query: ", "search_document: "),
    r"\bbge-(small|base|large)-en|\bmxbai-embed-large": Recipe("cls", _PASSAGE_SEARCH),
    r"\barctic-embed-(xs|s|m|l)\b(?!-v2)": Recipe("cls", _PASSAGE_SEARCH),
    r"\bbge-": Recipe("cls"),
    r"\bembeddinggemma": Recipe("mean", "task: search result | query: ", "title: none | text: "),
    r"\bqwen3-embedding": Recipe("last", _QWEN_SEARCH),
}
# Ollama's names. Stored vectors do not depend on these, so they are no part of an identity.
_SERVED_QUERY_PREFIXES = {
    r"\barctic-embed(2|-[ml]-v2)\b": "query: ",
    r"\b(arctic-embed|bge-large)(:|$)": _PASSAGE_SEARCH,
}


def read_config(folder: Path, name: str, kind: type = dict) -> Any:
    """One of a model's JSON files; empty if the model has none of that name."""
    path = folder / name
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return kind()
    except (OSError, ValueError) as error:
        raise ModelUnavailableError(f"cannot read {path}: {error}") from error
    if not isinstance(content, kind):
        shape = "object" if kind is dict else "list"
        raise ModelUnavailableError(f"{path} must hold a JSON {shape}")
    return content


def family_recipe(*names: str) -> Recipe:
    """The defaults for the first of these names that belongs to a known family."""
    for name in names:
        for pattern, recipe in _FAMILIES.items():
            if re.search(pattern, name.lower()):
                return recipe
    return Recipe()


def served_query_prefix(name: str) -> str:
    known = _SERVED_QUERY_PREFIXES.items()
    return next((prefix for pattern, prefix in known if re.search(pattern, name.lower())), "")


def read_recipe(folder: Path, name: str) -> Recipe:
    """The family's defaults, then sentence-transformers' files, then the user's overrides."""
    exported_from = str(read_config(folder, "config.json").get("_name_or_path", ""))
    # In the hub's cache a model's folder is <name>/snapshots/<revision>.
    own_name = folder.parent.parent.name if folder.parent.name == "snapshots" else folder.name
    settings = family_recipe(own_name, exported_from)._asdict()
    settings.update(_published_settings(folder))
    overrides = read_config(folder, OVERRIDES)
    overrides.pop("weights", None)
    if unknown := overrides.keys() - settings.keys():
        raise ModelUnavailableError(f"{folder / OVERRIDES} has an unknown setting {min(unknown)!r}")
    recipe = Recipe(**settings | overrides)
    if recipe.pooling not in _POOLING_FLAGS.values():
        raise ModelUnavailableError(
            f"model {name}: pooling must be mean, cls, max or last, not {recipe.pooling!r}"
        )
    if not isinstance(recipe.max_tokens, int) or recipe.max_tokens < 4:
        raise ModelUnavailableError(f"model {name}: max_tokens must be a whole number, 4 or more")
    if not (isinstance(recipe.query_prefix, str) and isinstance(recipe.document_prefix, str)):
        raise ModelUnavailableError(f"model {name}: a prefix must be a string")
    return recipe


def has_dense_layer(folder: Path) -> bool:
    """Whether the model transforms its pooled vector, which only its own graph can do."""
    return any("Dense" in str(module) for module in read_config(folder, "modules.json", list))


def _published_settings(folder: Path) -> dict[str, object]:
    pooling = read_config(folder, "1_Pooling/config.json")
    modes = [
        _POOLING_FLAGS.get(flag, flag)
        for flag, chosen in pooling.items()
        if flag.startswith("pooling_mode_") and chosen
    ]
    mode = pooling.get("pooling_mode") or "+".join(modes)
    prompts = read_config(folder, "config_sentence_transformers.json").get("prompts")
    prompts = prompts if isinstance(prompts, dict) else {}
    settings = {
        "pooling": "last" if mode == "lasttoken" else mode,
        "query_prefix": prompts.get("query"),
        "document_prefix": prompts.get("document") or prompts.get("passage"),
        "max_tokens": read_config(folder, "sentence_bert_config.json").get("max_seq_length"),
    }
    return {setting: value for setting, value in settings.items() if value}
