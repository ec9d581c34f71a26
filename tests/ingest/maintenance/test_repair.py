"""Damage to the log: naming it, living with it, and repairing it. And backups."""

import shutil
import threading

import pytest

from eventlog.errors import InvalidInputError, NotFoundError
from eventlog.events import FactChange
from eventlog.log import EventLog
from mnemolog import Memory
from tests.support.stores import answers, cut, files_holding, flip, found, segment_files, texts
from tests.support.transcripts import write

NOTES = [f"kiln {number}" for number in range(1, 5)]
DAMAGES = [flip, cut, lambda path: path.unlink()]


@pytest.fixture
def filled(memory):
    for text in NOTES:
        memory.add(text)
    return memory


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup"


def forget_projections(memory):
    memory.close()
    shutil.rmtree(memory.path / "projections")
    shutil.rmtree(memory.path / "cache")


def warns(memory):
    return any("mnemolog verify" in notice for notice in memory.search("kiln").notices)


@pytest.mark.parametrize("damage", DAMAGES, ids=["flipped", "cut", "missing"])
@pytest.mark.parametrize("number", [2, 4])
def test_damage_is_named_and_the_rest_stays_usable_until_repaired(filled, backup, damage, number):
    filled.backup(backup)
    file = segment_files(filled.path)[number - 1]
    forget_projections(filled)
    damage(file)

    [fault] = filled.verify().problems
    assert (fault.first_seq, fault.last_seq) == (number, number)
    assert fault.segment == ((file.exists() and file.relative_to(filled.path).as_posix()) or None)
    filled.add("kiln 5")
    assert sorted(found(filled, "kiln")) == [n for n in [*NOTES, "kiln 5"] if n[-1] != str(number)]
    assert warns(filled)

    repaired = filled.repair(backup)
    assert (repaired.restored, repaired.losses) == (1, [])
    assert sorted(found(filled, "kiln")) == [*NOTES, "kiln 5"]
    assert filled.verify().ok and not warns(filled)


@pytest.mark.parametrize("damage", DAMAGES, ids=["flipped", "cut", "missing"])
def test_damage_after_the_projections_were_built_is_warned_of(filled, damage):
    assert not warns(filled)
    damage(segment_files(filled.path)[0])
    assert warns(filled)
    assert sorted(found(filled, "kiln")) == NOTES


def test_covered_segments_stand_in_for_a_damaged_one(filled):
    parts = {path: path.read_bytes() for path in segment_files(filled.path)}
    filled.compact()
    forget_projections(filled)
    flip(*segment_files(filled.path))
    for path, content in parts.items():
        path.write_bytes(content)
    assert sorted(found(filled, "kiln")) == NOTES and warns(filled)
    assert "other files still hold" in filled.verify().problems[0].reason
    assert filled.compact().problems
    assert filled.repair().losses == []
    assert texts(EventLog(filled.path)) == NOTES


def test_without_a_copy_the_file_is_kept_and_a_clean_verify_tells_of_the_loss(filled, backup):
    filled.backup(backup)
    forget_projections(filled)
    flip(file := segment_files(filled.path)[1])
    content = file.read_bytes()
    [place] = filled.repair().set_aside
    assert filled.repair().set_aside == []
    verdict = filled.verify()
    assert verdict.ok and [loss.first_seq for loss in verdict.losses] == [2]
    assert not warns(filled)

    segment_files(filled.path)[0].unlink()
    assert not filled.verify().ok
    assert filled.repair(backup).restored == 2
    assert filled.verify().losses == []
    assert (filled.path / place).read_bytes() == content


@pytest.mark.parametrize("lost", [slice(1, 2), slice(1, None), slice(None)])
def test_text_that_only_the_catalog_still_has_is_kept_and_put_back(memory, tmp_path, lost):
    memory.add("kiln first")
    long = memory.add("kiln " + "glaze and clay. " * 700).id
    memory.mine(write(tmp_path / "project" / "a.md", "kiln plans").parent)
    memory.forget(memory.add("kiln forgotten").id)
    before = answers(memory)
    for path in segment_files(memory.path)[lost]:
        path.unlink()
    assert any("mnemolog repair" in notice for notice in memory.rebuild().notices)
    assert memory.repair().rescued
    forget_projections(memory)
    assert answers(memory) == before
    assert memory.show(long).text == "kiln " + "glaze and clay. " * 700
    assert memory.verify().ok and memory.verify().losses


@pytest.mark.parametrize("lost", [slice(1, 4), slice(None)])
def test_so_are_facts_with_their_history_but_not_erased_ones(memory, backup, lost):
    def facts():
        events = EventLog(memory.path).events()
        kept = (e for e in events if isinstance(e.payload, FactChange))
        return {(e.event_id, e.recorded_at, e.operation, e.actor, e.payload) for e in kept}

    note = memory.add("the kiln burns gas")
    memory.kg_add("kiln", "fuel", "gas", valid_from="2020", source=note.id, confidence=0.5)
    memory.kg_set("kiln", "fuel", "wood", wing="shop")
    memory.undo(memory.kg_add("kiln", "colour", "red").operation)
    memory.kg_add("gate", "code", "heron")
    memory.erase(text="heron")
    memory.backup(backup)
    before, timeline = facts(), memory.kg_timeline("kiln").facts
    for path in segment_files(memory.path)[lost]:
        path.unlink()
    assert memory.repair().rescued
    assert facts() == before and files_holding(memory.path, "heron") == []
    assert memory.repair().rescued == 0
    memory.restore(backup)
    forget_projections(memory)
    assert memory.kg_timeline("kiln").facts == timeline


