import pytest

from mnemolog import InvalidInputError, Memory
from tests.support.coding import Coding
from tests.support.repositories import Repository
from tests.support.transcripts import iso, write

FLUE, TEST, SHOP = ("kiln", "src/flue.py"), ("kiln", "tests/flue.py"), ("shop", "src/flue.py")
DOOR, FLAT, DEEP = ("oven", "src/Tür.cs"), ("shop", "app/till.py"), ("shop", "src/app/till.py")


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blame")
    first = Coding("first").ask("Mend the flue.").reply("With clay?").ask("Yes, go ahead!")
    first.edit("src/flue.py").edit("/home/ada/kiln/src/flue.py").edit("door.py", failed=True)
    first.call("Read", {"file_path": "fan.py"}).run("cat fan.py")
    first.ask("Test it.\n" + "log line\n" * 200 + "Error: too hot").edit("tests/flue.py")
    # The same project on another machine, from a subfolder.
    second = Coding("second", cwd="/Users/ada/kiln/src", minute=60).ask("Widen it.").edit("flue.py")
    shop = Coding("shop", cwd="/home/ada/shop").ask("Sell flues.").edit("src/flue.py")
    shop.edit("app/till.py").edit(".claude/worktrees/wide/src/app/till.py").edit("src/app/till.py")
    oven = Coding("oven", cwd="c:\\Users\\ada\\oven").ask("A door.")
    oven.edit("c:\\Users\\ada\\oven\\src\\Tür.cs")
    with Memory(folder / "store") as memory:
        memory.mine(second.write(folder), wing="kiln")
        memory.mine(*(session.write(folder) for session in (first, shop, oven)))
        yield memory


def files(blame):
    return [(file.wing, file.path) for file in blame.files]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("flue.py", [FLUE, TEST, SHOP]),
        ("src/flue.py", [FLUE, SHOP]),
        ("./tests/flue.py:12", [TEST]),
        ("tests/flue.py:3-9", [TEST]),
        ("tests/flue.py#L3", [TEST]),
        ("../tests//flue.py", [TEST]),
        ("tests\\flue.py", [TEST]),
        ("kiln/src/flue.py", [FLUE]),
        ("/home/ada/shop/src/flue.py", [SHOP]),
        ("/another/checkout/kiln/src/flue.py", [FLUE]),
        ("/home/ada/mill/src/flue.py", []),
        ("till.py", [FLAT, DEEP]),
        ("app/till.py", [FLAT]),
        ("C:\\Users\\ada\\oven\\src\\Tür.cs", [DOOR]),
        ("c:/users/ADA/oven/src/tür.cs", [DOOR]),
        ("Tu\u0308r.cs", [DOOR]),
        *((name, []) for name in ("lue.py", "rc/flue.py", "fl%", "*.py", "\ud800")),
        ("fan.py", []),  # only read
        ("door.py", []),  # the edit failed
    ],
)
def test_a_path_is_taken_as_people_type_it(worked, typed, expected):
    assert files(worked.blame(typed)) == expected


def test_other_files_of_the_name_are_named(worked):
    [notice] = worked.blame("src/flue.py").notices
    assert "fits 2 files: src/flue.py in kiln, src/flue.py in shop" in notice
    narrowed = worked.blame("flue.py", wing="shop")
    assert (files(narrowed), narrowed.notices) == ([SHOP], [])
    here = worked.blame("flue.py", folder="/home/ada/kiln/tests")
    assert files(here) == [TEST]
    assert here.notices[0].endswith("were changed: src/flue.py in kiln, src/flue.py in shop")


@pytest.mark.parametrize("typed", ["", " ", "src/", "..", "C:\\"])
def test_what_names_no_file_is_refused(worked, typed):
    with pytest.raises(InvalidInputError, match="names no file"):
        worked.blame(typed)


