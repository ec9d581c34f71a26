"""The user's words that name a conversation, or that led to a piece of work."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import filterfalse, islice, takewhile

from eventlog.details import Details
from projections.catalog.records import Filters, Span, place_of
from projections.catalog.work import Session, ToolCall
from projections.reader import Reader
from query.answers import joined_parts
from query.context.quotations import excerpt, telling_words
from query.work.pastes import is_template, opens_a_template, own_words

TITLE_LENGTH, LONGEST_PLAN = 80, 320
_PROMPTS_TRIED = 8
PLAN_PARTS = 2
_LONGEST_TURN = 10_000  # messages. A subagent's are numbered far from its parent's
_ASKING_TOOLS = ("AskUserQuestion", "ask_question", "ask_user", "question", "request_user_input")
_HANDED_OVER = re.compile(r"Implement the following plan:[\s#]*")
_APPROVES = re.compile(
    r"\b(?:implement|execute|approve|(?:go ahead|proceed) with) (?:the|this|that|your) "
    r"(?:(?:above|agreed|approved|proposed|revised|updated|whole) )?plan\b",
    re.I,
)
_HEADING = re.compile(r"^#{1,3} +", re.MULTILINE)
BARE_COMMAND = re.compile(r"/[\w:-]+")
_WORD = re.compile(r"[^\W_]+")
# A prompt of only these words lets the work go on, and does not say what the work is.
_ASSENT = re.compile(
    r"accept(?:ed)?|again|agreed?|ahead|all|alright|and|apply|approved?|can|carry|confirm(?:ed)?"
    r"|continue|cool|correct|could|do|execute|fine|for|go|going|good|great|i|implement|is|it|keep|lets?"
    r"|lgtm|looks|now|ok|okay|on|perfect|please|proceed|resume|retry|right|s|sounds|sure|start"
    r"|thanks?|that|then|this|try|with|working|y|yeah|yep|yes|you|yup",
    re.IGNORECASE,
)
_PICK = re.compile(r"option|\d\d?|[a-d]", re.IGNORECASE)  # from a list that the assistant gave
_NUMBER = re.compile(r"#?\d+")  # of the pull request that a bare `/review` asks for
_ANSWERS = re.compile(
    r"\W*(?:(?:yes|yeah|yep|no|nope|ok|okay|and|but|also|hmm+|continue|why not)\b|\w[.)] )", re.I
)
_RESUMES = re.compile(r"\b(?:from )?where (?:we|you|i) (?:left off|stopped)\b", re.IGNORECASE)
_ASKS_FOR = re.compile(r"\b(?:(?:can|could|would) (?:you|we)|please|let['’]?s)\b", re.IGNORECASE)
# So many words name a task. An answer spends some on what was said before.
_OF_A_TASK, _OF_AN_ANSWER = 3, 9


def goes_on(request: str) -> bool:
    """Whether it steers the work at hand, as "no, write the plan" does, and names none."""
    telling = telling_words(_APPROVES.sub("", _RESUMES.sub("", request)))
    return len(telling) < (_OF_AN_ANSWER if _ANSWERS.match(request) else _OF_A_TASK)


def only_resumes(request: str) -> bool:
    return bool(_RESUMES.search(request)) and goes_on(request)


def names_a_task(request: str) -> bool:
    return not goes_on(request) and not only_asks(request)


def only_asks(request: str) -> bool:
    """A question may lead to work, but says what that is only if it asks for it."""
    return "?" in request and not _ASKS_FOR.search(request)


def questions_by_answer(session: Session) -> dict[int, ToolCall]:
    """Those that the assistant put with a tool, by the position of the user's answer."""
    calls = (call for call in session.calls if call.tool in _ASKING_TOOLS)
    # Some readers keep no result beside the answer.
    answered = (call for call in calls if call.result or call.failed is False)
    return {(call.result or call.span).position + 1: call for call in answered}


def _answers_a_tool(reader: Reader, prompt: Span) -> bool:
    """Unless it turns the question down, and asks for something else."""
    call = questions_by_answer(reader.work.around(prompt, 2, 0)).get(prompt.position)
    return bool(call and not call.failed)


def handed_plan(reader: Reader, span: Span) -> str | None:
    """The start of a plan that the user approved in another conversation, or before a `/clear`."""
    if (span.kind, span.part) != ("attachment", 0):
        return None
    start = _HANDED_OVER.match(text := reader.texts([span])[span.chunk])
    return excerpt(text[start.end() :], LONGEST_PLAN) if start else None


def plan_approved_by(reader: Reader, prompt: Span, words: str) -> tuple[Span, str] | None:
    """The reply just before "Implement the plan.", which is how Codex has one approved."""
    rest, approvals = _APPROVES.subn("", words)
    if not approvals or "?" in rest or any(_telling(rest)):
        return None
    reply = reader.work.around(prompt, 1, 0).spans[0]
    is_reply = (reply.kind, reply.role) == ("message", "assistant")
    plan = is_reply and reply.position + 1 == prompt.position and plan_in(reader, reply)
    return (reply, plan) if plan else None


