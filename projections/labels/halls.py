"""Halls: what kind of memory a text is, from the phrases that announce each kind."""

import re
from functools import cache

_I = r"(?:i|we)(?:'ve|'d| have| had)?(?: (?:just|finally|recently|also|then|actually|all|even))* "
_I_DO = r"i(?: (?:really|just|also|absolutely|totally|usually|generally|much|do|still|always))* "
# Liking what the other person has just said or shown is courtesy, not a preference.
_NOT_COURTESY = (
    r"(?! (?:it|that|this|these|those|them|you|your|how|what|hearing|seeing|to hear|to see"
    r"|all|both|the (?!way i))\b| the )"
)
# "I realized that I need milk" remembers something; it does not learn anything.
_NOT_A_RECOLLECTION = (
    r"(?! (?:you|it was|it's been|my \w+ (?:is|was)"
    r"|i(?:'ve| have| had| was| did| still| also| never| actually| need| want| should| forgot"
    r"| haven't| didn't| might| \w+ed))\b)"
)
_REFLECTIONS = "realized realised discovered learned learnt found noticed"
_OPENS = r"(?:^|(?<=[.!?:] )|(?<=\n))[-*# ]{0,6}"

# (hall, words of which one must occur, pattern). The words spare most texts most patterns.
_RULES = (
    ("facts", "decided agreed chose opted settled",
     rf"(?:{_I}|team (?:has )?|{_OPENS})(?:decided|agreed (?:to|on|that)|chose|opted|settled on)"),
    ("facts", "decision",
     rf"{_OPENS}decision(?=\W{{0,2}}:)|(?:the|our|my|final) decision (?:is|was)"
     r"(?= to| that|:)|made (?:the|a) decision to"),
    ("facts", "go going went stick sticking",
     r"(?:let's|we'll|we will|i'll|we're|we are|we) (?:go|going|went|stick|sticking) with"),
    ("facts", "switched migrated standardised standardized switching moved picked",
     rf"{_I}(?:switched|migrated|standardi[sz]ed)(?: [\w.-]+){{0,4}} (?:to|on)"
     r"|we(?:'re| are) switching|we(?:'ve| have)? (?:moved (?:[\w.-]+ ){0,3}from \S+ to"
     r"|picked \S+ (?:over|for|as|because))"),
    ("events", "shipped launched released deployed graduated won finished completed attended"
     " adopted joined signed visited celebrated hosted participated volunteered",
     rf"{_I}(?:shipped|launched|released|deployed|graduated|won(?!')|finished|completed|attended"
     r"|adopted an?|joined|signed up|visited|celebrated|hosted|participated|volunteered)"),
    ("events", "got", rf"{_I}got (?:married|engaged|promoted|hired|fired|laid off|accepted|injured"
     r"|back from|a new (?:job|puppy))"),
    ("events", "lost passed started",
     rf"{_I}(?:lost my (?:job|mom|dad|mother|father|dog|cat)|started (?:a|my) new job)"
     r"|passed away"),
    ("events", "yesterday last ago",
     r"(?:yesterday|last (?:week|weekend|month|night|\w{3,6}day)|(?:days|weeks) ago),? (?:i|we) "
     r"(?:went|had|took|got|met|ran|bought|made|saw|\w{3,12}ed)"
     rf"|{_I}(?:went|took|met|ran|bought)(?: [\w']+){{1,9}} (?:yesterday|last (?:week|weekend"
     r"|month|night|\w{3,6}day))"),
    ("events", "outage incident crashed broke down failed failing live",
     r"(?:had|caused|there was) an? (?:\w+ )?(?:outage|incident)|went live"
     r"|(?:server|site|app|service|prod|production|database|build|deploy|deployment|ci|job"
     r"|migration|pipeline) (?:just )?(?:crashed|broke|went down|is down|was down|failed"
     r"|is failing|keeps failing)"),
    ("discoveries", "turns turned",
     rf"(?:(?<!how )it |{_OPENS}|(?<=, )|but |and )turn(?:s|ed) out"
     r"(?=,| (?:that|the|it|there|we|i|he|she|they|our|my|this)\b)"),
    ("discoveries", _REFLECTIONS,
     rf"{_I}(?:(?:reali[sz]ed|discovered|learn(?:ed|t)|found) that{_NOT_A_RECOLLECTION}"
     r"|noticed that(?=[^.!?]{0,60}\b(?:tends? to|when|whenever|on days|usually|always)\b))"),
    ("discoveries", "figured found",
     rf"{_I}(?:figured out|found out|found the (?:bug|issue|problem|cause|culprit))"),
    ("discoveries", "cause culprit til",
     rf"root cause(?: is| was|(?=\W{{0,2}}:))|the culprit (?:is|was)|{_OPENS}til(?=:| that)"),
    ("preferences", "prefer", rf"{_I_DO}prefer|we prefer"),
    ("preferences", "love like enjoy hate dislike adore",
     rf"(?:{_I_DO}(?:love|like|enjoy|hate|dislike|adore)|i don't (?:like|enjoy)){_NOT_COURTESY}"),
    ("preferences", "favorite favourite favorites favourites fave fav",
     r"my (?:all-time |absolute )?fav(?:ou?rites?|e)?(?: [\w-]+){0,3} (?:is|are)"
     r"|(?:is|are|\w+'s) (?:one of )?my (?:all-time |absolute )?fav(?:ou?rites?|e)?"),
    ("preferences", "fan passionate stand",
     r"i(?:'m| am) (?:not )?(?:a (?:big |huge )?fan of|(?:really |so )?passionate about)"
     r"|i can't stand"),
    ("preferences", "usually always never",
     r"i (?:usually [a-z]+|(?:always|never) (?:use|eat|drink|write|take|start|keep|wear|work))"),
    ("advice", "recommend suggest advise",
     r"i(?:'d| would)?(?: (?:highly|strongly|definitely|also))? (?:recommend|suggest|advise)"),
    ("advice", "should", r"you should(?! (?:be|have|see|now|get|receive|know)\b)"),
    ("advice", "advice tip recommendation",
     rf"my (?:advice|recommendation)(?: is| would be|(?=:))|{_OPENS}(?:pro )?tip(?=\W{{0,2}}:)"),
    ("advice", "tips suggestions recommendations",
     r"here are (?:[\w-]+ ){1,4}(?:tips|suggestions|recommendations)"),
    ("advice", "best", r"it(?:'s| is) (?:usually |generally )?best to|best practice is"),
)  # fmt: skip