def test_each_change_has_the_request_behind_it(worked):
    changes = worked.blame("kiln/src/flue.py").changes
    assert [(c.conversation, c.assistant, c.edits, c.request.text) for c in changes] == [
        ("second", "claude-code", 1, "Widen it."),
        ("first", "claude-code", 2, "Mend the flue."),
    ]
    assert worked.show(changes[1].request.id).text == "Mend the flue."
    pages = [worked.blame("kiln/src/flue.py", limit=1, offset=n) for n in range(2)]
    assert [(p.changes, p.truncated) for p in pages] == [(changes[:1], True), (changes[1:], False)]
    pasted = worked.blame("tests/flue.py").changes[0].request.text
    assert pasted.startswith("Test it.") and pasted.endswith("too hot") and len(pasted) < 400


def test_a_commit_is_linked_to_the_conversation_that_it_came_from(memory, mnemolog, tmp_path):
    repository = Repository(tmp_path / "kiln")

    def commit(minute, message):
        return repository.commit(iso(minute).replace(".000", ""), {"src/flue.py": message}, message)

    commit(-60, "Start")
    made = commit(4, "Mend the flue\n\nIt leaked.")
    commit(7, "Format")
    commit(30, "Widen the flue")
    commit(3000, "Paint the flue")
    talk = Coding("talk", cwd=str(repository.path)).ask("Stop the leak.").edit("src/flue.py")
    talk.ask("Commit this work.").run("git commit -aF msg", f"[main {made[:7]}] Mend the flue")
    talk.ask("Run the formatter.").run("fmt . && git commit -qam 'Format'")
    talk.ask("Make it wider.").edit("src/flue.py")
    late = Coding("late", cwd=str(repository.path), minute=60).ask("Try red.").edit("src/flue.py")
    memory.mine(repository.path, git_history=True)
    memory.mine(talk.write(tmp_path), late.write(tmp_path))

    blame = memory.blame(repository.path / "src" / "flue.py")
    assert [(file.path, file.edits, file.commits) for file in blame.files] == [
        ("src/flue.py", 3, 5)
    ]
    assert [
        (change.message.strip(), change.request and change.request.text, change.request_inferred)
        for change in blame.changes
        if change.kind == "commit"
    ] == [
        ("Paint the flue", None, False),  # two days after the last edit
        ("Widen the flue", "Make it wider.", True),
        ("Format", "Run the formatter.", False),
        ("Mend the flue\n\nIt leaked.", "Stop the leak.", False),
        ("Start", None, False),
    ]
    memory.mine(Coding("shop", cwd="/home/ada/shop").edit("flue.py").write(tmp_path))
    printed = mnemolog("blame", "flue.py", cwd=repository.path / "src").stdout
    assert printed.startswith("src/flue.py in kiln: 3 edits, 5 commits\n\n")
    assert f"2026-01-02 03:04  commit {made[:10]} by Ada Quill" in printed
    assert "    Mend the flue\n    asked: Stop the leak. [" in printed
    assert "    probably asked: Make it wider. [" in printed


@pytest.mark.parametrize("verb", ["forget", "erase"])
def test_a_request_from_before_a_missing_message_is_a_guess(memory, tmp_path, verb):
    session = Coding("s").ask("Mend the door.").reply("Done.").ask("Widen the flue.")
    memory.mine(session.edit("flue.py").write(tmp_path))
    [change] = memory.blame("flue.py").changes
    assert not change.request_inferred
    getattr(memory, verb)(change.request.id)
    [change] = memory.blame("flue.py").changes
    assert (change.request.text, change.request_inferred) == ("Mend the door.", True)


def test_so_is_one_from_before_a_message_in_another_wing(memory, tmp_path):
    session = Coding("s").ask("Mend the door.").reply("Done.").ask("Widen the flue.")
    memory.mine(session.edit("flue.py").write(tmp_path))
    memory.move(memory.blame("flue.py").changes[0].request.id, wing="shop")
    [change] = memory.blame("flue.py", wing="kiln").changes
    assert (change.request.text, change.request_inferred) == ("Mend the door.", True)


