"""Rooms: the user's own by their keywords, a file's from its folders, a message's by its topic."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

GENERAL = "general"

# Before the bar, words that name the topic alone. After it, words that need a second one.
_TOPICS = {
    "auth": "auth authentication oauth oauth2 sso jwt auth0 okta saml oidc login mfa 2fa keycloak"
    " | authorization password session token permission clerk signup logout",
    "database": "database postgres postgresql mysql sqlite mongodb sql dynamodb redis mariadb"
    " duckdb prisma sqlalchemy | schema migration query index table db transaction",
    "api": "graphql grpc openapi webhook | api endpoint http rest request response route json",
    "frontend": "frontend css tailwind vue svelte jsx tsx webpack vite"
    " | react html component ui button layout browser angular",
    "deployment": "deploy deployed deploying kubernetes k8s docker dockerfile terraform heroku"
    " vercel nginx devops | deployment aws gcp azure ci staging production pipeline hosting"
    " rollback container",
    "testing": "pytest unittest jest vitest playwright cypress"
    " | test testing coverage fixture mock flaky assert assertion regression",
    "debugging": "traceback stacktrace segfault debug debugging debugger"
    " | bug error exception crash crashed fix fixed failing broken",
    "performance": "latency profiler throughput | performance cache caching slow benchmark"
    " optimize faster bottleneck timeout",
    "security": "vulnerability xss csrf cve malware phishing cybersecurity"
    " | security encryption encrypted exploit firewall tls certificate attack",
    "architecture": "microservice monolith refactor refactoring monorepo"
    " | architecture module interface dependency layer coupling abstraction",
    "version-control": "git rebase | commit branch merge github gitlab pr diff",
    "billing": "billing invoice invoicing | stripe payment subscription pricing refund checkout",
    "planning": "roadmap backlog | sprint milestone deadline priority planning scope quarter",
    "documentation": "readme docstring changelog | documentation docs manual wiki tutorial",
    "machine-learning": "pytorch tensorflow embedding llm neural"
    " | model training dataset classifier inference gpu",
    "work": "coworker colleague internship resume career"
    " | job boss office interview promotion salary manager meeting employer",
    "money": "mortgage investing retirement | budget savings tax loan debt investment bank expense",
    "health": "doctor therapist medication symptom dentist surgery diagnosis"
    " | health hospital therapy pain sleep anxiety injury diet sick",
    "fitness": "workout gym yoga marathon | exercise fitness running cycling swimming training 5k",
    "sports": "basketball football soccer tennis baseball golf | game team coach league season",
    "food": "recipe cooking baking restaurant cuisine"
    " | food dinner lunch meal cook bake ingredient dish flavor chicken sauce coffee",
    "travel": "itinerary vacation airline sightseeing"
    " | trip travel flight hotel airport visit destination luggage beach",
    "family": "parenting wedding | family kid children mom dad mother father sister brother"
    " daughter son husband wife parent grandma",
    "home": "furniture renovation gardening apartment"
    " | kitchen bedroom garden house rent decor plant sofa",
    "pets": "puppy kitten pet veterinarian | dog cat vet leash litter",
    "education": "university homework thesis exam"
    " | school college course student teacher degree study",
    "music": "guitar piano concert playlist | music song album band singer jazz",
    "books": "audiobook | book novel author reading fiction chapter",
    "film": "movie netflix documentary | film tv episode actor watching",
    "art": "painting pottery photography sculpture | art artist museum gallery drawing camera",
    "games": "gaming videogame xbox playstation nintendo | game console tournament rpg",
}
_ENOUGH, _ALWAYS_ENOUGH = 2, 5
_WORDS_PER_POINT = 150

# Folders that hold a project's code without saying what it is about.
_WRAPPER = re.compile(r"src|source|lib|app|apps|pkg|packages|internal|main|java|com|org|\.{1,2}")
_FOLDER_ROOMS = {
    **dict.fromkeys(("test", "tests", "spec", "specs", "e2e"), "testing"),
    **dict.fromkeys(("doc", "docs"), "documentation"),
    **dict.fromkeys(("db", "migrations"), "database"),
    **dict.fromkeys(("deploy", "infra", "k8s", "terraform"), "deployment"),
}

# Scripts written without spaces, or with particles joined on: a keyword may stand anywhere.
# Not compiled here, which would cost every command 3 ms.
_UNSPACED = "[\u0e00-\u0eff\u1100-\u11ff\u2e80-\ud7af\uf900-\ufaff]"


def _weights() -> dict[bytes, list[tuple[str, int]]]:
    weights: dict[bytes, list[tuple[str, int]]] = {}
    for topic, listed in _TOPICS.items():
        for weight, words in zip((_ENOUGH, 1), listed.split("|"), strict=True):
            for word in words.split():
                for form in (word, word + "s"):
                    weights.setdefault(form.encode(), []).append((topic, weight))
    return weights


_WEIGHTS = _weights()
_TOPICAL = frozenset(_WEIGHTS)
TOPIC_CUES = _TOPICAL | {word.removesuffix(b"s") for word in _TOPICAL}


def room_of_topic(words: list[bytes], cues: frozenset[bytes]) -> str:
    """A long text touches many topics in passing, so it needs more evidence.

    `cues` has at least those of the `words` that are TOPIC_CUES.
    """
    scores: dict[str, int] = {}
    for word in cues & _TOPICAL:
        if not (word.endswith(b"s") and word[:-1] in cues):
            for topic, weight in _WEIGHTS[word]:
                scores[topic] = scores.get(topic, 0) + weight
    if not scores or (top := max(scores.values())) < _ENOUGH:
        return GENERAL
    too_many = (top - _ENOUGH + 1) * _WORDS_PER_POINT  # different words
    if top < _ALWAYS_ENOUGH and len(words) >= too_many and len(set(words)) >= too_many:
        return GENERAL
    return min([topic for topic, score in scores.items() if score == top])


def room_of_path(path: str) -> str | None:
    """The outermost folder that says something, under the name of its topic where it has one."""
    for folder in map(str.lower, re.split(r"[/\\]", path)[:-1]):
        name = "-".join(folder.strip("._").split())
        if name and not _WRAPPER.fullmatch(folder):
            return _FOLDER_ROOMS.get(name, name)
    return None


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _pattern(words: list[str]) -> re.Pattern[str]:
    # The literal comes first and the look back after it, which lets `re` skip to candidates.
    first, *others = map(re.escape, words)
    if not re.match(_UNSPACED, words[0]) and words[0][0].isalnum():
        first += rf"(?<![^\W_\u2e80-\ud7af]{first})"
    ending = "" if re.match(_UNSPACED, words[-1][-1]) else r"(?:e?s)?(?![^\W_\u2e80-\ud7af])"
    return re.compile(r"[\s_-]+".join([first, *others]) + ending)


class KeywordGroups:
    """Rooms or wings. Keywords match whole words or phrases, in any case, also in the plural."""

    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._groups = [
            (name, [_pattern(words) for k in keywords if (words := _folded(k).split())])
            for name, keywords in groups.items()
        ]

    def best(self, text: str) -> str | None:
        """The group with the most distinct keywords, then the most mentions, then the first."""
        if not self._groups:
            return None
        folded = _folded(text)
        winner, top = None, (0, 0)
        for name, patterns in self._groups:
            counts = [len(pattern.findall(folded)) for pattern in patterns]
            score = (len(counts) - counts.count(0), sum(counts))
            if score > top:
                winner, top = name, score
        return winner
