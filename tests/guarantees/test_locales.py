"""Text and file names arrive whole, whatever encoding the terminal uses."""

import json
import os
import shutil
import subprocess

import pytest

from mnemolog import Memory
from tests.guarantees.tour import take_tour
from tests.support.stores import files_holding, found
from tests.support.transcripts import claude_session, write, write_jsonl

FOREIGN = "café 仓库 🙂"
STRICT_C = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture(scope="module")
def latin_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE.ISO-8859-1"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this system cannot build a Latin-1 locale")
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE.ISO-8859-1", "PYTHONUTF8": "0"}


@pytest.fixture(params=["C", "strict C", "Latin-1"])
def terminal(request, mnemolog):
    """Runs a command in that locale, in bytes."""
    if request.param == "Latin-1":
        variables, encoding = request.getfixturevalue("latin_1"), "latin-1"
    else:
        variables, encoding = STRICT_C if "strict" in request.param else {"LC_ALL": "C"}, "utf-8"

    def run(*arguments, input=b""):
        command = [*mnemolog.argv(), *arguments]
        done = subprocess.run(command, input=input, env=os.environ | variables, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run.encoding = encoding
    return run


@pytest.mark.slow
def test_arguments_input_and_output_keep_their_text(terminal, memory):
    terminal("add", "typed Grüße".encode(terminal.encoding))
    terminal("add", "-", input=f"piped {FOREIGN}\r\n".encode())
    assert sorted(found(memory, "typed piped")) == [f"piped {FOREIGN}\r\n", "typed Grüße"]

    query = "café".encode(terminal.encoding)
    assert FOREIGN.encode(terminal.encoding, "backslashreplace") in terminal("search", query)
    [hit] = json.loads(terminal("search", query, "--json").decode())["results"]
    assert hit["text"] == f"piped {FOREIGN}\r\n"


@pytest.mark.slow
def test_any_file_name_is_mined_kept_apart_and_can_be_erased(terminal, memory, tmp_path):
    project, names = tmp_path / os.fsdecode(b"kiln \xff"), (FOREIGN.encode(), b"\xe9", b"\xe8")
    for name in names:
        write(project / os.fsdecode(name), f"glaze {name.hex()}")
    write_jsonl(project / os.fsdecode(b"talk \xfe.jsonl"), claude_session(["fire it"]))

    assert [json.loads(terminal("mine", project, "--json"))["added"] for _ in "12"] == [4, 0]
    sources = {hit.source for hit in memory.search("glaze").results}
    assert sources == {name.decode(terminal.encoding, "backslashreplace") for name in names}
    terminal("erase", "--source", project / os.fsdecode(b"\xe9"), "--yes")
    assert len(found(memory, "glaze")) == 2


@pytest.mark.slow
def test_every_command_works_in_a_latin_1_locale_and_an_undecodable_folder(latin_1, tmp_path):
    folder = tmp_path / os.fsdecode(b"tour \xff")
    printed, _ = take_tour(folder, "Grüße", "latin-1", **latin_1)
    assert "kiln edited Grüße".encode("latin-1") in printed
    with Memory(folder / "store") as memory:
        stored = found(memory, "served hooked edited")
    assert sorted(stored) == [f"kiln {way} Grüße" for way in ("edited", "hooked", "served")]


@pytest.mark.slow
def test_what_every_command_stored_in_the_c_locale_can_be_erased_from_every_file(tmp_path):
    folder = tmp_path / os.fsdecode(b"tour \xff")
    printed, _ = take_tour(folder, f"otter {FOREIGN}", LC_ALL="C")
    assert f"kiln edited otter {FOREIGN}".encode() in printed
    with Memory(folder / "store") as memory:
        assert memory.erase(text="otter").erased > 10
        assert memory.verify().ok
    assert files_holding(memory.path, "otter", "仓") == []
