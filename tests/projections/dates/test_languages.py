import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlog import times
from projections.dates.languages import TABLE
from projections.dates.periods import find_dates, parse_period
from projections.dates.vocabulary import vocabulary

NOW = times.from_datetime(datetime(2026, 3, 31, 12, tzinfo=UTC))
QUERIES = {
    "2025-05": """Lieferung im Mai 2025|доставка в мае 2025 года|2025年5月の配送|２０２５年５月
        |la livraison de mai 2025|entrega en mayo de 2025|a maggio 2025|em maio de 2025|去年5月的
        |levering in mei 2025|dostawa w maju 2025|v květnu 2025|у травні 2025|2025년 5월에 배송
        |Mayıs 2025'te|2025 májusában|toukokuussa|τον Μάιο 2025|في مايو ٢٠٢٥|במאי 2025|im Mai?
        |tháng 5 năm 2025|五月份的交货|二〇二五年五月|i maj""",
    "2025-04": "im April|en avril|अप्रैल 2025 में",
    "2025-05-14": """am 14. Mai 2025|le 14 mai 2025|el 14 de mayo de 2025|14 мая 2025|2025年5月14日
        |2025. május 14.|5월 14일|am 14. Mai""",
    "2024": "im Jahr 2024|en 2024 nous|в 2024 году|w 2024 roku|2024年の|二零二四年",
    "2026-03-30": "gestern|qu'avons-nous fait hier ?|вчера|ayer|昨日の会議|어제",
    "2026-03-23 to 2026-03-29": "letzte Woche|la semaine dernière|на прошлой неделе|先週の|上周",
    "2026-03-31": "aujourd'hui|heute",
    "2026-02": "el mes pasado|先月",
    "2026-02-13 to 2026-03-15": "vor einem Monat",
    "2025": "l'année dernière|去年的",
    "2026-03-28": "vor drei Tagen|il y a 3 jours|hace tres días|3 дня назад|3日前に|3天前",
    "before 2025-05": "vor Mai 2025|antes de mayo de 2025|2025年5月以前",
    "since 2025-04": "seit April 2025|depuis avril 2025|с апреля 2025|2025년 4월부터",
    "": """was ist hier der Port|ask Mai about Mars|set 2024 as the port|v 2024 is out|we may go
        |am I late|a march|Port 2024 ist belegt|3个月的计划|13月|May I ask|月曜日|a mayo jar
        |a Mars rover|PO 2024|Boston MA""",
}


@pytest.mark.parametrize("expected", QUERIES)
def test_dates_in_a_query(expected):
    def read(query):
        found = (f"{d.relation} {d.period.describe()}" for d in find_dates(query, "UTC", NOW))
        return ", ".join(found).removeprefix("in ").removesuffix(" (UTC)")

    queries = QUERIES[expected].split("|")
    assert {query: read(query) for query in queries if read(query) != expected} == {}


@pytest.mark.parametrize(
    "value", ["14. Mai 2025", "14 de mayo de 2025", "2025年5月14日", "14 мая 2025 г."]
)
def test_a_whole_value(value):
    assert parse_period(value, "UTC", NOW).describe() == "2025-05-14 (UTC)"


PIECES = "2025 5 99 年 月 日 日前 去年 十 以前 mai im de vor tagen hier tháng ² ٣ . # à"


@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", " "]), max_size=8))
def test_any_mixture_is_read_without_an_error(pieces):
    assert all(d.period.start < d.period.end for d in find_dates("".join(pieces), "UTC", NOW))


def test_the_table_knows_what_its_source_does():
    stored, fresh = json.loads(TABLE.read_bytes()), vocabulary()
    # A later dateparser may add or drop words, but must not contradict these.
    for kind, words in stored.items():
        shared = words.keys() & fresh[kind].keys()
        assert len(shared) > 0.9 * len(words)
        assert all(words[word] == fresh[kind][word] for word in shared)
