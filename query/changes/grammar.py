"""Tells, by its small words, whether a clause of English says how things are.

A cue that the topic itself has is none: "how many have I tried?" is answered by "I tried four".
"""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cached_property, lru_cache
from typing import NamedTuple

from projections.labels.people import GIVEN_NAMES
from projections.text.analysis import terms_of
from query.search.question import common_terms


class Mood(Enum):
    STATED = "stated"
    ASKED = "asked"
    SUPPOSED = "supposed"  # a plan, wish, proposal or condition
    ORDERED = "ordered"  # a piece of work, which is done once
    TRIED = "tried"
    REFUSED = "refused"  # or denied
    BYGONE = "bygone"
    FOREIGN = "foreign"  # hearsay, or about somebody else's things
    PASSING = "passing"  # an exception that ends by itself


class Clause(NamedTuple):
    text: str
    mood: Mood
    opens_sentence: bool


class Cue:
    """Whole words in lower case. White space in the pattern is layout, and `_` is a space."""

    def __init__(self, pattern: str) -> None:
        self._pattern = rf"(?<![\w./-])(?:{''.join(pattern.split()).replace('_', ' ')})(?![\w/-])"
        self.matches = lru_cache(maxsize=2048)(self._find)  # one clause is asked about many times

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._pattern)

    def _find(self, text: str) -> tuple[re.Match[str], ...]:
        return tuple(self._compiled.finditer(text.lower()))

    def is_in(self, text: str, own_terms: frozenset[str] = frozenset()) -> bool:
        if not (matches := self.matches(text)):
            return False
        telling = own_terms - common_terms()
        cues = (terms_of(found[0]) for found in matches)
        return any(telling.isdisjoint([t for t in c if t not in common_terms()][:1]) for c in cues)


_MOVE = r"""switch\w*|mov(?:e|es|ed|ing)|migrat\w+|chang(?:ed|ing)|(?<!i_)(?<!we_)change|replac\w+
    |swap\w*|upgrad\w+|downgrad\w+|ported|rewr\w+|renam\w+|revert\w*|roll\w*_back|convert\w+
    |(?:takes?|took|taken|taking|hand\w*|cut)(?:_\S+){0,5}?_?(?:over|place)|relocat\w+|reassign\w+
    |pick(?:s|ed|ing)_up|inherit\w*|step\w*_(?:up|down|in)|slipped|postponed|scaled|down_to
    |bump\w*|rais(?:e|ed|ing)|lower(?:ed|ing)|increas\w+|decreas\w+|reduc\w+|extend\w+|shorten\w+
    |(?:puts?|went|gone|came|brought)(?:_\S+){0,3}?_(?:up|down)(?=_to_\W?\d)
    |doubled|halved|tightened|loosened|relaxed|transferr\w+|return(?:ed)?(?=_to)|restored|reinstated"""
_REMOVE = r"""drop(?:s|ped|ping)?|rip(?:ped|ping)?|remov\w+|delet\w+|ditch\w*|cancel\w*|scrap\w+
    |retir\w+|uninstall\w*|kill(?:ed|ing)|sold|quit|stop(?:ped)?|shut|pulled|cut|axed|binned
    |dump(?:ed|ing)|abandon\w*|disabled|decommission\w+|deprecat\w+|revoked|banned|archived
    |discontinued|abolished|unplugged|ended|sunset\w*|closed(?=_(?:the|our|my)_)
    |(?:turned|switched|took|taken)(?:_\w+){0,3}_(?:off|out)|g[ai]ven?_up(?:_on)?
    |g(?:ot|ets?|etting)_rid|no_more|no_longer|any_?more|resigned"""
_FROM_NOW = r"""now|nowadays|these_days|from_(?:now|today|tonight|here|this|next|tomorrow|\w+day)
    |as_of|starting_(?:today|this|next|\w+day)|going_forward|henceforth|effective|instead
    |in_(?:place|favou?r)_of|back_(?:to|on|with|at|in(?!_\d))|new_(?:rule|policy|default|home)"""
# Whatever the verb: "resized the pool to 40".
_DONE_TO = (
    r"^(?:(?:i|we)(?:'ve)?_)?(?!used|wanted|talked|listened|happened)\w+ed(?=(?:_\S+){1,5}_to_)"
)

