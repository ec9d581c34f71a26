"""A reply as the text that a model reads, without what is empty, repeated or only for programs.

It is made from the reply's JSON, so a new tool or key shows with no change here.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from cli.mcp.replies import Reply
from cli.render.passages import patch_base
from ingest.sources.injections import REPLY_MARK
from projections.facts.intervals import describe_range

# What a reply's first line leaves out, since the caller has just said it or another key does.
_UNSAID = {"as_of", "known_at", "start", "end", "mode", "vectors_behind", "offset", "types"}
_UNSAID |= {"ids", "tokens", "budget", "valid_until", "suggestions", "other_branches"}
# `show` gives these, and a list of passages does not.
_FINE_PRINT = {"room", "hall", "source", "line", "conversation", "metadata"}
_OF_A_PASSAGE = {"id", "text", "wing", "kind", "speaker", "date", "inferred", "at", "recorded_at"}
_OF_A_PASSAGE |= {"people", "projects", "score", "snippet", "matches", "duplicates", "chunks"}
_OF_A_PASSAGE |= {"functions", "changed_files"}
_OF_A_REPLACEMENT = {"outdated", "replaced_by", "replaced_how", "replaced_at", "replaced_date"}
_OF_A_REPLACEMENT |= {"replaced_words", "ended_facts"}
_LIKE_A_HEADING = re.compile(r"^(?=\[[0-9a-f]{16}|wing .*:$)", re.MULTILINE)
_MIDNIGHT, _SECONDS = re.compile(r"T00:00:00Z$"), re.compile(r"(?<=T\d\d:\d\d):[\d.]+(?=Z$)")


def as_prose(reply: Reply) -> str:
    """Stored text comes last, where it cannot pass for a notice."""
    reply = dict(reply)
    notices = [f"note: {_one_line(notice)}" for notice in reply.pop("notices", ())]
    if (offset := reply.pop("next_offset", None)) is not None:
        notices.append(f"more: offset={offset}")
    elif reply.get("truncated"):
        notices.append("truncated")
    reply.pop("truncated", None)
    body = list(_whole(reply) if _is_passage(reply) else _parts(reply))
    return "\n".join(filter(None, [f"{REPLY_MARK} {body[0]}".rstrip(), *notices, *body[1:]]))


def _whole(reply: Reply) -> Iterator[str]:
    """One memory among its neighbours."""
    before, after = reply.pop("before", []), reply.pop("after", [])
    patches = reply.pop("patches", [])
    if reply.get("length") == len(reply["text"]):
        del reply["length"]
    about = {key: reply.pop(key) for key in (*sorted(_FINE_PRINT), "length") if key in reply}
    if reply["kind"] == "file":
        reply["source"] = about.pop("source")
    yield _pairs({"id": reply["id"], "said": reply["date"]} | about)
    yield from _passages([*before, reply, *after])
    for patch in filter(lambda patch: isinstance(patch, dict), patches):
        yield _one_line(f"[{patch['id']}] {patch['path']}, {patch_base(patch['since'])}:")
        yield patch["diff"]
        yield f"… {patch['omitted']} more lines" * bool(patch["omitted"])


def _parts(reply: Reply) -> Iterator[str]:
    text, rows = reply.pop("text", None), reply.pop("rows", None)
    lists = {key: value for key, value in reply.items() if _is_records(value)}
    reply = {key: value for key, value in reply.items() if key not in _UNSAID}
    head = _pairs({key: value for key, value in reply.items() if key not in lists})
    is_empty = not (lists or text or rows) and (text == "" or [] in (rows, *reply.values()))
    found_nothing = is_empty and not _pairs({k: v for k, v in reply.items() if k != "read_as"})
    yield "; ".join(filter(None, (head, "nothing found" * found_nothing)))
    for key, records in sorted(lists.items(), key=lambda pair: pair[0] == "results"):
        if key != "results" or len(lists) > 1:
            yield f"{key}:"
        yield from _records(records)
    if rows is not None:
        yield from map(_json, rows) if rows else ["no rows"]
    yield text or ""


def _records(records: list[Any]) -> Iterator[str]:
    """A list that was cut to fit ends with a text that says so."""
    records, cut = [r for r in records if isinstance(r, dict)], records[-1]
    if all(map(_is_passage, records)):
        yield from _passages(records)
    elif all(map(_is_fact, records)):
        yield from map(_fact, records)
    else:
        records = [_pruned(record) for record in records]
        columns = list(dict.fromkeys(key for record in records for key in record))
        yield _json(columns)
        yield from (_json([record.get(key) for key in columns]) for record in records)
    if isinstance(cut, str):
        yield cut


def _passages(passages: list[Reply]) -> Iterator[str]:
    ids = {passage["id"] for passage in passages}
    for wing, run in groupby(passages, key=lambda passage: passage.get("wing")):
        if wing:
            yield f"wing {_one_line(wing)}:"
        for passage in run:
            text = _LIKE_A_HEADING.sub(" ", passage["text"].rstrip())
            yield _one_line(_heading(passage, ids)) + (":\n" if "\n" in text else ": ") + text


def _heading(passage: Reply, listed: set[str]) -> str:
    kind, who = passage.get("kind", "message"), passage.get("speaker")
    if kind == "file":
        who = ":".join(str(part) for part in (passage["source"], passage.get("line")) if part)
        if functions := passage.get("functions"):
            who += f" in {', '.join(functions)}"
    elif kind != "message":
        who = kind if who in (None, "tool", "system") else f"{who}'s {kind}"
    said = passage.get("date") or passage.get("at") or ""
    date = "~" * bool(passage.get("inferred")) + said[:10]
    known = _OF_A_PASSAGE | _OF_A_REPLACEMENT | _FINE_PRINT
    others = _pairs({key: value for key, value in passage.items() if key not in known})
    remarks = "; ".join(filter(None, (*_replacements(passage, listed), others)))
    return " ".join(filter(None, (f"[{passage['id']}]", date, who, remarks and f"({remarks})")))


def _replacements(passage: Reply, listed: set[str]) -> Iterator[str]:
    if passage.get("replaced_date") and not passage.get("outdated"):
        yield f"held on the date asked about, until {passage['replaced_date']}"
    elif successor := passage.get("replaced_by"):
        details = [passage.get("replaced_date"), passage.get("replaced_how")]
        if successor not in listed and (words := passage.get("replaced_words")):
            details.append(_json(words))
        yield ", ".join(filter(None, (f"OUTDATED, replaced by {successor}", *details)))
    elif passage.get("outdated"):
        yield "OUTDATED"
    elif until := passage.get("replaced_date"):
        yield f"held until {until}"
    if files := passage.get("changed_files"):
        yield "changed since: " + ", ".join(file["path"] for file in files)
    for ended in passage.get("ended_facts", ()):
        successors = ", ".join(
            f"{fact['object']} ({_period(fact)})" for fact in ended["replaced_by"]
        )
        fact = ended["fact"]
        statement = f"no longer true: {fact['subject']} {fact['predicate']} {fact['object']}"
        yield statement + f", replaced by {successors}" * bool(successors)


def _fact(fact: Reply) -> str:
    details = _pairs({key: fact[key] for key in ("wing", "conflicts_with", "confidence")})
    period = "; ".join(filter(None, (_period(fact), details)))
    sources = "".join(f" [{source}]" for source in fact["sources"])
    return _one_line(f"{fact['subject']} {fact['predicate']} {fact['object']} ({period}){sources}")


def _period(fact: Reply) -> str:
    return describe_range(fact["from_date"], fact["to_date"])


def _pairs(values: Reply) -> str:
    def shown(value: object) -> str:
        return _one_line(value) if isinstance(value, str) else _json(value)

    pairs = _pruned(values).items()
    return "; ".join(key if value is True else f"{key}: {shown(value)}" for key, value in pairs)


def _pruned(record: Reply) -> Reply:
    unsaid = ("recorded_at", "aliases", *(("at", "ended_at") if "date" in record else ()))
    return {
        key: _shortened(
            value, is_time=key.endswith(("_at", "_to", "_from")) or key in ("at", "until")
        )
        for key, value in record.items()
        if key not in unsaid and value is not False and value not in (None, "", [], (), {})
    }


def _shortened(value: Any, *, is_time: bool = False) -> Any:
    if is_time and isinstance(value, str):
        return _SECONDS.sub("", _MIDNIGHT.sub("", value))
    if isinstance(value, list | tuple):
        return [_shortened(item) for item in value]
    if isinstance(value, dict) and _is_fact(value):
        return _fact(value)
    # A table of counts has the store's own names as its keys, and none of those may go.
    return _pruned(value) if isinstance(value, dict) and "id" in value else value


def _is_records(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], dict)


def _is_passage(record: Reply) -> bool:
    return "id" in record and isinstance(record.get("text"), str)


def _is_fact(record: Reply) -> bool:
    return {"subject", "predicate", "object", "from_date"} <= record.keys()


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
