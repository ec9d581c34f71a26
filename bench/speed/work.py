"""Times `stats`, `blame` and the views of work on invented coding sessions, in CPU seconds.

python -m bench.speed.work [--sessions N]

Each session has 500 messages, of which 480 are tool calls and their results.
"""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

from bench.support.measurement import (
    compile_bytecode,
    cpu_seconds_of,
    machine,
    megabytes_in,
    run_mnemolog,
)
from bench.support.script import run_main, scratch_folder
from tests.support.coding import Coding

COMMANDS = [
    ("blame", "f7.py"),
    ("stats", "--wing", "p1"),
    ("stats",),
    *(("sql", f"SELECT count(*) FROM {view}") for view in ("usage", "tool_calls", "conversations")),
]
OWN_BYTES = "SELECT sum(pgsize) FROM dbstat WHERE name IN ('touches', 'spenders', 'rewinds')"


def write_sessions(folder: Path, count: int) -> None:
    chance = random.Random(1)
    for number in range(count):
        session = Coding(f"s{number}", cwd=f"/home/ada/p{number % 5}", minute=1000 * number)
        for turn in range(10):
            session.ask(f"Please change part {turn} of program {number}.")
            for step in range(8):
                session.edit(f"src/f{chance.randrange(300)}.py")
                session.run(f"pytest -k {step}", "ok " * 200, exit_code=int(chance.random() < 0.1))
                session.call("Read", {"file_path": "a.py"}, f"line {number} {turn} {step} " * 60)
            session.reply("It is changed. " * 15)
        session.write(folder)


def main(sessions: int = 200) -> None:
    compile_bytecode()
    print(machine())
    with scratch_folder() as scratch:
        store = scratch / "store"
        write_sessions(scratch, sessions)
        for command in (("mine", str(scratch / "sessions")), *COMMANDS):
            print(f"{cpu_seconds_of(run_mnemolog, store, *command):6.2f} s  {' '.join(command)}")
        [catalog] = store.glob("projections/catalog/*/catalog.sqlite")
        with closing(sqlite3.connect(catalog)) as connection:
            [(own,)] = connection.execute(OWN_BYTES)
        whole = megabytes_in(store / "projections")
        print(f"the indexes of work take {own / 1e6:.1f} MB of the projections' {whole:.0f} MB")


if __name__ == "__main__":
    run_main(main)
