import random
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from eventlog import times
from eventlog.errors import InvalidInputError
from projections.dates.periods import find_periods, parse_period
from tests.support.seeds import SEEDS

ZONES = ["UTC", "Europe/Oslo", "America/Sao_Paulo", "Pacific/Kiritimati", "-11:30", "Asia/Tehran"]


def at(text):
    return times.from_datetime(datetime.fromisoformat(text))


NOW = at("2026-03-31T10:00Z")  # a Tuesday


def read(value, zone="UTC"):
    return parse_period(value, zone, NOW)


@pytest.mark.parametrize(
    ("shown", "spellings"),
    [
        ("0360", ["0360", "360"]),
        ("2026-03", ["2026-03", "Mar 2026", "march, 2026", "2026/3", "03/2026", "this month"]),
        ("2026-03-05", ["5 March 2026", "March 5th, 2026", "2026/03/05", "05-Mar-2026"]),
        ("2026-03-05", ["20260305", " Thursday, 5th of March 2026\n", date(2026, 3, 5)]),
        ("2026-12-25", ["25/12/2026", "25.12.2026", "12/25/2026"]),
        ("2026-03-03", ["03/03/2026", "4 weeks ago", "4w", "28d", "28 days", "4W ago"]),
        ("2026-03-30", ["Yesterday", "a day ago", "last Monday"]),
        ("2026-03-24", ["last Tuesday"]),
        ("2026-02-28", ["one month ago", "1mo"]),
        ("2025-03-31", ["1y", "12mo"]),
        ("2026-02", ["last month"]),
        ("2025", ["last year"]),
        ("2026-W13", ["last week", "2026-W13"]),
        ("2026-03-31T08:00:00Z", ["2 hours ago", "08:00", "today at 8am", "2h", "120min", "7200s"]),
        ("2026-03-05T15:00:00Z", ["5 March 2026 at 3pm", "2026-03-05 15:00 UTC", "20260305T1500Z"]),
        ("2026-03-05T00:30:00Z", ["2026/3/5 12:30 AM"]),
        ("2026-03-05T15:00:00+02:00", ["2026-03-05T15:00+0200", "Thu, 5 Mar 2026 15:00:00 +0200"]),
        ("2026-03-05T15:00:00+01:00", ["2026-03-05 15:00 Europe/Oslo"]),
        ("2026-03-05T15:00:00.123456Z", ["2026-03-05T15:00:00.123456789Z"]),
    ],
)
def test_spellings_are_shown_at_the_precision_given(shown, spellings):
    for spelling in spellings:
        period = read(spelling)
        assert times.display(period.start, period.precision, period.zone) == shown, spelling
        assert times.display(period.end, period.precision, period.zone, end=True) == shown


def test_each_option_takes_its_own_edge_of_a_period():
    april = read("2024-04", "Europe/Oslo")
    assert april.start == at("2024-03-31T22:00Z")
    assert april.end == april.until() == april.ended(NOW) == at("2024-04-30T22:00Z")
    assert april.last_instant(NOW) == at("2024-04-30T21:59:59.999999Z")
    assert april.describe() == "2024-04 (Europe/Oslo)"


def test_a_period_that_contains_now_means_now_only_for_as_of_and_ended():
    year = read("2026")
    assert year.last_instant(NOW) == year.ended(NOW) == NOW
    assert year.end == year.until() == at("2027-01-01T00:00Z")


def test_a_timestamp_is_exact_and_until_includes_it():
    exact = read("2024-04-01T00:00:00Z", "Asia/Tokyo")
    edges = {exact.start, exact.end, exact.last_instant(NOW), exact.ended(NOW)}
    assert edges == {at("2024-04-01T00:00Z")} == {exact.until() - 1}


def test_datetimes_keep_their_zone_or_take_the_stores():
    noon = datetime.fromisoformat("2026-01-01T12:00")
    assert read(noon, "Asia/Tokyo").start == at("2026-01-01T03:00Z")
    assert read(noon.replace(tzinfo=ZoneInfo("Europe/Oslo"))).zone == "Europe/Oslo"
    assert read(noon.replace(tzinfo=timezone(-timedelta(minutes=210)))).zone == "-03:30"


def test_clock_changes():
    assert read("2026-03-29 02:30", "Europe/Oslo").describe() == "2026-03-29T03:30:00+02:00"
    assert read("2025-10-26 02:30", "Europe/Oslo").start == at("2025-10-26T00:30Z")
    without_midnight = read("2018-11-04", "America/Sao_Paulo")
    assert without_midnight.end - without_midnight.start == 23 * 3600 * 10**6
    with pytest.raises(InvalidInputError, match="skipped that day"):
        read("2011-12-30", "Pacific/Apia")


def test_today_is_the_zones_today():
    assert read("today", "Pacific/Kiritimati").describe().startswith("2026-04-01")


