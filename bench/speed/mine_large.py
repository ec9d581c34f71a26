"""Time, memory and disk of mining until keyword-searchable, and the cost of one more turn.

python -m bench.speed.mine_large --text chat --data DATA --megabytes 50 --release VENV
python -m bench.speed.mine_large --format chatgpt --megabytes 1000

`chat` is LongMemEval's sessions, each once and a file of its own. `coding` is the public Claude
Code and Codex transcripts, over and over under new ids. `invented` needs no data.
"""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice, product
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

from typer import Option

from bench.support.corpus import zipf_weights
from bench.support.datasets import load_longmemeval
from bench.support.haystack_files import write_transcripts
from bench.support.measurement import (
    MNEMOLOG,
    Run,
    compile_bytecode,
    machine,
    megabytes_in,
    run_process,
)
from bench.support.script import run_main, scratch_folder
from tests.support import histories, transcripts

LAST_WORDS = "walnut ledger"
TURNS = 40
SAVES = 5
JSON_LINES = {
    "Claude": transcripts.claude_session,
    "Codex": transcripts.codex_session,
    "Gemini": transcripts.gemini_session,
}
HOSTS = (*JSON_LINES, "opencode")
CODING = ("claude-code/episodic-long", "claude-code/vct-session", "codex/toolpath-python")
_ID = re.compile(r"[0-9a-f]{8}(?=-[0-9a-f]{4}-)|(?<=(?:msg|req)_)\w{8}|(?<=toolu_)\w{8}")


def conversations(seed: int = 1) -> Iterator[list[str]]:
    """Invented words with the frequencies of a natural language, short prompts and long replies."""
    chance = random.Random(seed)
    words = [
        "".join(chance.choices("etaoinshrdlucmf", k=chance.randint(2, 9))) for _ in range(50_000)
    ]
    weights = zipf_weights(words)

    def sentence() -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=chance.randint(6, 24))) + "."

    while True:
        counts = (chance.randint(4, 40) if n % 2 else chance.randint(1, 6) for n in range(TURNS))
        yield [" ".join(sentence() for _ in range(count)) for count in counts]


def write_invented(folder: Path, format: str, size: int) -> None:
    written = 0
    for number, texts in enumerate(conversations()):
        session, is_last = f"session-{number}", written >= size
        if format == "chatgpt":
            content = json.dumps(transcripts.chatgpt_conversation(texts, session=session))
            content, name = ("," if number else "[") + content + "]" * is_last, "conversations.json"
        else:
            content = transcripts.jsonl(transcripts.claude_session(texts, session=session))
            name = f"{number // 50}.jsonl"
        with (folder / name).open("a") as file:
            written += file.write(content)
        if is_last:
            break


def write_chat(folder: Path, data: Path, size: int) -> None:
    seen, written = set(), 0.0
    for haystack in load_longmemeval(data / "longmemeval"):
        sessions = {hash(tuple(t.text for t in each.turns)): each for each in haystack.sessions}
        new = tuple(session for mark, session in sessions.items() if mark not in seen)
        seen.update(sessions)
        write_transcripts(replace(haystack, sessions=new), folder / haystack.id)
        if (written := written + megabytes_in(folder / haystack.id) * 1e6) >= size:
            break


def under_new_ids(text: str, copy: int) -> str:
    return _ID.sub(lambda id: f"{random.Random(f'{id[0]}{copy}').getrandbits(32):08x}", text)


def write_coding(folder: Path, data: Path, size: int) -> None:
    texts = [(data / "transcripts" / f"{name}.jsonl").read_text("utf-8") for name in CODING]
    written = 0
    for number in count():
        text = under_new_ids(texts[number % len(texts)], number)
        if (written := written + (folder / f"{number}.jsonl").write_text(text, "utf-8")) >= size:
            break


def run(program: tuple[str, ...], store: Path, *arguments: object) -> Run:
    done = run_process([*program, *arguments, "--store", store, "--json"])
    return done._replace(result=json.loads(done.result))


