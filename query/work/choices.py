"""What a user's answer chose. "B" says nothing without the assistant's words that it answers."""

import re

from query.context.quotations import leans, sentences_of, stands_alone, telling_words

CLOSING_SENTENCES = 3
_SHORT_ANSWER = 8  # words. A longer one may share a word with the question by chance
_CLEAR_QUESTION = 3  # telling words, which "Which approach?" lacks

_LABEL = r"#?[A-E1-9]\b(?!\.\d)"
_PICK = re.compile(
    r"(?i:(?:(?:ok|okay|yes|yeah|then)\W+)?"
    r"(?P<verb>i (?:like|think|prefer) "
    r"|(?:let['’]?s |i['’]d )?(?:do|go with|take|use|tackle|implement|address|fix) )?"
    rf"(?P<named>options? )?)(?P<labels>{_LABEL}(?:(?:,? and |, ?| ?[+&] ?){_LABEL})*|[a-e]\)?$)"
    r"(?:[,.:;)!](?![\\/])|$| - "  # unlike a drive's letter
    r"| (?:is (?:the )?(?:fine|good|best|right|correct)|because|first|for now|please)\b)",
    re.MULTILINE,
)
_ASKS_BACK = re.compile(r"[^.!,\n]*\?")
_INITIAL = re.compile(r"[A-E]\. [A-Z]")  # of a name
# A heading that says "Option" outranks the items of a list, which may be that option's steps.
_ITEMS = (
    re.compile(r"^[-*# ]*(?i:option) ([A-E1-9])\** ?[-:.(—–].*", re.MULTILINE),
    re.compile(r"^(?:[-*|] |#+ )?\**([A-E1-9])[.)][^|\n]* [^|\n]*", re.MULTILINE),
)
_UP_TO_A_QUESTION = re.compile(r"[^?]{1,200}\?")  # which may stand under the item's heading
_ASKS_A_WISH = re.compile(r"\b(?:should|want|need|prefer|you like|which|or)\b")  # and no fact
_TOOLS_QUESTION = re.compile(r"^(?:\w+\.)?question: (.+)", re.MULTILINE)
_TOOLS_OPTION = re.compile(r"^(?:\w+\.)*(?:choices|options|label): (.+)", re.MULTILINE)

# Unlike a question about what happened.
_PROPOSAL = re.compile(r"\b(?:want|sh(?:ould|all)|would you like)\b")
_OPEN_CHOICE = re.compile(r"\bwhich\b|\bprefer(?:ence)?\?|what do you think")
_ALTERNATIVES = re.compile(r"[,?] or\b")
_CLAUSE_END = re.compile(r" - |\.\.\.|; ")
_YES = r"(?:yes|yeah?|yep|ok|okay)\W+"
_AGREES = re.compile(r"(?:yes|ok|okay|go ahead)\b(?!\W+(?:but|except|only|using|with(?:out)?)\b)")
# An offer of work, or a question about what happened.
_WANTS_A_NOD = re.compile(
    r"\b(?:(?:want|like) me|(?:shall|should|can|may) i|ready to|proceed|did)\b"
)
_QUESTION_MARK = re.compile("[?？؟]")
_OBJECTS = re.compile(rf"(?:no|nope|nah|{_YES}but)\b")
_COMMITS = re.compile(
    rf"(?:{_YES})?(?:i (?:think|feel like) )?(?:let['’]?s|we should|i['’]d (?:like|rather))\b"
)
# These put the choice off, or turn to something else.
_EVADES = re.compile(
    r"^(?:also|btw|wait|hm+|mh+|start|continue|proceed|go ahead|i mean)\b"
    r"|\b(?:idea|not sure|don['’]t know|wonder\w*|discuss|think about|at.a.time)\b"
    r"|let['’]?s (?:\w+ )?"
    r"(?:check|look|see|examine|review|summari[sz]e|test|talk|move on|start with)\b"
)
# These ask how the thing is to be, and not whether the assistant may go on.
_OF_DESIGN = re.compile(
    r"\bshould (?!(?:i|you|we|be)\b)"
    r"|\b(?:do you (?:want|prefer)|are you (?:ok|okay|comfortable|happy)) (?!me\b|to\b)"
)
_OF_PROCEDURE = re.compile(
    r"\b(?:next(?=[?,]| (?:area|step|topic|task)\b)|move on|discuss|done with|have you"
    r"|(?:i|we|to|or) (?:continue|start)(?= with|\?)|anything else)\b"
)
# Unlike "Which task should we start with?", this asks for a means and not for an order of work.
_OF_MEANS = re.compile(
    r"\b(?:which|what) (?:[\w-]+ ){0,2}?"
    r"(?:backend|database|engine|format|framework|language|library|model|provider|version)s?\b"
    r"(?! (?:area|bug|issue|step|task|topic))|\buse next\b"
)
_LEAVES_OPEN = re.compile(
    r"(?:you (?:decide|choose|pick)|up to you|(?:can|could) you|what|why|how|explain)\b"
    r"|no idea|not sure"
    r"|.*\b(?:it|this|that)(?: would| will)? depends?\b"
)