MOVE = Cue(_MOVE)
REMOVAL = Cue(_REMOVE)
CHANGE = Cue(f"{_MOVE}|{_REMOVE}|{_FROM_NOW}|{_DONE_TO}")
# Weaker: a choice or a piece of news, which need not undo anything.
NOVELTY = Cue(r"""adopt\w+|decided|agreed|chose|picked|settled|(?:go|going|went)_with|signed|hired
    |start(?:ed|ing)|bought|let's|^lets|we'll|set|put|updated|pushed|capped|merged|shipped|finished|done
    |currently|actually|correction|so_far|just(?=_\w+ed)|(?:i|we)_made|since|again|finally
    |it_is$""")
NEGATION = Cue(r"not|no|never|nobody|without|\w+n't|dont|doesnt|isnt|arent|wont|didnt")

_AUXILIARY = "am|is|are|was|were|do|does|did|have|has|had|can|could|should|shall|would|will"
_ASKS = (
    rf"(?:(?:and|but|so|or|also|ok|hey)\W+)?(?:(?:{_AUXILIARY})(?:n'?t)? "
    r"(?:i|we|you|it|there|they|any\w*|some\w+|the|this|that|our|my)\b"
    rf"|(?:what|why|how|where|who)(?:'?s|(?: \w+)? (?:{_AUXILIARY}|if|about))\b|any(?:one|body) )"
)
# Each reaches to the end of its clause or, if marked so, of its sentence.
_MOODS = (
    (Mood.SUPPOSED, True, Cue(r"""
        if(?!_you)|^(?:(?:i|we)_)?(?:nearly|almost)|unless|whether|suppose|imagine|hypothetically|dream(?:t|ed)|in_theory|assuming|say_we
        |(?:when|once|as_soon_as|after)_.*_(?:will|\w+'ll)|(?:will|\w+'ll)_.*_(?:once|when|as_soon_as)
        """)),
    (Mood.FOREIGN, True, Cue(r"""
        apparently|reportedly|supposedly|heard|rumou?r\w*|(?:read|saw)_(?:that|in|on|an?)|swears?_by
        |according_to|competitors?|rivals?|elsewhere|those_\w+|blog_post|article|tutorial|my_personal
        |^(?:fyi_)?another|(?:some|any)(?:one|body)_(?:said|says|claim\w+|thinks)|wrongly|mistakenly
        |(?:last|previous|old|former|other|another|side|personal|hobby|sister|different)_
         (?:company|job|employer|team|project|client|startup|studio|lab|gig|group|product)s?""")),
    (Mood.FOREIGN, False, Cue(r"""
        (?:my|a|our|his|her)_(?:friend|sister|brother|cousin|neighbou?r|mum|mom|dad|mother|father
         |colleague|coworker|buddy|mate|aunt|uncle|partner|wife|husband|boss|son|daughter)s?""")),
    (Mood.PASSING, True, Cue(r"""
        (?:just|only)_for_(?:to|th|a_|one|now)\w*|just_(?:this|that|today|tonight)|one.off|temporar\w+
        |this_(?:once|time)|that_one|in_the_meantime|meanwhile|(?:an|one)_exception|back_to_normal
        |for_(?:today|tonight|tomorrow|(?:the|this)_(?:night|week|weekend|demo|holidays?)
         |a_(?:minute|moment|bit|day))
        |(?:today|tonight|this_\w+|for(?:_\w+){1,4})_only|^while|^until""")),
    (Mood.REFUSED, False, Cue(rf"""
        (?:not|never|\w+n'?t|no)(?:_\w+){{0,3}}_(?:{_MOVE}|drop\w*|merg\w+|adopt\w+|worth|bother\w*
         |happening|doing|thanks|true|approved|again)
        |against|rejected|declin\w+|veto\w*|(?:said|got_a)_no|(?:turned|shot|voted)_(?:\w+_)?down
        |nothing_(?:changes|came)|wontfix|nope|nah|ruled_out|shelved|we_passed|gave_up$|typo
        |ignore_(?:my|that|the_last)|never_mind|scratch_that|^(?:upgrad|mov|switch|migrat)\w+_.*_failed
        |(?:stay|stick|remain)(?:s|ing)?_(?:put|as|with|where|on|at)|as_(?:it_)?is""")),
    (Mood.BYGONE, False, Cue(r"""
        used_to|back_(?:in_\d+|then|when|in_the_day)|years_ago|originally|previously|formerly
        |historically|in_the_(?:old|early)_days|before_(?:i|we|you)_\w+ed""")),
    (Mood.SUPPOSED, False, Cue(r"""
        could|might|(?<!in_)(?<!of_)(?<!from_)(?<!since_)(?<!starting_)may(?=_[a-z])
        |would|\w+'d_(?:love|like|rather|prefer|be)|maybe|perhaps|someday
        |one_day|eventually|at_some_point|wonder\w*|wish\w*|hop(?:e|es|ing)|tempt\w+|ought|ideally|(?:was|were)_(?:going|supposed|about)_to
        |(?:we|i)_should|think\w*_(?:of|about)|consider\w*(?!_(?:i|we|that|my|our)_)|toying
        |plan(?:s|ned|ning)?_(?:to|on|is|for)|pencill?ed|on_the_(?:roadmap|backlog|table|agenda)
        |wants?|wanted|keen|aim(?:ing)?_to|intend\w*|propos\w+|suggest\w*|pitch\w*|recommend\w*
        |ask(?:s|ed|ing)_(?:for|us|to|about)|push(?:es|ed|ing)_for|idea|todo|option|floated|came_up
        |(?<!from_)next_(?:month|quarter|year|sprint|spring|summer|autumn|fall|winter)
        |look\w*_into|meaning_to|quoted?|offer\w*|discuss\w*|argu(?:ed|es|ing)|voted_for""")),
    (Mood.TRIED, False, Cue(r"""
        tried|try|trying_out|trial(?:l?ed|l?ing|_of)|tested|benchmark\w+|experiment(?:ed|ing)
        |evaluat(?:e|ed|ing)|compar(?:e|ed|ing)|spiked?|prototyp\w+|play\w+_(?:with|around)|demoed
        |look\w*_(?:at|a?round)|on_a_branch|proof_of_concept|attempt\w*|as_an?_(?:test|experiment)""")),
)  # fmt: skip
_CLAUSE_BREAK = re.compile(
    r"(?:[,;]|(?<=\w):(?= .{30}| (?:i|we|it)\b)| [-–—]+) +|—"
    r"| (?=(?:but|so|because|although|though|whereas) )"
    r"| (?=(?:and|since|now that) (?:i|we|it|they|he|she|the|now)\b)",
    re.I,
)
# A verb that opens a clause, and is no noun as in "test data is".
_TASK = r"""add|fix|feat|chore|docs|update|improve|implement|write|create|make|refactor|test|run
    |check|merge|release|clarify|document|allow|support|enable|handle|show|give|tell|explain|help|list
    |find|look|read|open|review|generate|build|draft|describe|summari[sz]e|provide|rewrite|translate
    |print|commit|push|install|clean|ensure|prepare|include|avoid|prevent|correct|simplify|continue"""
