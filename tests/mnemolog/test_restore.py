"""Stores that are moved, deleted, replaced or restored, and `doctor`'s way back."""

import os
import shutil

import pytest

from cli.hooks.capture import switch_capture
from cli.hooks.pause_tracker import track_pauses
from cli.hooks.switches import read_switches
from cli.install.store_checks import check_store
from cli.main import main
from cli.web.tokens import Tokens
from eventlog import whereabouts
from eventlog.hook_folder import HookFolder
from eventlog.pauses import load_pauses
from mnemolog import InvalidInputError, Memory, StorageError
from mnemolog.settings import update_settings
from tests.support.stores import cut, files_holding, flip, found, listing, segment_files
from tests.support.transcripts import user, write, write_jsonl

SECRET = "/p/secret-client"


@pytest.fixture(autouse=True)
def _own_machine(tmp_path, monkeypatch, home):
    monkeypatch.setenv("MNEMOLOG_STATE", str(tmp_path / "state"))


@pytest.fixture
def backup(memory, tmp_path):
    """Of a store with a note, a setting and an excluded project."""
    memory.add("kiln old")
    update_settings(memory.path, {"rooms.firing": ["cone"]})
    switch_capture(memory, "off", SECRET)
    assert memory.backup(tmp_path / "backup").notices == []
    return tmp_path / "backup"


def lose(memory, *, machine_too=False):
    memory.close()
    shutil.rmtree(memory.path)
    if machine_too:
        shutil.rmtree(os.environ["MNEMOLOG_STATE"])


def complaints(memory):
    return [check for check in check_store(memory) if check.state in ("warning", "broken")]


def follow_advice(memory):
    """Returns the verbs that it took to leave `doctor` with nothing to say."""
    verbs = []
    while found := complaints(memory):
        assert len(verbs) < 3 and found[0].command, found
        assert main(found[0].command[1:]) == 0
        verbs.append(found[0].command[1])
    return verbs


@pytest.mark.parametrize(
    "name", ["README.md", "tmp/draft.md", "log/a.txt", "hooks/a.sh", ".git/HEAD", ".ssh/config"]
)
def test_a_folder_with_other_things_is_not_adopted(memory, backup, tmp_path, name):
    folder = write(tmp_path / "thesis" / name, "mine").parents[name.count("/")]
    before = listing(folder)
    with Memory(folder) as thesis:
        for attempt in (
            lambda: thesis.add("kiln"),
            lambda: thesis.restore(backup),
            lambda: thesis.repair(),
            lambda: thesis.reconnect(memory.path),
            lambda: thesis.sync(tmp_path / "remote", init=True),
            lambda: switch_capture(thesis, "pause", None),
            lambda: Tokens(folder).add("ada", write=False, wings=()),
            lambda: memory.backup(folder),
            lambda: memory.sync(folder, init=True),
        ):
            with pytest.raises(InvalidInputError):
                attempt()
        assert "is not a store" in complaints(thesis)[0].detail
    assert listing(folder) == before


def test_another_programs_config_is_not_taken_for_damaged_settings(backup, tmp_path):
    before = listing(site := write(tmp_path / "site" / "config.toml", 'title = "mine"').parent)
    with pytest.raises(InvalidInputError, match="title"):
        Memory(site).restore(backup)
    assert listing(site) == before


def test_what_scripts_do_goes_on_working(memory):
    for name in (".DS_Store", "._a", ".stfolder/a", ".dropbox", ".Trash-1000/a", ".gitignore"):
        write(memory.path / name, "")
    write(memory.path / "config.toml", "redact = false\n")
    memory.add("kiln one")
    write(memory.path / "README.md", "mine")
    memory.add("kiln two")
    lose(memory)
    assert "is gone" in memory.add("kiln three").notices[0]
    lose(memory)
    with Memory(memory.path) as again:
        again.restricted(unattended=True).add("kiln four")
        assert found(again, "kiln") == ["kiln four"] and again.verify().ok


