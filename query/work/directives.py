"""The sentences in which a person decides something, or tells the assistant how to work.

A sentence counts only if it can be understood without the conversation around it.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

from query.context.quotations import LONGEST_SENTENCE, leans, sentences_of, stands_alone
from query.work.pastes import own_words

# A `rule` holds from then on, and a `limit` only for the task at hand.
Directive = Literal["decision", "rule", "limit"]
# A longer message is mostly a document that was pasted, and only its opening is the person's.
LONGEST_TYPED = 1_500


class _Wording(NamedTuple):
    cues: str  # one of them, split at `|`, is in every match. They spare most texts the patterns
    opening: str  # of a clause
    anywhere: str


_WORDINGS: dict[Directive, _Wording] = {
    "rule": _Wording(
        "always |ever |remember|stop |now on|going forward|future,|a rule|rather|prefer",
        r"(?:(?:you (?:should|must)|we|(?:make sure|i want) (?:you to|you|to)) )?"
        r"(?:always|never|don't ever|do not ever) "
        r"(?!(?:mind|been|seen|heard|got|had|did|saw|was|were|made|\w+ed|\w+[^s\W]s)\b)"
        r"|remember(?: that| to|:)|stop (?:using|adding|writing|creating|asking)\b",
        r"\b(?:must (?:never|always)|from now on|going forward|in (?:the )?future,|as a rule"
        r"|(?:i|we)(?:'d| would)? (?:rather|prefer)\b)"
        r"|一律|務必|务必|永遠不|永远不|以後都|以后都|從現在起|从现在起|記住|记住",
    ),
    "decision": _Wording(
        "let's |lets |we |we'|go with|stick with|switch to|instead|rather than|, not ",
        r"(?:let's|lets|we'll|we will|we're going to|we want to) (?:just )?"
        r"(?:use|keep|drop|adopt|switch|stick|stay|go with|go for|go back to|continue using"
        r"|move to(?! (?:#|the next|pr ))) "
        r"|let'?s (?:just )?(?:rename (?!(?:this|the) branch)|store|put|split|remove"
        r"|skip|set (?!up\b)|have one)\b"
        r"|we (?:don't|do not) need (?!to\b)"
        r"|(?<=i think )we should (?!(?:be|check|look|think|see|ask)\b)"
        r"|(?<=i don't think )we (?:need|want|should) "
        r"|i(?:'d| would|'ll) go with "
        r"|we (?:\w+ly )?(?:(?:don't |do not )?want|use|do) (?!(?:to|have|not|need)\b)"
        r"|go with|stick with|switch to|use .{2,60}(?:instead|rather than|, not )",
        r"決定|决定|改用|採用|采用",
    ),
    "limit": _Wording(
        "n't | not |avoid |want no|always |never ",
        r"(?:don't|do not|let'?s (?:not|avoid)) "
        r"(?!(?:worry|know|think|understand|see|forget|care|have)\b)",
        r"\b(?:(?:should|must)(?: not|n't) (?:touch|change|modify|edit|use|add|remove|delete)"
        r"|i want no|i (?:don't|do not) want)\b|不要|不准|確保|确保",
    ),
}
_CLAUSE = re.compile(
    r"(?:^|[;:,] | [-–—] )\W{0,3}"
    r"(?:(?:ok|okay|yes|no|so|and|but|also|then|actually|please|i think|i know|important)[,:.]? )*"
)
_FOR_NOW = re.compile(r"\b(?:yet|for now|this time|today|right now)\b")
_UNSURE = re.compile(
    r"^\(|^(?:if|when|why|how|what|should|could|can|do you|maybe)\b|\b(?:maybe|either)\b"
)


def directives_in(text: str, kind: Directive, *, is_whole: bool = True) -> list[str]:
    """In a person's message."""
    folded = _folded(text)
    if folded.isascii() and not any(cue in folded for cue in _WORDINGS[kind].cues.split("|")):
        return []
    words = own_words(text)
    if len(words) > LONGEST_TYPED or not is_whole:
        words, is_whole = words.partition("\n\n")[0], is_whole or "\n\n" in words
    sentences = sentences_of(words)[: None if is_whole else -1]
    found = (each for each in sentences if _kind_of(each) == kind and stands_alone(each))
    return [each for each in found if kind == "rule" or not leans(each)]


def is_tentative(sentence: str) -> bool:
    return "i think" in sentence.lower()


def _kind_of(sentence: str) -> Directive | None:
    text = _folded(sentence)
    if len(text) > LONGEST_SENTENCE or text.endswith(("?", "？")) or _UNSURE.search(text):
        return None
    clauses = [match.end() for match in _CLAUSE.finditer(text)]
    for kind, wording in _WORDINGS.items():
        opening, anywhere = _compiled(wording)
        if anywhere.search(text) or any(opening.match(text, start) for start in clauses):
            return "limit" if kind == "rule" and _FOR_NOW.search(text) else kind
    return None


@cache
def _compiled(wording: _Wording) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(wording.opening), re.compile(wording.anywhere)


def _folded(text: str) -> str:
    return text.lower().replace("’", "'")