def test_a_bare_m_may_be_minutes_or_months():
    with pytest.raises(InvalidInputError, match="ambiguous: write 3min or 3mo"):
        read("3m")


def test_an_ambiguous_date_is_refused_with_both_readings():
    with pytest.raises(InvalidInputError, match=r"03/04/2026.*ambiguous.*2026-04-03 or 2026-03-04"):
        read("03/04/2026")


@pytest.mark.parametrize(
    "value",
    [
        *["", "soon", "0000", "12026", "2026-13", "2026-02-30", "31/31/2026", "5/3/26", "March"],
        *["2026-03-05T25:00", "2026-03-05 13pm", "2026 10:00", "2026-03-05+02:00", "19##"],
        *[
            "7x",
            "d",
            "1.5d",
            "999999y",
            "999999 years ago",
            "999999 weeks ago",
            "0001-01-01T00:00+05:00",
        ],
    ],
)
def test_a_bad_value_is_named_with_a_fix(value):
    with pytest.raises(InvalidInputError, match="2026-03-05") as raised:
        read(value)
    assert repr(value) in str(raised.value)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("value", ["0001", "0001-01-01", "9999", "9999-12", "9999-12-31"])
def test_the_ends_of_the_calendar_work_in_every_zone(value, zone):
    period = read(value, zone)
    assert times.display(period.start, period.precision, zone) == value
    assert times.display(period.end, period.precision, zone, end=True) == value
    assert times.iso(period.end).endswith("Z")


def test_random_days_tile_the_time_line_and_round_trip():
    rng = random.Random(1)
    for _ in range(2000):
        zone = rng.choice(ZONES)
        day = date(rng.choice([rng.randint(2, 9998), rng.randint(1996, 2030)]), 1, 1)
        day += timedelta(days=rng.randrange(364))
        period = read(day.isoformat(), zone)
        assert period.end == read(day + timedelta(days=1), zone).start
        assert period == read(f"{day.day} {day:%B} {day.year:04d}", zone)
        assert times.display(period.end, "day", zone, end=True) == day.isoformat()


def test_random_instants_round_trip():
    rng = random.Random(2)
    for _ in range(2000):
        us = rng.randint(times.EARLIEST, times.LATEST)
        assert times.from_datetime(times.to_datetime(us)) == us == read(times.iso(us)).start
        assert read(times.display(us, "instant", rng.choice(ZONES))).start == us


