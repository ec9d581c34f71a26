"""Keeps every test away from the real store, state and settings, and off the model by default."""

import os

import pytest

from mnemolog import Memory
from tests.embedders import WordEmbedder
from tests.processes import Command


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("machine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MNEMOLOG_STATE", str(scratch / "state"))
        patch.setenv("MNEMOLOG_STORE", str(scratch / "default-store"))
        patch.setenv("MNEMOLOG_MODEL", "none")
        patch.setenv("TZ", "UTC")
        # Child processes start several times faster with bytecode.
        if os.environ.get("PYTHONDONTWRITEBYTECODE"):
            patch.delenv("PYTHONDONTWRITEBYTECODE")
        yield


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def memory(store):
    """Searches by keyword only."""
    with Memory(store) as opened:
        yield opened


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def hybrid(store, embedder):
    """The same store with a stub model."""
    with Memory(store, embedder=embedder) as opened:
        yield opened


@pytest.fixture
def real_model(monkeypatch):
    """Lets this test, and its child processes, use the default model."""
    from projections.models.loading import DEFAULT_MODEL, load_embedder

    monkeypatch.delenv("MNEMOLOG_MODEL")
    return load_embedder(DEFAULT_MODEL, download=True)


@pytest.fixture
def mnemolog(store):
    """The real command, in a process of its own, on the test's store."""
    return Command(store)
