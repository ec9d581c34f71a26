"""Compares the size of an MCP search's reply with that of its hits, for a developer's questions.

python -m bench.speed.replies TRANSCRIPTS
"""

import csv
import statistics
from pathlib import Path

from bench.support.script import run_main, scratch_folder
from cli.mcp.native import NATIVE
from cli.mcp.prose import as_prose
from cli.mcp.replies import size
from mnemolog import Memory

QUESTIONS = Path(__file__).parents[1] / "recall" / "developer_tuning.tsv"
ASKED = 120


def main(transcripts: Path) -> None:
    with QUESTIONS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[:ASKED]
    ratios: dict[str, list[float]] = {"JSON": [], "text": []}
    with scratch_folder() as scratch, Memory(scratch / "store") as memory:
        memory.mine(transcripts)
        for row in rows:
            reply = NATIVE.find("search").call(memory, {"query": row["question"]})
            if own := sum(len(hit["text"].encode()) for hit in reply["results"]):
                ratios["JSON"].append(size(reply) / own)
                ratios["text"].append(len(as_prose(reply).encode()) / own)
    for form, found in ratios.items():
        middle, most = statistics.median(found), max(found)
        print(f"{form}: median {middle:.2f}, at most {most:.2f} times the hits, in {len(found)}")


if __name__ == "__main__":
    run_main(main)
