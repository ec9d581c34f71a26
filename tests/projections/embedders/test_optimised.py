import os

import pytest

from projections.embedders import optimised
from projections.embedders.embedder import load_embedder
from projections.embedders.hub import DEFAULT_MODEL
from tests.support.stores import flip


@pytest.mark.usefixtures("real_model")
@pytest.mark.parametrize("name", optimised.FILES)
def test_the_kept_graph_gives_the_same_vectors_and_is_never_needed(tmp_path, monkeypatch, name):
    def vector(assets):
        monkeypatch.setattr(optimised, "assets_folder", lambda: assets)
        return load_embedder(DEFAULT_MODEL, download=False).embed_query("a blue kiln").tolist()

    def kept():
        [graph] = tmp_path.glob(f"assets*/optimised/*/*/{name}")
        return graph

    (no_folder := tmp_path / "file").touch()
    plain, assets = vector(no_folder), tmp_path / os.fsdecode(b"assets \xff")
    assert vector(assets) == plain
    first = kept()
    assert (vector(assets), kept()) == (plain, first)
    flip(first, first.stat().st_size // 2)
    assert vector(assets) == plain
    assert kept() != first
