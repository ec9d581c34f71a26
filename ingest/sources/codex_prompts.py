"""What the user typed in a prompt of Codex's, apart from what the host put around it."""

import re

from ingest.sources.injections import Tags
from ingest.sources.prompts import AGENT, EDITOR, HOST, Aside, Prompt, PromptTags
from ingest.sources.source import Role
from ingest.sources.values import content_text

_INJECTED_TAGS = (
    *("environment_context", "user_instructions", "turn_aborted", "skill", "INSTRUCTIONS"),
    *("subagent_notification", "user_action", "user_shell_command", "recommended_plugins"),
)
_NAMELESS = Tags(*_INJECTED_TAGS)
_TAGS = PromptTags(
    *_INJECTED_TAGS,
    *("hook_prompt", "goal_context", "codex_internal_context", "skills_instructions"),
    kept={"codex_delegation": AGENT, "heartbeat": HOST},
)
_IDE_REQUEST = "## My request for Codex:"
_REQUEST = re.compile(r"## My request(?: for Codex)?: *[\r\n]*")
_INIT_PROMPT = "Generate a file named AGENTS.md that serves as a contributor guide"
# Codex addresses these to the model, in the user's role.
_WARNINGS = (
    "Warning: apply_patch was requested via ",
    "Warning: The maximum number of unified exec processes",
    "Warning: Your account was flagged for",
)


def name_of(text: str) -> str:
    """What a prompt's id is made from, so this is fixed."""
    if text.lstrip().startswith("# AGENTS.md"):
        return ""
    words = _NAMELESS.remove(text)
    if words.lstrip().startswith("#") and _IDE_REQUEST in words:
        return words.partition(_IDE_REQUEST)[2].lstrip(" ").lstrip("\r\n")
    return words


def prompt_in(text: str) -> Prompt:
    if text.lstrip().startswith("# AGENTS.md"):
        return Prompt("", (), True)
    words, asides, was_injected, _ = _TAGS.split(text)
    if words.lstrip().startswith("#") and (request := _REQUEST.search(words)):
        context = Aside(EDITOR, words[: request.start()].strip())
        return Prompt(words[request.end() :], (*asides, context), was_injected)
    if words.startswith(_INIT_PROMPT):
        return Prompt("/init", (*asides, Aside(HOST, words)), was_injected)
    if words.startswith(_WARNINGS):
        return Prompt("", (*asides, Aside(HOST, words)), was_injected)
    return Prompt(words, asides, was_injected)


def whole_prompt(texts: list[str]) -> Prompt:
    prompts = [prompt_in(each) for each in texts]
    return Prompt(
        content_text([each.words for each in prompts]),
        tuple(aside for each in prompts for aside in each.asides),
        any(each.was_injected for each in prompts),
    )


def naming_of(role: Role, texts: list[str]) -> tuple[str, tuple[str, str]]:
    """The words of a speech, and the kind and text that its id is made from."""
    name = content_text([name_of(each) for each in texts] if role == "user" else texts)
    return name, (role if name else "notice", name.strip() or content_text(texts))
