"""The signals that act on a developer's work: code, commits, and conversations that use tools."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from heapq import nlargest
from typing import Literal, NamedTuple

from projections.catalog.records import Span, place_of
from projections.text.analysis import camel_parts, terms_of
from query.search.candidates import Candidate, Pool
from query.search.intent import Sought, asks_for_a_version, shape_asked
from query.search.roles import Role
from query.search.wording import Wording

Signals = dict[str, float]
Coverage = Callable[[int], float]  # of the query's words, given as bits

# A link's target gains this share of its source's score.
LINK_SHARES = {"fix": 0.8, "failure": 1.05, "action": 0.4, "reply": 0.4, "result": 0.5}
CONTENDERS = 12
MATCH_POWER = 0.3
UPSHOT, UPSHOT_HALVED = 2.0, 35  # a factor; the messages after which its logarithm is half
OWN_BEST, OWN_NEAREST = 8, 3  # of its chunks, by which a wing is judged
FULL_GAP = 0.25  # between cosines, if those of unrelated texts are 0
PASSAGE = 160  # characters
READ_CLOSELY = 30  # the best candidates, in which a passage is sought
PASTED_LINES = 3
AROUND = 3  # messages to each side
SUBJECT, OPENING = 100, 200  # characters
ASIDE = 120  # characters

_CHORES = "bump changelog clarify doc document faq merge readme test typo"
_PLAN = re.compile(r"\S*(?:todo|plan)", re.IGNORECASE)  # a tool's name
_ANNOUNCES = re.compile(r"\b(?:let(?: me|['’]s)|i(?:['’]ll| will)|now)\b|:$", re.IGNORECASE)
_BODY = re.compile(r"\n(?![\w-]+-(?:by|id):)[^\n]{30}", re.IGNORECASE)  # not Signed-off-by:
_FILE_OF_CALL = re.compile(r"^(?:file_path|path|\*\*\* \w+ File): (.+)", re.MULTILINE)
_PATH = re.compile(r"\w/[\w.-]")
_REMARK = re.compile(r"\n[ \t]+(?://|#) ")  # indented, so within the code and not above it
_BRANCH = re.compile(r"\n[ \t]*(?:\} )?(?:if|for|while|match|switch|try)\b")
_STATEMENT = re.compile(r"^(?![ \t]*(?://|/?\*)).*[;{}()\[\]=:,][ \t\r]*$", re.MULTILINE)


class _Match(NamedTuple):
    """Of a whole message."""

    share: float  # its best score, as a share of the best of all
    words: int


_UNMATCHED = _Match(0.0, 0)


def add_fit(
    pool: Pool, signals: dict[int, Signals], weights: Mapping[str, float], coverage: Coverage
) -> None:
    """Each measure multiplies the score by the exponential of itself times its weight."""
    measured = measure(pool, signals, coverage)
    if pool.intent and signals:
        _level(signals.values())
    for number, measures in measured.items():
        own = signals[number]
        score = sum(own.values())
        for name, value in measures.items():
            if value:
                signal, gain = name.partition(":")[0], score * math.expm1(weights[name] * value)
                own[signal] = own.get(signal, 0.0) + gain
                score += gain


def _level(signals: Collection[Signals]) -> None:
    """The measures count the query's words and meaning again, so the match gives up most of its
    say: its share of the best match is raised to `MATCH_POWER`."""
    matches = [sum(own.values()) - own.get("date", 0.0) for own in signals]
    best = max(matches)
    for own, match in zip(signals, matches, strict=True):
        factor = (best / match) ** (1 - MATCH_POWER) if match > 0 else 1.0
        own |= {name: value * factor for name, value in own.items() if name != "date"}


def measure(pool: Pool, signals: dict[int, Signals], coverage: Coverage) -> dict[int, Signals]:
    """How well each chunk's kind, looks and surroundings suit the question."""
    briefs = _briefs(pool)
    if not (signals and (briefs or pool.wings or pool.intent)):
        return {}
    scores = {number: sum(own.values()) for number, own in signals.items()}
    fit = _Fit(pool, pool.intent.sought, scores, coverage) if pool.intent else None
    measures = {}
    for number in signals:
        c = pool.candidates[number]
        measures[number] = own = fit.of(c) if fit else {}
        if fit and not (c.is_machine and c.cosine is None):
            own["meaning"] = signals[number]["meaning"]
        own["brief"] = coverage(briefs.get(c.span.conversation or c.span.key, 0))
        own["project"] = c.span.wing in pool.wings
    return measures


