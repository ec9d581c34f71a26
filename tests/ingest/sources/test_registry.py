import re
import sys

import pytest

from eventlog.errors import InvalidInputError
from ingest.mining.preparer import Preparer
from ingest.sources import registry
from ingest.text.chunker import Cleaner
from mnemolog.sources import Details, Message, Request
from projections.labels.labeller import Labeller
from tests.support.processes import ROOT
from tests.support.transcripts import micros, write

MANUAL = ROOT / "docs" / "sources.md"
LOGBOOK = "LOGBOOK harbour\n2026-01-02 03:00|Ada|tide is high\nsmudge\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install_plugin(code):
        site = tmp_path / "site"
        write(site / "logbook.py", code)
        write(site / "logbook-1.dist-info/METADATA", "Name: logbook\nVersion: 1\n")
        write(
            site / "logbook-1.dist-info/entry_points.txt",
            "[mnemolog.sources]\nlogbook = logbook:SOURCE\n",
        )
        monkeypatch.syspath_prepend(site)
        registry._sources.cache_clear()

    yield install_plugin
    sys.modules.pop("logbook", None)
    registry._sources.cache_clear()


def documented_plugin():
    return re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]


def test_the_documented_plugin_works_and_causes_a_second_reading(install, read):
    before = registry.parsers_version()
    assert read(LOGBOOK).formats == []
    install(documented_plugin())
    reading = read(LOGBOOK)
    assert (reading.formats, reading.said) == (["logbook"], [("Ada", "tide is high")])
    assert reading.messages[0].at == micros(0)
    assert reading.problems == ["line 3: expected time|speaker|text"]
    assert registry.parsers_version() != before


def test_a_plugin_names_the_fields_that_it_gives_and_may_add_its_own():
    class Entry(Message, frozen=True):
        page: int

    for kind in (Message, Details, Request):
        with pytest.raises(TypeError, match="positional"):
            kind("first")
    entry = Entry(7, id="a", conversation="c", position=0, role="user", speaker="Ada", text="tide")
    assert Preparer(Cleaner(), Labeller({})).ready([entry])[0].cleaned.text == "tide"


@pytest.mark.parametrize(
    "code",
    [
        "import not_installed",
        "SOURCE = 3",
        "from mnemolog.sources import Source\n"
        "SOURCE = Source(format='x', version=1, recognises=bool, read=lambda file: 1 / 0)",
    ],
)
def test_a_faulty_plugin_is_named(install, read, code):
    install(code)
    with pytest.raises(InvalidInputError, match="source plugin 'logbook' failed"):
        read(LOGBOOK)
