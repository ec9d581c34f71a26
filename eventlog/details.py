"""What a mined message's `extra` says of the work around it. docs/log-format.md specifies it."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct, structs

_UNKNOWN = (None, ())


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One request to a model. Copies share the `id`, and the one with most tokens is right."""

    id: str
    at: int | None = None  # UTC microseconds
    model: str | None = None
    input_tokens: int = 0  # not cached
    output_tokens: int = 0  # thinking included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # those of the writes that are kept for an hour

    @property
    def tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + cached


class Details(Struct, frozen=True, kw_only=True, omit_defaults=True):
    model: str | None = None  # on what a model wrote
    branch: str | None = None
    cwd: str | None = None
    agent: str | None = None  # on a subagent's messages
    tool: str | None = None  # on a call and on its result
    # The rest of a call is on the call, since a result may have no text to store.
    command: str | None = None  # a shell's; on a user's message, the slash command
    paths: tuple[str, ...] = ()  # joined to `cwd` where that is known, with forward slashes
    edited: tuple[str, ...] = ()  # those of `paths` that the call writes or deletes
    renames: tuple[tuple[str, str], ...] = ()  # a commit's, as in `CommitDetails`
    result: str | None = None  # the key of the message that holds its output
    earlier_results: tuple[str, ...] = ()  # if that came in parts, of which `result` is the last
    failed: bool | None = None  # None until an outcome is known
    exit_code: int | None = None
    # A request may have no text either, so it rides on the last message stored when it is seen.
    requests: tuple[Request, ...] = ()

    def merged(self, other: "Details") -> "Details":
        """With what `other` knows besides. A transcript tells more as it grows, and never less."""
        if other is NO_DETAILS or other == self:
            return self
        if self is NO_DETAILS:
            return other
        theirs = zip(other.__struct_fields__, structs.astuple(other), strict=True)
        news = {n: v for n, v in theirs if v not in _UNKNOWN and getattr(self, n) in _UNKNOWN}
        if other.failed:
            news["failed"] = other.failed
        if len(other.earlier_results) > len(self.earlier_results):
            news |= {"result": other.result, "earlier_results": other.earlier_results}
        news["requests"] = distinct_requests((*self.requests, *other.requests))
        return structs.replace(self, **news)


class CommitDetails(Struct, omit_defaults=True):
    """A commit's `extra`. Mining finds a project's commits by these fields in this order."""

    commit: str
    project: str
    paths: list[str]
    renames: tuple[tuple[str, str], ...] = ()  # the old and the new path, both among `paths`
    # The path whose history the user asked for; absent if a refresh stored the commit.
    within: str | None = None


NO_DETAILS = Details()
_decode = msgspec.json.Decoder(Details).decode
_decode_commit = msgspec.json.Decoder(CommitDetails).decode


def details_in(extra: str | None) -> Details:
    """None, if another tool's `extra` uses these names for something else."""
    try:
        return _decode(extra) if extra else NO_DETAILS
    except msgspec.DecodeError:
        return NO_DETAILS


def commit_in(extra: str | None) -> CommitDetails | None:
    """None for an import of another tool's."""
    try:
        return _decode_commit(extra or "")
    except msgspec.DecodeError:
        return None


def distinct_requests(requests: Iterable[Request]) -> tuple[Request, ...]:
    """Of each the fullest copy, and of those the first: a fork may date its own anew."""
    fullest: dict[str, Request] = {}
    for request in requests:
        best = fullest.setdefault(request.id, request)
        is_earlier = request.at and best.at and request.at < best.at
        if request.tokens > best.tokens or (is_earlier and request.tokens == best.tokens):
            fullest[request.id] = request
    return tuple(fullest.values())
