"""What each view answers. test_page.py has what only a browser can tell."""

import csv
import io
import re
from collections import deque
from urllib.parse import quote, urlencode, urlsplit

import pytest

from cli.web.views import PATHS, VIEWS
from cli.web.views.sql import EXAMPLES
from mnemolog import Memory
from tests.support.coding import Coding
from tests.support.repositories import Repository
from tests.support.showcase import MARKUP, fill
from tests.support.webserver import texts, view, visitor


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    with Memory(folder / "store") as memory:
        filled = fill(memory, folder)
        filled.memory, filled.client = memory, visitor(memory)
        yield filled


def follow(client, node, selector):
    return view(client, node.select_one(selector)["href"])


def test_every_kind_of_link_leads_to_something_and_stored_text_stays_text(site):
    starts = [*site.views, "search?query=auth+provider&as_of=2025-02", "changes?as_of=2025-04"]
    assert {"/" + urlsplit(start).path.strip("./") for start in starts} == set(PATHS)
    waiting, kinds, with_markup = deque(starts), set(), set()
    while waiting:
        page, here = view(site.client, address := waiting.popleft()), urlsplit(address).path
        assert not page.select("img, main script, .error"), address
        assert "no use of" not in page.text, address
        if "as_of" not in address and here != "blame":
            assert not page.select("main > .empty, .with-rail .empty"), address
        with_markup |= {here} if MARKUP in page.main.text else set()
        for link in page.select("main a:not([rel], [href^=sql], .empty a, .chips a, .tabs a)"):
            kind = here, urlsplit(link["href"]).path, str(link.get("class"))[:7], link.parent.name
            if kind not in kinds:
                kinds.add(kind)
                waiting.append(link["href"])
    assert with_markup >= set(VIEWS) - {"home", "blame", "timeline", "activity", "usage"}


@pytest.mark.parametrize(
    "odd", ["as_of=0001-01-01", "as_of=9999-12-31", "as_of=soon", "known_at=2020", "wing=%00%ff"]
)
def test_an_odd_address_gets_a_page_that_explains(site, odd):
    for address in site.views[:-1]:
        response = site.client.get(address + "&?"["?" not in address] + odd)
        assert response.status_code in (200, 400, 404) and 'id="as-of"' in response.text, address


def test_dates_in_the_address_are_read_as_in_the_command(site):
    for when in (
        {"as_of": "2025-02"},
        {"as_of": "yesterday"},
        {"since": "2025-04", "until": "2025-04"},
    ):
        page = view(site.client, "search?query=auth+provider&" + urlencode(when))
        hits = site.memory.search("auth provider", **when).results
        assert hits and [li["id"] for li in page.select(".hits > li")] == [f"h{h.id}" for h in hits]
        assert all(page.select_one(f"[name={name}]")["value"] == when[name] for name in when)
        assert len(page.select(".chips li")) == len(when)
    assert "soon" in view(site.client, "facts?as_of=soon", 400).select_one(".error").text
    page = view(site.client, "map?since=2025")
    assert "no use of since" in page.text and not page.select(".chips")


def test_a_fact_opens_its_source_and_is_found_by_any_word(site):
    for words in ("monday", "SHIPS", "orion mon"):
        page = view(site.client, f"facts?words={words}")
        assert texts(page, ".triple") == ["orion ships_on Monday"]
    assert "Ship on Monday" in follow(site.client, page, ".meta > a").select_one(".chosen").text
    assert texts(view(site.client, "facts?entity=orion&words=kai"), ".triple b") == ["Kai"]
    page = view(site.client, "facts?words=kai")
    assert "Kai now owns billing" in follow(site.client, page, ".meta > a").text


def test_each_fact_says_whether_it_holds_and_in_which_wing(memory, tmp_path):
    rows = "".join(f"part{n},made_of,clay,{2000 + n % 25}\n" for n in range(300))
    (tmp_path / "facts.csv").write_text("subject,predicate,object,valid_from\n" + rows)
    memory.kg_load(tmp_path / "facts.csv")
    memory.kg_add("oven", "burns", "gas", wing="a", valid_from="2001")
    memory.kg_add("oven", "burns", "gas", wing="b", valid_from="3d", valid_to="2d")
    client = visitor(memory)
    page = view(client, "facts?words=clay")
    assert texts(page, ".facts-table .tag") == ["holds"] * 100
    assert texts(page, ".summary") == ["The first 100 of 300 facts"]
    page = view(client, "facts?words=oven")
    assert texts(page, ".facts-table :is(.tag, .place)") == ["holds", "a", "ended", "b"]


