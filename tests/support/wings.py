"""What the tests of wings build and count."""

import json

from tests.support.queries import column
from tests.support.transcripts import chatgpt_conversation, write


def sizes(memory, **options):
    return {wing.wing: wing.chunks for wing in memory.wings(**options).wings}


def export(path, **conversations):
    chats = [chatgpt_conversation(texts, session=name) for name, texts in conversations.items()]
    return write(path / "conversations.json", json.dumps(chats))


def ids(memory):
    return column(memory, "SELECT id FROM chunks ORDER BY position")
