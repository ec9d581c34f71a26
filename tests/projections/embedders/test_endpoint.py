import json
import socket
import threading

import numpy as np
import pytest

from eventlog import times
from eventlog.errors import ModelUnavailableError
from projections.embedders import endpoint
from projections.embedders.embedder import RefusedTextsError, load_embedder
from projections.embedders.endpoint import complete
from projections.embedders.rerankers import load_reranker
from projections.vectors.index import EMBED_BATCH
from projections.vectors.stored import RETRY_SECONDS
from tests.support.conversations import talk
from tests.support.embedders import WordEmbedder
from tests.support.transcripts import claude_session, write_jsonl

MESSAGES = [{"role": "user", "content": "hello"}]


def embeddings(path, request):
    data = [{"index": n, "embedding": [len(text), 1]} for n, text in enumerate(request["input"])]
    return 200, {"data": data[::-1]}, {}


def chat(reply):
    return 200, {"choices": [{"message": {"content": reply}}]}, {}


def embedder_at(url, model="small", api_key=None):
    return load_embedder(model, download=False, endpoint=url, api_key=api_key)


def test_texts_are_sent_in_batches_and_come_back_as_ordered_unit_rows(server):
    server.answer = embeddings
    embedder = embedder_at(server.url, api_key="sesame")
    assert server.requests == []
    vectors = embedder.embed_documents(["x" * length for length in range(1, 41)])
    assert (vectors[:, 0] / vectors[:, 1]).tolist() == pytest.approx(list(range(1, 41)))
    assert (vectors**2).sum(axis=1).tolist() == pytest.approx([1] * 40)
    sent = [(path, headers["Authorization"]) for path, headers, _ in server.requests]
    assert sent == [("/v1/embeddings", "Bearer sesame")] * 2


def test_a_known_family_gets_its_prefixes(server):
    server.answer = embeddings
    embedder = embedder_at(server.url, "nomic-embed-text:latest")
    assert embedder.embed_query("仓库\ud800").shape == (2,)
    embedder.embed_documents(["b"])
    inputs = [request["input"] for *_, request in server.requests]
    assert inputs == [["search_query: 仓库?"], ["search_document: b"]]


@pytest.mark.parametrize(
    ("model", "prefix"),
    [
        ("snowflake-arctic-embed:s", "Represent this"),
        ("bge-large", "Represent this"),
        ("snowflake-arctic-embed2:latest", "query: "),
        ("bge-large-zh", "kiln"),
    ],
)
def test_so_do_ollamas_names(server, model, prefix):
    server.answer = embeddings
    embedder_at(server.url, model).embed_query("kiln")
    assert sent(server)[0][0].startswith(prefix)


def test_identity_follows_server_and_model_but_not_spelling_or_key(server):
    spellings = ["", "/", "/v1", "/v1/embeddings"]
    identities = {embedder_at(server.url + end, api_key=end).identity for end in spellings}
    assert len(identities) == 1
    assert embedder_at(server.url, "large").identity not in identities
    assert embedder_at(server.url + "/other").identity not in identities


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, {"error": "sesame is\nwrong"}, "answered 401"),
        (200, b"<html>\n", "not answer with JSON"),
        (200, [], "a vector for each"),
        (403, {"error": "sesame has expired"}, "answered 403"),
        (200, {"data": []}, "a vector for each"),
        (200, {"data": [{"embedding": []}, {"embedding": [1, 2]}]}, "zero or not finite"),
        (200, {"data": [{"embedding": [0]}, {"embedding": [1]}]}, "zero or not finite"),
        (200, {"data": [{"embedding": [None]}, {"embedding": [1]}]}, "zero or not finite"),
    ],
)
def test_a_bad_answer_is_one_line_without_the_key(server, status, body, cause):
    server.answer = lambda *_: (status, body, {})
    with pytest.raises(ModelUnavailableError, match=cause) as raised:
        embedder_at(server.url, api_key="sesame").embed_documents(["a", "b"])
    assert not isinstance(raised.value, RefusedTextsError)
    assert "sesame" not in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("url", ["localhost", "ftp://", "http://", "http://[", "http://:x"])
