"""Weighs whether one claim replaces another.

Two chances are multiplied: that the later claim is worded as a change, and that the two are about
the same thing. Each is a logistic sum of signs. bench/recall/change_weights.py fits weights.tsv.
"""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from projections.text.analysis import terms_of
from query.changes.claims import Claim
from query.changes.grammar import CHANGE
from query.changes.meaning import Meaning
from query.changes.steps import Conflict, Step, conflict_of
from query.changes.wording import phrases_of
from query.search.question import common_terms

Signs = dict[str, float]

WEIGHTS = Path(__file__).with_name("weights.tsv")
ALIKE = 0.45
LEAST_CHANCE = 0.35
LEAST_WORDING = 0.67  # for a short text, which is what the wording was mostly learnt from


def replaces(steps: Sequence[Step], new: Claim, meaning: Meaning) -> bool:
    """The last step. The earlier ones help to tell what the topic is."""
    conflict = conflict_of(steps, new)
    if not conflict or not (new.topic.is_asked or _is_plain(steps[-1], new, conflict)):
        return False
    as_worded = _chance("wording", wording_signs(steps, new, conflict))
    if new.is_whole and as_worded < (0.5 if _is_outright(steps, new, conflict) else LEAST_WORDING):
        return False
    # A long text's vector is of all its subjects, so there the shared words may tell more.
    measures = [meaning] if new.is_whole else dict.fromkeys([meaning.by_words, meaning])
    return any(
        as_worded * _chance(each.name, link_signs(steps, new, conflict, each)) >= LEAST_CHANCE
        for each in measures
    )


def only_comments(old: Step, new: Claim, meaning: Meaning) -> bool:
    """Whether a later claim that fits the question well is a mere remark on an earlier answer."""
    if not (new.is_whole and old.answer) or old.claim.cover < ALIKE * new.cover:
        return False
    if meaning.likeness(old.claim, new) < ALIKE:
        return False
    return _chance("wording", wording_signs([old], new, conflict_of([old], new))) < LEAST_WORDING


def wording_signs(steps: Sequence[Step], new: Claim, conflict: Conflict | None) -> Signs:
    phrases = phrases_of(new, steps[-1])
    # A long text has more phrases, and is no surer for that.
    signs = _signs(steps, new, conflict) | dict.fromkeys(phrases, 3 / math.sqrt(len(phrases)))
    if conflict and conflict.values and new.cover:
        signs[f"(adds {min(_words_added(steps[-1], new, conflict), 2)})"] = 2
    return signs


def _words_added(old: Step, new: Claim, conflict: Conflict) -> int:
    """With none, it is the old statement with another value, and needs no word of change."""
    cues = terms_of(" ".join(cue[0] for cue in CHANGE.matches(new.text)))
    known = (new.topic.terms, old.claim.terms, cues, *(value.terms for value in conflict.values))
    return len(new.terms.difference(common_terms(), *known))


def link_signs(steps: Sequence[Step], new: Claim, conflict: Conflict, meaning: Meaning) -> Signs:
    earlier = [step.claim for step in steps]
    old_fit = max(meaning.fit(claim) for claim in earlier)
    return _signs(steps, new, conflict) | {
        "(likeness)": max(meaning.likeness(claim, new) for claim in earlier),
        "(fit)": min(meaning.fit(new), old_fit + 0.1),
        "(background)": meaning.background,
        "(old cover)": max(claim.cover for claim in earlier),
    }


def _signs(steps: Sequence[Step], new: Claim, conflict: Conflict | None) -> Signs:
    old, topic, values = steps[-1], new.topic, conflict.values if conflict else []
    frame = old.claim.stated_terms - common_terms() - old.terms
    return {
        "(start)": 1,
        f"({conflict.kind if conflict else 'no conflict'})": 1,
        "(change)": new.tells_of_change,
        "(news)": new.tells_news and not new.tells_of_change,
        "(names old)": old.is_named_in(new),
        "(returns)": any(step.is_named_in(new) for step in steps[:-1]),
        "(cover)": new.cover,
        "(frame)": len(frame & new.stated_terms) / (len(frame) or 1),
        "(beside)": any(topic.cover(terms_of(value.clause.text)) for value in values),
        "(same unit)": any(o.shares_unit(v, topic.terms) for o in old.answer for v in values),
    }


def _chance(of: str, signs: Signs) -> float:
    weights = _weights()[of]
    return 1 / (1 + math.exp(-sum(weights.get(name, 0) * value for name, value in signs.items())))


@cache
def _weights() -> dict[str, dict[str, float]]:
    weights: dict[str, dict[str, float]] = {}
    for line in WEIGHTS.read_text("utf-8").splitlines():
        of, sign, weight = line.split("\t")
        weights.setdefault(of, {})[sign] = float(weight)
    return weights


def _is_outright(steps: Sequence[Step], new: Claim, conflict: Conflict) -> bool:
    """It says that the answer changed, or gives an earlier answer again."""
    earlier = [value for step in steps[:-1] for value in step.answer]
    if new.cover and any(value.is_same(other) for value in conflict.values for other in earlier):
        return True
    gives_up = conflict.kind == "gives up"
    return new.tells_of_change and (gives_up or _is_plain(steps[-1], new, conflict))


def _is_plain(old: Step, new: Claim, conflict: Conflict) -> bool:
    """Only these count where no question says what matters in a statement."""
    topic = new.topic
    is_report = new.is_assistants and not new.is_whole  # which names much, and changes much
    if is_report and not old.is_left_by(new):
        return False
    if conflict.kind == "gives up":
        return old.is_named_in(new) and new.tells_of_change and bool(old.names or new.cover)
    for value in conflict.values if conflict.kind != "new word" else ():
        terms = set(terms_of(value.clause.text))
        cover = topic.cover(terms)
        rest = terms.difference(common_terms(), topic.terms, *(v.terms for v in new.values))
        is_told = CHANGE.is_in(value.clause.text, topic.terms)
        if is_told and (cover >= 0.5 or (cover and old.is_named_in(new))):
            return True
        if cover >= 0.6 and len(rest) <= 2:
            return True
    return False