def is_choice(words: str) -> bool:
    """Whether a message picks an option by its label, and says in its own words what that is."""
    pick = _pick(words)
    is_label = pick and (pick["named"] or not pick["labels"].strip("#")[0].isdigit())
    return bool(is_label) and not _INITIAL.match(words) and stands_alone(words, as_request=True)


def offer_taken(reply: str, answer: str) -> str | None:
    """The options of the assistant's reply that the answer picks, or the questions it settles."""
    if pick := _pick(answer):
        return _options(reply, pick)
    if _PICK.match(answer):
        return None if "?" in answer else _numbered_questions(reply)
    questions = " ".join(closing_questions(reply))
    asked, said = questions.lower(), answer.lower()
    opening = _CLAUSE_END.split("".join(sentences_of(answer)[:1]))[0].lower()
    return questions if _answers_design(said, opening, asked) or _settles(opening, asked) else None


def closing_questions(reply: str) -> list[str]:
    return [each for each in sentences_of(reply)[-CLOSING_SENTENCES:] if _is_question(each)]


def asked_with_a_tool(call: str, answer: str) -> str | None:
    """Its questions, if the answer settles one. Some assistants end every turn with that tool."""
    questions = _TOOLS_QUESTION.findall(call)
    asked = " ".join(q for q in map(str.lower, questions) if not _is_of_procedure(q))
    options = [option.strip().lower() for option in _TOOLS_OPTION.findall(call)]
    lines = list(dict.fromkeys(answer.lower().strip().splitlines()))  # a note may repeat it
    taken = [line for line in lines if line in options or _picks_several(line, options)]
    if not taken:
        asks_a_choice = options or _OF_DESIGN.search(asked) or _OPEN_CHOICE.search(asked)
        is_direct = len(lines) <= len(questions) + 1 and not _QUESTION_MARK.search(answer)
        taken = lines if asks_a_choice and is_direct and _QUESTION_MARK.search(asked) else []
    if _WANTS_A_NOD.search(asked):
        taken = [line for line in taken if not _AGREES.match(line)]
    is_settled = any(not _LEAVES_OPEN.match(line) for line in taken)
    return " … ".join(questions) if asked and is_settled else None


def _picks_several(line: str, options: list[str]) -> bool:
    return line.partition(", ")[0] in options and not _QUESTION_MARK.search(line)


def _is_settled_by(answer: str, questions: str) -> bool:
    """Unless it asks back or leaves the choice open, or they only ask what to take up next."""
    return not ("?" in answer or _LEAVES_OPEN.match(answer) or _is_of_procedure(questions))


def _is_of_procedure(questions: str) -> bool:
    return bool(_OF_PROCEDURE.search(questions)) and not _OF_MEANS.search(questions)