_ORDER = Cue(rf"""^(?:(?:please|now|then|also|and|ok|just)_)*(?:{_TASK})
    (?!(?:_\S+){{0,3}}(?:'s|_(?:is|are|was|were|has|have|will|go|goes|runs?|happens?))\b)""")
# Even a question takes these for granted.
_GIVEN = r"because |(?:which|where|since|as|considering|given)(?: that)? (?:i|we|my|our|is)\b"
_GOES_ON = r"(?:like|such as|especially|including|or|with|perhaps|say|e\.g\.) "

_GREETING = r"hey|hi|hello|morning|bye|cheers|congrats|sorry|thanks|thank you|wow|whoa|woah"
_REACTION = rf"""{_GREETING}|yes|yeah|yea|yep|yup|ok|okay|sure|oh|ooh|aw+|ah|phew|haha|lol|hm+|mm+
    |cool|great|nice|awesome|definitely|absolutely|well|btw""".replace("\n    ", "")
_COURTESY = re.compile(rf"(?i:(?:(?:{_REACTION})\b\W*)+)|(?i:{_GREETING}) [A-Z]\w+\W*")

_HELPER = Cue(r"is|are|be|been|being|have|has|get|gets|\w+'(?:s|re|ve|m)|am")
_PAST = Cue(r"""\w{2,}[^e\W]ed|was|were|had|did|went|came|ran|took|got|hit|made|saw|said|sent|gave
    |spent|paid|broke|found|met|left|lost|won|told|wrote|felt|ate|threw""")