@pytest.mark.parametrize("compacted", ["store", "backup"])
def test_repair_works_whichever_side_has_compacted_and_restores_nothing_erased(
    filled, backup, compacted
):
    filled.backup(backup)
    filled.erase(text="kiln 2")
    with Memory(filled.path.with_name(compacted)) as side:
        side.compact()
    forget_projections(filled)
    flip(segment_files(filled.path)[compacted == "backup"])
    assert filled.repair(backup).losses == []
    assert texts(EventLog(filled.path)) == ["kiln 1", "kiln 3", "kiln 4"]
    assert len(list((filled.path / "damaged").iterdir())) == 1


@pytest.mark.parametrize("has_catalog", [True, False])
def test_an_erasure_holds_even_if_its_own_event_is_lost(filled, backup, has_catalog):
    filled.backup(backup)
    filled.erase(text="kiln 2")
    files = segment_files(filled.path)
    with Memory(backup) as copy:
        copy.compact()
    flip(files[-1])
    files[1].unlink() if has_catalog else forget_projections(filled)
    filled.repair(backup)
    assert texts(EventLog(filled.path)) == ["kiln 1", "kiln 3", "kiln 4"]
    assert filled.verify().ok
    assert list((filled.path / "damaged").iterdir())


def test_a_foreign_damaged_or_forked_copy_restores_nothing(filled, backup, tmp_path):
    filled.backup(backup)
    with Memory(tmp_path / "other") as other:
        other.add("foreign")
    flip(segment_files(filled.path)[1])
    with pytest.raises(InvalidInputError, match="not a copy"):
        filled.repair(tmp_path / "other")
    with pytest.raises(NotFoundError, match="no log"):
        filled.repair(tmp_path / "mistyped")
    assert not (filled.path / "damaged").exists()
    cut(segment_files(backup)[1])
    result = filled.repair(backup)
    assert result.restored == 0 and str(backup) in result.problems[0]


def test_a_backup_is_incremental_usable_and_follows_compaction_and_erasure(filled, backup):
    assert filled.backup(backup).added == 4
    assert filled.backup(backup).segments == 0
    with Memory(backup) as copy:
        assert answers(copy) == answers(filled)
        copy.compact()
        filled.erase(text="kiln 2")
        assert files_holding(backup, "kiln 2")
        assert filled.backup(backup).added == 1
        assert files_holding(backup, "kiln 2") == []
        assert answers(copy) == answers(filled) and copy.verify().ok
    for text in NOTES[:3]:
        filled.add(text + " again")
    filled.compact()
    assert filled.backup(backup).added == 3
    assert [path.name for path in segment_files(backup)] == ["0000000001-0000000008-e1.parquet"]
    assert (backup / "config.toml").read_text() == (filled.path / "config.toml").read_text()


def test_a_backup_taken_while_others_write_has_all_that_was_acknowledged(filled, backup):
    written = []
    writer = threading.Thread(
        target=lambda: [written.append(filled.add(f"note {n}") and f"note {n}") for n in range(40)]
    )
    writer.start()
    while writer.is_alive():
        before = set(written)
        assert filled.backup(backup).problems == []
        assert before <= set(texts(EventLog(backup)))
        writer.join(0.2)
    assert len(written) == 40


def test_damage_never_spreads_to_a_backup_and_a_deleted_store_comes_back(filled, backup):
    filled.backup(backup)
    before = answers(filled)
    filled.compact()
    flip(*segment_files(filled.path))
    assert filled.backup(backup).problems
    filled.close()
    shutil.rmtree(filled.path)
    assert filled.repair(backup).restored == 4
    assert answers(filled) == before and filled.verify().ok


def test_a_backup_refuses_a_folder_that_is_not_its_own(filled, tmp_path):
    with Memory(tmp_path / "other") as other:
        other.add("foreign")
    file = write(tmp_path / "papers" / "a.txt", "mine")
    wrong = [other.path, file, file.parent, filled.path, filled.path / "in", tmp_path / "no" / "x"]
    for folder in wrong:
        with pytest.raises(InvalidInputError):
            filled.backup(folder)
    assert list(file.parent.iterdir()) == [file]


def test_the_commands_lead_from_damage_to_a_clean_log(filled, backup, mnemolog):
    assert mnemolog.json("backup", backup)["added"] == 4
    flip(file := segment_files(filled.path)[2])
    done = mnemolog("verify", status=1)
    report = done.stdout
    assert done.stderr == ""
    assert file.name in report and "event 3" in report and "repair --from" in report
    assert "the log is whole" in mnemolog("repair", "--from", backup).stdout


def test_every_kind_of_result_warns_of_a_damaged_log(filled):
    key = filled.search("kiln 4").results[0].id
    flip(segment_files(filled.path)[0])
    results = [filled.show(key), filled.add("more"), filled.sql("SELECT 1"), filled.compact()]
    results += [ask() for ask in (filled.status, filled.kg_query, filled.wake_up, filled.wings)]
    assert [r for r in results if "mnemolog verify" not in " ".join(r.notices)] == []
