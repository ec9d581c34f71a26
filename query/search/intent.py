"""What a developer's question asks for, and how such an answer looks. English only."""

import re
from typing import Literal, NamedTuple

Sought = Literal["time", "place", "fix", "failure", "choice", "reason", "value"]


class Intent(NamedTuple):
    sought: Sought
    asked_by: str  # a pattern
    frame: str  # words of such a question that say nothing of its subject
    cues: str = ""  # words that announce an answer
    misleading: str = ""  # words of what comes before an answer
    kind: str | None = "commit"  # of text that has such answers, and is searched apart


# A question may come after a few words, or after a sentence that sets the scene.
_OPENER = r"\b(?:(?:remind|tell|show) me|remember|recall|know|idea|find) "
_START = rf"(?:^|[.,;:?!] (?:so |and |but )?|{_OPENER})"
_VERB = r"(?:'s| (?:did|do|does|is|are|was|were|has|have|can|in|exactly))\b"
_WHAT = r"\b(?:what|which)\b"
OPENING_WORDS = "remind tell show remember recall know idea"

# The first that fits a question.
_INTENTS = (
    Intent(
        "time",
        rf"{_START}(?:since |until )?when{_VERB}|{_OPENER}when\b|\bhow long ago\b"
        rf"|{_WHAT} (?:day|date|month|year|commit)\b|\bat what point\b"
        rf"|{_WHAT}(?: \S+)? (?:release|version) (?:first|\w+ed|made|brought|got rid)\b",
        frame="since long ago first become possible day date point",
        cues="add support allow introduce implement feat",
    ),
    Intent(
        "place",
        rf"^where\b|{_START}where{_VERB}|{_OPENER}where\b"
        rf"|{_WHAT} (?:file|function|method|class|module|folder|script)\b",
        frame="code function method file defined implemented located",
        kind="file",
    ),
    Intent(
        "fix",
        r"\b(?:how(?! (?:many|much|long|often)\b)|what(?! happened))\b.*\b(?:fix|fixe[sd]"
        r"|(?:re)?solved?|repair(?:ed)?|cured?|workaround|solution"
        rf"|tr(?:y|ied))\b|{_START}how (?:did|was|were|have|has|we|i)\b"
        r"|\bwhat did (?:(?:we|i|you) (?:do|change)|it take)\b"
        r"|^(?:fix|solution|workaround) (?:for|to|of)\b",
        frame="fix solve resolve repair cure workaround solution tried last thing get got rid"
        " change make problem deal dealt",
        cues="fix workaround solve",
    ),
    Intent(
        "failure",
        rf"{_START}(?:what|which|why|did|was|were)\b.*\b(?:fail\w*|broke|break|broken|wrong|crash\w*)\b"
        rf"|{_WHAT}.*\b(?:errors?|exceptions?|bugs?|regress\w*|problems?|caused?)\b"
        r"|\bwhat (?:happened|blocked|stopped)\b|\bwhat did\b.*\bcomplain\b"
        rf"|{_START}(?:did|was)\b.*\b(?:help|work|enough)\b"
        r"|\bwhy (?:did|was|could)(?:n't (?!we|i)|\b(?! we| i).* (?:not|never)\b)",
        frame="go went wrong break broke happen cause first time problem",
        cues="fail failure error bug broke broken crash panic regression",
    ),
    Intent(
        "reason",
        r"\b(?:why|how come|reason|rationale|motivation|what made)\b|\bthe (?:point|purpose) of\b"
        r"|\bwhat(?:'s| is| was) .* for\?",
        frame="reason rationale motivation point purpose come made still rather instead",
        cues="because reason avoid prevent otherwise since",
    ),
    Intent(
        "choice",
        rf"{_WHAT}.*\b(?:pick(?:ed)?|cho[os]+e|chosen|decided?|settled?|agreed?"
        r"|selected|(?:go|going|went) (?:with|for)|end(?:ed)? up)\b",
        frame="pick choose chose chosen decide settle agree select go went end",
        cues="decide decision chose chosen settled picked",
        misleading="option alternative either",
        kind=None,
    ),
    Intent(
        "value",
        rf"{_START}(?:(?:in|on|at|to|for|from|with|under) )?(?:which|what|how|who|whose)\b"
        r"|^(?:is|are|was|were|do|does|did|has|have|(?:can|will|should|must)(?! you)) ",
        frame="now today currently use need got",
        kind="file",
    ),
)
# What a question names, and how one is written.
_SHAPES = {
    r"\b(?:version|release|tag|image)s?\b": r"\d\.\d|[>^~]=? ?\d",
    r"\benv(?:ironment)? var": r"[A-Z]_[A-Z]",
    r"\b(?:what|which) (?:file|script|folder|directory|path)\b": r"/[\w.-]{1,60}\.[a-z]{1,4}\b",
}
_COUNTED = re.compile(r"\bhow many (\w{1,5})", re.IGNORECASE)  # without a long ending
_VERSION = re.compile(
    r"\b(?:version|release|major|minimum|oldest|newest|need|require|depend|support|on\?)", re.I
)


def intent_of(question: str) -> Intent | None:
    text = " ".join(question.lower().replace("’", "'").split())
    return next((intent for intent in _INTENTS if re.search(intent.asked_by, text)), None)


def asks_for_history(question: str) -> bool:
    """Why, when or how something came about, or where it is: not which answer holds today."""
    intent = intent_of(question)
    return bool(intent and intent.sought not in ("value", "choice"))


def asks_for_a_version(question: str) -> bool:
    """Also "which Node do we need?" does."""
    return bool(_VERSION.search(question))


def shape_asked(question: str) -> re.Pattern[str] | None:
    """Of a version number, say, or of "12 new files" for "how many files?"."""
    if counted := _COUNTED.search(question):
        return re.compile(rf"\b\d+ (?:\w+ ){{0,2}}{counted[1]}", re.IGNORECASE)
    shapes = (shape for name, shape in _SHAPES.items() if re.search(name, question.lower()))
    return next(map(re.compile, shapes), None)
