import json
import os
import resource
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.transcripts import claude_session, write, write_jsonl

HIT_KEYS = {"id", "text", "wing", "room", "source", "conversation", "speaker", "at", "recorded_at"}


def one_line_error(done):
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ")
    return line


def test_status_tells_a_model_that_is_missing_from_none(mnemolog, monkeypatch, tmp_path):
    def model_row():
        return next(r.split() for r in mnemolog("status").stdout.splitlines() if r[:5] == "model")

    mnemolog("add", "The flue is blocked.")
    assert model_row() == ["model", "none"]
    monkeypatch.setenv("MNEMOLOG_MODEL", str(tmp_path / "gone"))
    assert model_row() == ["model", "unavailable"]


def test_the_main_job_from_the_command_line(mnemolog, tmp_path):
    path = write_jsonl(tmp_path / "t.jsonl", claude_session(["which glaze?", "the celadon glaze"]))
    report = mnemolog.json("mine", path)
    assert (report["added"], report["retired"], report["problems"]) == (2, 0, [])
    assert report["files"] == {"seen": 1, "mined": 1, "unchanged": 0, "skipped": 0, "failed": 0}
    assert "keyword only" in report["notices"][0]

    (hit,) = mnemolog.json("search", "celadon")["results"]
    assert hit.keys() > HIT_KEYS | {"score"}
    assert (hit["at"], hit["conversation"]) == ("2026-01-02T03:01:00Z", "session-1")
    shown = mnemolog("search", "celadon", "--as-of", "5 March 2026").stdout
    for part in ("as of 2026-03-05", "2026-01-02 03:01", "assistant", "celadon glaze", str(path)):
        assert part in shown
    assert "which glaze?" in mnemolog("show", hit["id"], "--context", "1").stdout

    mnemolog("edit", hit["id"], "-", input="the tenmoku\n  glaze\n")
    assert mnemolog.json("show", hit["id"])["text"] == "the tenmoku\n  glaze\n"
    assert "celadon" in mnemolog("history", hit["id"]).stdout
    assert "2 chunk_added" in mnemolog("log").stdout
    assert mnemolog.json("compact")["segments_after"] == 1
    assert mnemolog("rebuild").stdout.startswith("rebuilt from 3 events")
    assert mnemolog("verify").stdout.startswith("ok")
    status = mnemolog.json("status")
    assert [status[key] for key in ("events", "chunks", "facts", "embedded")] == [3, 2, 0, 0]


def test_text_stays_text(mnemolog):
    text = "--force \x1b[31m[bold]{0}%s $(date)"
    mnemolog("add", text)
    assert mnemolog.json("search", "--force")["results"][0]["text"] == text
    assert "--force \\x1b[31m[bold]{0}%s $(date)" in mnemolog("search", "force").stdout


def test_text_may_begin_with_a_dash(mnemolog):
    note = mnemolog.json("add", "-hotfix is out")["id"]
    mnemolog("edit", note, "-hotfix")
    assert mnemolog.json("search", "-hotfix")["results"][0]["text"] == "-hotfix"
    assert mnemolog.json("kg", "add", "vat", "at", "-5C")["made_true"] == ["vat at -5C (undated)"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["search", "x", "--as-of", "03/04/2026"], "ambiguous"),
        (["search", "x", "--since", "2026", "--until", "2025"], "is after"),
        (["search", "x", "--limit", "0"], "limit must be"),
        (["add", "x", "--at", "soonish"], "'soonish'"),
        (["add", " "], "empty"),
        (["show", "nothing"], "no memory has the id"),
        (["verify"], "there is no store"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(mnemolog, store, arguments, cause):
    assert cause in one_line_error(mnemolog(*arguments, status=1))
    assert not store.exists()


def test_an_error_is_a_json_document_too(mnemolog):
    assert "nothing" in mnemolog.json("show", "nothing", status=1)["error"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("redcat = false", "redcat"), ("redact = ", "config.toml"), ('timezone = "Mars"', "Mars")],
)
def test_a_bad_setting_is_named(mnemolog, store, content, cause):
    write(store / "config.toml", content)
    assert cause in one_line_error(mnemolog("status", status=1))


def test_a_failed_file_gives_status_1_and_the_rest_is_stored(mnemolog, tmp_path):
    good = write(tmp_path / "notes" / "a.md", "stored anyway")
    report = mnemolog.json("mine", tmp_path / "absent", good, status=1)
    assert (report["added"], report["files"]["failed"]) == (1, 1)


def test_a_write_that_does_not_fit_is_refused_and_loses_nothing(mnemolog, memory):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    memory.add("before the disk filled")
    text = os.urandom(200_000).hex(" ", 4)
    done = mnemolog("add", "-", input=text, preexec_fn=limit_file_size, status=1)
    assert "File too large" in one_line_error(done)
    memory.add("after there was room")
    assert (memory.status().chunks, memory.verify().ok) == (2, True)


@pytest.mark.parametrize("command", [["search", "x"], ["add", "x"], ["verify"], ["rebuild"]])
def test_a_store_of_a_newer_format_is_refused_and_left_alone(mnemolog, memory, store, command):
    memory.add("from the future")
    (path,) = store.glob("log/*/*/*")
    table = pq.read_table(path)
    pq.write_table(table.set_column(0, "format", pa.array([9])), path)
    content = path.read_bytes()

    assert "format 9" in one_line_error(mnemolog(*command, status=1))
    assert [each.read_bytes() for each in store.glob("log/*/*/*")] == [content]


def test_ctrl_c_gives_status_130_and_a_closed_pipe_no_complaint(mnemolog, memory):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(mnemolog.argv("add", "-"), **pipes) as process:
        process.stdin.write(b"more than a pipe holds " * 100_000)  # so it has begun to read
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.communicate()[1] and process.returncode == 130

    with subprocess.Popen(mnemolog.argv("show", memory.add("clay").id), **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_script_may_share_its_name_with_an_internal_package(store, tmp_path):
    code = "from mnemolog import Memory; import sys; print(Memory(sys.argv[1]).add('x').chunks)"
    script = write(tmp_path / "query.py", code)
    run = subprocess.run([sys.executable, script, store], capture_output=True, text=True)
    assert json.loads(run.stdout) == 1

    other = write(tmp_path / "other.py", code)
    run = subprocess.run([sys.executable, other, store], capture_output=True, text=True)
    assert "query.py hides mnemolog's package 'query'" in run.stderr


@pytest.mark.parametrize("command", ["status", "wings", "rooms", "kg extract"])
def test_a_day_is_that_of_the_stores_zone(memory, mnemolog, tmp_path, command):
    write(memory.path / "config.toml", 'timezone = "America/Los_Angeles"')
    memory.mine(write_jsonl(tmp_path / "s", claude_session(["I live in Oslo."])))
    shown = mnemolog(*command.split()).stdout
    assert "2026-01-01" in shown and "2026-01-02" not in shown
