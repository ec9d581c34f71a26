import json
import re

import msgspec
import pytest

from mnemolog import InvalidInputError
from tests.support.coding import Coding
from tests.support.processes import ROOT
from tests.support.queries import rows
from tests.support.transcripts import iso, write

WEEK = 7 * 24 * 60  # in minutes. The first session is on Friday 2026-01-02


@pytest.fixture
def worked(memory, tmp_path):
    first = Coding("first").ask("Mend the flue.").edit("flue.py").edit("door.py", failed=True)
    first.call("Read", {"file_path": "fan.py"}).run("make", exit_code=2).run("make", exit_code=2)
    first.reply("Mended.", input=100, output=20, read=3000, written=400)
    second = Coding("second", minute=WEEK, model="opal-2-mini").ask("Again.").edit("flue.py")
    third = Coding("third", cwd="/home/ada/shop", minute=WEEK).ask("A till.").edit("till.py")
    memory.mine(*(session.write(tmp_path) for session in (first, second, third)))
    return memory


def cells(records):
    return [list(record.values()) for record in msgspec.to_builtins(records)]


def set_prices(memory, text):
    write(memory.path / "config.toml", f'timezone = "UTC"\n{text}')


def test_tokens_tools_and_files_are_counted(worked):
    stats = worked.stats()
    assert cells([stats.total]) == [["total", 8, 170, 27, 3000, 400, 3597, None, 8]]
    assert [(wing.name, wing.tokens) for wing in stats.wings] == [("kiln", 3586), ("shop", 11)]
    assert [(m.name, m.requests) for m in stats.models] == [("opal-1", 7), ("opal-2-mini", 1)]
    assert [(w.name, w.requests) for w in stats.weeks] == [("2026-01-05", 2), ("2025-12-29", 6)]
    assert cells(stats.tools) == [["Edit", 4, 1], ["Bash", 2, 2], ["Read", 1, 0]]
    assert [tool.tool for tool in stats.failing_tools] == ["Bash", "Edit"]
    assert cells(stats.files) == [
        ["/home/ada/kiln/flue.py", "kiln", 2, 2],
        ["/home/ada/shop/till.py", "shop", 1, 1],
    ]
    assert stats.notices == []
    cut = worked.stats(limit=1)
    assert (cut.total, cut.tools, cut.left_out["tools"]) == (stats.total, stats.tools[:1], 2)
    assert worked.stats(since="2026-01-05").total.requests == 2
    assert worked.stats(until="2026-01-04").tool_calls == 5
    assert "did you mean 'kiln'" in worked.stats(wing="klin").notices[0]


def documented_queries():
    section = (ROOT / "docs/sql.md").read_text("utf-8").partition("## The queries behind `stats`")
    return re.findall(r"```sql\n(.*?)```", section[2], re.DOTALL)


def test_the_documented_queries_give_the_same_tables(worked):
    queries = documented_queries()
    set_prices(worked, "[prices.opal-1]\ninput=3\noutput=15\ncache_read=0.3\ncache_write=3.75")
    stats = worked.stats()
    tokens = ([row[:6] for row in cells(t)] for t in (stats.wings, stats.models, stats.weeks))
    others = map(cells, (stats.tools, stats.failing_tools, stats.files))
    *tables, [[cost]] = (rows(worked, q.replace("claude-sonnet-4", "opal-1")) for q in queries)
    assert tables == [*tokens, *others]
    assert cost == pytest.approx(stats.total.cost)


def test_a_file_is_one_in_all_checkouts_of_its_project(memory, tmp_path):
    here = Coding("here").ask("Go.").edit("flue.py").edit(".claude/worktrees/wide/flue.py")
    there = Coding("there", cwd="/Users/ada/src/kiln").ask("Go on.").edit("flue.py")
    memory.mine(here.edit("/etc/flue.py").write(tmp_path), there.write(tmp_path))
    expected = [["/home/ada/kiln/flue.py", "kiln", 3, 2], ["/etc/flue.py", "kiln", 1, 1]]
    assert cells(memory.stats().files) == expected
    assert rows(memory, documented_queries()[-2]) == expected


def test_a_week_begins_at_midnight_in_the_store_s_zone(memory, tmp_path):
    memory.mine(Coding("late", minute=3 * 24 * 60).reply("Monday, 03:00 UTC.").write(tmp_path))
    assert memory.stats().weeks[0].name == "2026-01-05"
    write(memory.path / "config.toml", 'timezone = "America/Chicago"')
    assert memory.stats().weeks[0].name == "2025-12-29"


def test_cost_comes_only_from_the_user_s_prices(worked):
    def costs():
        return {model.name: model.cost for model in worked.stats().models}

    set_prices(worked, "[prices.opal-2]\ninput = 1e6\noutput = 1e6")
    assert costs() == {"opal-1": None, "opal-2-mini": None}
    set_prices(worked, '[prices]\n"*" = {input=1e6, output=0}\n"opal-2*" = {input=0, output=2e6}')
    assert costs() == {"opal-1": 60, "opal-2-mini": 2}  # less the request with cached tokens
    stats = worked.stats()
    assert (stats.total.cost, stats.total.unpriced_requests) == (62, 1)
    assert stats.notices[0].endswith("in the settings: opal-1 (cache_read and cache_write)")
    for wrong in ("input=-1, output=1", "input=inf, output=1", "input=1", "input=1, outpt=1"):
        set_prices(worked, f"[prices]\nopal-1 = {{{wrong}}}")
        with pytest.raises(InvalidInputError, match="prices"):
            worked.stats()


