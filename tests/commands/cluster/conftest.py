import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from nodeclass_provider.commands import rollout
from tests.commands.cluster.live import clear
from tests.commands.cluster.objects import run, write_kubeconfig
from tests.support.apiserver import ApiServer


@pytest.fixture(scope="session")
def own_server(tool, karpenter_data, tmp_path_factory):
    """One for all of this folder. Not the suite's: it is seen without CRDs first, and it holds objects."""
    with ApiServer(tool("kubernetes"), tmp_path_factory.mktemp("cluster")) as server:
        without_crds = run(server.kubeconfig)
        server.install_crds(karpenter_data / "crds" / "v1.14.1")
        # No controller makes it, and no pod is admitted without it.
        server.request("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
        yield server, without_crds


@pytest.fixture
def server(own_server):
    server, _ = own_server
    clear(server)
    return server


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(rollout, "FIRST_PAUSE_SECONDS", 0.02)


@pytest.fixture
def serve(tmp_path):
    """Gives the kubeconfig of a server that asks `answer(method, last word of the path, query)`. None hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = urlsplit(self.path)
            if reply := server.answer(self.command, url.path.rpartition("/")[2], parse_qs(url.query)):
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write((reply[1] if isinstance(reply[1], str) else json.dumps(reply[1])).encode())

        do_GET = do_PATCH = respond

        def log_message(self, *_):
            """Keeps the requests out of the command's stderr."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    def start(answer):
        server.answer = answer
        return write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{server.server_port}")

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield start
        server.shutdown()
