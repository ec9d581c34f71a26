"""What a transcript source yields. These records know nothing of the log."""

from typing import Literal

from msgspec import Struct

Role = Literal["user", "assistant", "tool", "system"]
MessageKind = Literal[
    "message", "attachment", "tool_call", "tool_result", "thinking", "summary", "title"
]


class Message(Struct, frozen=True, kw_only=True):
    """One verbatim text of a conversation.

    `id` is unique within the format and depends on no path, machine or order of mining.
    """

    id: str
    conversation: str
    position: int
    role: Role
    speaker: str
    text: str
    kind: MessageKind = "message"
    at: int | None = None  # UTC microseconds; None takes the file's modification time
    inferred: bool = False  # `at` is the conversation's or a neighbour's, not its own
    project: str | None = None  # the wing it belongs to, where the source names one
    room: str | None = None
    metadata: dict[str, str] = {}


class Abandoned(Struct, frozen=True):
    """Retires a message that was rewound or lies on a branch the user left.

    It holds too if the message is stored only later, from an older copy of the transcript.
    """

    id: str


class Resumed(Struct, frozen=True):
    """A message on a branch that the user left and came back to. An older copy has it abandoned."""

    id: str
    after: int = 0  # the last time at which the user is known to have been elsewhere


class Problem(Struct, frozen=True):
    """A part of the file that could not be read, and why. The rest is still mined."""

    reason: str


class Ignored(Struct, frozen=True):
    """A record left out on purpose, counted under `label` in the report."""

    label: str


Record = Message | Abandoned | Resumed | Problem | Ignored
