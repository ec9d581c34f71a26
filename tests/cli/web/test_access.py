import socket

import httpx2
import pytest

from cli.web.app import LONGEST_REQUEST
from cli.web.tokens import Tokens
from mnemolog import InvalidInputError, Memory
from tests.support.processes import Command
from tests.support.transcripts import write
from tests.support.webserver import bearer, mcp_client, web_server

ROUTES = [
    ("GET", "/"),
    ("GET", "/app.js"),
    ("GET", "/facts"),
    ("GET", "/sql.csv"),
    ("POST", "/do/forget"),
    ("GET", "/api/whoami"),
    ("POST", "/api/status"),
    ("POST", "/mcp"),
    ("GET", "/v1/amcp/sessions"),
    ("GET", "/nothing"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    store = tmp_path_factory.mktemp("served")
    with Memory(store) as memory:
        ids = {}
        for wing in ("alpha", "beta", "zebra"):
            ids[wing] = memory.add(f"clay of {wing}", wing=wing, room="clay").id
            memory.kg_add("clay", "kept in", f"{wing} shed", wing=wing)
        memory.tunnel_add("alpha", "clay", "zebra", "clay")
        with web_server(store, "--allow-host", "memory.example") as served:
            served.memory, served.ids, served.tokens = memory, ids, Tokens(store)
            yield served


@pytest.fixture
def http(site):
    with httpx2.Client(base_url=site.base, trust_env=False, timeout=120) as client:
        yield client


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_every_route_checks_token_host_and_origin(site, http, method, path):
    def status(**headers):
        return http.request(method, path, headers=bearer(site.token) | headers).status_code

    assert http.request(method, path).status_code == 401
    assert status(Authorization="Bearer wrong") == 401
    assert status(Host="elsewhere.example") == 421
    for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"):
        assert status(Origin=origin) == 403
    for fine in (
        {"Origin": site.base},
        {"Host": "memory.example", "Origin": "https://memory.example"},
    ):
        assert status(**fine) not in (401, 403, 421, 500)


def test_the_link_signs_in_for_the_page_only(site, http):
    assert "<form" in http.get("/?token=wrong").text
    page = http.get(site.link, follow_redirects=True)
    assert (page.status_code, str(page.url)) == (200, site.base + "/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert site.token not in str(dict(http.cookies))
    assert http.post("/api/status").json()["facts"] == 3
    assert http.post("/api/add", json={"text": "x"}).status_code == 400
    assert http.post("/api/status", content=b"[").status_code == 400
    assert http.post("/api/status", content=b"{}".ljust(LONGEST_REQUEST + 1)).status_code == 413
    assert http.post("/mcp").status_code == 401
    assert http.get("/v1/amcp/sessions").status_code == 401


def test_a_cookie_alone_cannot_write(site, http):
    key = http.get(site.link).cookies["mnemolog_key"]

    def pin(**headers):
        return http.post("/do/pin", json={"id": site.ids["alpha"]}, headers=headers).status_code

    assert key not in http.get(f"/memory?id={site.ids['alpha']}").text
    assert (pin(), pin(**{"Mnemolog-Key": "wrong"})) == (403, 403)
    assert pin(**{"Mnemolog-Key": key, "Origin": "http://127.0.0.1:1"}) == 403
    assert pin(**{"Mnemolog-Key": key}) == 200
    session = dict(http.cookies)
    http.post("/sign-out")
    http.cookies = session
    assert pin(**{"Mnemolog-Key": key}) == 401


def test_a_token_for_a_wing_that_holds_nothing_gets_a_warning(site):
    mnemolog = Command(site.memory.path)
    warned = mnemolog("token", "add", "typo", "--wing", "Alpha", "--wing", "beta").stderr
    assert warned == "note: nothing is in the wing 'Alpha' yet; did you mean 'alpha'?\n"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_tokens_name_becomes_the_actor(site, mode):
    token, _ = site.tokens.add(f"ada-{mode}", write=True, wings=[])
    with mcp_client(site.mcp, token, mode=mode) as tool:
        added = tool("add", text=f"written over HTTP, {mode}")
    assert site.memory.history(added["id"]).changes[0].actor == f"ada-{mode}"


def test_tokens_are_hashed_read_only_by_default_and_can_be_revoked(site, http):
    mnemolog = Command(site.memory.path)
    token = mnemolog.json("token", "add", "guest")["token"]
    assert token not in (site.memory.path / "tokens.json").read_text()
    assert "taken" in mnemolog("token", "add", "guest", status=1).stderr
    assert "guest" in mnemolog("token", "list").stdout
    with mcp_client(site.mcp, token) as tool:
        assert "add" not in [each.name for each in tool.tools()]
        assert "read-only" in tool.error("add", text="no")

    assert http.post("/", data={"token": token}).status_code == 303
    assert http.get("/api/whoami").json()["name"] == "guest"
    mnemolog("token", "revoke", "guest")
    assert http.get("/api/whoami").status_code == 401
    assert http.get("/api/whoami", headers=bearer(token)).status_code == 401


def test_wing_limits_hold_over_mcp_and_for_the_page(site, http):
    token, _ = site.tokens.add("pair", write=True, wings=["alpha", "beta"])
    with mcp_client(site.mcp, token) as tool:
        found = tool("search", query="clay")
        assert {item["wing"] for item in found["results"] + found["facts"]} == {"alpha", "beta"}
        assert tool("show", id=site.ids["beta"])["text"] == "clay of beta"
        assert "no memory has" in tool.error("show", id=site.ids["zebra"])
        assert "only these wings" in tool.error("add", text="x", wing="zebra")
        assert "name a wing" in tool.error("add", text="x")

    everything = "SELECT e::TEXT FROM events e UNION ALL SELECT t::TEXT FROM tunnels t"
    calls = dict.fromkeys(("facts", "tunnels", "layout", "status", "timeline"), ())
    for name, arguments in (calls | {"sql": {"query": everything}}).items():
        own = http.post(f"/api/{name}", json=dict(arguments), headers=bearer(site.token))
        limited = http.post(
            f"/api/{name}", json=dict(arguments, wing="alpha"), headers=bearer(token)
        )
        assert (limited.status_code, "zebra" in limited.text, "zebra" in own.text) == (
            200,
            False,
            True,
        )


def test_listening_beyond_loopback_needs_a_token(mnemolog):
    assert "needs a token" in mnemolog("serve", "--host", "0.0.0.0", status=1).stderr


def test_a_port_in_use_is_named(mnemolog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in mnemolog("serve", "--port", port, status=1).stderr


def test_damaged_tokens_are_kept_only_if_they_are_whole(store):
    tokens = Tokens(store)
    tokens.add("ada", write=True, wings=["a{b}"])
    tokens.add("bob", write=False, wings=["shed"])
    start, _, end = (store / "tokens.json").read_text().rpartition('"wings"')
    write(store / "tokens.json", f'{start}"wigns"{end},')
    with pytest.raises(InvalidInputError, match="mnemolog token repair"):
        tokens.by_digest()
    kept, aside = tokens.repair()
    assert [(grant.name, grant.wings) for grant in kept] == [("ada", ("a{b}",))]
    assert "bob" in aside.read_text()
