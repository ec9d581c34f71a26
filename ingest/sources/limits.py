"""Bounds on input, far above real use. docs/sources.md lists them."""

MEGABYTE = 1024 * 1024

MAX_RECORD_CHARACTERS = 256 * MEGABYTE  # one line, one conversation of an export, one text file
MAX_DEPTH = 500  # levels of JSON
MAX_BROKEN_VALUES = 1000  # in one array or indented file; each costs a search for the next
MAX_ARCHIVE_DEPTH = 4
MAX_ARCHIVE_MEMBERS = 1_000_000
MAX_EXPANSION = 500  # times the size on disk
FREE_EXPANSION = 128 * MEGABYTE  # a small archive may always grow to this

TOO_LARGE = f"larger than the limit of {MAX_RECORD_CHARACTERS // MEGABYTE} MB for one record"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_EXPANDED = f"expands to more than the limit of {MAX_EXPANSION} times its size"


def expansion_allowance(size_on_disk: int) -> int:
    return max(FREE_EXPANSION, size_on_disk * MAX_EXPANSION)