def test_a_malformed_endpoint_is_refused(url):
    with pytest.raises(ModelUnavailableError, match="must be an http"):
        embedder_at(url)


def test_a_server_that_is_down_is_named():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(ModelUnavailableError, match=f"http://{address}.*cannot be reached"):
            complete(f"http://me:secret@{address}", "chat", MESSAGES, api_key=None)


def test_a_busy_server_is_asked_again(server):
    answers = [chat("hi"), (429, {}, {"Retry-After": "0"})]
    server.answer = lambda *_: answers.pop()
    assert complete(server.url, "chat", MESSAGES, api_key=None) == "hi"
    path, headers, request = server.requests[1]
    assert (path, request) == ("/v1/chat/completions", {"model": "chat", "messages": MESSAGES})
    assert "Authorization" not in headers


def test_a_chat_model_grades_every_passage(server):
    def grade(path, request):
        passages = json.loads(request["messages"][1]["content"])["passages"]
        grades = {number: len(text) for number, text in passages.items()}
        return chat(f"Thinking {{aloud}}.\n```json\n{json.dumps(grades)}\n```")

    server.answer = grade
    reranker = load_reranker("chat", download=False, endpoint=server.url)
    lengths = [number % 11 for number in range(25)]
    assert reranker.score("q", ['"' * n for n in lengths]) == [n / 10 for n in lengths]


@pytest.mark.parametrize("reply", [None, "the first", '{"1": 3}', '{"1": 3, "2": NaN}'])
def test_a_reply_without_grades_is_an_error(server, reply):
    server.answer = lambda *_: chat(reply)
    with pytest.raises(ModelUnavailableError, match="did not"):
        load_reranker("chat", download=False, endpoint=server.url).score("q", ["a", "b"])


def picky(path, request):
    """Like llama.cpp with a text over its batch size, and like a content filter."""
    if any(len(text) > 300 for text in request["input"]):
        return 500, {"error": {"message": "input is too large to process"}}, {}
    if any("forbidden" in text for text in request["input"]):
        return 400, {"error": {"message": "content filtered"}}, {}
    rows = WordEmbedder().embed_documents(request["input"]).tolist()
    return 200, {"data": [{"embedding": row} for row in rows]}, {}


def test_a_text_that_is_too_long_is_embedded_in_pieces_each_with_the_prefix(server):
    server.answer = picky
    embedder, long = embedder_at(server.url, "e5-small"), "kiln " * 150 + "zebra " * 40
    first, middle, last = embedder.embed_documents(["a", long, "b"])
    assert np.array([first, last]) == pytest.approx(
        WordEmbedder().embed_documents(["passage a", "passage b"])
    )
    assert min(middle @ WordEmbedder().embed_query(word) for word in ("kiln", "zebra")) > 0.2
    assert all(
        t.startswith("passage: ") for *_, request in server.requests for t in request["input"]
    )
    assert embedder.embed_query(long) @ middle > 0.99


def test_a_server_that_refuses_everything_is_not_asked_for_each_text(server):
    server.answer = lambda *_: (500, {"error": "no such model"}, {})
    with pytest.raises(ModelUnavailableError, match="no such model"):
        embedder_at(server.url).embed_documents(["kiln " * 200] * 100)
    assert len(server.requests) == 2


def giving(vector):
    def answer(texts):
        rows = [vector if text == "poison" else [len(text), 1] for text in texts]
        return 200, {"data": [{"embedding": row} for row in rows]}, {}

    return answer


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (giving([0, 0]), "zero or not finite"),
        (giving([None, None]), "zero or not finite"),
        (giving([]), "zero or not finite"),
        (giving(None), "one vector for each text"),
        (giving([1, 2, 3]), "unequal length"),
        (lambda _: (200, {"data": []}, {}), "a vector for each text"),
        (lambda _: (200, b"<html>Blocked", {}), "not answer with JSON"),
        (lambda _: (403, {}, {}), "answered 403"),
        (lambda _: (502, {}, {"Retry-After": "0"}), "answered 502"),
        (lambda _: None, "dropped the connection"),
    ],
)
def test_however_a_text_fails_the_others_get_their_vectors(server, answer, cause):
    server.answer = lambda path, request: (
        answer(request["input"]) if "poison" in request["input"] else embeddings(path, request)
    )
    with pytest.raises(RefusedTextsError, match=cause) as raised:
        embedder_at(server.url).embed_documents(["a", "poison", "abc"])
    assert raised.value.refused == [1]
    assert [x / y for x, y in raised.value.vectors] == pytest.approx([1, 3])


