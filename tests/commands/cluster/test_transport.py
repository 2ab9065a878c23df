"""Old certificates, proxies and credential commands, against servers on loopback."""

import json
import select
import socket
import socketserver
import ssl
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nodeclass_provider.adapters.kubernetes.api import KubernetesCluster
from nodeclass_provider.findings import NodeClassError
from tests.commands.cluster.objects import error_of, run, write_kubeconfig

LOOPBACK = x509.IPAddress(ip_address("127.0.0.1"))


def certificate(path, issuer=None, name=None):
    """Write a certificate with its key and no key identifiers, as early EKS clusters have. A CA has no issuer."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.name)])
    builder = x509.CertificateBuilder(
        issuer.subject if issuer else subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    builder = builder.add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
    if name:
        builder = builder.add_extension(x509.SubjectAlternativeName([name]), critical=False)
    pem = serialization.Encoding.PEM
    signed = builder.sign(issuer.key if issuer else key, hashes.SHA256()).public_bytes(pem)
    path.write_bytes(signed + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return SimpleNamespace(path=str(path), subject=subject, key=key)


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class EmptyCluster(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps({"metadata": {}, "items": []}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Keeps the requests out of the command's stderr."""


def old_cluster(tmp_path, authority, name=LOOPBACK, clients=ssl.CERT_NONE):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate(tmp_path / "server", authority, name).path)
    tls.load_verify_locations(authority.path)
    tls.verify_mode = clients
    server = ThreadingHTTPServer(("127.0.0.1", 0), EmptyCluster)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    return serving(server)


def kubeconfig(tmp_path, server, authority, user=None, **more):
    cluster = {"server": server, "certificate-authority": authority.path}
    cluster |= {key.replace("_", "-"): value for key, value in more.items()}
    return write_kubeconfig(tmp_path / "config", user=user, clusters=[{"name": "test", "cluster": cluster}])


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """A cluster's CA, with urllib3 as strict as it is from Python 3.13 on."""
    monkeypatch.setattr(urllib3.util.ssl_, "sys", SimpleNamespace(**vars(sys) | {"version_info": (3, 13, 0)}))
    return certificate(tmp_path / "ca")


def test_certificates_without_key_identifiers_are_accepted_as_kubectl_does(tmp_path, authority):
    with old_cluster(tmp_path, authority) as port:
        with (
            urllib3.PoolManager(ca_certs=authority.path, retries=False) as strict,
            pytest.raises(urllib3.exceptions.SSLError, match="Missing Authority Key Identifier"),
        ):
            strict.request("GET", f"https://127.0.0.1:{port}")
        assert run(kubeconfig(tmp_path, f"https://127.0.0.1:{port}", authority)).exit_code == 0


def test_the_chain_and_the_host_name_are_still_verified(tmp_path, authority):
    with old_cluster(tmp_path, authority) as port:
        other = certificate(tmp_path / "other-ca")
        assert "CERTIFICATE_VERIFY_FAILED" in error_of(kubeconfig(tmp_path, f"https://127.0.0.1:{port}", other))
    with old_cluster(tmp_path, authority, x509.DNSName("localhost")) as port:
        server = f"https://127.0.0.1:{port}"
        assert "IP address mismatch" in error_of(kubeconfig(tmp_path, server, authority))
        assert run(kubeconfig(tmp_path, server, authority, tls_server_name="localhost")).exit_code == 0


def test_a_client_certificate_is_presented_and_a_damaged_one_is_named(tmp_path, authority):
    own = certificate(tmp_path / "client", authority).path
    with old_cluster(tmp_path, authority, clients=ssl.CERT_REQUIRED) as port:
        path = kubeconfig(
            tmp_path, f"https://127.0.0.1:{port}", authority, {"client-certificate": own, "client-key": own}
        )
        assert run(path).exit_code == 0
        (tmp_path / "client").write_text("damaged")
        assert "cannot load the certificates of the context 'test'" in error_of(path)


@pytest.mark.parametrize("client_knows_socks", [True, False])
def test_a_socks_proxy_is_used_and_looks_the_servers_name_up(tmp_path, authority, monkeypatch, client_knows_socks):
    if not client_knows_socks:
        monkeypatch.delattr("kubernetes.client.rest.is_socks_proxy_url", raising=False)
    monkeypatch.setenv("NO_PROXY", "localhost")
    asked = []

    class Socks5(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            client.recv(16)
            client.sendall(b"\x05\x00")
            request = client.recv(300)
            asked.append(request[5:-2])
            with socket.create_connection(("127.0.0.1", port)) as server:
                client.sendall(b"\x05\x00\x00\x01" + bytes(6))
                while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                    (server if ready is client else client).sendall(data)

    with (
        old_cluster(tmp_path, authority, x509.DNSName("localhost")) as port,
        serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks5)) as proxy,
    ):
        path = kubeconfig(tmp_path, f"https://localhost:{port}", authority, proxy_url=f"socks5://127.0.0.1:{proxy}")
        assert run(path).exit_code == 0
    assert set(asked) == {b"localhost"}


@pytest.mark.parametrize(
    ("scheme", "words"), [("socks5", "Connection refused"), ("http", "Connection refused"), ("ftp", "must start with")]
)
def test_a_proxy_that_does_not_work_is_named_without_its_password(tmp_path, authority, scheme, words):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        path = kubeconfig(tmp_path, f"https://{address}", authority, proxy_url=f"{scheme}://me:hunter2@{address}")
        message = error_of(path)
    assert (f"the proxy {scheme}" in message, words in message, "hunter2" in message) == (True, True, False)


def credential_command(script):
    command = {"command": sys.executable, "args": ["-Sc", script]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", **command}}


def test_a_credential_command_that_fails_in_a_terminal_gives_its_own_cause(tmp_path, monkeypatch, capfd):
    terminal = SimpleNamespace(stdout=SimpleNamespace(isatty=lambda: True), stderr=2, stdin=None, platform=sys.platform)
    monkeypatch.setattr("kubernetes.config.exec_provider.sys", terminal)
    user = credential_command("raise SystemExit('The SSO session has expired')")
    with pytest.raises(NodeClassError, match="failed: its own message is above"):
        KubernetesCluster(write_kubeconfig(tmp_path / "config", user=user))
    assert capfd.readouterr().err == "The SSO session has expired\n"


def test_a_token_that_cannot_be_renewed_gives_the_commands_cause(tmp_path, serve):
    status = {"token": "dummy", "expirationTimestamp": "2020-01-01T00:00:00Z"}
    answer = {"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": status}
    once = f"open({str(tmp_path / 'ran')!r}, 'x'); print({json.dumps(answer)!r})"
    config = json.loads((path := serve(lambda *_: (401, {}))).read_text())
    config["users"][0]["user"] = credential_command(once)
    path.write_text(json.dumps(config))
    assert "FileExistsError" in error_of(path)
