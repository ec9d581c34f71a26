"""The state of a Claude Code session while it is read: queued prompts, rewinds and threads."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct

from eventlog.keys import KEY_LENGTH, derive_key
from ingest.sources.conversation import Conversation, ids_of
from ingest.sources.prompts import Prompt
from ingest.sources.source import Abandoned, Resumed, Role
from ingest.sources.values import Json, as_id, as_text, folder_name


@dataclass
class QueuedPrompt:
    id: str
    text: str
    timestamp: object
    content: Prompt
    stored: bool = False
    waiting: bool = True  # still in the queue
    attached: bool = False
    dequeued: bool = False  # it is about to start a turn
    answered: bool = False  # it left the queue, and the assistant has spoken since

    @property
    def ids(self) -> list[str]:
        """Its own, and those of what came with it, such as a paste."""
        return ids_of(self.id, self.content)


class PromptQueue:
    """Prompts typed while Claude Code was working.

    One prompt can be written up to three times: as queue rows, as an attachment, and as an ordinary
    user record. Whichever copy comes first is kept, so every longer version of a file agrees with
    every shorter one. The exception is a prompt that is still waiting where the file ends: it may
    never be delivered, so it is stored, and retired if its ordinary record follows after all.
    """

    def __init__(self, session: str) -> None:
        self._turn = session
        self._repeats: Counter[str] = Counter()
        self._prompts: list[QueuedPrompt] = []
        self._overflow: list[QueuedPrompt] = []
        self.delivered: list[str] = []  # ids of prompts that their ordinary record stands for

    def enqueue(self, text: str, timestamp: object, content: Prompt) -> QueuedPrompt:
        # The id uses only what a fork, which copies no queue rows, also has.
        self._repeats[text] += 1
        key = derive_key("queued", self._turn, text, str(self._repeats[text]))
        self._prompts.append(QueuedPrompt(key, text, timestamp, content))
        self._overflow += [prompt for prompt in self._prompts[:-100] if not prompt.stored]
        del self._prompts[:-100]
        return self._prompts[-1]

    def remove(self, text: str, timestamp: object, content: Prompt) -> QueuedPrompt | None:
        """The prompt that the running turn took in. Older rows do not name it."""
        # A task's notification may wait for the turn's end, while later prompts pass it.
        for prompt in sorted(self._prompts, key=lambda prompt: prompt.content.is_notice):
            if prompt.waiting and text in ("", prompt.text):
                prompt.waiting = False
                return prompt
        if not text:
            return None
        prompt = self.enqueue(text, timestamp, content)
        prompt.waiting = False
        return prompt

    def attach(self, text: str, timestamp: object, content: Prompt) -> QueuedPrompt:
        copies = (p for p in self._prompts if p.text.strip() == text.strip() and not p.attached)
        prompt = next(copies, None) or self.enqueue(text, timestamp, content)
        prompt.attached = True
        return prompt

    def disown(self, text: str, *, if_typed: bool) -> str | None:
        """A queue row does not say who wrote it. Its later copy shows that the user did not."""
        for prompt in self._prompts:
            if prompt.text.strip() == text.strip() and (prompt.content.words or not if_typed):
                self._prompts.remove(prompt)
                self.delivered += prompt.ids
                return prompt.id
        return None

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
        self._turn = uuid
        self._repeats.clear()
        if not self._prompts:
            return []
        pending = [prompt for prompt in self._prompts if not prompt.answered]
        copies = [prompt for prompt in pending if prompt.text.strip() == text.strip()][:1]
        if not copies and text == "\n".join(prompt.text for prompt in pending):
            copies = pending
        # Without a match, the prompt that left the queue was reworded on its way.
        taken = copies or [prompt for prompt in pending if prompt.dequeued and not prompt.stored]
        self.delivered += [id for prompt in taken if not prompt.stored for id in prompt.ids]
        self._prompts = [prompt for prompt in pending if prompt not in taken]
        return [id for p in copies for id in p.ids] if all(p.stored for p in copies) else []


class Branch(Struct, eq=False):
    """A typed prompt and all that answers it."""

    parent: "Branch | None"
    follows: str | None  # the message before the prompt
    started: int
    last_active: int = 0
    ids: list[str] = []


class Rewinds:
    """Telling a rewind from the other branches in a Claude Code session.

    Parallel tool calls, retries and subagents all give a record several children. Only a rewind
    puts a second typed prompt directly after the same message.
    """

    def __init__(self) -> None:
        self._turns: list[Branch] = []
        self._places: dict[str, tuple[Branch | None, str | None]] = {}  # turn and last message
        self._clock = 0

    def add(self, uuid: str, parent: str, ids: list[str], *, prompt: bool, spoken: bool) -> None:
        """Place a record. Records that are not `spoken` only link others."""
        self._clock += 1
        if uuid in self._places:
            turn = self._places[uuid][0]
        else:
            turn, follows = self._places.get(parent, (None, None))
            if prompt:
                turn = Branch(turn, follows, self._clock)
                self._turns.append(turn)
            self._places[uuid] = (turn, uuid if spoken else follows)
        if turn and ids:
            turn.ids += ids
            turn.last_active = self._clock

    def branches(self) -> Iterator[Abandoned | Resumed]:
        followed = [turn.follows for turn in self._turns if turn.follows]
        if len(set(followed)) == len(followed):
            return  # no rewind, as in most sessions
        for turn in reversed(self._turns):
            if turn.parent:
                turn.parent.last_active = max(turn.parent.last_active, turn.last_active)
        newest = {turn.follows: turn for turn in self._turns if turn.follows}
        left: set[Branch] = set()
        # When a rival to the turn, or to one above it, last started.
        forked: dict[Branch | None, int] = {}
        for turn in self._turns:
            rival = newest.get(turn.follows or "", turn)
            # A branch that went on afterwards belongs to a second terminal, and is live.
            if turn.parent in left or (rival is not turn and turn.last_active < rival.started):
                left.add(turn)
                yield from map(Abandoned, turn.ids)
            else:
                forked[turn] = max(forked.get(turn.parent, 0), rival.started)
                if turn.started < forked[turn]:
                    yield from map(Resumed, turn.ids)


class Thread:
    """One speaker's side of a session: the main thread, or a subagent."""

    def __init__(self, id: str, agent: str = "", *, folders: Sequence[str] = ()) -> None:
        self.conversation = Conversation(id)
        self.prompter: Role = "assistant" if agent else "user"
        self.queue = PromptQueue(id)
        self.using_tools = False
        self.last_id = id
        self.request = ("", "")  # the id of the last reply in this turn, and when it began
        self.shells: set[str] = set()  # calls whose success means an exit code of 0
        self._agent = agent
        self._folders = folders  # those that hold the transcript
        self._root = ""
        if agent:
            self.conversation.give_to(agent)

    def enter(self, record: Json) -> None:
        folder = as_text(record.get("cwd")).replace("\\", "/").rstrip("/")
        if folder and folder != self.conversation.cwd:
            self._root = self._root or self._starting_folder(folder)
            inside = folder.startswith(self._root + "/")
            self.conversation.project = folder_name(self._root if inside else folder)
            self.conversation.cwd = folder
        self.conversation.branch = as_text(record.get("gitBranch"))

    def request_id(self, record: Json) -> str:
        """Every record of a reply repeats it, in a fork too."""
        id = as_id(record["message"].get("id") or record.get("requestId")) or self.last_id
        if len(id) >= KEY_LENGTH:
            return id
        # A proxy may number its replies from 1 in every session.
        if self.request[0] != id:
            self.request = id, as_text(record.get("timestamp"))
        return "@".join(self.request)

    def _starting_folder(self, cwd: str) -> str:
        """A subagent may start in a subfolder, but is filed under the session's own folder."""
        folder = cwd[:1000] if self._agent else ""
        while folder:
            if re.sub("[^A-Za-z0-9]", "-", folder) in self._folders:
                return folder
            folder = folder.rpartition("/")[0]
        return cwd