@pytest.mark.parametrize("failure", [None, (401, {}, {}), (500, {}, {})])
def test_no_text_is_blamed_for_a_server_that_fails_after_the_probe(server, failure):
    server.answer = lambda *asked: embeddings(*asked) if len(server.requests) == 2 else failure
    with pytest.raises(ModelUnavailableError) as raised:
        embedder_at(server.url).embed_documents(["a", "b", "c"])
    assert not isinstance(raised.value, RefusedTextsError)
    assert len(server.requests) == 4


@pytest.fixture(params=[429, 503, 504, "silence"])
def stall(request, monkeypatch):
    """An answer that a server may give for one text, or for all."""
    monkeypatch.setattr(endpoint, "RETRY_PAUSES", (0, 0, 0))
    if request.param != "silence":
        yield lambda: (request.param, {}, {})
        return
    monkeypatch.setattr(endpoint, "ANSWER_SECONDS", 0.5)
    monkeypatch.setattr(endpoint, "QUERY_SECONDS", 0.5)
    over = threading.Event()
    yield lambda: over.wait() and None
    over.set()


def sent(server):
    return [request["input"] for *_, request in server.requests]


def test_a_text_that_stalls_the_server_stops_no_other_and_is_not_halved(server, stall):
    poison = "poison " * 100
    server.answer = lambda path, request: (
        stall() if "poison" in str(request) else embeddings(path, request)
    )
    with pytest.raises(RefusedTextsError, match=r"answered|did not answer in") as raised:
        embedder_at(server.url).embed_documents(["a", poison, "abc"])
    assert raised.value.refused == [1]
    assert [x / y for x, y in raised.value.vectors] == pytest.approx([1, 3])
    assert [texts for texts in sent(server) if "poison" in texts[0]] == [[poison]]


@pytest.mark.parametrize("spared", [None, ["test"]])
def test_a_server_at_its_limit_is_not_asked_for_each_text(server, stall, spared):
    server.answer = lambda path, request: (
        embeddings(path, request) if request["input"] == spared else stall()
    )
    with pytest.raises(ModelUnavailableError, match=r"answered|did not answer in") as raised:
        embedder_at(server.url).embed_documents(["kiln " * 200] * 100)
    assert not isinstance(raised.value, RefusedTextsError)
    assert [len(texts) for texts in sent(server) if len(texts) != endpoint.BATCH_SIZE] == [1]


def test_no_text_is_blamed_for_a_limit_that_is_reached_after_the_probe(server, stall):
    def answer(path, request):
        singles = sum(len(texts) == 1 for texts in sent(server))
        return embeddings(path, request) if singles in (1, 2) else stall()

    server.answer = answer
    with pytest.raises(ModelUnavailableError) as raised:
        embedder_at(server.url).embed_documents(["a", "b", "c"])
    assert not isinstance(raised.value, RefusedTextsError)
    assert ["b"] in sent(server) and ["c"] not in sent(server)


@pytest.fixture
def stalling(server, memory, monkeypatch):
    """A store with an endpoint that answers 429 to the word "poison"."""
    server.answer = lambda path, request: (
        (429, {}, {"Retry-After": "0"}) if "poison" in str(request) else picky(path, request)
    )
    monkeypatch.delenv("MNEMOLOG_MODEL")
    memory.add("The first note.")
    memory.rebuild(model="small", endpoint=server.url)
    server.requests.clear()
    return memory


