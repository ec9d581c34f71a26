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


_WE_WILL = r"(?:let'?s|we'll|we will|we're going to|we (?:don't )?want to) (?:just )?"
_PLEASE = r"(?:(?:can|could) (?:you|we)|i(?: want|'d like)(?: you)? to)(?: please| just| also)* "
_ORDER = rf"(?:{_WE_WILL}|{_PLEASE})?"  # what may stand before its verb
# The verbs that shape the work, unlike those of an errand, such as "run", "check" and "fix".
_SHAPES = (
    r"(?:use|make(?! sure)|have|put|keep(?! in mind| \w+ing\b)|leave|store|save|move|call|name"
    r"|show(?! me)|display|create|add|set|change|replace|remove|return|write|define|pass"
    r"|implement|allow) "
)
_OF_GIT = (
    r"(?:.*\bbranch(?:es)?\b| (?:the )?(?:main|master)\b(?! (?!(?:and|before|now|please)\b)\w))"
)
_GOES_ON = r"(?:go|look|try|work|iterat|debugg|test|digg|mov|investigat)ing\b"
_TOUCHES = r"(?:touch|change|modify|edit|use|add|remove|delete)"
# A thing that is named, unlike a person, "this" or the subject of a clause within another.
_THING = (
    r"(?:(?!(?:i|my|you|we|it|they|this|that|there|wh(?:ich|at|en|ere|y)|how|if|is|are|but)\b)"
    r"[^\s,]+ ){1,7}"
)
# After "should", these say what someone expects or ought to do next, and not how a thing is to be.
_EXPECTED = (
    r"(?:\w+ly |just |also |not |never )?(?:be )?(?:i|we|you|have (?:been|\w+ed)|work(?:ing)?|check"
    r"|look|think|see|ask|know|fix(?:ed)?|pass(?:ing)?|match|now|still|already|able|easy|fine|good"
    r"|better|ok|there|done|ready)\b"
)
_DECISIONS = (
    # A resolve: "let's use X".
    rf"{_WE_WILL}(?:use|drop|adopt|stick|stay|go for|continue using|store|put|split|limit|remove"
    rf"|skip|keep(?! {_GOES_ON})|set(?! up\b)|have (?:one|an?(?! look))|switch(?! to| back)"
    r"|move to(?! (?:#|the next|pr ))) ",
    r"i(?:'d| would|'ll| will) (?:go with|be using) |i'm leaning ",
    r"i(?: want|'d like| would like)(?: you)? to use ",
    r"we (?:\w+ly )?(?:(?:don't |do not )?want|use|do) (?!(?:to|have|not|need)\b)",
    # An order whose verb implies a choice: "rename A to B".
    rf"{_ORDER}(?:go with|stick with|(?:switch (?:back )?to|go back to|rename)(?!{_OF_GIT})"
    r"|default to|get rid of|use .{2,40} (?:as the|for)"
    r"|keep (?:the|all|both|(?!\w+ing )\S+ (?:as|in|on))) ",
    # An order that corrects, names what it rejects or sets a default: "put A there instead of B".
    r"(?:(?<=\bno, )|(?<=\bno ))(?:just )?(?:use|keep|put|store|call|name) ",
    rf"{_ORDER}(?:{_SHAPES}|do (?!we|you)).*(?:\binstead\b|\brather than |, not |\bdefault\b)",
    rf"instead,? {_ORDER}{_SHAPES}|(?:instead of|rather than) .*\b{_SHAPES}",
    # How a thing is to be: "the list should show A".
    rf"{_THING}should(?:n't)? (?!{_EXPECTED}|not {_TOUCHES})",
    rf"we should(?:n't| not| just| only)? {_SHAPES}|(?<=i think )we should (?!{_EXPECTED}|be\b)",
    # What is left out: "no need for A".
    rf"(?<=\bno )need (?:for |to {_SHAPES})|we (?:don't|do not) need (?!to\b)",
    r"i don't think we (?:need|want|should) ",
)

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
        "let's |lets |we |we'|go |stick |switch |instead|rather than|, not |should|default|use "
        "|using |keep |rename |rid of|no |no, |leaning",
        "|".join(_DECISIONS),
        r"決定|决定|改用|採用|采用",
    ),
    "limit": _Wording(
        "n't | not |avoid |want no|always |never ",
        r"(?:don't|do not|let'?s (?:not|avoid)) "
        r"(?!(?:worry|know|think|understand|see|forget|care|have)\b)",
        rf"\b(?:(?:should|must)(?: not|n't) {_TOUCHES}"
        r"|i want no|i (?:don't|do not) want)\b|不要|不准|確保|确保",
    ),
}
_CLAUSE = re.compile(
    r"(?:^|[;:,] | [-–—] )\W{0,3}"
    r"(?:(?:ok|okay|yes|no|so|and|but|also|then|actually|please|i think|i know|important"
    r"|hey|hmm+|yeah|yea|nah|now|just|honestly|for now)[,:.]? )*"
)
_KANA = re.compile("[ぁ-ゖ]")
_FOR_NOW = re.compile(r"\b(?:yet|for now|this time|today|right now)\b")
_UNSURE = re.compile(
    r"^\(|^(?:if|when|why|how|what|should|could|can|do you|maybe)\b"
    r"|\b(?:maybe|either|whether(?! or not)|(?:check|know|sure) whether)\b"
)
_POLITE_ORDER = re.compile(r"(?:\w+,? )?(?:can|could) (?:you|we) (?!tell|explain|.*\bor\b)")
_TENTATIVE = re.compile(r"i think|i'm leaning|\bshould|\?$")
_MOST_TENTATIVE = 2  # in one message, or a pasted list of requirements would crowd out all else
_RESOLVED = re.compile(rf"\b(?:decided|agreed|go with|{_WE_WILL})")
_PASTED = re.compile(r"<\w+ \w+=|\w=\S*\]|^\S+ \S+://\S+$|\werror\)")  # markup, or a program's line
_INSTRUCTS = re.compile(rf"\W*(?:always|never|don't|do not|use|{_WE_WILL}\w+) ")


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
    said = [each for each in dict.fromkeys(found) if kind == "rule" or not leans(each)]
    surplus = [each for each in said if kind == "decision" and is_tentative(each)][_MOST_TENTATIVE:]
    return [each for each in said if each not in surplus]


def is_tentative(sentence: str) -> bool:
    """An opinion, a wish or a request, which weighs less than "let's use X"."""
    text = _folded(sentence)
    return bool(_TENTATIVE.search(text)) and not _RESOLVED.search(text)


def _kind_of(sentence: str) -> Directive | None:
    text = _folded(sentence)
    if _KANA.search(text):  # Japanese has the Chinese cues, in other senses
        return None
    if len(text) > LONGEST_SENTENCE or (_PASTED.search(text) and not _INSTRUCTS.match(text)):
        return None
    asks = text.endswith(("?", "？")) or _UNSURE.search(text)
    if asks and not _POLITE_ORDER.match(text):
        return None
    clauses = [match.end() for match in _CLAUSE.finditer(text)]
    kinds: list[Directive] = ["decision"] if asks else list(_WORDINGS)
    for kind in kinds:
        opening, anywhere = _compiled(_WORDINGS[kind])
        if anywhere.search(text) or any(opening.match(text, start) for start in clauses):
            return "limit" if kind == "rule" and _FOR_NOW.search(text) else kind
    return None


@cache
def _compiled(wording: _Wording) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(wording.opening), re.compile(wording.anywhere)


def _folded(text: str) -> str:
    return text.lower().replace("’", "'").replace("dont ", "don't ")