_LEADS = r"\b(?:on|in|to|with|of|from|by|for|at|the|an?|our|my|uses?) \Z"
_ONCE = Cue(r"yesterday|last_(?:night|week|month|year|time)|ago|^(?:an?|one|some\w*)(?=_\w+)")


def clauses_of(sentence: str, own_terms: frozenset[str]) -> tuple[Clause, ...]:
    """The topic bears only on a sentence that has both a cue and one of its words."""
    clauses, terms = _plain_clauses(sentence)
    return clauses if terms.isdisjoint(own_terms) else tuple(_clauses(sentence, own_terms))


@lru_cache(maxsize=4096)
def _plain_clauses(sentence: str) -> tuple[tuple[Clause, ...], frozenset[str]]:
    clauses = tuple(_clauses(sentence, frozenset()))
    is_cued = any(clause.mood not in (Mood.STATED, Mood.ASKED) for clause in clauses)
    return clauses, frozenset(terms_of(sentence) if is_cued else ()) - common_terms()


def _clauses(sentence: str, own_terms: frozenset[str]) -> Iterator[Clause]:
    texts = [text for text in _CLAUSE_BREAK.split(sentence.replace("’", "'")) if text.strip()]
    asked_from = next((n for n, text in enumerate(texts) if re.match(_ASKS, text.lower())), None)
    if sentence.rstrip("\"')*").endswith(("?", "？")):
        asked_from = asked_from or 0
    elif asked_from:  # "billing, who is Kai's"
        asked_from = None
    mood, lasts = Mood.STATED, False
    for number, text in enumerate(texts):
        is_given = number and re.match(_GIVEN, text.lower())
        if is_given or not (lasts or re.match(_GOES_ON, text)):
            mood = Mood.STATED
        if asked_from is not None and number >= asked_from and not is_given:
            mood = Mood.ASKED
        if mood is Mood.STATED:
            cued = ((mood, lasts) for mood, lasts, cue in _MOODS if cue.is_in(text, own_terms))
            mood, lasts = next(cued, (mood, False))
        if mood is Mood.STATED and _is_task(text, own_terms):
            mood = Mood.ORDERED
        if not _is_courtesy(texts, number):
            yield Clause(text, mood, number == 0)


def _is_courtesy(texts: list[str], number: int) -> bool:
    """An exclamation, or the name of who is spoken to. Either would pass for an answer."""
    name = texts[number].rstrip(".!? ")
    if name not in GIVEN_NAMES or len(texts) == 1:
        return bool(_COURTESY.fullmatch(texts[number]))
    if number == 0:
        return texts[1].split()[0] not in GIVEN_NAMES  # or it begins a list
    before = texts[number - 1]
    return bool(_COURTESY.fullmatch(before)) or (
        number == len(texts) - 1 and before.split()[-1] not in GIVEN_NAMES
    )


def _is_task(text: str, own_terms: frozenset[str]) -> bool:
    """Unless it orders a change: "update the timeout to 30", "add Biome to replace ESLint"."""
    rest = text.lower().removeprefix("now ")
    return _ORDER.is_in(text, own_terms) and not (
        CHANGE.is_in(rest) or re.match(r"update .* to (?:v?\d|use )", rest)
    )


def is_episode(text: str, own_terms: frozenset[str]) -> bool:
    """Whether it tells what happened once, and not how things are since."""
    # Not "on Memcached" or "the shared drive".
    past = [
        verb for verb in _PAST.matches(text) if not re.search(_LEADS, verb.string[: verb.start()])
    ]
    if not past or CHANGE.is_in(text):
        return False
    if _HELPER.is_in(text[: past[0].start()]):
        return _ONCE.is_in(text)
    return own_terms.isdisjoint(terms_of(past[0][0]))
