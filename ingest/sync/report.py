"""What one exchange with a remote did."""

from collections.abc import Callable
from dataclasses import dataclass, field

# Called with a stage's name, how much is done, and of how much where that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass
class Exchange:
    added: int = 0
    sent: int = 0
    vectors_added: int = 0
    vectors_sent: int = 0
    held_back: dict[str, str] = field(default_factory=dict)  # by origin
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    arrived_facts: set[str] = field(default_factory=set)  # event ids