def plan_in(reader: Reader, span: Span) -> str | None:
    """The start of one that was handed over, or of a reply from its first heading."""
    if span.role != "assistant":
        return handed_plan(reader, span)
    text = joined_parts(reader, span, PLAN_PARTS)
    heading = _HEADING.search(text.partition("```")[0])  # and no comment in code
    return excerpt(text[heading.end() :], LONGEST_PLAN) if heading else None


def _telling(prompt: str) -> Iterator[str]:
    return filterfalse(_ASSENT.fullmatch, _WORD.findall(prompt))


def handed_plans(reader: Reader, spans: Iterable[Span]) -> Iterator[tuple[Span, str]]:
    return ((span, plan) for span in spans if (plan := handed_plan(reader, span)))


def with_command(text: str, details: Details) -> str:
    """Of `/review 167` only the arguments are the message, and they may mean nothing alone."""
    command = details.command or ""
    return text if command in ("", text.partition(" ")[0]) else f"{command} {text}".rstrip()


def title_of(reader: Reader, session: Session) -> str | None:
    """The one that its host gave it, else how the user began."""
    prompts = filter(_is_prompt, session.spans)
    opening = takewhile(lambda span: not _is_prompt(span), session.spans)
    if not session.title and (plan := next(handed_plans(reader, opening), None)):
        return _cut(re.split(" #+ ", plan[1])[0])
    tried = [session.title] if session.title else [*islice(prompts, _PROMPTS_TRIED)]
    if not tried:
        return None

    def text_of(span: Span) -> str:
        text = reader.texts([span])[span.chunk]
        if opens_a_template(text) and is_template(whole := joined_parts(reader, span)):
            text = own_words(whole)
        return " ".join((text and with_command(text, session.details[span.key])).split())

    if (first := text_of(tried[0])) and not BARE_COMMAND.fullmatch(first):
        return _cut(first)
    later = filterfalse(BARE_COMMAND.fullmatch, filter(None, map(text_of, tried[1:])))
    # What follows an empty template mostly answers the questions that it made the assistant ask.
    title = next((text for text in later if first or not goes_on(text)), first)
    return _cut(f"{first} {title}" if _NUMBER.fullmatch(title) else title) or None


def _is_prompt(span: Span) -> bool:
    return (span.kind, span.role) == ("message", "user")


def _cut(words: str) -> str:
    return words if len(words) <= TITLE_LENGTH else words[: TITLE_LENGTH - 1] + "…"


def prompt_behind(reader: Reader, span: Span, filters: Filters) -> Span | None:
    """The user's last message before it that is no mere answer such as "yes", or a later plan."""
    return next(prompts_behind(reader, [span], filters))


def prompts_behind(
    reader: Reader, spans: Iterable[Span], filters: Filters
) -> Iterator[Span | None]:
    """The steps of one turn share theirs, which is chosen once."""
    choose = cache(partial(_request_among, reader))
    plans_of = cache(partial(_plans_of, reader, filters.wing))
    for span in spans:
        prompts = reader.work.prompts_before(span, _PROMPTS_TRIED, filters)
        request = choose(tuple(prompts))
        # A message between a plan and the prompts that were tried may be the request.
        since = request or (prompts[-1] if len(prompts) == _PROMPTS_TRIED else None)
        start, end = place_of(since) if since else (), place_of(span)
        plans = (plan for plan in plans_of(span.conversation) if start < place_of(plan) < end)
        yield max(plans, key=place_of, default=request or next(iter(prompts), None))


def _plans_of(reader: Reader, wing: str | None, conversation: str | None) -> list[Span]:
    attached = Filters(wing=wing, conversation=conversation, kind="attachment", first_parts=True)
    return [plan for plan, _ in handed_plans(reader, reader.spans(attached))]


def _request_among(reader: Reader, prompts: Sequence[Span]) -> Span | None:
    texts = reader.texts(prompts)

    def is_telling(prompt: Span) -> bool:
        words = list(_telling(texts[prompt.chunk]))
        if not all(map(_PICK.fullmatch, words)):
            return True
        # "/review 12" picks nothing, but Aider's commands only choose a mode.
        command = words and reader.work.details([prompt])[prompt.key].command
        return bool(command) and reader.work.assistant(prompt) != "aider"

    telling = filter(is_telling, prompts)
    if prompt := next((each for each in telling if not _answers_a_tool(reader, each)), None):
        approved = plan_approved_by(reader, prompt, texts[prompt.chunk])
        return approved[0] if approved else prompt
    return None


def has_gap(reader: Reader, prompt: Span, step: Span, wing: str | None) -> bool:
    """Whether a message between the two is out of sight. That may have been the request."""
    between = range(prompt.position, step.position)
    if len(between) >= _LONGEST_TURN:
        return False
    meanwhile = Filters(
        wing=wing,
        conversation=step.conversation,
        since=prompt.at,
        until=step.at + 1,
        first_parts=True,
    )
    unseen = set(between) - {span.position for span in reader.spans(meanwhile)}
    return bool(unseen and unseen - reader.work.rewound_positions(step.conversation or ""))