_RULES_BY_WORD: dict[bytes, list[int]] = {}
for _number, (_, _words, _) in enumerate(_RULES):
    for _word in _words.split():
        _RULES_BY_WORD.setdefault(_word.encode(), []).append(_number)
HALL_CUES = frozenset(_RULES_BY_WORD)
# An assistant's "I love" and "I have found that" are politeness or fiction.
_ASSISTANTS_RULES = {
    word: [n for n in numbers if _RULES[n][0] != "preferences" and _RULES[n][1] != _REFLECTIONS]
    for word, numbers in _RULES_BY_WORD.items()
}

# What every pattern of one of the commonest words has in it. It is quicker to look for.
_COMPANY = {
    **dict.fromkeys(("tips", "suggestions", "recommendations"), "here are "),
    **dict.fromkeys(("go", "going", "went"), " with"),
    "should": "you should",
    "like": "i ",
}

_UNREAL = re.compile(
    r"\b(?:if|whether|unless|suppose|imagine|wish|once|until|when|do|did|should)\b"
)
_CLAUSE_OPENS = re.compile(
    r"(?:^|[^\w ]|\b(?:and|but|so|since|because|as|that|then|today|yesterday|week|weekend|month"
    r"|think|guess|actually|recently|well|yeah|yes|fyi|btw|ok|now|also))\s*\Z"
)
_SENTENCE_END = re.compile(r"[.!?](?!\w)|\n|\Z")
_OPENING = 500
_LONGEST_SENTENCE = 600
_REACH = 90  # of a pattern, to either side of its word


@cache
def _pattern(number: int) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'\"])(?:{_RULES[number][2]})\b")


def _is_stated(text: str, match: re.Match[str]) -> bool:
    """Not asked, supposed or quoted."""
    before = re.split(r"[.!?,;\n]", text[max(0, match.start() - 40) : match.start()])[-1]
    end = _SENTENCE_END.search(text, match.end(), match.end() + _LONGEST_SENTENCE)
    # In "the workshops I attended" the text is about something else.
    if match[0].startswith(("i ", "we ")) and not _CLAUSE_OPENS.search(before):
        return False
    return not (_UNREAL.search(before) or '"' in before or (end and end[0] == "?"))


def _fires(number: int, text: str, word: str) -> bool:
    """Try the pattern only near its word."""
    at, company = text.find(word), _COMPANY.get(word, "")
    while at >= 0:
        start, end = at - 45 if at > 45 else 0, at + len(word)
        if company in text[start : at + _REACH] and not (
            text[at - 1 : at].isalpha() or text[end : end + 1].isalpha()
        ):
            for match in _pattern(number).finditer(text, start, at + _REACH):
                if match.start() <= at < match.end() and _is_stated(text, match):
                    return True
        at = text.find(word, end)
    return False


def hall_of(text: str, words: frozenset[bytes], *, by_assistant: bool) -> str | None:
    """The hall with the most rules behind it. None when there is none, or a tie."""
    rules = _ASSISTANTS_RULES if by_assistant else _RULES_BY_WORD
    tries = [(number, word) for word in words & HALL_CUES for number in rules[word]]
    if not tries:
        return None
    lowered = text.lower().replace("’", "'")
    # Deep in an assistant's reply, "we decided" and "it turned out" belong to stories and examples.
    opening = lowered[:_OPENING] if by_assistant else lowered
    fired = {
        number
        for number, word in tries
        if _fires(number, lowered if _RULES[number][0] == "advice" else opening, word.decode())
    }
    if not fired:
        return None
    votes = [_RULES[number][0] for number in fired]
    most = max(map(votes.count, votes))
    leaders = {hall for hall in votes if votes.count(hall) == most}
    return leaders.pop() if len(leaders) == 1 else None
