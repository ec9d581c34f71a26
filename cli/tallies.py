"""Names with their counts, on one line."""

from collections.abc import Iterator, Mapping

from cli.output import dim, one_line


def tally(counts: Mapping[str, int], most: int = 8) -> str:
    shown = [f"{name} {count:,}" for name, count in list(counts.items())[:most]]
    return one_line(", ".join(shown) + ", …" * (len(counts) > most))


def tallies(indent: str = "", **groups: Mapping[str, int]) -> Iterator[str]:
    for name, counts in groups.items():
        if counts:
            yield f"{indent}{dim(name.ljust(9))} {tally(counts, 12)}"


def times_read(read_as: Mapping[str, str]) -> Iterator[str]:
    if read_as:
        yield dim(", ".join(f"{name.replace('_', ' ')} {when}" for name, when in read_as.items()))
