"""Writes query/search/related_words.txt: for each word, the programmers' words nearest to it.

    python -m bench.recall.related_words

The words are those of the default model's vocabulary and of Python's standard library, and no
benchmark has a part in them. The model embeds each alone. A word is a programmer's if several of
the library's files use it.
"""

import json
import re
import sysconfig
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from bench.support.script import run_main
from projections.embedders.embedder import unit_rows
from projections.embedders.hub import DEFAULT_MODEL, find_model
from projections.embedders.onnx_model import OnnxEmbedder
from projections.text.analysis import terms_of
from query.search.question import common_terms
from query.search.related_words import TABLE

KNOWN_FROM, USUAL_FROM = 3, 10  # files of the library
MOST_RELATED, LEAST_COSINE = 12, 0.3
# A word with no near relative among programmers' words is a name, or of another field.
LEAST_NEAREST = 0.5
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def library_words() -> Counter[str]:
    """In how many files each occurs."""
    library, files = Path(sysconfig.get_path("stdlib")), Counter[str]()
    for path in library.rglob("*.py"):
        if "site-packages" not in path.relative_to(library).parts:
            files.update({word.lower() for word in _WORD.findall(path.read_text("latin-1"))})
    return files


def main() -> None:
    model = OnnxEmbedder(DEFAULT_MODEL, find_model(DEFAULT_MODEL, download=True))
    vocabulary, files = (
        json.loads(model.files.tokenizer.read_bytes())["model"]["vocab"],
        library_words(),
    )
    known = {*vocabulary, *(word for word, count in files.items() if count >= KNOWN_FROM)}
    words = sorted(word for word in known if re.fullmatch("[a-z]{3,19}", word))
    vectors = model.embed_documents(words)
    vectors -= vectors.mean(axis=0)  # what all lone words have in common
    forms = defaultdict(list)
    for row, word in enumerate(words):
        forms[terms_of(word)[0]].append(row)
    stems = sorted(forms.keys() - common_terms())
    of_stems = unit_rows([vectors[forms[stem]].mean(axis=0) for stem in stems], DEFAULT_MODEL)
    is_usual = [sum(files[words[row]] for row in forms[stem]) >= USUAL_FROM for stem in stems]
    usual, of_usual = np.array(stems)[is_usual], of_stems[is_usual]
    with TABLE.open("w", encoding="ascii", newline="\n") as table:
        table.write(f"# Written by bench/recall/related_words.py, with {DEFAULT_MODEL}.\n")
        for stem, vector in zip(stems, of_stems, strict=True):
            cosines = of_usual @ vector
            nearest = [n for n in np.argsort(-cosines)[: MOST_RELATED + 1] if usual[n] != stem]
            near = [usual[n] for n in nearest[:MOST_RELATED] if cosines[n] >= LEAST_COSINE]
            if near and cosines.max() >= LEAST_NEAREST:
                print(stem, *near, file=table)


if __name__ == "__main__":
    run_main(main)