def test_a_moved_store_stops_its_servers_until_it_is_reconnected(memory, tmp_path):
    running = memory.restricted(unattended=True)
    running.add("kiln one")
    (tmp_path / "attic").mkdir()
    moved = memory.path.rename(tmp_path / "attic" / "old")
    for server in (running, Memory(memory.path).restricted(unattended=True)):
        with pytest.raises(StorageError, match=f"mnemolog reconnect {moved}"):
            server.add("kiln lost")
    with pytest.raises(StorageError, match=r"^the store is gone"):
        running.restricted(wing="shed").search("kiln")
    assert "is gone" in memory.search("kiln").notices[-1] and not memory.path.exists()

    assert follow_advice(memory) == ["reconnect"]
    running.add("kiln two")
    assert sorted(found(Memory(moved), "kiln")) == ["kiln one", "kiln two"]

    shutil.rmtree(moved)
    assert follow_advice(memory) == ["reconnect"]
    assert running.add("kiln afresh").notices == []


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_store_that_is_lost_behind_a_link_comes_back(memory, backup, tmp_path, has_begun):
    memory.close()
    memory.reconnect(moved := memory.path.rename(tmp_path / "moved"))
    shutil.rmtree(moved)
    if has_begun:
        memory.add("a new beginning")
    assert "if it was only moved" in complaints(memory)[0].detail
    follow_advice(memory)
    assert memory.backup(backup).lacking == 0 and segment_files(moved)


def test_a_link_to_nothing_is_named(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "drive")
    with Memory(link / "store") as memory:
        with pytest.raises(InvalidInputError, match="link is a link to"):
            memory.add("one")
        assert "is a link to" in complaints(memory)[0].detail
    assert not (tmp_path / "drive").exists()


def test_so_is_a_log_that_was_kept_on_a_drive_which_is_away(memory, tmp_path):
    memory.add("kiln")
    drive = (log := memory.path / "log").rename(tmp_path / "drive")
    log.symlink_to(drive)
    drive.rename(tmp_path / "away")
    with pytest.raises(InvalidInputError, match=f"is a link to {drive}"):
        memory.add("kiln two")
    [check] = complaints(memory)
    assert f"is a link to {drive}" in check.detail and check.command is None


def test_nothing_is_written_where_a_drive_belongs(tmp_path, monkeypatch):
    drive, mounts = tmp_path / "drive", {"/", str(tmp_path / "drive")}
    monkeypatch.setattr(whereabouts.os.path, "ismount", lambda path: str(path) in mounts)
    with Memory(drive / "store") as memory:
        memory.add("kiln")
        mounts.remove(str(drive))
        lose(memory)
        with pytest.raises(StorageError, match="mount it"):
            memory.add("kiln hidden")
        assert list(drive.iterdir()) == []
        memory.reconnect()
        assert memory.add("kiln anew").notices == []


@pytest.mark.parametrize("is_moved", [True, False])
def test_a_store_begun_in_the_place_of_another_is_merged_with_it(memory, backup, is_moved):
    memory.path.rename(memory.path.with_name("old")) if is_moved else lose(memory)
    memory.add("kiln new")
    assert memory.settings.hooks.excluded_projects == [SECRET]
    with pytest.raises(InvalidInputError, match="mnemolog restore"):
        memory.backup(backup)
    assert follow_advice(memory)[0] == "restore"
    assert sorted(found(memory, "kiln")) == ["kiln new", "kiln old"]
    assert memory.settings.rooms == {"firing": ["cone"]}


@pytest.mark.parametrize("move", [os.rename, shutil.copytree], ids=["renamed", "to another drive"])
def test_a_moved_store_is_not_forgotten_once_part_of_it_is_back(memory, backup, tmp_path, move):
    memory.add("kiln only in the moved one")
    memory.close()
    move(memory.path, tmp_path / "old")
    shutil.rmtree(memory.path, ignore_errors=True)
    memory.add("kiln new")
    memory.restore(backup)
    assert follow_advice(memory) == ["restore"]
    assert len(found(memory, "kiln")) == 3


@pytest.mark.parametrize("has_older_copy", [False, True])
def test_a_moved_store_is_not_given_up_with_the_one_that_followed_it(
    memory, backup, tmp_path, has_older_copy
):
    memory.add("kiln last")
    memory.close()
    memory.path.rename(tmp_path / "moved")
    memory.add("a new beginning")
    lose(memory)
    if has_older_copy:
        shutil.copytree(backup, memory.path)
        memory.add("another")
        memory.reconnect()
    follow_advice(memory)
    assert sorted(found(memory, "kiln")) == ["kiln last", "kiln old"]


@pytest.mark.parametrize("damage", [cut, os.unlink])
def test_a_copy_that_has_nothing_left_of_a_lost_store_is_not_advised(memory, backup, damage):
    lose(memory)
    damage(segment_files(backup)[0])
    memory.add("a new beginning")
    assert follow_advice(memory) == ["reconnect"]


