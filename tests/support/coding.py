"""A builder of coding sessions in Claude Code's format."""

from tests.support.transcripts import (
    assistant,
    chain,
    iso,
    tool_call,
    tool_result,
    user,
    write_jsonl,
)


def template(typed):
    """A prompt of Spec Kit's shape."""
    rest = "You **MUST** heed it.\n\n## Outline\n\nWe use stone for the floor."
    return f"\n## User Input\n\n```text\n{typed}\n```\n\n{rest}"


class Coding:
    """Each record is a minute after the one before it, and each reply is one request."""

    def __init__(self, id, *, cwd="/home/ada/kiln", minute=0, model="opal-1", branch="main"):
        self.id, self.cwd, self.minute, self.model = id, cwd, minute, model
        self.branch, self.records = branch, []

    def ask(self, text):
        return self._add(user, text)

    def reply(self, text, **tokens):
        return self._add(assistant, text)._spend(**tokens)

    def call(self, tool, arguments, output="done", *, failed=False):
        call = f"{self.id}-call-{len(self.records)}"
        self._add(tool_call, tool, arguments, call=call)._spend()
        self._add(tool_result, output, call=call)
        self.records[-1]["message"]["content"][0]["is_error"] = failed
        return self

    def run(self, command, output="done", *, exit_code=0):
        output = f"Exit code {exit_code}\n{output}" if exit_code else output
        return self.call("Bash", {"command": command}, output, failed=bool(exit_code))

    def edit(self, path, **outcome):
        return self.call("Edit", {"file_path": path, "new_string": "x"}, **outcome)

    def instead(self, text, *, turns=2):
        """Asks again, after taking back so many records."""
        parent = self.records[-turns - 1]["uuid"]
        self.ask(text).records[-1]["parentUuid"] = parent
        return self

    def write(self, folder):
        return write_jsonl(folder / "sessions" / f"{self.id}.jsonl", chain(self.records))

    def _add(self, build, *content, **fields):
        place = {"session": self.id, "cwd": self.cwd, "at": iso(self.minute)}
        place["gitBranch"] = self.branch
        self.records.append(build(f"{self.id}-{len(self.records)}", *content, **place, **fields))
        self.minute += 1
        return self

    def _spend(self, input=10, output=1, read=0, written=0):
        record = self.records[-1]
        usage = {"input_tokens": input, "output_tokens": output}
        usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        record["message"] |= {"id": f"msg-{record['uuid']}", "model": self.model, "usage": usage}
        return self
