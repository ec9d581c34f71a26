import random
import unicodedata
from itertools import pairwise

import pytest

from ingest.text.chunker import split_text

PIECES = [
    *("word", "x" * 90, " ", "\n", "\r\n", "\r", "\n\n", "\r\n\r\n", ". ", "。", "仓库", "-", "\t"),
    *("e\u0301", " \u0301", "\n\u0301", "कि", "👩\u200d🚀", "👍🏽", "\ud800", "\x00"),
]


def sentence(rng):
    words = (
        "".join(rng.choices("abcdefgh", k=rng.randint(2, 9))) for _ in range(rng.randint(5, 14))
    )
    return " ".join(words) + "."


def prose(seed, separator):
    rng = random.Random(seed)
    return separator.join(
        " ".join(sentence(rng) for _ in range(rng.randint(1, 3))) for _ in range(900)
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_text_is_cut_into_bounded_slices_that_join_back(seed):
    rng = random.Random(seed)
    for _ in range(60):
        text = "".join(rng.choices(rng.sample(PIECES, rng.randint(1, 6)), k=rng.randint(1, 3000)))
        slices = split_text(text)
        assert "".join(slices) == text
        assert all(0 < len(part) <= 1000 for part in slices)
        for before, after in pairwise(slices):
            assert min(len(before), len(after)) >= 200
            assert before[-1] + after[0] != "\r\n"
            assert not unicodedata.category(after[0]).startswith("M")
            assert "\u200d" not in before[-1] + after[0]
            assert after[0] != "🏽"


def test_short_texts_stay_whole():
    assert split_text("") == []
    assert split_text(" ") == [" "]
    assert split_text("a\n\n" * 333) == ["a\n\n" * 333]


@pytest.mark.parametrize(
    ("boundary", "filler"),
    [
        ("\n\n", "ab\ncd"),
        ("\n", "ab. cd"),
        (". ", "ab cd"),
        ("。", "仓库，备份"),
        (" ", "a-b"),
        ("/", "a"),
    ],
)
def test_the_best_boundary_in_reach_is_taken(boundary, filler):
    part = filler * (700 // len(filler)) + boundary
    assert split_text(part * 4) == [part] * 4


@pytest.mark.parametrize(
    "text", ["x" * 200_000, "a" + "\u0301" * 5000, "\n" * 50_000], ids=range(3)
)
def test_text_without_boundaries_is_still_cut(text):
    slices = split_text(text)
    assert "".join(slices) == text
    assert max(map(len, slices)) <= 1000
    assert len(slices) < len(text) / 700


@pytest.mark.parametrize("separator", ["\n\n", "\n", " "])
def test_an_edit_at_the_top_leaves_later_slices_alone(separator):
    for seed in range(5):
        text = prose(seed, separator)
        before = split_text(text)
        after = split_text("An inserted line. " * (seed * 5 + 3) + text)
        assert 720 < len(text) / len(before) < 880
        assert len(set(after) - set(before)) < len(before) * 0.15


def test_a_plain_text_is_cut_as_by_the_patterns_for_any_text(monkeypatch):
    rng = random.Random(1)
    pieces = ["word " * 9, "end. ", "\n", "\n\n", "\n \t\n", "é"]
    texts = ["".join(rng.choices(pieces, [30, 9, 3, 1, 1, 1], k=300)) for _ in range(40)]
    quick = list(map(split_text, texts))
    monkeypatch.setattr("ingest.text.chunker._OTHER_BREAKS", " ")
    assert quick == list(map(split_text, texts))
