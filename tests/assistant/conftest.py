import pytest

from projections.models.files import hugging_face_home
from tests.hosts import Host

HOST_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_PROJECT_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "GEMINI_PROJECT_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "APPDATA",
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Keeps a test away from the settings of this machine's assistants."""
    monkeypatch.setenv("HF_HOME", str(hugging_face_home()))  # the models stay where they are
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    for name in HOST_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def host(store, home):
    playing = Host(store)
    yield playing
    if playing.folder.path.is_dir():
        playing.settle()


@pytest.fixture(scope="session")
def gpt2():
    from query.stack.tokenizer import token_counter

    return token_counter("openai-community/gpt2")