@pytest.mark.parametrize(("price", "cost"), [("", 10), (", cache_write_1h=3e6", 18)])
def test_cache_writes_for_an_hour_may_have_their_own_price(memory, tmp_path, price, cost):
    session = Coding("a").ask("Go.").reply("Done.", written=10)
    kept = {"ephemeral_5m_input_tokens": 6, "ephemeral_1h_input_tokens": 4}
    session.records[-1]["message"]["usage"]["cache_creation"] = kept
    memory.mine(session.write(tmp_path))
    set_prices(memory, f"[prices]\nopal-1 = {{input=0, output=0, cache_write=1e6{price}}}")
    assert memory.stats().total.cost == cost
    assert rows(memory, "SELECT cache_write_tokens, cache_write_1h_tokens FROM usage") == [[10, 4]]


def test_only_a_star_is_special_in_the_name_of_a_price(memory, tmp_path):
    for model in ("opal-1", "opal-2[1m]"):
        memory.mine(Coding(model[:6], model=model).ask("Go.").reply("Done.").write(tmp_path))
    set_prices(memory, '[prices]\n"*" = {input=1e6, output=0}\n"*[1m]" = {input=2e6, output=0}')
    costs = {model.name: model.cost for model in memory.stats().models}
    assert costs == {"opal-1": 10, "opal-2[1m]": 20}


def test_the_command_draws_bars_and_a_cost(worked, mnemolog):
    set_prices(worked, '[prices]\n"*" = {input=1e6, output=0}')
    lines = mnemolog("stats", "-n", "2").stdout.splitlines()
    assert lines[0] == "3,597 tokens in 8 requests, costing 70.00+; 7 tool calls, 3 failed"
    assert "kiln         7    160      26       3,000          400  60.00+  ██████████" in lines
    start = lines.index("most used  calls")
    assert lines[start + 1 : start + 4] == [
        "Edit           4  ██████████",
        "Bash           2  █████",
        "and 1 more",
    ]


def test_a_fork_counts_a_request_once(memory, tmp_path):
    first = Coding("first").ask("Mend the flue.").reply("How?", output=100)
    fork = Coding("fork", minute=5)
    # It repeats the request under another id of the record, and from before the reply had ended.
    fork.records = json.loads(json.dumps(first.records).replace('"first', '"fork'))
    fork.records[1]["message"]["usage"]["output_tokens"] = 3
    memory.mine(fork.reply("With clay.", output=7).write(tmp_path), first.write(tmp_path))
    query = "SELECT conversation, output_tokens FROM usage"
    assert rows(memory, query) == [["first", 100], ["fork", 7]]


def test_a_rewound_turn_s_tokens_count_and_follow_its_conversation(memory, tmp_path):
    talk = Coding("talk").ask("Mend the flue.").reply("How?").ask("Glue.").edit("glue.py")
    talk.reply("Glued.").ask("Clay.").records[-1]["parentUuid"] = "talk-1"
    path = talk.reply("Done.").write(tmp_path)
    memory.mine(path)
    query = "SELECT wing, count(*) FROM usage GROUP BY ALL"
    assert (rows(memory, query), memory.stats().tool_calls) == ([["kiln", 4]], 0)
    assert rows(memory, query, as_of=iso(3)) == [["kiln", 2]]
    assert rows(memory.restricted(wing="shop"), query) == []
    memory.move(conversation="talk", wing="shop")
    assert rows(memory, query) == [["shop", 4]]
    assert rows(memory.restricted(wing="kiln"), query) == []
    memory.forget_source(str(path))
    assert rows(memory, query) == []


def test_a_call_has_no_outcome_before_its_result(memory, tmp_path):
    memory.mine(Coding("talk").ask("Build.").run("make", "no rule", exit_code=2).write(tmp_path))
    query = "SELECT command, failed, exit_code, text FROM tool_calls t LEFT JOIN chunks c "
    query += "ON c.id = t.result"
    assert rows(memory, query) == [["make", True, 2, "Exit code 2\nno rule"]]
    assert rows(memory, query, as_of=iso(1)) == [["make", False, None, None]]


def test_a_conversation_s_row_sums_it_up(memory, tmp_path):
    talk = Coding("talk").ask("Mend\nthe flue.").edit("src/flue.py").edit("/etc/hosts")
    talk.cwd += "/src"
    memory.mine(talk.edit("flue.py").edit("door.py", failed=True).reply("Done.").write(tmp_path))
    assert rows(memory, "FROM conversations") == [
        [
            *("talk", "claude-code", "kiln", "Mend the flue.", "main"),
            *("2026-01-02T03:00:00Z", "2026-01-02T03:09:00Z", 2, 4, 1, 2),
            *(["src/flue.py", "/etc/hosts"], "/home/ada/kiln"),
        ]
    ]