def test_a_session_that_began_above_the_project_does_not_rename_its_files(memory, tmp_path):
    sessions = [
        Coding("home", cwd="/home/ada").ask("Go.").edit("kiln/src/flue.py"),
        Coding("above", cwd="/srv", minute=9).ask("Go.").edit("shop/flue.py"),
        Coding("here", minute=19).ask("Go.").edit("src/flue.py"),
        Coding("there", cwd="/srv/kiln", minute=29).ask("Go.").edit("src/flue.py"),
    ]
    memory.mine(*(session.write(tmp_path) for session in sessions))
    [file] = memory.blame("src/flue.py").files
    assert (file.wing, file.path, file.edits) == (*FLUE, 3)


@pytest.mark.parametrize("worktree", ["kiln-wide", "kiln/kiln", "trees/kiln/wide"])
@pytest.mark.parametrize("git_history", [False, True])
def test_a_file_is_one_in_all_its_repositorys_worktrees(memory, tmp_path, worktree, git_history):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2025-01-01", {"src/flue.py": "clay", "flue.py": "another"})
    for folder in (worktree, "unused"):
        repository.git("worktree", "add", "--detach", str(tmp_path / folder))
    sessions = [
        Coding("above", cwd=str(tmp_path)).ask("Go.").edit("kiln/src/flue.py"),
        Coding("main", cwd=str(repository.path), minute=9).ask("Go.").edit("src/flue.py"),
        Coding("wide", cwd=str(tmp_path / worktree), minute=19).ask("Go.").edit("src/flue.py"),
    ]
    if git_history:
        memory.mine(repository.path, git_history=True)
    memory.mine(*(session.write(tmp_path) for session in sessions))
    for folder in ("kiln", worktree, "unused"):
        [file] = memory.blame(tmp_path / folder / "src" / "flue.py").files
        assert (file.wing, file.path, file.edits, file.commits) == (*FLUE, 3, git_history)


