"""Another process acts at the one moment when it would do harm."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime
from functools import partial

import pytest

from cli.hooks import capture, entry, pause_tracker, worker
from cli.hooks.call import Call
from cli.hooks.capture import switch_capture
from cli.hooks.pause_tracker import switching
from cli.hooks.queue import SaveRequest, enqueue
from eventlog.hook_folder import HookFolder
from eventlog.pauses import load_pauses, running
from ingest import batches
from ingest.erasure import eraser
from ingest.erasure.copies import copies_with_erased_text
from ingest.erasure.late_text import ERASE_AGAIN
from ingest.operation import Operation
from mnemolog import Memory, StorageError
from mnemolog.settings import update_settings
from projections.generations import POINTER
from projections.text.text_index import TextIndex
from tests.support.stores import files_holding, found, segment_files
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


def test_erasing_a_wing_spares_what_was_just_moved_out(memory, other, once):
    memory.add("The kiln is cold.", wing="old")
    kept = memory.add("The kiln is new.", wing="old").id
    once(Operation, "commit", before=lambda: other.move(kept, wing="new"))
    assert memory.erase(wing="old").erased == 1
    assert found(memory, "kiln") == ["The kiln is new."]


def test_also_by_an_undo(memory, other, once):
    memory.add("The kiln is cold.", wing="old")
    move = memory.move(memory.add("The kiln is new.", wing="new").id, wing="old")
    once(Operation, "commit", before=lambda: other.undo(move.operation))
    memory.erase(wing="old")
    assert found(memory, "kiln") == ["The kiln is new."]


def test_moves_elsewhere_do_not_hold_it_up(memory, other, once, monkeypatch):
    memory.add("The kiln is cold.", wing="old")
    note = memory.add("The kiln is new.", wing="new").id
    monkeypatch.setattr(eraser, "SEARCHES", 1)
    once(Operation, "commit", before=lambda: other.move(note, wing="newer"))
    assert memory.erase(wing="old").erased == 1


def test_it_is_refused_if_the_wing_was_just_renamed(memory, other, once):
    memory.add("The kiln is cold.", wing="old")
    once(Operation, "commit", before=lambda: other.rename_wing("old", "new"))
    with pytest.raises(StorageError, match="nothing was erased"):
        memory.erase(wing="old")
    assert found(memory, "kiln")


@pytest.mark.parametrize("is_previewed", [False, True])
def test_an_erasure_reaches_a_fact_whose_wing_was_just_renamed(
    memory, other, once, store, is_previewed
):
    note = memory.add(f"The code is {SECRET}.", wing="old").id
    memory.kg_set("gate", "code", SECRET, source=note, wing="old")
    preview = memory.erase(note, dry_run=True) if is_previewed else None
    once(Operation, "commit", before=lambda: other.rename_wing("old", "new"))
    memory.erase(note, previewed=preview)
    assert files_holding(store, SECRET) == []


def test_another_thread_does_not_take_an_erasures_warning(memory, once, store):
    note = memory.add(f"The code is {SECRET}.").id
    shutil.copy(segment_files(store)[-1], store / "stray.parquet")
    told = []
    once(eraser, "enforce_locked", after=lambda: told.extend(memory._store.take_notices()))
    assert "stray.parquet" in memory.erase(note).notices[0]
    assert told == []


def test_nor_make_a_writer_extend_another_index(memory, other, once):
    memory.add("The kiln is cold.")
    memory.rebuild()
    memory.add("The heron flies.")

    def rebuild_and_search():
        other.rebuild()
        with ThreadPoolExecutor() as pool:
            pool.submit(memory.search, "kiln").result()

    once(TextIndex, "_opened", after=rebuild_and_search)
    memory._store.text.apply()
    with other._store.text.searching() as (_, index):
        assert index.searcher.doc_freq("text", "heron") == 1


def test_a_nested_read_goes_on_after_a_healing(memory):
    memory.add("The kiln is cold.")
    with memory._store.reading() as outer:
        memory._store.catalog.heal(outer.folder, None)
        assert memory._store.catalog.catch_up() == outer.folder


@pytest.fixture
def meanwhile():
    """Starts an action, and gives it time to end unless it has to wait for the caller."""
    with ThreadPoolExecutor() as pool:
        started = []

        def start(action):
            started.append(pool.submit(action))
            wait(started, timeout=0.3)

        start.results = lambda: [each.result() for each in started]
        yield start


def as_a_hook(memory):
    entry._HookRun({"event": "prompt"})._switches(
        HookFolder(memory.path), Call("prompt", None, b"{}")
    )


def as_the_worker(memory):
    with worker.Worker(HookFolder(memory.path), memory)._capturing("refresh"):
        pass


@pytest.mark.parametrize(
    ("module", "look"),
    [
        (entry, as_a_hook),
        (worker, as_the_worker),
        (pause_tracker, lambda memory: pause_tracker.kept_out(HookFolder(memory.path))),
    ],
)
@pytest.mark.parametrize(("first", "then"), [("pause", "resume"), ("resume", "pause")])
def test_a_look_at_the_switches_undoes_none(memory, once, meanwhile, module, look, first, then):
    memory.add("The kiln is cold.")
    if first == "pause" or module is pause_tracker:  # which looks only if there was a pause
        switch_capture(memory, "pause", None)
        switch_capture(memory, first, None)
    switch = partial(switch_capture, memory, then, None)
    once(module, "track_pauses", before=lambda: meanwhile(switch))
    look(memory)
    meanwhile.results()
    assert bool(running(load_pauses(HookFolder(memory.path).path))) == (then == "pause")


def test_a_hook_that_cannot_get_the_switches_leaves_the_pauses_alone(memory, monkeypatch, capsys):
    switch_capture(memory, "off", "shop")
    hooks = HookFolder(memory.path)
    update_settings(memory.path, {"hooks.paused": True})
    monkeypatch.setattr(entry, "DEADLINE_SECONDS", 0)
    with switching(hooks):
        as_a_hook(memory)
    assert running(load_pauses(hooks.path)) == {"shop"}
    assert "switches.lock" in capsys.readouterr().err


def test_of_two_switches_at_once_neither_is_lost(memory, other, once, meanwhile):
    memory.add("The kiln is cold.")
    second = partial(switch_capture, other, "off", "shop")
    once(capture, "update_settings", before=lambda: meanwhile(second))
    switch_capture(memory, "off", "kiln")
    meanwhile.results()
    assert switch_capture(memory, "status", None).excluded_projects == ["kiln", "shop"]


@pytest.mark.parametrize("is_patient", [True, False])
def test_a_pause_waits_for_a_save_that_has_begun(
    memory, once, meanwhile, monkeypatch, tmp_path, is_patient
):
    memory.add("The kiln is cold.")
    monkeypatch.setattr(capture, "WORKER_SECONDS", 60 * is_patient)
    talk = write_jsonl(tmp_path / "talk.jsonl", claude_session(["Hello.", "Hello."]))

    def pause_and_talk():
        notices = switch_capture(memory, "pause", None).notices
        later = claude_session(["Hello.", "Hello.", SECRET])
        later[-1]["timestamp"] = datetime.now(UTC).isoformat()
        write_jsonl(talk, later)
        return notices

    def pause_meanwhile():
        meanwhile(pause_and_talk)
        if not is_patient:
            meanwhile.results()

    once(worker.Worker, "_wing", before=pause_meanwhile)
    request = SaveRequest(str(talk), "session-end", "s", str(tmp_path), time.time() - 60)
    enqueue(HookFolder(memory.path), request)
    worker.main(str(memory.path))
    [notices] = meanwhile.results()
    assert found(memory, "hello")
    assert bool(notices) == bool(found(memory, SECRET)) == (not is_patient)


@pytest.mark.parametrize("way", ["refresh", "pick-up"])
def test_so_does_turning_a_project_off_for_the_workers_other_mines(memory, monkeypatch, way):
    switch_capture(memory, "off", "shop")
    monkeypatch.setattr(capture, "WORKER_SECONDS", 0)
    with worker.Worker(HookFolder(memory.path), memory)._capturing(way):
        assert "still reading" in switch_capture(memory, "off", "kiln").notices[-1]


def test_resuming_makes_no_store(memory):
    assert not switch_capture(memory, "resume", None).changed
    assert not memory.path.exists()