def _answers_design(answer: str, opening: str, questions: str) -> bool:
    """To "What should the delay be?" any direct answer is a choice, and so is a yes."""
    if not (_OF_DESIGN.search(questions) and _is_clear(questions)) or _EVADES.search(opening):
        return False
    shared = set(telling_words(opening)).intersection(telling_words(questions))
    takes_it_up = shared and _COMMITS.match(opening)
    is_short = len(opening.split()) <= _SHORT_ANSWER and "\n" not in answer.strip()
    return bool(is_short or takes_it_up) and _is_settled_by(answer, questions)


def _settles(answer: str, questions: str) -> bool:
    """A yes to what was proposed only lets the work go on."""
    is_open, said = _OPEN_CHOICE.search(questions), telling_words(answer)
    if not (is_open or _PROPOSAL.search(questions)) or "?" in answer or _EVADES.search(answer):
        return False
    if not _is_clear(questions) and (len(said) < _CLEAR_QUESTION or leans(answer)):
        return False
    if _OBJECTS.match(answer):
        return True
    if not _is_settled_by(answer, questions):
        return False
    asked = telling_words(questions)
    takes_a_side = len(answer.split()) <= _SHORT_ANSWER and not set(said).isdisjoint(asked)
    has_sides = is_open or (_ALTERNATIVES.search(questions) and not re.match(_YES, answer))
    return bool(has_sides and said and (takes_a_side or _COMMITS.match(answer)))


def _is_clear(questions: str) -> bool:
    return len(telling_words(questions)) >= _CLEAR_QUESTION and not leans(questions)


def _pick(words: str) -> re.Match[str] | None:
    """Neither "A, or B?" nor the first item of the user's own list."""
    if not (pick := _PICK.match(words)) or _ASKS_BACK.match(words, pick.end()):
        return None
    following = chr(ord(pick["labels"].rstrip(")")[-1]) + 1)
    is_a_list = not pick.start("labels") and re.search(rf"\s{following}[.)] ", words)
    return None if is_a_list else pick


def _options(reply: str, pick: re.Match[str]) -> str | None:
    """With the question that heads them."""
    if "?" not in reply and not (pick["verb"] or pick["named"] or "option" in reply.lower()):
        return None
    labels = re.findall(r"\b\w\b", pick["labels"].upper())
    for pattern in _ITEMS:
        items = _last_list(reply, pattern)
        if len(items.keys() & labels) == len(labels):  # unlike "1+1"
            chosen = [items[label][0].strip("-#| ") for label in labels]
            if pick.string.startswith(chosen[0]):  # quoted, to say something about it
                return None
            start = min(item.start() for item in items.values())
            before = [each for each in sentences_of(reply[:start]) if not each.startswith("|")]
            return " … ".join([*filter(_is_question, before[-1:]), *chosen])
    return None


def _numbered_questions(reply: str) -> str | None:
    """Those that the user answers with a list."""
    items = list(_last_list(reply, _ITEMS[1]).values())
    ends = [*(item.start() for item in items[1:]), len(reply)]
    questions = [
        _UP_TO_A_QUESTION.match(reply, i.start(), end) for i, end in zip(items, ends, strict=False)
    ]
    asked = [" ".join(each[0].lstrip("-#| ").split()) for each in questions if each]
    is_a_choice = any(_ASKS_A_WISH.search(each.lower()) for each in asked)
    return " … ".join(asked) if len(asked) == len(items) > 1 and is_a_choice else None


def _last_list(reply: str, pattern: re.Pattern[str]) -> dict[str, re.Match[str]]:
    """Its items by label. Numbered steps may stand among lettered options."""
    numbered: dict[str, re.Match[str]] = {}
    lettered: dict[str, re.Match[str]] = {}
    for item in pattern.finditer(reply):
        items = numbered if item[1].isdigit() else lettered
        if item[1] in "1A":
            items.clear()
        items[item[1]] = item
    return lettered or numbered


def _is_question(sentence: str) -> bool:
    return sentence.rstrip("*").endswith("?")