def test_a_repositorys_fact_opens_its_commit_and_its_file_as_it_was(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    for year in (2021, 2022):
        repository.commit(f"{year}-03-04", {"requirements.txt": f"clay=={year}\n"}, f"Use {year}")
    memory.mine(repository.path, git_history=True)
    client = visitor(memory)
    ended = view(client, "facts?words=version").select_one("li.ended")
    assert re.search(r"from 2021-03-04 \d\d:\d\d to", ended.text)
    opened = [texts(view(client, link["href"]), ".text")[0] for link in ended.select(".meta > a")]
    assert "Use 2021" in opened[0] and opened[1] == "clay==2021"
    commit = view(client, f"memory?id={repository.git('rev-parse', 'HEAD')}")
    assert texts(commit, ".call .text span") == ["-clay==2021", "+clay==2022"]
    first = repository.git("rev-parse", "HEAD~")[:12]
    assert texts(commit, ".call summary span") == [f"since commit {first}"]
    assert texts(follow(client, commit, ".call a"), "ins") == ["2022"]


def test_the_slider_and_the_wings_reach_a_fact_that_is_older_than_any_chunk(site):
    page = view(site.client, "./")
    assert texts(page, ".track span")[0] == "2019-04-01"
    assert page.select_one("#slider")["data-daily-from"] > "2024"
    assert "archive" in texts(page, "option")


def test_changes_show_the_difference(site):
    page = view(site.client, "changes")
    assert texts(page, ".difference.changed del") == ["900", "Friday"]
    assert texts(page, ".difference.changed ins") == ["1200", "Monday"]
    replaced = follow(site.client, page, ".was:-soup-contains(Auth0)")
    assert "Auth0" in replaced.select_one("s").text
    assert "Auth0" in replaced.select_one("#brief-decided del").text


def test_a_room_lists_its_chunks_and_a_bar_those_of_its_period(site):
    for link in view(site.client, "map").select(".bars a"):
        listed = view(site.client, link["href"]).select_one(".rail [aria-current] small")
        assert listed.text == link.select("small")[-1].text
    bars = view(site.client, "activity").select(".chart a")
    assert len(bars) > 3
    for bar in bars:
        count = bar["aria-label"].rpartition(": ")[2]
        assert count in view(site.client, bar["href"]).select_one(".summary").text


def test_the_map_has_every_wing_and_tunnel_and_the_largest_rooms(memory):
    for room in range(8):
        memory.add(f"one in {room}", wing="many", room=f"room{room}")
        memory.tunnel_add("many", "room0", "small", f"end{room}", label=f"way{room}")
    memory.add("another", wing="many", room="room7")
    memory.add("alone", wing="small")
    page = view(visitor(memory), "map")
    assert texts(page, ".wings h2 a") == ["many", "small"]
    assert texts(page, ".bars a > span")[0] == "room7"
    assert len(page.select(".tunnels li")) == 8


def test_a_bar_of_usage_opens_the_conversations_that_it_counts(memory, tmp_path):
    for day in (-700, -2, 0, 29, 31):  # around the ends of two months
        talk = Coding(f"day{day}", minute=day * 1440).ask("Go on.").reply("Yes.", input=99)
        memory.mine(talk.write(tmp_path))
    client = visitor(memory)
    bars = view(client, "usage").select(".chart a")
    opened = [len(view(client, bar["href"]).select(".rows li")) for bar in bars]
    assert sum(opened) == 5
    assert [bar["title"].rpartition(": ")[2] for bar in bars] == [f"{n}00 tokens" for n in opened]


@pytest.mark.parametrize(
    ("wings", "period"), [([], {}), (["orion", "atlas"], {}), ([], {"until": "2025-04"})]
)
def test_a_list_of_conversations_that_is_cut_off_tells_its_total(site, wings, period):
    client, address = visitor(site.memory, wings=wings), "browse?" + urlencode(period)
    total = len(view(client, address).select(".rows li"))
    page = view(client, address + "&limit=1")
    assert texts(page, ".summary") == [f"The latest 1 of {total} conversations"]


def test_a_conversation_reads_well(site):
    page = view(site.client, "memory?id=firing")
    assert texts(page, ".prose strong") == ["cone 6"] and "def" in texts(page, "pre .keyword")
    assert all(link["href"].startswith("https://") for link in page.select(".text a"))
    assert texts(page, ".work:not([open]) > summary") == ["3 tool calls Edit, Bash 1 failed"]
    assert "oven.py" in page.select_one(".brief").text
    failure = follow(site.client, page, "#brief-failed a")
    assert failure.select(".work[open] .call[open] .chosen")


def test_sql_tells_its_cut_off_and_downloads_all_rows_as_they_are(site):
    query = quote("SELECT 9007199254740993 AS n, '=1+1' AS t, 1.50 AS d FROM range(1172);")
    page = view(site.client, f"sql?sql={query}")
    assert texts(page, ".summary") == ["The first 200 of 1,172 rows"]
    assert texts(page, "tbody tr:first-child td")[:2] == ["9007199254740993", "=1+1"]
    assert "valid_from" in texts(page, ".views code")
    as_csv, as_json = (site.client.get(a["href"]) for a in page.select("[data-download]"))
    _, *rows = csv.reader(io.StringIO(as_csv.text))
    assert (len(rows), rows[0][:2]) == (1172, ["9007199254740993", "'=1+1"])
    assert [row[:2] for row in as_json.json()["rows"]] == [[9007199254740993, "=1+1"]] * 1172
    page = view(site.client, "sql?sql=SELECT+nothing", 400)
    assert "nothing" in page.select_one(".error").text and texts(page, "#sql") == ["SELECT nothing"]


def test_the_examples_and_the_queries_behind_usage_give_rows(site):
    links = view(site.client, "usage?since=2026-01").select("main a[href^='sql?']")
    behind = [links[0], links[2], links[3], links[-1]]  # a total, the failures, a model, a tool
    addresses = [link["href"] for link in behind] + [
        f"sql?sql={quote(q)}" for q in EXAMPLES.values()
    ]
    for address in addresses:
        assert view(site.client, address).select("tbody tr"), address


def test_a_token_sees_its_wings_together_and_no_other(site):
    client = visitor(site.memory, wings=["atlas", "kiln"])
    page = view(client, "./")
    assert set(texts(page, ".rows .place")) == {"atlas", "kiln"}
    assert texts(page, "option") == ["All wings", "atlas", "kiln"]
    others = f"memory?id={site.note}", "browse?within=vega", "sql.csv?wing=orion&sql=FROM+chunks"
    for address in (*site.views, *others):
        response = client.get(address)
        assert response.status_code < 500
        assert not any(word in response.text for word in ("Auth0", "Ship on", "Delft")), address


def test_an_empty_store_says_so_in_every_view(memory):
    client = visitor(memory)
    assert "Nothing is stored yet" in view(client, "./").text
    for name in ("search?query=x", "browse", "facts", "changes", "map", "activity", "usage"):
        assert view(client, name).select(".empty"), name


def test_a_page_is_renewed_only_by_writes_that_it_shows(memory):
    memory.add("first", wing="mine")
    client = visitor(memory, wings=["mine"])
    shown = {"Mnemolog-Shown": view(client, "browse").html["data-version"]}
    memory.add("elsewhere", wing="theirs")
    assert client.get("browse", headers=shown).status_code == 204
    memory.add("second", wing="mine")
    assert "second" in client.get("browse", headers=shown).text


@pytest.mark.parametrize(("address", "slow_part"), [("usage", ".chart"), ("changes", ".was")])
def test_a_slow_view_answers_in_part_and_is_then_completed(site, monkeypatch, address, slow_part):
    monkeypatch.setattr("cli.web.views.counts.CHUNKS_WHILE_AWAITED", 1)
    monkeypatch.setattr("cli.web.views.changes.STATEMENTS_WHILE_AWAITED", 1)
    client = visitor(site.memory)
    page = view(client, address)
    assert page.select("[data-partial] .working") and not page.select(slow_part)
    client.get(address, headers={"Mnemolog-Shown": page.html["data-version"]})
    page = view(client, address)
    assert page.select(slow_part) and not page.select("[data-partial], .working")