def test_a_moved_store_is_given_up_once_only_a_damaged_file_is_left_of_it(memory, tmp_path):
    for text in ("one", "two", "three"):
        memory.add(text)
    memory.close()
    cut(segment_files(moved := memory.path.rename(tmp_path / "moved"))[1])
    memory.add("a new beginning")
    assert memory.restore(moved).problems and complaints(memory) == []


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_new_machine_gets_every_privacy_choice_back(memory, backup, has_begun):
    switch_capture(memory, "pause", None)
    switch_capture(memory, "resume", None)
    update_settings(memory.path, {"hooks.refresh_projects": False})
    memory.backup(backup)
    settings, pauses = memory.settings, load_pauses(memory.path / "hooks")
    lose(memory, machine_too=True)
    if has_begun:
        memory.add("kiln new")
    result = memory.repair(backup)
    assert (result.restored, result.notices) == (1, [f"capture is off for {SECRET}, as it was"])
    assert (memory.settings.hooks, memory.settings.rooms) == (settings.hooks, settings.rooms)
    assert load_pauses(memory.path / "hooks") == pauses and len(pauses) == 2
    assert memory.add("kiln next").notices == [] and complaints(memory) == []


def test_so_does_one_on_which_init_has_turned_more_on(memory, backup):
    update_settings(memory.path, {"hooks.pick_up": False, "hooks.remind_every": 3})
    memory.backup(backup)
    lose(memory, machine_too=True)
    memory.add("kiln new")
    update_settings(memory.path, {"hooks.pick_up": True, "hooks.remind_every": 4})
    assert f"hooks.pick_up is false again, as in {backup}" in memory.restore(backup).notices
    assert (memory.settings.hooks.pick_up, memory.settings.hooks.remind_every) == (False, 4)


@pytest.mark.parametrize("has_texts", [False, True])
def test_a_copys_endpoint_is_not_sent_another_stores_texts(memory, tmp_path, has_texts):
    endpoint = {"model": "opal", "endpoint": "http://127.0.0.1:9/v1"}
    with Memory(tmp_path / "work") as work:
        work.add("kiln work")
        update_settings(work.path, endpoint)
        work.backup(backup := tmp_path / "backup")
    if has_texts:
        memory.add("kiln diary")
    is_told = any("--model opal --endpoint http" in each for each in memory.restore(backup).notices)
    memory.restore(backup)
    taken = memory.settings.model, memory.settings.endpoint
    assert (taken, is_told) == (("", "") if has_texts else (*endpoint.values(),), has_texts)


def test_a_backup_that_two_stores_share_has_the_exclusions_of_both(memory, backup, tmp_path):
    with Memory(shutil.copytree(memory.path, tmp_path / "twin")) as twin:
        memory.add("kiln one")
        memory.backup(backup)
        switch_capture(twin, "off", "/p/diary")
        assert twin.backup(backup).lacking
    lose(memory, machine_too=True)
    memory.restore(backup)
    assert sorted(memory.settings.hooks.excluded_projects) == ["/p/diary", SECRET]


@pytest.mark.parametrize("copy", ["backup", "settings"])
def test_older_files_copied_over_the_store_end_no_exclusion(memory, tmp_path, copy):
    memory.add("kiln old")
    memory.backup(older := tmp_path / "older")
    os.utime(older / "config.toml", (1e9, 1e9))
    switch_capture(memory, "off", SECRET)
    if copy == "backup":
        shutil.copytree(older, memory.path, copy_function=shutil.copy, dirs_exist_ok=True)
    else:
        shutil.copy2(older / "config.toml", memory.path)
    track_pauses(hooks := HookFolder(memory.path), read_switches(hooks))
    assert switch_capture(memory, "status", None).excluded_projects == [SECRET]
    assert follow_advice(memory) == ["repair"]
    assert memory.settings.hooks.excluded_projects == [SECRET]
    write(memory.path / "config.toml", "redact = true\n")  # by hand, and so on purpose
    assert read_switches(hooks).captures(SECRET) and complaints(memory) == []


def test_resuming_over_older_settings_names_only_what_stays_off(memory, tmp_path):
    memory.add("kiln old")
    memory.backup(older := tmp_path / "older")
    os.utime(older / "config.toml", (1e9, 1e9))
    switch_capture(memory, "off", SECRET)
    switch_capture(memory, "pause", None)
    shutil.copy2(older / "config.toml", memory.path)
    resumed = switch_capture(memory, "resume", None)
    assert (resumed.paused, resumed.notices) == (False, [f"capture is off for {SECRET}, as it was"])


def test_doctor_tells_of_messages_that_do_not_show_yet(memory, tmp_path):
    memory.add("kiln now")
    assert not any("future" in check.detail for check in check_store(memory))
    memory.mine(write_jsonl(tmp_path / "a.jsonl", [user("u", "kiln", at="2999-01-05T10:00:00Z")]))
    assert any("future, up to 2999-01-05" in check.detail for check in check_store(memory))


