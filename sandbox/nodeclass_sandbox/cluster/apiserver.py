"""A real Kubernetes API server on loopback, with no kubelet and no controllers behind it."""

from __future__ import annotations

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import urllib3
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
PATIENCE_SECONDS = 120


class Rejected(Exception):
    """The server refused a request. The text is its message."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class ApiServer:
    """`kubeconfig` has two contexts: `admin`, the current one, and `limited`, whose user starts with no rights."""

    def __init__(self, bin_dir: Path, work_dir: Path) -> None:
        self.kubeconfig = work_dir / "kubeconfig"
        self._bin_dir, self._work_dir = bin_dir, work_dir
        self._tokens = {user: secrets.token_hex(16) for user in ("admin", "limited")}
        self._certificate = work_dir / "certs" / "apiserver.crt"
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # Nothing here is worth a graceful stop, which can take the API server a minute.
        for process in reversed(self._processes.values()):
            process.kill()
            process.wait()

    def request(self, method: str, path: str, body: object = None, patch: str = "merge-patch+json") -> dict[str, Any]:
        """One call as the administrator, from any thread. `patch` is the kind of patch that a PATCH sends."""
        content_type = f"application/{patch}" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._tokens['admin']}", "Content-Type": content_type}
        data = None if body is None else json.dumps(body)
        reply = self._http.request(method, self.url + path, body=data, headers=headers)
        is_json = reply.headers.get("Content-Type", "").startswith("application/json")
        answer = json.loads(reply.data) if is_json else {"message": reply.data.decode()}
        if reply.status >= 400:
            raise Rejected(answer["message"], reply.status)
        return dict(answer)

    def wait_for(self, what: str, is_done: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not is_done():
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} ended:\n{(self._work_dir / f'{name}.log').read_text()[-2000:]}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up waiting for {what}; the logs are in {self._work_dir}")
            time.sleep(0.05)

    def spawn(self, program: Path, *arguments: str, env: Mapping[str, str] | None = None) -> None:
        """Start a program that ends with the server, and logs beside it."""
        with (self._work_dir / f"{program.name}.log").open("wb") as log:
            # Nothing is inherited: no proxy, and no ETCD_* variable to contradict a flag.
            self._processes[program.name] = subprocess.Popen(
                [program, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env or {}
            )

    def _start(self) -> None:
        self._work_dir.mkdir(parents=True, exist_ok=True)
        client_port, peer_port, port = free_ports(3)
        etcd, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
        self.url = f"https://127.0.0.1:{port}"
        self._http = urllib3.PoolManager(maxsize=64, ca_certs=str(self._certificate), retries=False, timeout=60)
        key, tokens = self._write_credentials()
        self.spawn(
            self._bin_dir / "etcd",
            f"--data-dir={self._work_dir / 'etcd'}",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        self.spawn(
            self._bin_dir / "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            f"--cert-dir={self._certificate.parent}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={self.url}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--enable-priority-and-fairness=false",
        )
        self.wait_for("the API server", self._is_ready)
        self._write_kubeconfig()

    def _write_credentials(self) -> tuple[Path, Path]:
        key, tokens = self._work_dir / "service-account.key", self._work_dir / "tokens.csv"
        key.write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
        tokens.write_text(f"{self._tokens['admin']},admin,1,system:masters\n{self._tokens['limited']},limited,2\n")
        return key, tokens

    def _write_kubeconfig(self) -> None:
        cluster = {"server": self.url, "certificate-authority": str(self._certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}} for user, token in self._tokens.items()],
            "contexts": [{"name": user, "context": {"cluster": "local", "user": user}} for user in self._tokens],
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def _is_ready(self) -> bool:
        with suppress(Rejected, urllib3.exceptions.HTTPError):
            self.request("GET", "/readyz")
            return True
        return False


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
