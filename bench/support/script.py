"""What the scripts have in common: their command line, and keeping off this machine's store."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

Data = Annotated[Path, Argument(help="holds locomo/, longmemeval/ and transcripts/")]
DataSet = Annotated[Literal["locomo", "longmemeval"], Argument()]
DataSetFiles = Annotated[Path, Argument(help="the official file, or a folder of files")]
Work = Annotated[Path, Option(metavar="DIR", help="keeps what a later run can use again")]
KeptStore = Annotated[Path | None, Option(metavar="DIR", help="build the store there, once")]
Model = Annotated[str, Option(metavar="NAME", help="the embedding model")]
Embeddings = Annotated[
    Path | None, Option(metavar="DIR", help="default: embeddings in the work folder")
]
First = Annotated[int | None, Option(metavar="N", help="only the first N")]
Show = Annotated[bool, Option("--show", help="print the cases that need a look")]
MemPalaceVenv = Annotated[Path | None, Option(metavar="VENV", help="where MemPalace is installed")]


def run_main(main: Callable[..., None]) -> None:
    """The script's docstring is its help."""
    app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(
        help=sys.modules[main.__module__].__doc__,
        context_settings={"help_option_names": ["-h", "--help"]},
    )(main)
    try:
        app()
    except OSError as error:  # such as a data set that is not there
        sys.exit(str(error))


def keep_state_in(folder: Path) -> None:
    os.environ["MNEMOLOG_STATE"] = str(folder.absolute() / "state")


@contextmanager
def scratch_folder(*, with_model: bool = False) -> Iterator[Path]:
    if not with_model:
        os.environ["MNEMOLOG_MODEL"] = "none"
    with tempfile.TemporaryDirectory() as name:
        keep_state_in(Path(name))
        yield Path(name)