class _Fit:
    def __init__(
        self, pool: Pool, sought: Sought, scores: dict[int, float], coverage: Coverage
    ) -> None:
        self._pool, self._sought, self._coverage = pool, sought, coverage
        ranked = [pool.candidates[n] for n in sorted(scores, key=scores.__getitem__, reverse=True)]
        self._wording = Wording(pool.senses, ranked)
        self._shape = shape_asked(pool.focus) if sought in ("value", "place", "choice") else None
        self._is_version = sought == "value" and asks_for_a_version(pool.focus)
        self._lateness = _lateness(ranked[:CONTENDERS]) if sought in ("choice", "value") else {}
        self._retried = {k for link in pool.links if link.signal == "retried" for k in link.targets}
        self._surroundings = _surroundings(ranked, scores, FULL_GAP * (1 - pool.unrelated))
        self._openings = {c.span.key: c for c in ranked if not c.span.part}
        self._messages = _messages(ranked, scores)
        self._recency = {} if pool.periods else _recency(ranked)
        self._bits = _bits(pool)
        self._best_bm25 = max(c.bm25 for c in ranked) or 1.0
        self._read_closely = {c.span.span for c in ranked[:READ_CLOSELY]}
        # Asked when something came, one does not mean its later repair.
        chores = terms_of(_CHORES + " fix" * (sought == "time"))
        self._chores = frozenset(chores) - pool.terms

    def of(self, c: Candidate) -> Signals:
        span, role = c.span, self._role(c)
        measures = {
            f"role:{self._sought}:{role}": 1.0,
            "wording": self._wording.of(c),
            "cue": c.cue,
            "shape": bool(self._shape and self._shape.search(c.text)),
            "passage": self._coverage(self._together(c)),
        }
        if c.role and span.wing not in self._pool.wings:
            measures["surroundings"] = self._surroundings[span.wing]
        # A setting or a small fact stands anywhere in a text, however long.
        is_anywhere = c.files or (self._sought == "value" and c.role and span.conversation)
        if span.kind == "file":
            measures |= self._in_file(c)
        else:
            measures["opening"] = not (span.part or is_anywhere)
            measures["subject"] = self._wording.of(c, self._subject(c))
        if c.role and span.parts > 1 and span.kind != "file" and not is_anywhere:
            measures["length"] = math.log(span.parts)
        if c.role in ("talk", "commit"):
            measures["names"] = "`" in c.text
        if span.conversation:
            measures |= self._from_around(c)
        if c.role and span.conversation:
            measures |= self._in_session(c)
        elif role in ("commit", "note"):
            measures |= self._as_record(c)
        if self._sought in ("reason", "failure", "fix"):  # these tell of what did not work
            terms = c.document.terms
            measures["negation"] = "not" in terms or "t" in terms  # as in "didn't"
        return measures

    def _subject(self, c: Candidate) -> frozenset[str]:
        """The terms that tell what it is about: of its message's opening, its call and its file."""
        terms: frozenset[str] = frozenset()
        if opening := self._openings.get(c.span.key):
            terms = _terms_of_line(opening.text[: OPENING if c.span.part else SUBJECT])
        if call := self._pool.candidates.get(c.call or 0):
            terms |= call.document.terms
        return terms.union(*map(_terms_of_name, c.files)) if c.files else terms

    def _in_file(self, c: Candidate) -> Signals:
        if c.role not in ("function", "code"):
            return {"version": self._is_version and c.role == "manifest"}
        if self._sought == "place":
            statements = len(_STATEMENT.findall(c.text)) / (c.text.count("\n") + 1)
            return {"statements": statements, "logic": bool(_BRANCH.search(c.text))}
        return {"detail": self._sought == "reason" and bool(_REMARK.search(c.text))}

    def _from_around(self, c: Candidate) -> Signals:
        messages, own, words = self._messages[c.span.conversation], c.span.position, 0
        for position in range(own - AROUND, own + AROUND + 1):
            words |= messages.get(position, _UNMATCHED).words
        return {
            "sequel": messages.get(own - 1, _UNMATCHED).share,
            "neighbours": self._coverage(words & ~c.words),
        }

    def _in_session(self, c: Candidate) -> Signals:
        span = c.span
        measures = {
            "later": self._lateness.get(span.span, 0.0),
            "retried": span.key in self._retried,
            "pasted": self._sought != "failure" and _is_pasted(c),
            "aside": _is_aside(c),
            "assistant": span.conversation in self._pool.by_named_assistant,
        }
        if c.files:
            measures |= self._in_quoted_file(c)
        if self._sought == "place" and _PATH.search(c.text):
            measures["shape"] = True
        if c.role == "call" and not span.part:
            measures["chore"] = bool(_PLAN.match(c.text))
            if path := _FILE_OF_CALL.search(c.text):
                measures["file"] = self._in_name(path[1])
        elif self._sought == "failure" and (c.role == "output" or span.role == "user"):
            from query.work.error_lines import error_in

            measures["error"] = bool(error_in(c.text, failed=c.role == "output"))
        return measures

    def _in_quoted_file(self, c: Candidate) -> Signals:
        """It has no vector, so its words count again in place of its meaning."""
        return {
            "quoted": True,
            "quoted:words": c.bm25 / self._best_bm25,
            "file": max(map(self._in_name, c.files)),
        }

    def _in_name(self, path: str) -> float:
        return self._coverage(sum({self._bits.get(term, 0) for term in _terms_of_name(path)}))

    def _as_record(self, c: Candidate) -> Signals:
        """A commit's message or a note: a first line that says what, and the rest why."""
        if not c.role:
            return {"detail": self._sought == "reason"}
        subject = () if c.span.part else _terms_of_line(c.text.partition("\n")[0][:PASSAGE])
        return {
            "detail": self._sought == "reason" and bool(_BODY.search(c.text)),
            "chore": not self._chores.isdisjoint(subject),
            "newer": self._recency.get(c.span.span, 0.0),
        }

    def _role(self, c: Candidate) -> Role | Literal["note"]:
        if c.role == "test" and "test" in self._pool.terms:
            return "function"
        return c.role or ("talk" if c.span.conversation else "note")

    def _together(self, c: Candidate) -> int:
        """The best of the query's words that stand within one passage, as bits."""
        if len(c.text) <= PASSAGE or not c.words & (c.words - 1):
            return c.words
        if c.span.span not in self._read_closely:
            return c.words & -c.words  # its rarest
        text, places = c.text.lower(), []
        for bit, word in enumerate(self._pool.keywords.words):
            for form in word.forms if c.words >> bit & 1 else ():
                # Looking for the stem's letters is quicker than analysing the text.
                letters, place = form.removesuffix("i") or form, -1
                while (place := text.find(letters, place + 1)) >= 0:
                    places.append((place, 1 << bit))
        last: dict[int, int] = {}
        passages = {0}
        for place, bit in sorted(places):
            last[bit] = place
            passages.add(sum(each for each, at in last.items() if place - at < PASSAGE))
        return max(passages, key=self._coverage)