def test_also_one_that_is_gone_or_that_no_session_began_in(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2025-01-01", {"src/clay.py": "clay"})
    repository.git("worktree", "add", "--detach", str(tmp_path / "wide"))
    (repository.path / "src/flue.py").symlink_to("clay.py")
    session = Coding("s", cwd=str(repository.path)).ask("Go.")
    for folder in (".", ".claude/worktrees/x", "../wide"):
        session.edit(f"{folder}/src/flue.py")
    memory.mine(session.write(tmp_path))
    [file] = memory.blame("flue.py").files
    assert (file.wing, file.path, file.edits) == (*FLUE, 3)


@pytest.mark.parametrize("state", ["there", "gone", "elsewhere"])
def test_and_in_one_that_is_named_after_a_branch_with_a_slash(memory, tmp_path, state):
    root = tmp_path / "kiln"
    worktree = root / ".worktrees/ada/wide"
    if state != "elsewhere":
        repository = Repository(root)
        repository.commit("2025-01-01", {"src/flue.py": "clay"})
    if state == "there":
        repository.git("worktree", "add", "-b", "ada/wide", str(worktree))
    main = Coding("main", cwd=str(root))
    wide = Coding("wide", cwd=str(worktree), branch="ada/wide", minute=9)
    memory.mine(*(each.ask("Go.").edit("src/flue.py").write(tmp_path) for each in (main, wide)))
    for typed in ("flue.py", root / "src/flue.py", worktree / "src/flue.py"):
        [file] = memory.blame(typed).files
        assert (file.wing, file.path, file.edits) == (*FLUE, 2)


def test_also_if_that_lies_beside_the_project(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2025-01-01", {"src/flue.py": "clay"})
    worktree = tmp_path / "worktrees/ada/wide"
    repository.git("worktree", "add", "-b", "ada/wide", str(worktree))
    main = Coding("main", cwd=str(repository.path)).ask("Go.").edit("src/flue.py")
    wide = Coding("wide", cwd=str(worktree / "src"), branch="ada/wide", minute=9).ask("Go.")
    memory.mine(main.write(tmp_path), wide.edit("flue.py").write(tmp_path))
    [file] = memory.blame("flue.py").files
    assert (file.wing, file.path, file.edits) == (*FLUE, 2)


def test_so_it_is_in_a_worktree_that_cursor_made_on_another_machine(memory, tmp_path):
    apart = Coding("apart", cwd="/Users/ada/.cursor/worktrees/kiln/x7q").ask("Go.")
    sessions = [each.edit("src/flue.py") for each in (apart, Coding("main", minute=9).ask("Go."))]
    memory.mine(*(session.write(tmp_path) for session in sessions))
    [file] = memory.blame("flue.py").files
    assert (file.wing, file.path, file.edits) == (*FLUE, 2)


def test_a_repository_inside_the_project_has_files_of_its_own(memory, tmp_path):
    for folder in ("kiln", "kiln/oven"):
        Repository(tmp_path / folder)
    session = Coding("s", cwd=str(tmp_path / "kiln")).ask("Go.")
    memory.mine(session.edit("flue.py").edit("oven/flue.py").write(tmp_path))
    assert files(memory.blame("flue.py")) == [("kiln", "flue.py"), ("kiln", "oven/flue.py")]


def test_a_turn_that_was_taken_back_hides_no_request(memory, tmp_path):
    session = Coding("s").ask("Widen the flue.").reply("With tin?").ask("Use lead.").reply("Hm.")
    memory.mine(session.instead("Yes.").edit("flue.py").write(tmp_path))
    [change] = memory.blame("flue.py").changes
    assert (change.request.text, change.request_inferred) == ("Widen the flue.", False)


def test_a_pasted_run_is_quoted_by_its_command_and_its_error(memory, tmp_path):
    paste = "❯ ./fire.sh\n" + "warming up\n" * 30 + "fatal: no flue\n" + "cooling\n" * 30 + "❯ "
    memory.mine(Coding("s").ask(paste).edit("flue.py").write(tmp_path))
    assert memory.blame("flue.py").changes[0].request.text == "./fire.sh […] fatal: no flue"


def test_aiders_commits_go_with_the_edits_after_which_it_names_them(memory, tmp_path):
    repository, said = (
        Repository(tmp_path / "kiln"),
        ["# aider chat started at 2026-01-02 03:00:00"],
    )

    def commit(message):
        id = repository.commit(f"2026-01-02T23:0{len(said)}:00Z", {"a.py": message}, message)
        return f"> Commit {id[:7]} {message}"

    said += ["#### Build a flue.", "Built.", f"> Applied edit to a.py\n{commit('Build')}"]
    by_hand = f"> Committing a.py before applying edits.\n{commit('Tidy')}"
    said += ["#### Make it wider.", "Which way, 1 or 2?\n\n#### /code 2\n\nWidened."]
    said.append(f"{by_hand}\n> Applied edit to a.py\n{commit('Widen')}")
    memory.mine(repository.path, git_history=True)
    memory.mine(write(repository.path / ".aider.chat.history.md", "\n\n".join(said) + "\n"))

    commits = [change for change in memory.blame("a.py").changes if change.kind == "commit"]
    assert [
        (c.message.strip(), c.request and c.request.text, c.request_inferred) for c in commits
    ] == [
        ("Widen", "Make it wider.", False),
        ("Tidy", None, False),
        ("Build", "Build a flue.", False),
    ]


def test_a_file_that_was_edited_from_a_sibling_folder_of_a_project_that_has_moved(memory, tmp_path):
    session = Coding("s", cwd="/Users/ada/kiln/tests").ask("Widen it.")
    memory.mine(session.edit("/Users/ada/kiln/src/flue.py").write(tmp_path), wing="kiln")
    assert files(memory.blame("flue.py")) == [FLUE]


@pytest.mark.parametrize(
    ("request_", "command", "expected"),
    [
        ("Now commit and push.", 'git commit -am "fix"', ("Stop the leak.", True)),
        ("Run the formatter.", "fmt; git commit -am fix", ("Run the formatter.", False)),
        ("Fix the commit hook.", "git commit -qmfix src/flue.py", ("Fix the commit hook.", False)),
        ("Mend the door.", 'git commit -am "fix: the door"', ("Stop the leak.", True)),
        ("Repair the blog's feed.", 'git commit -am "fix the feed"', ("Stop the leak.", True)),
    ],
)
def test_a_commit_from_another_conversation_than_the_edit(
    memory, tmp_path, request_, command, expected
):
    repository = Repository(tmp_path / "kiln")
    repository.commit(iso(22).replace(".000", ""), {"src/flue.py": "clay"}, "fix")
    work = Coding("work", cwd=str(repository.path)).ask("Stop the leak.").edit("src/flue.py")
    later = Coding("later", cwd=str(repository.path), minute=20).ask(request_).run(command)
    memory.mine(repository.path, git_history=True)
    memory.mine(work.write(tmp_path), later.write(tmp_path))
    commit = memory.blame("flue.py").changes[0]
    assert (commit.request.text, commit.request_inferred) == expected


@pytest.mark.parametrize("is_by_hand", [False, True])
def test_a_rebase_keeps_each_commits_request(memory, tmp_path, is_by_hand):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2025-01-01", {"door.py": "oak"})
    talk = Coding("talk", cwd=str(repository.path))
    for request in ("Stop the leak.", "Make it wider."):
        talk.ask(request).edit("flue.py")
        repository.commit(iso(talk.minute).replace(".000", ""), {"flue.py": request}, request)
        talk.run("ls" if is_by_hand else f"git commit -am '{request}'")
    other = Coding("other", cwd=str(repository.path), minute=50).ask("Try red.").edit("flue.py")
    repository.git("rebase", "--force-rebase", "HEAD~2", date=iso(60).replace(".000", ""))
    memory.mine(repository.path, git_history=True)
    memory.mine(talk.write(tmp_path), other.write(tmp_path))
    commits = [change for change in memory.blame("flue.py").changes if change.commit]
    assert [(each.request.text, each.request_inferred) for each in commits] == [
        ("Make it wider.", is_by_hand),
        ("Stop the leak.", is_by_hand),
    ]


@pytest.mark.parametrize("pick", ["2", "Option B, please.", "ok, 1 and 3"])
def test_a_pick_from_a_list_is_no_request(memory, tmp_path, pick):
    talk = Coding("talk").ask("Stop the leak.").reply("1. Clay\n2. Tar").ask(pick)
    memory.mine(talk.edit("flue.py").write(tmp_path))
    assert memory.blame("flue.py").changes[0].request.text == "Stop the leak."


def test_a_file_that_was_amended_in_has_the_later_request(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    first = Coding("first", cwd=str(repository.path)).ask("Paint the door.").edit("door.py")
    repository.commit(iso(first.minute).replace(".000", ""), {"door.py": "red"}, "Paint")
    first.run("git commit -am 'Paint'")
    later = Coding("later", cwd=str(repository.path), minute=30).ask("Stop the leak.")
    (repository.path / "flue.py").write_text("clay")
    repository.git("add", ".")
    repository.git("commit", "--amend", "--no-edit", date=iso(50).replace(".000", ""))
    memory.mine(repository.path, git_history=True)
    memory.mine(first.write(tmp_path), later.edit("flue.py").write(tmp_path))
    requests = [memory.blame(file).changes[0].request.text for file in ("door.py", "flue.py")]
    assert requests == ["Paint the door.", "Stop the leak."]


def test_a_commit_counts_once_though_a_worktree_was_mined_too(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2025-01-01", {"src/flue.py": "clay"})
    repository.git("worktree", "add", "--detach", str(tmp_path / "wide"))
    memory.mine(repository.path, tmp_path / "wide", git_history=True)
    assert [file.commits for file in memory.blame("flue.py").files] == [1]
    assert memory.sql("SELECT count(*) FROM commits").rows == [[1]]


def test_but_keeps_its_paths_in_each_of_two_subfolders(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    repository.commit("2025-01-01", {"a/flue.py": "clay", "b/door.py": "iron"})
    memory.mine(repository.path / "a", repository.path / "b", git_history=True)
    paths = memory.sql("SELECT unnest(paths) FROM commits ORDER BY 1")
    assert paths.rows == [["door.py"], ["flue.py"]]