def measure_mine(program: tuple[str, ...], store: Path, sources: Path) -> dict[str, float]:
    mined = run(program, store, "mine", sources, "--no-embed")
    found = run(program, store, "search", LAST_WORDS, "--mode", "keyword")
    if found.result["results"][0]["text"] != LAST_WORDS:
        raise SystemExit("the last message was not found")
    return {
        "chunks": mined.result["added"],
        "mine, s": mined.seconds,
        "mine, s of CPU": mined.cpu_seconds,
        "first search, s": found.seconds,
        "largest process, MB": mined.peak_megabytes,
        "log, MB": megabytes_in(store / "log"),
        "projections, MB": megabytes_in(store / "projections"),
    }


def write_session(store: Path, host: str, texts: list[str]) -> Path:
    if host in JSON_LINES:
        return transcripts.write_jsonl(store.with_suffix(".jsonl"), JSON_LINES[host](texts))
    database = histories.database(histories.DATABASES[host](texts), page_size=4096)
    return transcripts.write(store.with_suffix(".db"), database)


def measure_turns(
    program: tuple[str, ...], folder: Path, host: str, lengths: list[int]
) -> dict[str, float]:
    """The median CPU time of a whole process that saves one more turn after so many messages."""
    texts = (each for conversation in conversations() for each in conversation)
    history = list(islice(texts, max(lengths)))
    seconds: dict[int, list[float]] = {length: [] for length in lengths}
    for turns, length in product(range(SAVES + 1), lengths):  # in turn, since the machine drifts
        store, added = folder / f"{host}-{length}", (f"turn {n}" for n in range(2 * turns))
        path = write_session(store, host, [*history[:length], *added])
        saved = run(program, store, "mine", path, "--no-embed")
        if turns:
            if saved.result["added"] != 2:
                raise SystemExit(f"a turn added {saved.result['added']} chunks")
            seconds[length].append(saved.cpu_seconds)
    return {f"{host}: a turn after {n:,}, s of CPU": median(seconds[n]) for n in lengths}


def main(
    text: Literal["invented", "chat", "coding"] = "invented",
    format: Annotated[
        Literal["claude-code", "chatgpt"], Option(help="if invented")
    ] = "claude-code",
    megabytes: int = 200,
    data: Annotated[Path | None, Option(help="holds longmemeval/ and transcripts/")] = None,
    release: Annotated[Path | None, Option(metavar="VENV", help="to compare with")] = None,
    messages: Annotated[
        int, Option(metavar="N", help="also save a turn after N messages, and after 10 N")
    ] = 0,
) -> None:
    if text != "invented" and data is None:
        raise SystemExit(f"--text {text} needs --data")
    compile_bytecode()
    programs: dict[str, tuple[str, ...]] = {"this": MNEMOLOG}
    if release:
        programs["release"] = (str(release / "bin" / "mnemolog"),)
    with scratch_folder() as scratch:
        (sources := scratch / "sources").mkdir()
        if data and text != "invented":
            (write_chat if text == "chat" else write_coding)(sources, data, megabytes * 10**6)
        else:
            write_invented(sources, format, megabytes * 10**6)
        last = transcripts.claude_session([LAST_WORDS], session="last")
        transcripts.write_jsonl(sources / "zz" / "last.jsonl", last)
        print(f"{machine()}; {megabytes_in(sources):.0f} MB of {text} text")
        figures = {}
        for name, program in programs.items():
            run(program, scratch / f"{name}-warm", "mine", sources / "zz")  # compiles its bytecode
            figures[name] = measure_mine(program, scratch / name, sources)
            hosts = HOSTS if name == "this" else JSON_LINES  # the release cannot read opencode's
            for host in hosts if messages else ():
                lengths = [messages, 10 * messages]
                figures[name] |= measure_turns(program, scratch / f"{name}-turns", host, lengths)
    print(f"{'':42}", *(f"{name:>10}" for name in figures), "  release / this" * bool(release))
    for row, ours in figures["this"].items():
        values = [each[row] for each in figures.values() if row in each]
        ratio = f"{values[-1] / ours:16.2f}" if len(values) > 1 else ""
        print(f"{row:42}", *(f"{value:10,.2f}".removesuffix(".00") for value in values), ratio)


if __name__ == "__main__":
    run_main(main)
