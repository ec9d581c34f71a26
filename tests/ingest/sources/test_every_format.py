"""What must hold for every source."""

import io
import random
import zipfile

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.acceptance.fuzz_sources import check_file, mutate, seeds
from eventlog.errors import InvalidInputError
from ingest.sources import limits
from ingest.sources.registry import open_transcripts
from ingest.sources.values import parse_time
from tests.support.seeds import SEEDS
from tests.support.transcripts import (
    FORMATS,
    JSON_FORMATS,
    PROSE_FORMATS,
    ROUGHLY_DATED,
    claude_session,
    epoch,
    iso,
    jsonl,
    micros,
    slack_day,
    transcript,
    user,
    write,
)

TEXTS = ["Café “tin”?", "yes, for 5 €", "zinc?", "no"]
SEEDED = settings(
    max_examples=12 * SEEDS,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without bom": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "blank lines around": lambda text: f"\n\n{text}\n\n",
    "no last line end": str.rstrip,
    "zst": lambda text: (
        zstandard.compress(text[:50].encode()) + zstandard.compress(text[50:].encode())
    ),
    "nested zip": lambda text: zipped({"inner.zip": zipped({"a/chat": text}), "a.png": b"\0\0\0"}),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("variant", SAVED_AS)
def test_ways_of_saving(read, format, variant):
    text = transcript(format, TEXTS, ensure_ascii=False)
    reading = read(SAVED_AS[variant](text))
    assert (reading.formats, reading.problems) == ([format], [])
    assert [m.text for m in reading.speech] == TEXTS
    assert reading.messages == read(text).messages


@pytest.mark.parametrize("format", JSON_FORMATS)
@pytest.mark.parametrize(
    "layout", [{"indent": 2}, {"indent": 0}, {"sort_keys": True}, {"separators": ",:"}]
)
def test_json_layouts(read, format, layout):
    reading = read(transcript(format, TEXTS, TEXTS[::-1], **layout))
    assert reading.messages == read(transcript(format, TEXTS, TEXTS[::-1])).messages
    assert len(reading.speech) == 8


@pytest.mark.parametrize(
    "spelling",
    [
        iso(0),
        epoch(0),
        float(epoch(0)),
        str(epoch(0)),
        epoch(0) * 1000,
        epoch(0) * 10**9,
        "2026-01-02 03:00:00",
        "2026-01-02T05:30:00+02:30",
        "2026-01-01 22:00:00 -0500",
        "2026-01-02t03:00:00z",
        "2026-01-02 03:00:00 UTC",
        "2026/1/2 03:00",
        "20260102T030000Z",
        "Fri, 02 Jan 2026 03:00:00 GMT",
        "January 2, 2026 at 3:00 AM",
    ],
)
def test_time_spellings(spelling):
    assert parse_time(spelling) == micros(0)


@pytest.mark.parametrize(
    "value", ["01/02/2026", "", "soon", True, None, 0, -1, float("nan"), 10**400]
)
def test_what_is_no_time(value):
    assert parse_time(value) is None


@pytest.mark.parametrize("format", FORMATS)
@SEEDED
@given(data=st.data())
def test_any_conversation_reads_back_and_keeps_its_ids_as_it_grows(read, format, data):
    # Built from characters: st.text would also draw the markers that it finds in our source.
    is_prose = format in PROSE_FORMATS or format == "gemini-takeout"
    letters = st.characters(
        **{"categories": "LNPZ" if format == "text" else "LN"} if is_prose else {}
    )
    words = st.lists(letters, min_size=1, max_size=20).map("".join)
    words = words.map(str.strip) if format == "text" else words
    # JSON joins two adjacent halves of a surrogate pair into one character.
    words = words.map(
        lambda text: text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    )
    texts = data.draw(st.lists(words.filter(str.strip) | st.just("yes"), min_size=2, max_size=8))
    other = [f"not {texts[0]}", *texts[1:]]
    whole = read(transcript(format, texts, other))
    assert [m.text for m in whole.speech] == texts + other
    if format not in ROUGHLY_DATED:
        assert [m.at for m in whole.speech] == [micros(n) for n in range(len(texts))] * 2
    assert len(whole.ids) == len(whole.messages)
    earlier = read(transcript(format, texts[: data.draw(st.integers(2, len(texts)))]), "moved")
    assert earlier.ids <= whole.ids


@pytest.mark.parametrize("format", seeds())
def test_damaged_files_give_records_or_a_clear_error(tmp_path, format):
    chance = random.Random(format)
    outcomes = {
        check_file(write(tmp_path / "damaged", mutate(seeds()[format], chance))) for _ in range(60)
    }
    assert {"read", "read with problems"} & outcomes


def test_a_zip_names_its_members_and_finds_slack_users(read, tmp_path):
    members = {
        "export/users.json": '[{"id": "U0", "real_name": "Ada"}]',
        "export/metals/2026-01-02.json": jsonl([slack_day(["tin"])]),
    }
    reading = read(zipped(members), "slack.zip")
    assert reading.sources == [f"{tmp_path / 'slack.zip'}!export/metals/2026-01-02.json"]
    assert reading.said == [("Ada", "tin")]


def test_a_broken_member_does_not_stop_the_others(tmp_path):
    members = {"a.zip": b"PK\x03\x04 cut", "b.json": transcript("chatgpt", TEXTS)}
    found = open_transcripts(write(tmp_path / "x.zip", zipped(members)))
    with pytest.raises(InvalidInputError, match="damaged or unsupported zip"):
        list(next(found).records())
    assert len(list(next(found).records())) == len(TEXTS)


def test_a_truncated_zst_file_is_reported(read):
    with pytest.raises(InvalidInputError, match="zst file: Truncated"):
        read(zstandard.compress(transcript("codex", TEXTS).encode())[:-5])


@pytest.mark.parametrize("method", ["ZIP_DEFLATED", "ZIP_BZIP2", "ZIP_LZMA", "ZIP_ZSTANDARD"])
def test_a_zip_with_a_damaged_stream_fails_alone(memory, tmp_path, method):
    if not hasattr(zipfile, method):
        pytest.skip("this Python cannot write it")
    good = write(tmp_path / "in/good.jsonl", jsonl(claude_session(["Fire the kiln."])))
    path = good.with_name("bad.zip")
    with zipfile.ZipFile(path, "w", getattr(zipfile, method)) as packed:
        packed.write(good, "s.jsonl")
    content = path.read_bytes()
    path.write_bytes(content[:41] + b"\xff" * 30 + content[71:])
    files = memory.mine(good.parent).files
    assert (files.mined, files.failed) == (1, 1)


def test_archive_limits(read, monkeypatch):
    text = transcript("codex", TEXTS)
    nested = text
    for _ in range(limits.MAX_ARCHIVE_DEPTH + 1):
        nested = zipped({"inner": nested})
    with pytest.raises(InvalidInputError, match="nested deeper than the limit of 4"):
        read(nested)
    monkeypatch.setattr(limits, "FREE_EXPANSION", 1000)
    padded = (text + " " * 5_000_000).encode()
    for archive in (zipped({"a": padded}), zstandard.compress(padded)):
        with pytest.raises(InvalidInputError, match="limit of 500 times its size"):
            read(archive)


@pytest.mark.parametrize("depth", [limits.MAX_DEPTH + 1, 20_000])
def test_a_line_nested_too_deeply_is_refused_alone(read, depth):
    reading = read("[" * depth + "]" * depth + "\n" + jsonl([user("u", "kept")]))
    assert reading.texts == ["kept"]
    reading = read(jsonl([user("u", "kept")]) + "[" * depth + "]" * depth + "\n")
    assert (reading.texts, reading.problems) == (["kept"], [f"line 2: {limits.TOO_DEEP}"])


def test_a_line_at_the_limit_of_depth_is_read(read):
    inner = "[" * (limits.MAX_DEPTH - 1) + "1" + "]" * (limits.MAX_DEPTH - 1)
    assert read(jsonl([user("u", "kept", more="?")]).replace('"?"', inner)).texts == ["kept"]


def test_records_past_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_CHARACTERS", 2000)
    reading = read([user("a", "x" * 5000), user("b", "kept")])
    assert (reading.texts, reading.problems) == (["kept"], [f"line 1: {limits.TOO_LARGE}"])
    for format in ("chatgpt", "text"):
        with pytest.raises(InvalidInputError, match="larger than the limit"):
            read(transcript(format, ["a", "b", "x" * 2_000_000]))


@pytest.mark.parametrize("format", JSON_FORMATS)
@pytest.mark.parametrize("wrapper", ["```json\n%s```\n", "// saved on Monday\n%s"])
def test_json_pasted_with_a_fence_or_a_comment(read, format, wrapper):
    reading = read(wrapper % transcript(format, TEXTS))
    assert [m.text for m in reading.speech] == TEXTS
    assert reading.problems[0] == "line 1: not valid JSON (expecting value)"


def test_a_cut_document_is_reported_but_a_growing_log_is_not(read):
    assert read("\n" + transcript("generic", TEXTS)[:-9], "chat.json").problems
    growing = read(transcript("claude-code", ["hi"])[:-9], "chat.jsonl")
    assert (growing.formats, growing.problems) == (["claude-code"], [])


@pytest.mark.parametrize("format", JSON_FORMATS)
@pytest.mark.parametrize("depth", [480, 900])
def test_deeply_nested_content_is_no_crash(tmp_path, format, depth):
    nested = "[" * depth + '"deep"' + "]" * depth
    text = transcript(format, ["zinc?", "no", "tin?"])
    text = text.replace('"text": "no"', f'"blocks": {nested}').replace('"zinc?"', nested)
    assert check_file(write(tmp_path / "deep", text)) != "not a transcript"


def test_an_array_of_rubbish_is_given_up(read):
    with pytest.raises(InvalidInputError, match="limit of 1000 broken values"):
        read(transcript("chatgpt", TEXTS)[:-2] + ",x" * 500_000 + "]")