@lru_cache(maxsize=4096)
def _terms_of_line(line: str) -> frozenset[str]:
    return frozenset(terms_of(" ".join([line, *camel_parts(line)])))


def _terms_of_name(path: str) -> frozenset[str]:
    return _terms_of_line(re.split(r"[/\\]", path)[-1][:PASSAGE])


def _surroundings(
    ranked: list[Candidate], scores: dict[int, float], gap: float
) -> dict[str, float]:
    """From -1 to 0 for each wing: how far its best and its nearest chunks fall short."""
    wings: defaultdict[str, list[Candidate]] = defaultdict(list)
    for c in ranked:
        wings[c.span.wing].append(c)
    sums = {wing: sum(scores[c.span.span] for c in own[:OWN_BEST]) for wing, own in wings.items()}
    cosines = {
        wing: sum(nlargest(OWN_NEAREST, [c.cosine or 0.0 for c in own])) / OWN_NEAREST
        for wing, own in wings.items()
    }
    best, nearest = max(sums.values()) or 1.0, max(cosines.values())
    return {
        wing: (sums[wing] / best - 1 - min((nearest - cosines[wing]) / gap, 1.0)) / 2
        for wing in wings
    }


def _messages(
    ranked: list[Candidate], scores: dict[int, float]
) -> dict[str | None, dict[int, _Match]]:
    """By conversation and position."""
    top = scores[ranked[0].span.span] or 1.0
    messages: defaultdict[str | None, dict[int, _Match]] = defaultdict(dict)
    for c in ranked:
        if c.span.conversation:
            own = messages[c.span.conversation]
            share, words = own.get(c.span.position) or (scores[c.span.span] / top, 0)
            own[c.span.position] = _Match(share, words | c.words)
    return messages


