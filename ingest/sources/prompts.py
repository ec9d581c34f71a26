"""A user's turn, parted into what a person typed and what came with it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ingest.sources.injections import PASTE_TAG, Tags

# The speakers of what nobody typed. docs/sources.md describes them.
AGENT = "agent"
ATTACHMENT = "attachment"
EDITOR = "editor"
HOST = "host"
PASTED = "pasted"
PLUGIN = "plugin"

# No person would choose these names, so they hold in any format that a turn is copied into.
LABELS = {
    PASTE_TAG: PASTED,
    **dict.fromkeys(("teammate-message", "agent-message", "cross-session-message"), AGENT),
    **dict.fromkeys(("task-notification", "subagent_notification", "coordinator-task"), AGENT),
    **dict.fromkeys(("ide_opened_file", "ide_selection", "ide_diagnostics"), EDITOR),
    **dict.fromkeys(("new-diagnostics", "in-app-browser-context"), EDITOR),
    **dict.fromkeys(("local-command-stdout", "local-command-stderr", "bash-notification"), HOST),
}
_PLAN_ORDERS = re.compile(
    r"(?<=it is attached for your reference\.) Do NOT edit the plan file itself\."
    r"(?:\s+To-?do's from the plan have already been created\.[^\n]*completed all the to-?dos\.)?"
)
_SENDER = re.compile(r'\b(?:teammate_id|from-name|from|source)="([^"]{1,200})"')


class Aside(NamedTuple):
    label: str
    text: str
    metadata: Mapping[str, str] = {}


class Prompt(NamedTuple):
    words: str
    asides: tuple[Aside, ...] = ()
    was_injected: bool = False  # something was left out
    is_notice: bool = False  # the words stand where a person's would, but are the host's


def without_plan_orders(prompt: Prompt) -> Prompt:
    """Cursor writes these rules into the prompt with which its button starts a plan."""
    if not (orders := _PLAN_ORDERS.search(prompt.words)):
        return prompt
    words = prompt.words[: orders.start()] + prompt.words[orders.end() :]
    return prompt._replace(words=words, asides=(*prompt.asides, Aside(HOST, orders[0].strip())))


class PromptTags:
    """The tags that a host puts in a turn: those to leave out, and labels for those to keep."""

    def __init__(self, *injected: str, kept: Mapping[str, str] = {}) -> None:
        self._labels = {**LABELS, **kept}
        self._tags = Tags(*injected, *self._labels)

    def split(self, text: str) -> Prompt:
        words, blocks = self._tags.split(text)
        if not blocks:
            return Prompt(words)
        asides = tuple(
            Aside(label, block.content.strip("\r\n"), {"from": sender[1]} if sender else {})
            for block in blocks
            if (label := self._labels.get(block.name))
            for sender in [_SENDER.search(block.attributes)]
        )
        return Prompt(words, asides, len(asides) < len(blocks))


# For logs of an API and for text. Whose they are is not known, so nothing is left out.
ANY_HOST = PromptTags(
    kept=dict.fromkeys(
        ("system-reminder", "environment_context", "session_context", "hook_context"), HOST
    )
    | dict.fromkeys(("bash-stdout", "bash-stderr", "user_shell_command", "state_snapshot"), HOST)
)
