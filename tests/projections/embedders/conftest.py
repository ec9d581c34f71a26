import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from projections.embedders.hub import DEFAULT_REVISION


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(body) if body else None
        self.server.requests.append((self.path, self.headers, request))
        if not (reply := self.server.answer(self.path, request)):
            return  # which drops the connection
        status, answer, headers = reply
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = respond

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def be_hub_of(self, folder):
        """Serves the folder as any model that Hugging Face is asked for."""

        def answer(path, _):
            if path.startswith("/api/models/"):
                names = [file.relative_to(folder).as_posix() for file in folder.rglob("*.*")]
                listing = [{"rfilename": name} for name in names]
                return 200, {"id": "any", "sha": DEFAULT_REVISION, "siblings": listing}, {}
            content = (folder / path.partition(f"/{DEFAULT_REVISION}/")[2]).read_bytes()
            tag = hashlib.sha256(content).hexdigest()
            return 200, content, {"ETag": f'"{tag}"', "X-Repo-Commit": DEFAULT_REVISION}

        self.answer = answer


@pytest.fixture
def server():
    """A server on loopback. Set `answer(path, request)` to give status, body and headers."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
