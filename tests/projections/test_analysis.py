"""The shortcuts of the analysis give what its patterns would."""

from hypothesis import example, given
from hypothesis import strategies as st

from projections.text.analysis import (
    analyzer,
    camel_parts,
    camel_pieces,
    normalise,
    terms_of,
)

PIECES = [*"cCfF+#_-' \n\t.0é’—ß東京ー🙂\u0301\u00a0\x1f", "++", "plain words " * 9, "kiln"]


@given(st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=12).map("".join))
@example("C++, c#foo and F#; abc++ c+ +c++11 " + "in plain words " * 9 + "café’s 東京x")
def test_terms_are_those_of_the_analyzer(text):
    assert terms_of(text) == analyzer().analyze(normalise(text))


@given(st.text("abXY1", max_size=7))
def test_no_camel_case_word_is_passed_over(word):
    assert camel_parts(f"é {word}.") == [piece[0] for piece in camel_pieces(word)]
