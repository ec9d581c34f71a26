"""What is still open on the list of steps that an assistant keeps with its planning tool."""

import re
from itertools import takewhile

from projections.catalog.records import Span, place_of
from projections.catalog.work import Session, ToolCall
from projections.reader import Reader
from query.answers import joined_parts

_WRITES_THE_LIST = re.compile(r"todo_?write|write_todos|update_plan|todo_list", re.IGNORECASE)
_TASK_TOOLS = ("TaskCreate", "TaskUpdate")
_NEGLECTED_PROMPTS = 4
_FIELD = re.compile(r"^(?:[\w.]+\.)?(\w+): (.+)$", re.MULTILINE)
_NAMES = ("content", "step", "title", "subject", "description")
_CLOSED = ("completed", "cancelled", "deleted", "done")
_CHECKLIST = re.compile(r"^task_progress: *\n?((?:- \[.\] .*\n?)+)", re.MULTILINE)
_UNCHECKED = re.compile(r"- \[ \] (.+)")
_CHECKLIST_CALLS = 10  # the last ones. Cline asks for the list again after six
_NUMBER = re.compile(r"#(\w+)")


def open_steps(reader: Reader, session: Session) -> list[tuple[Span, str]]:
    """Of the list that was kept last. Most tools write it whole each time."""
    calls = [call for call in session.calls if not call.failed]
    keeping = [c for c in calls if _WRITES_THE_LIST.search(c.tool) or c.tool in _TASK_TOOLS]
    if not keeping:
        steps = _checklist(reader, session)
    elif (last := keeping[-1]).tool in _TASK_TOOLS:
        steps = _tasks(reader, keeping)
    else:
        steps = [(last.span, step) for step in _steps(joined_parts(reader, last.span))]
    found = [
        (span, name)
        for span, step in steps
        if step.get("status") not in _CLOSED
        and (name := next(filter(None, map(step.get, _NAMES)), None))
    ]
    is_stale = found and keeping and _is_neglected(session, place_of(keeping[-1].span), len(found))
    return [] if is_stale else found


def _tasks(reader: Reader, calls: list[ToolCall]) -> list[tuple[Span, dict[str, str]]]:
    """Claude Code's newer tools change one at a time."""
    tasks: dict[str, tuple[Span, dict[str, str]]] = {}
    for call in calls:
        if call.tool in _TASK_TOOLS and call.result:
            fields = dict(_FIELD.findall(joined_parts(reader, call.span))[::-1])
            if call.tool == "TaskUpdate" and (task := tasks.get(fields.get("taskId", ""))):
                task[1].update(fields)
            elif number := _NUMBER.search(joined_parts(reader, call.result)):
                tasks[number[1]] = call.span, fields
    return list(tasks.values())


def _is_neglected(session: Session, written: tuple[int, ...], steps: int) -> bool:
    """Whether the work went on without the list: for long, or far enough to have done it all."""
    kinds = ("message", "tool_call")
    later = [span for span in session.spans if span.kind in kinds and place_of(span) > written]
    turn = list(takewhile(lambda span: span.role != "user", later))
    own = set(turn)
    files = {path for call in session.calls if call.span in own for path in call.changed}
    prompts = sum(span.role == "user" for span in later)
    return (len(files) >= steps and turn[-1].kind == "message") or prompts >= _NEGLECTED_PROMPTS


def _checklist(reader: Reader, session: Session) -> list[tuple[Span, dict[str, str]]]:
    """Cline passes its list with a call of any tool. The one with its closing reply is not stored,
    so only a turn that was cut off has open steps."""
    said = {span.role: place_of(span) for span in session.spans if span.kind == "message"}
    turn = [call.span for call in session.calls if place_of(call.span) > said.get("user", ())]
    is_cut_off = turn and place_of(turn[-1]) > said.get("assistant", ())
    for span in reversed(turn[-_CHECKLIST_CALLS:]) if is_cut_off else ():
        if listed := _CHECKLIST.search(joined_parts(reader, span)):
            return [(span, {"step": step}) for step in _UNCHECKED.findall(listed[1])]
    return []


def _steps(text: str) -> list[dict[str, str]]:
    """A call is stored as lines of `list.field: value`, so a field that recurs opens a new step."""
    steps: list[dict[str, str]] = [{}]
    for name, value in _FIELD.findall(text):
        if name in steps[-1]:
            steps.append({})
        steps[-1][name] = value
    return steps
