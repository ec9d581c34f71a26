"""Another process acts at the one moment when it would do harm."""

import shutil

import pytest

from ingest import batches
from ingest.erasure.copies import copies_with_erased_text
from ingest.erasure.late_text import ERASE_AGAIN
from ingest.operation import Operation
from mnemolog import Memory
from projections.generations import POINTER
from projections.text.text_index import TextIndex
from tests.support.stores import found
from tests.support.transcripts import claude_session, write_jsonl

SECRET = "heron-5521"


@pytest.fixture
def other(store):
    with Memory(store) as memory:
        yield memory


@pytest.fixture
def once(monkeypatch):
    """Runs an action before or after the next call of a method."""

    def hook(owner, name, *, before=lambda: None, after=lambda: None):
        original = getattr(owner, name)

        def hooked(*arguments, **options):
            monkeypatch.setattr(owner, name, original)
            before()
            result = original(*arguments, **options)
            after()
            return result

        monkeypatch.setattr(owner, name, hooked)

    return hook


@pytest.mark.parametrize("is_search", [False, True])
def test_a_write_is_seen_though_an_older_copy_of_the_catalog_is_swapped_in(memory, once, is_search):
    memory.add("The kiln is cold.")
    assert found(memory, "kiln")
    catalog = memory._store.catalog
    copy = catalog.current_folder().with_name("0" * 16)
    shutil.copytree(catalog.current_folder(), copy)
    note = memory.add("The glaze is green.")
    once(catalog, "apply", after=lambda: copy.with_name(POINTER).write_text(copy.name))
    with memory._store.read(memory._access, memory._ask(None, None), searching=is_search) as reader:
        assert [span.id for span in reader.spans_of([note.id])] == [note.id]
    assert catalog.current_folder() == copy


@pytest.mark.parametrize("late", [f"It is {SECRET}.", "It is raining."])
def test_an_erasure_tells_of_a_match_that_came_after_its_search(memory, other, once, late):
    memory.add(f"The code is {SECRET}.")
    once(Operation, "commit", before=lambda: other.add(late))
    erasure = memory.erase(text=SECRET)
    assert erasure.erased == 1
    assert any("erase again" in notice for notice in erasure.notices) == (SECRET in late)


def test_a_mine_tells_of_an_erasure_between_its_batches(memory, other, once, monkeypatch, tmp_path):
    memory.add(f"The code is {SECRET}.")
    monkeypatch.setattr(batches, "BATCH_CHANGES", 2)
    once(batches.Batcher, "flush", after=lambda: other.erase(text=SECRET))
    talk = claude_session([*"abcdef", f"It is {SECRET}."])
    assert ERASE_AGAIN in memory.mine(write_jsonl(tmp_path / "talk.jsonl", talk)).notices


def test_an_index_whose_catalog_was_just_replaced_is_not_built_again(memory, other, once):
    memory.add("The kiln is cold.")
    memory.rebuild()
    catalogs = memory._store.catalog.current_folder().parent
    once(TextIndex, "_extend", before=other.rebuild)
    assert not memory.verify().healed
    assert len([each for each in catalogs.iterdir() if each.is_dir()]) == 1
    assert found(memory, "kiln")


def test_a_new_catalogs_journal_is_no_copy_of_erased_text(memory):
    memory.erase(memory.add(f"The code is {SECRET}.").id)
    building = memory._store.catalog.current_folder().with_name("0" * 16)
    building.mkdir()
    (building / "catalog.sqlite-journal").touch()
    assert not copies_with_erased_text(memory._store.log)