def _recency(candidates: list[Candidate]) -> dict[int, float]:
    """From -1 for the oldest of a wing's commits among these to 1 for the newest."""
    wings: defaultdict[str, list[Span]] = defaultdict(list)
    for c in candidates:
        if c.role == "commit":
            wings[c.span.wing].append(c.span)
    recency = {}
    for spans in wings.values():
        times = sorted(span.at for span in spans)
        for span in spans:
            older, newer = bisect_left(times, span.at), len(times) - bisect_right(times, span.at)
            recency[span.span] = (older - newer) / len(times)
    return recency


def add_links(pool: Pool, signals: dict[int, Signals]) -> None:
    if not pool.links:
        return
    scores = {number: sum(own.values()) for number, own in signals.items()}
    best = {pool.candidates[n].span.key: n for n in sorted(scores, key=scores.__getitem__)}

    def best_of(keys: Iterable[str]) -> int | None:
        return max((best[key] for key in keys if key in best), key=scores.__getitem__, default=None)

    for signal, sources, targets in pool.links:
        if (source := best_of(sources)) and (target := best_of(targets)):
            lifted = scores[target] + LINK_SHARES[signal] * scores[source]
            gain = lifted - sum(signals[target].values())  # of several links, the best counts
            signals[target][signal] = signals[target].get(signal, 0.0) + max(gain, 0.0)


def add_upshots(pool: Pool, signals: dict[int, Signals]) -> None:
    """What was said after the work on a thing tells how it came out. Before, it was a plan."""
    if not (pool.intent and signals):
        return
    scores = {number: sum(own.values()) for number, own in signals.items()}
    best = [pool.candidates[n] for n in nlargest(CONTENDERS, scores, key=scores.__getitem__)]
    top = scores[best[0].span.span]
    steps = [(c.span, scores[c.span.span] / top) for c in best if c.is_machine and top > 0]
    for number, own in signals.items() if steps else ():
        c = pool.candidates[number]
        if c.role != "talk" or "retried" in own or "pasted" in own:
            continue
        shares = [
            share * 0.5 ** ((c.span.position - step.position) / UPSHOT_HALVED)
            for step, share in steps
            if step.conversation == c.span.conversation and step.position < c.span.position
        ]
        if shares:
            own["upshot"] = scores[number] * (UPSHOT ** max(shares) - 1)


def _is_pasted(c: Candidate) -> bool:
    """Mostly a program's output, in a message of the user's."""
    if (c.span.kind, c.span.role) != ("message", "user") or c.text.count("\n") < PASTED_LINES:
        return False
    from query.work.error_lines import error_in
    from query.work.pastes import own_words

    return 2 * len(own_words(c.text)) < len(c.text) or bool(c.span.part and error_in(c.text))


def _is_aside(c: Candidate) -> bool:
    """Such as "Let me check the config": it has the question's words, and tells nothing."""
    is_short = c.span.parts == 1 and len(c.text) < ASIDE
    is_remark = is_short and (c.role, c.span.role) == ("talk", "assistant") and "`" not in c.text
    return is_remark and bool(_ANNOUNCES.search(c.text))


def _lateness(contenders: list[Candidate]) -> dict[int, float]:
    """From -1 for the first of a conversation's good matches to 1 for its last."""
    talks: defaultdict[str, list[Span]] = defaultdict(list)
    for c in contenders:
        if (span := c.span).conversation:
            talks[span.conversation].append(span)
    lateness = {}
    for spans in talks.values():
        places = sorted(set(map(place_of, spans)))
        middle = (len(places) - 1) / 2
        for span in spans if middle else ():
            lateness[span.span] = places.index(place_of(span)) / middle - 1
    return lateness


def _bits(pool: Pool) -> dict[str, int]:
    return {form: 1 << bit for bit, word in enumerate(pool.keywords.words) for form in word.forms}


def _briefs(pool: Pool) -> dict[str, int]:
    """The query's words that are in a conversation's title, files, topics and names, or in a
    commit's files, as bits. Only conversations with a title or with tools have a brief."""
    bits = _bits(pool)
    labels: defaultdict[str, set[str]] = defaultdict(set)
    briefs: defaultdict[str, int] = defaultdict(int)
    for span, path in pool.file_changes:
        labels[span.conversation or span.key].add(path.rpartition("/")[2])
    for c in pool.candidates.values():
        if (conversation := c.span.conversation) and c.span.kind == "title":
            briefs[conversation] |= c.words
        elif conversation and c.role == "talk":
            labels[conversation].update((c.span.room, c.span.people, c.span.projects))
    for name, own in labels.items():
        for term in terms_of(" ".join(own)):
            briefs[name] |= bits.get(term, 0)
    return briefs
