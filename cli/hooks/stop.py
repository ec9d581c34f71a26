"""`hook stop`, `precompact` and `session-end`: leave the transcript to the worker."""

import json
import os
import time

from cli.hooks import gemini
from cli.hooks.call import Call
from cli.hooks.queue import SaveRequest, enqueue
from cli.hooks.sessions import Session, Turn
from cli.hooks.switches import Switches
from cli.hooks.wake_cache import remember_project
from eventlog.hook_folder import HookFolder
from mnemolog import InvalidInputError

TAIL_BYTES = 500_000
REPLY_ENDING = 60


def handle(hooks: HookFolder, call: Call, switches: Switches) -> str:
    if gemini.is_before_request(call) or not switches.captures(call.folder):
        return ""
    if call.event != "precompact":
        Turn(hooks, call.harness).end()
    if not (path := call.transcript):
        raise InvalidInputError("nothing was saved: the host named no transcript")
    never_began = not (os.path.exists(path) or Session(hooks, call.session).has_prompts())
    if call.event == "session-end" and never_began:
        return ""  # a host writes no transcript for a session without a message
    awaited = _awaited_size(path, call.text("last_assistant_message", "prompt_response"))
    now = time.time()
    request = SaveRequest(path, call.event, call.session, call.folder, now, awaited, call.project)
    enqueue(hooks, request._replace(is_shared=call.harness == "opencode"))
    remember_project(hooks, call.project)
    if not switches.silent_save:
        call.message = "mnemolog is saving this conversation"
    return ""


def _awaited_size(path: str, reply: str) -> int:
    """One byte more than the file has, if the host has yet to write the reply to it."""
    ending = reply.strip()[-REPLY_ENDING:]
    if not ending:
        return 0
    if not os.path.isfile(path):
        return 0 if os.path.exists(path) else 1
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - TAIL_BYTES))
        tail = file.read()
    spellings = (json.dumps(ending, ensure_ascii=escape)[1:-1] for escape in (False, True))
    return 0 if any(text.encode(errors="replace") in tail for text in spellings) else size + 1
