"""Prompts typed while Claude Code was working.

One prompt can be written up to three times: as queue rows, as an attachment, and as an ordinary
user record. Whichever copy comes first is kept, so every longer version of a file agrees with
every shorter one. The exception is a prompt that is still waiting where the file ends: it may
never be delivered, so it is stored, and retired if its ordinary record follows after all.
"""

from collections import Counter
from dataclasses import dataclass

from eventlog.keys import derive_key


@dataclass
class QueuedPrompt:
    id: str
    text: str
    timestamp: object
    stored: bool = False
    waiting: bool = True  # still in the queue
    attached: bool = False
    dequeued: bool = False  # it is about to start a turn
    answered: bool = False  # it left the queue, and the assistant has spoken since


class PromptQueue:
    def __init__(self, session: str) -> None:
        self._turn = session
        self._repeats: Counter[str] = Counter()
        self._prompts: list[QueuedPrompt] = []
        self._overflow: list[QueuedPrompt] = []
        self.delivered: list[str] = []  # ids of prompts that their ordinary record stands for

    def enqueue(self, text: str, timestamp: object) -> QueuedPrompt:
        # The id uses only what a fork, which copies no queue rows, also has.
        self._repeats[text] += 1
        key = derive_key("queued", self._turn, text, str(self._repeats[text]))
        self._prompts.append(QueuedPrompt(key, text, timestamp))
        self._overflow += [prompt for prompt in self._prompts[:-100] if not prompt.stored]
        del self._prompts[:-100]
        return self._prompts[-1]

    def remove(self, text: str, timestamp: object) -> QueuedPrompt | None:
        """The prompt that the running turn took in. Older rows do not name it."""
        for prompt in self._prompts:
            if prompt.waiting and text in ("", prompt.text):
                prompt.waiting = False
                return prompt
        if not text:
            return None
        prompt = self.enqueue(text, timestamp)
        prompt.waiting = False
        return prompt

    def attach(self, text: str, timestamp: object) -> QueuedPrompt:
        copies = (p for p in self._prompts if p.text.strip() == text.strip() and not p.attached)
        prompt = next(copies, None) or self.enqueue(text, timestamp)
        prompt.attached = True
        return prompt

    def dequeue(self) -> None:
        if prompt := next((p for p in self._prompts if p.waiting and not p.dequeued), None):
            prompt.dequeued = True

    def undelivered(self) -> list[QueuedPrompt]:
        return [prompt for prompt in (*self._overflow, *self._prompts) if not prompt.stored]

    def withdraw(self) -> list[QueuedPrompt]:
        """The user took the waiting prompts back to edit them."""
        withdrawn = [prompt for prompt in self._prompts if prompt.waiting and not prompt.attached]
        self._prompts = [prompt for prompt in self._prompts if prompt not in withdrawn]
        return withdrawn

    def note_reply(self) -> None:
        for prompt in self._prompts:
            prompt.answered = prompt.attached or not prompt.waiting

    def start_turn(self, uuid: str, text: str) -> list[str]:
        """Note an ordinary prompt, and return the ids under which it is already stored."""
        pending = [prompt for prompt in self._prompts if not prompt.answered]
        copies = [prompt for prompt in pending if prompt.text.strip() == text.strip()][:1]
        if not copies and text == "\n".join(prompt.text for prompt in pending):
            copies = pending
        # Without a match, the prompt that left the queue was reworded on its way.
        taken = copies or [prompt for prompt in pending if prompt.dequeued and not prompt.stored]
        self.delivered += [prompt.id for prompt in taken if not prompt.stored]
        self._prompts = [prompt for prompt in pending if prompt not in taken]
        self._turn = uuid
        self._repeats.clear()
        return [prompt.id for prompt in copies] if all(p.stored for p in copies) else []
