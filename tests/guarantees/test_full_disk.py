"""The real libraries under a limit on file size, which fails their writes as a full disk does."""

import resource
from contextlib import contextmanager
from random import Random

import pytest

from mnemolog import MnemologError
from tests.support.stores import files_holding, found
from tests.support.transcripts import claude_session, write_jsonl


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.slow
@pytest.mark.parametrize("size", [0, 12_000, 60_000, 400_000])
def test_each_writer_succeeds_or_names_the_cause_and_loses_nothing(hybrid, tmp_path, size):
    turns = [f"kiln {Random(number).randbytes(300).hex(' ', 4)}" for number in range(300)]
    talks = [
        write_jsonl(tmp_path / name, claude_session(texts, session=name))
        for name, texts in (("first", turns[:280]), ("second", turns[280:]))
    ]
    hybrid.mine(talks[0])
    doomed = hybrid.add("heron-5521").id
    writers = [
        lambda: hybrid.mine(talks[1]),
        lambda: hybrid.kg_add("kiln", "fuel", "gas"),
        lambda: hybrid.erase(doomed),
        hybrid.rebuild,
        hybrid.compact,
        lambda: hybrid.backup(tmp_path / "backup"),
        lambda: hybrid.export(tmp_path / "export.jsonl"),
    ]
    errors = []
    with files_limited_to(size):
        for write in writers:
            try:
                result = write()
                errors += [problem.reason for problem in getattr(result, "problems", ())]
            except MnemologError as error:
                errors.append(str(error))
    assert errors and not any("\n" in error for error in errors)
    assert [e for e in errors if "File too large" not in e and "disk I/O" not in e] == []

    for write in writers[:3]:
        write()
    assert hybrid.verify().ok
    assert sorted(text for (text,) in hybrid.sql("SELECT text FROM chunks").rows) == sorted(turns)
    assert found(hybrid, turns[-1])[0] == turns[-1]
    assert files_holding(hybrid.path, "heron") == []
