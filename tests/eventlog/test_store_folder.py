"""Another writer begins the store between two looks at its folder."""

import os
from itertools import count

import pytest

from eventlog import store_folder


@pytest.mark.parametrize("looks", range(1, 7))
def test_a_store_that_is_just_begun_is_neither_foreign_nor_read_only(tmp_path, monkeypatch, looks):
    def interrupted(look, lock):
        calls = count(1)

        def looking(*arguments):
            seen = look(*arguments)
            if next(calls) == looks:
                lock.touch()
            return seen

        lock.parent.mkdir(parents=True)
        return looking

    lock = tmp_path / "first" / "locks" / "append.lock"
    monkeypatch.setattr(store_folder, "names_in", interrupted(store_folder.names_in, lock))
    assert store_folder.foreign_name(tmp_path / "first") is None

    lock = tmp_path / "second" / "locks" / "append.lock"
    monkeypatch.setattr(os, "access", interrupted(os.access, lock))
    assert not store_folder.is_read_only(tmp_path / "second")
