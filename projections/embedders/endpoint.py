"""Clients for an OpenAI-compatible server that the user names."""

from __future__ import annotations

import copy
import json
import time
from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from eventlog.errors import ModelUnavailableError
from eventlog.keys import derive_key
from projections.embedders.embedder import Vectors, encodable, first_line, unit_rows
from projections.embedders.recipe import family_recipe, served_query_prefix
from projections.embedders.refusals import (
    PROBE,
    CutShortError,
    OutageError,
    StallError,
    gathered,
    rows_despite_stalls,
    rows_or_causes,
)

if TYPE_CHECKING:
    import httpx2

CHAT = "chat/completions"
BATCH_SIZE = 32
CONNECT_SECONDS = 5.0
# A search can fall back to keywords, so it waits less than indexing and chat do.
QUERY_SECONDS = 30.0
ANSWER_SECONDS = 300.0
# httpx2 retries only a failed connection, never a busy answer.
RETRY_PAUSES = (0.5, 2.0, 8.0)
MAX_PAUSE_SECONDS = 30.0
_BUSY_STATUSES = (429, 502, 503, 504)
# Not 502, which a gateway says if a text crashes what is behind it. Its halves may not.
_STALL_STATUSES = (408, 429, 503, 504)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Route:
    """One route of a server. `endpoint` is its base URL, such as http://localhost:11434/v1."""

    def __init__(self, endpoint: str, route: str, api_key: str | None) -> None:
        try:
            parts = urlsplit(endpoint.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ModelUnavailableError("the endpoint must be an http:// or https:// URL")
        self._api_key = (api_key or "").strip()
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise ModelUnavailableError("the API key holds characters that HTTP cannot carry")
        base = parts.path.rstrip("/").removesuffix(f"/{route}") or "/v1"
        self._url = parts._replace(path=f"{base}/{route}").geturl()
        # Without the URL's password and query, either of which may be a secret.
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{base}/{route}"

    def post(self, request: dict[str, Any], *, patient: bool = True) -> Any:
        """The decoded answer. A patient call waits longer, and retries while the server is busy."""
        seconds = ANSWER_SECONDS if patient else QUERY_SECONDS
        response = self._send(request, seconds)
        for pause in RETRY_PAUSES if patient else ():
            if response.status_code not in _BUSY_STATUSES:
                break
            asked = response.headers.get("retry-after", "")
            time.sleep(min(float(asked), MAX_PAUSE_SECONDS) if asked.isdecimal() else pause)
            response = self._send(request, seconds)
        if not response.is_success:
            advice = " (check MNEMOLOG_API_KEY)" * (response.status_code == 401)
            failure = self.failure(f"answered {response.status_code}{advice}", response.text)
            raise StallError(failure) if response.status_code in _STALL_STATUSES else failure
        try:
            return response.json()
        except ValueError as error:
            raise self.failure("did not answer with JSON", response.text) from error

    def chat(self, model: str, messages: list[dict[str, str]]) -> str:
        match answer := self.post({"model": model, "messages": messages}):
            case {"choices": [{"message": {"content": str(reply)}}, *_]}:
                return reply
        raise self.failure("did not give a chat reply", str(answer))

    def failure(self, problem: str, detail: str) -> ModelUnavailableError:
        if self._api_key:
            detail = detail.replace(self._api_key, "[key]")
        detail = "".join(filter(str.isprintable, " ".join(detail.split())[:200]))
        return ModelUnavailableError(f"{self.address} {problem}: {detail or 'no reason given'}")

    def _send(self, request: dict[str, Any], seconds: float) -> httpx2.Response:
        import httpx2

        headers = {"Content-Type": "application/json"}
        if self._api_key:
            headers["Authorization"] = f"Bearer {self._api_key}"
        try:
            return _client(self._url).post(
                self._url,
                content=encodable(json.dumps(request, ensure_ascii=False)).encode(),
                headers=headers,
                timeout=httpx2.Timeout(seconds, connect=CONNECT_SECONDS),
            )
        except (httpx2.ReadTimeout, httpx2.WriteTimeout) as error:
            failure = self.failure(f"did not answer in {seconds:g} seconds", first_line(error))
            raise StallError(failure) from error
        except (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError) as error:
            raise self.failure("dropped the connection", first_line(error)) from error
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            raise OutageError(self.failure("cannot be reached", first_line(error))) from error


@cache
def _client(url: str) -> httpx2.Client:
    import httpx2

    # Text meant for this machine must not pass through a proxy.
    return httpx2.Client(trust_env=urlsplit(url).hostname not in _LOOPBACK)


class EndpointEmbedder:
    def __init__(self, endpoint: str, model: str, *, api_key: str | None) -> None:
        self._route = Route(endpoint, "embeddings", api_key)
        self._recipe = family_recipe(model)
        self._is_patient = True
        self.name = model
        # A server does not reveal its weights, so its address has to stand for them.
        prefixes = (self._recipe.query_prefix, self._recipe.document_prefix)
        self.identity = f"endpoint-{derive_key(self._route.address, model, *prefixes)}"

    def impatient(self) -> EndpointEmbedder:
        """The same model, waiting no longer for documents than for a query."""
        twin = copy.copy(self)
        twin._is_patient = False
        return twin

    def probe(self) -> Vectors:
        """The vector of one word."""
        return self._ask(self._recipe.document_prefix, [PROBE], patient=self._is_patient).ravel()

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        ask_once = partial(self._ask, self._recipe.document_prefix, patient=False)
        ask = partial(ask_once, patient=self._is_patient)
        rows: list[Vectors | str] = []
        try:
            while batch := texts[len(rows) : len(rows) + BATCH_SIZE]:
                for row in rows_despite_stalls(ask, ask_once, batch, self.name):
                    rows.append(row)  # one by one, so that a failure keeps those before it
        except ModelUnavailableError as error:
            raise CutShortError(str(error), rows) from error
        return gathered(rows)

    def embed_query(self, text: str) -> Vectors:
        prefix = self._recipe.query_prefix or served_query_prefix(self.name)
        ask_once = partial(self._ask, prefix, patient=False)
        return gathered(rows_or_causes(ask_once, [text], self.name)).ravel()

    def _ask(self, prefix: str, texts: Sequence[str], *, patient: bool) -> Vectors:
        # Servers refuse an empty string.
        request = {"model": self.name, "input": [prefix + text or " " for text in texts]}
        answer = self._route.post(request, patient=patient)
        try:
            rows = {
                item.get("index", position): item["embedding"]
                for position, item in enumerate(answer["data"])
            }
            return unit_rows([rows[position] for position in range(len(texts))], self.name)
        except (AttributeError, LookupError, TypeError) as error:
            is_ollamas_own = self._route.address.endswith("/api/embeddings")
            problem = "did not give a vector for each text" + " (try /v1 for /api)" * is_ollamas_own
            raise self._route.failure(problem, str(answer)) from error


def complete(
    endpoint: str, model: str, messages: list[dict[str, str]], *, api_key: str | None
) -> str:
    return Route(endpoint, CHAT, api_key).chat(model, messages)