def test_hooks_try_a_failed_text_again_ever_more_rarely_and_apart(server, stalling, monkeypatch):
    def is_tried(seconds_later):
        at = times.now() + seconds_later * 1_000_000
        monkeypatch.setattr(times, "now", lambda: at)
        server.requests.clear()
        stalling.embed(download=False)
        return "poison" in str(sent(server))

    stalling.add("A poison note.")
    assert is_tried(0)
    stalling.add("A harmless note.")
    assert is_tried(0) and sent(server)[0] == ["A harmless note."]
    for pause in (*RETRY_SECONDS[1:], RETRY_SECONDS[-1]):
        assert not is_tried(pause - 1) and server.requests == []
        assert is_tried(1)
    assert "answered 429" in stalling.embed().notices[0]

    server.answer = picky
    assert is_tried(RETRY_SECONDS[-1])
    assert (stalling.status().pending, stalling.status().notices) == (0, [])


def test_a_pass_that_is_cut_short_remembers_what_failed(server, stalling):
    def interrupt(_, done, __):
        if done:
            raise KeyboardInterrupt

    for page in range(EMBED_BATCH):
        stalling.add(f"Page {page}.")
    stalling.add("A poison note.")
    with pytest.raises(KeyboardInterrupt):
        stalling.embed(progress=interrupt)
    server.requests.clear()
    assert stalling.embed().embedded == 1
    assert all(len(texts) == 1 for texts in sent(server) if "poison" in str(texts))


@pytest.mark.parametrize(
    ("quota", "most", "kept"),
    [(20, 32, 19), (40, 32, 39), (20, 1, 19)],  # one text of each quota goes to a probe
)
def test_what_a_quota_let_through_is_kept(server, stalling, tmp_path, quota, most, kept):
    def answer(path, request):
        nonlocal quota
        if (count := len(request["input"])) > most:
            return 400, {}, {}
        if count > quota:
            return 429, {}, {"Retry-After": "0"}
        quota -= count
        return picky(path, request)

    pages = claude_session([f"Page {page}." for page in range(EMBED_BATCH)])
    stalling.mine(write_jsonl(tmp_path / "pages.jsonl", pages), embed=False)
    server.answer = answer
    with pytest.raises(ModelUnavailableError, match="answered 429"):
        stalling.embed()
    assert stalling.status().pending == EMBED_BATCH - kept
    server.answer = picky
    assert stalling.embed().embedded == EMBED_BATCH - kept


def test_a_search_does_not_wait_for_a_busy_server_to_take_a_new_note(server, stalling):
    stalling.add("A fresh note on glaze.")
    server.answer = lambda *_: (429, {}, {"Retry-After": "0"})
    assert stalling.search("glaze").mode == "keyword"
    assert sent(server).count(["A fresh note on glaze."]) == 1


def test_an_unchanged_mine_sends_nothing(server, stalling, tmp_path):
    (file := tmp_path / "kiln.md").write_text("The kiln burns gas.")
    assert stalling.mine(file).embedded == 1
    server.requests.clear()
    assert stalling.mine(file).embedded == 0 and server.requests == []


def test_a_refused_text_stops_no_other_and_is_reported_until_it_is_taken(
    server, memory, monkeypatch
):
    server.answer = picky
    monkeypatch.delenv("MNEMOLOG_MODEL")
    talk(memory, "a", ["A forbidden word.", "kiln " * 150, *(f"Page {n}." for n in range(40))])
    result = memory.rebuild(model="small", endpoint=server.url)
    assert result.embedded == 41 and "content filtered" in result.notices[0]

    server.requests.clear()
    memory.add("A fresh note on glaze.")
    assert memory.search("glaze", mode="vector").results[0].text == "A fresh note on glaze."
    assert "forbidden" not in str([request for *_, request in server.requests])
    status = memory.status()
    assert (status.embedded, status.pending, status.provider) == (42, 1, "endpoint")
    assert "refuses some texts" in status.notices[0]
    assert memory.restricted(wing="elsewhere").status().notices == []

    server.answer = lambda path, request: picky(path, {"input": ["test"]})
    assert memory.embed().embedded == 1
    assert (memory.status().pending, memory.status().notices) == (0, [])