def test_random_text_gives_a_period_or_a_one_line_error():
    rng = random.Random(3)
    pieces = "2026 0001 9999 999999 03 31 0 - / . : T Z + , may last ago days week pm W53 ٣ İ"
    pieces = [*pieces.split(), " ", " ", " ", "\n", "\0", "\ud800", "a/b", "in "]
    understood = 0
    for _ in range(3_000 * SEEDS):
        text, zone = "".join(rng.choices(pieces, k=rng.randint(1, 7))), rng.choice(ZONES)
        periods = find_periods(text, zone, NOW)
        try:
            periods.append(read(text, zone))
        except InvalidInputError as error:
            assert str(error).isprintable()
        assert all(times.EARLIEST <= p.start <= p.end <= times.LATEST for p in periods)
        understood += bool(periods)
    assert understood > 30 * SEEDS


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("What did we ship in May 2023?", ["2023-05"]),
        ("what happened on 7 July, 2023.", ["2023-07-07"]),
        ("the call on October 13, 2023 and 2024-01-02", ["2023-10-13", "2024-01-02"]),
        ("where was I last week", ["2026-03-23 to 2026-03-29"]),
        ("the book from two months ago", ["2026-01-16 to 2026-02-15"]),
        ("the race 3 weeks ago", ["2026-03-07 to 2026-03-13"]),
        ("over the past two weeks", ["2026-03-17 to 2026-03-31"]),
        ("on 8 May", ["2025-05-08"]),
        ("last Saturday", ["2026-03-28"]),
        ("last weekend", ["2026-03-28 to 2026-03-29"]),
        ("in June", ["2025-06"]),
        ("in March last year", ["2025-03"]),
        ("trips in 2022", ["2022"]),
        ("in early 2024, and at the end of 2024", ["2024-01 to 2024-04", "2024-12"]),
        ("Q3 2024 or the first quarter of last year", ["2024-07 to 2024-09", "2025-01 to 2025-03"]),
        ("mid-2023", ["2023-05 to 2023-08"]),
        ("the port in 05/2024", ["2024-05"]),
        ("at the end of 2000 requests, on 1/2000 of them", []),
        ("retries may 10-20 times, llama in q3", []),
        ("this may fail, and option 2 may work", []),
        ("port 2024, issue 2023, v1.2024-03, in 2048 bytes", []),
        ("ask April about the march", []),
        ("03/04/2026 or 30 February 2026", []),
        ("the last day of the trip", []),
        ("it fails after 2000 requests, or between 2000 and 2020 rows", []),
        ("move the port from 2020 to 2024", []),
        ("in March and June 2024", ["2024-03", "2024-06"]),
        ("in 2022, 2023 or 2025", ["2022", "2023", "2025"]),
        ("between November and February 2024", ["2023-11-01 to 2024-02-29"]),
        ("from March to June", ["2025-03-01 to 2025-06-30"]),
        ("from 2024-03-05 until 2024-03-09", ["2024-03-05 to 2024-03-09"]),
        ("between 2021 and 2023", ["2021 to 2023"]),
    ],
)
def test_dates_in_a_query(query, expected):
    found = find_periods(query, "UTC", NOW)
    assert [period.describe().removesuffix(" (UTC)") for period in found] == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("what is due on January 5", "2027-01-05"),
        ("where are my notes from January 12", "2026-01-12"),
        ("what's due on January 5", "2027-01-05"),
        ("errors starting January 15, due to the outage", "2026-01-15"),
        ("the outage is due to the deploy on January 15", "2026-01-15"),
        ("January 15 outage", "2026-01-15"),
        ("what is the reason that the deploy failed on January 15", "2026-01-15"),
        ("what's been decided on Jan 20", "2026-01-20"),
        ("what is scheduled on Jan 20", "2027-01-20"),
        ("Will's proposal in March", "2026-03"),
        ("what have we planned for this February", "2027-02"),
        ("March 3-5", "2026-03-03 to 2026-03-05"),
        ("between March 3 and 5", "2026-03-03 to 2026-03-05"),
        ("what did we do on January 5", "2026-01-05"),
        ("who shipped it on 5 January", "2026-01-05"),
        ("the port since January 5", "2026-01-05"),
        ("the port on March 5", "2026-03-05"),
        ("the port in February", "2026-02"),
        ("what will it be in May", "2027-05"),
        ("what will it be in January", "2027-01"),
        ("when did we say it will ship in May", "2026-05"),
        ("will the lamp that I just got on January 5 fit", "2026-01-05"),
        ("what will come of the call on October 5", "2026-10-05"),
        ("what will come of last weekend", "2026-12-26 to 2026-12-27"),
        ("next January 5", "2027-01-05"),
        ("last January 2", "2026-01-02"),
        ("what was due on Monday, January 4", "2027-01-04"),
        ("on Sunday the 4th of January", "2026-01-04"),
        ("on Monday, June 7", "2026-06-07"),
        ("on Monday, January 4, 2021", "2021-01-04"),
        ("what did we do between Dec 28 and Jan 3", "2026-12-28 to 2027-01-03"),
        ("from December 2026 to March", "2026-12-01 to 2027-03-31"),
        ("from December to March", "2025-12-01 to 2026-03-31"),
        ("Dec 20-31", "2026-12-20 to 2026-12-31"),
        ("between December 20 and 31, 2024", "2024-12-20 to 2024-12-31"),
        ("scaled from December 20 to 30 workers", "2026-12-20"),
        ("what was it this December", "2026-12"),
        ("the launch is this December", "2027-12"),
        ("in December '25", "2025-12"),
        ("in May '99", "1999-05"),
        ("on Feb 29", "2024-02-29"),
        ("in 2026-W53", "2026-12-28 to 2027-01-03"),
        ("last quarter", "2026-10 to 2026-12"),
        ("a month ago", "2026-11-17 to 2026-12-17"),
        ("a year ago", "2025-10-03 to 2026-04-03"),
        ("this time last year", "2025-10-03 to 2026-04-03"),
        ("im Januar letzten Jahres", "2026-01"),
        ("en enero del año pasado", "2026-01"),
        ("en janvier de l'année dernière", "2026-01"),
        ("в январе прошлого года", "2026-01"),
    ],
)
def test_the_year_of_a_date_as_a_new_one_begins(query, expected):
    [period] = find_periods(query, "UTC", at("2027-01-02T10:00Z"))
    assert period.describe() == f"{expected} (UTC)"


def test_a_range_to_the_calendars_end_gives_its_two_dates():
    assert len(find_periods("from May 1 to this December", "UTC", at("9999-07-15T00:00Z"))) == 2


@pytest.mark.parametrize("name", ["", "Mars/Base", "+25:00", "../zone", "Europe", "a\0b"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(InvalidInputError, match="unknown time zone"):
        times.zone_named(name)


def test_iso_is_utc_and_drops_a_zero_fraction():
    assert times.iso(0) == "1970-01-01T00:00:00Z"
    assert times.iso(-1) == "1969-12-31T23:59:59.999999Z"
    assert times.to_datetime(times.EARLIEST) == datetime.min.replace(tzinfo=UTC)


@pytest.mark.parametrize(("found", "used"), [("Asia/Tokyo",) * 2, (None, "UTC"), ("X/Y", "UTC")])
def test_the_machines_zone_falls_back_to_utc(monkeypatch, found, used):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: found)
    assert times.machine_zone() == used