def test_a_restore_says_that_hooks_have_saved_without_its_choices(memory, backup):
    lose(memory, machine_too=True)
    memory.add("a new beginning")
    HookFolder(memory.path).note_saved({"secret-client": 1})
    assert "without those choices" in memory.restore(backup).notices[1]


def test_a_restore_does_not_undo_a_later_choice(memory, backup):
    switch_capture(memory, "on", SECRET)
    switch_capture(memory, "off", "/p/other")
    memory.restore(backup)
    assert memory.settings.hooks.excluded_projects == ["/p/other"]


def test_a_restore_says_what_it_erases_and_repair_takes_no_strangers_store(memory, tmp_path):
    with Memory(tmp_path / "other") as other:
        theirs, ours = other.add("heron"), other.add("egret")
        memory.add("kiln")
        with pytest.raises(InvalidInputError, match="mnemolog restore"):
            memory.repair(other.path)
        assert memory.restore(other.path).merges
        other.erase(theirs.id)
        memory.erase(ours.id)
        plan = memory.restore(other.path, dry_run=True)
        assert (plan.erased, plan.left_out, found(memory, "heron")) == ([theirs.id], 1, ["heron"])
        assert theirs.id in memory.repair(other.path).notices[-1]
        assert files_holding(memory.path, "heron", "egret") == []


def test_an_older_copy_in_the_stores_place_is_noticed_and_spoils_no_backup(memory, backup):
    older = shutil.copytree(memory.path, memory.path.with_name("older"))
    memory.add("kiln later")
    switch_capture(memory, "off", "/p/later")
    memory.backup(backup)
    lose(memory)
    older.rename(memory.path)
    result = memory.backup(backup)
    assert result.lacking == 1 and "mnemolog restore" in result.notices[0]
    assert "/p/later" in (backup / "config.toml").read_text()
    follow_advice(memory)
    assert sorted(found(memory, "kiln")) == ["kiln later", "kiln old"]
    assert memory.settings.hooks.excluded_projects == [SECRET, "/p/later"]


def test_a_backup_replaces_no_settings_but_its_own(memory, backup):
    good = (backup / "config.toml").read_text()
    write(memory.path / "config.toml", "")
    assert "blank" in memory.backup(backup).notices[0]
    assert (backup / "config.toml").read_text() == good

    Memory(backup).compact()
    write(memory.path / "config.toml", good + "\n# mine\n")
    write(backup / "config.toml", edited := good + "\n# edited in the backup\n")
    memory.backup(backup)
    assert [path.read_text() for path in backup.glob("config.toml.*")] == [edited]

    with Memory(backup) as live:
        live.add("kiln in use")
        memory.restore(backup)
        write(memory.path / "config.toml", good)
        assert "in use" in memory.backup(backup).notices[0]
        assert "# mine" in (backup / "config.toml").read_text()


DAMAGES = {
    "segment": lambda store: flip(segment_files(store)[0]),
    "unreadable": lambda store: [file := segment_files(store)[0], file.unlink(), file.mkdir()],
    "log": lambda store: shutil.rmtree(store / "log"),
    "settings": lambda store: write(store / "config.toml", "[hooks\n"),
    "blank settings": lambda store: write(store / "config.toml", ""),
    "pauses": lambda store: write(store / "hooks" / "pauses.json", '{"pauses":[[1,2]]}'),
    "half of the pauses": lambda store: write(store / "hooks" / "pauses.json", '{"pau'),
    "hooks": lambda store: shutil.rmtree(store / "hooks"),
    "tokens": lambda store: write(store / "tokens.json", "[]"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_doctor_names_damage_and_one_command_cures_it(memory, backup, damage):
    DAMAGES[damage](memory.path)
    assert len(follow_advice(memory)) == 1
    assert found(memory, "kiln") == ["kiln old"] and memory.verify().losses == []
    assert memory.settings.hooks.excluded_projects == [SECRET]


def test_doctor_remembers_a_failed_sync(memory, tmp_path):
    memory.add("kiln")
    memory.sync(remote := tmp_path / "remote", init=True)
    away = remote.rename(tmp_path / "away")
    assert main(["sync", str(remote), "--store", str(memory.path)]) == 1
    away.rename(remote)
    assert follow_advice(memory) == ["sync"]


def test_the_first_write_after_a_sync_is_not_taken_for_one_to_a_copy(memory, tmp_path):
    memory.add("kiln")
    memory.sync(tmp_path / "remote", init=True)
    with Memory(tmp_path / "synced") as synced:
        synced.sync(tmp_path / "remote")
        assert synced.add("kiln two").notices == []
    with Memory(shutil.copytree(memory.path, tmp_path / "copied")) as copied:
        assert "copied or moved" in copied.add("kiln two").notices[0]
