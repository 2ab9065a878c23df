"""Makes our few Kubernetes calls, with paging, time-outs and errors in the user's terms."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode

from nodeclass_provider.adapters.kubernetes.kubeconfig import credential_errors, credential_failure, load_kubeconfig
from nodeclass_provider.adapters.kubernetes.transport import open_client, proxy_address
from nodeclass_provider.cluster.link import DENIED, NOT_SERVED, Resource
from nodeclass_provider.findings import Finding, NodeClassError

PAGE_SIZE = 500
CONNECT_TIMEOUT_SECONDS = 5.0
READ_TIMEOUT_SECONDS = 30.0
PARALLEL_REQUESTS = 16

_RUNNING_PODS = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
_BLOCKED_CLAIMS = "involvedObject.kind=NodeClaim,reason=DisruptionBlocked"


class ApiError(NodeClassError):
    """A request to the API server that failed."""

    def __init__(self, problem: Finding, status: int | None) -> None:
        super().__init__(problem)
        self.status = status
        """The HTTP status, or None if the server gave no answer."""

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed later, without anything being fixed."""
        return self.status is None or self.status in (409, 410, 429) or self.status >= 500


class KubernetesCluster:
    """A connection to one cluster. Its methods may be called from several threads."""

    def __init__(self, kubeconfig: Path | None = None, context: str | None = None) -> None:
        configuration, self.context = load_kubeconfig(kubeconfig, context)

        from urllib3 import PoolManager, Retry

        # Our patches are safe to repeat, so every method is retried.
        configuration.retries = Retry(
            connect=1,
            read=1,
            other=0,
            status=4,
            status_forcelist=(429, 502, 503, 504),
            allowed_methods=None,
            backoff_factor=0.2,
            raise_on_status=False,
        )
        configuration.connection_pool_maxsize = PARALLEL_REQUESTS
        # It would announce each retry on stderr, above our own account of the failure.
        logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)
        self._server: str = configuration.host
        self._client = open_client(configuration, self.context)
        self._pools = self._client.rest_client.pool_manager
        # NO_PROXY may exempt the server from the environment's proxy, and then these are plain pools.
        self._proxy = None if type(self._pools) is PoolManager else proxy_address(configuration.proxy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._client.close()

    def node_claims(self) -> Iterator[Resource]:
        return self._list_custom("karpenter.sh", "nodeclaims")

    def node_classes(self) -> Iterator[Resource]:
        return self._list_custom("karpenter.k8s.aws", "ec2nodeclasses")

    def node_pools(self) -> Iterator[Resource]:
        return self._list_custom("karpenter.sh", "nodepools")

    def disruption_budgets(self) -> Iterator[Resource]:
        return self._list_custom("policy", "poddisruptionbudgets")

    def running_pods(self) -> Iterator[Resource]:
        return self._list("pods", "/api/v1/pods", fieldSelector=_RUNNING_PODS)

    def blocked_events(self) -> Iterator[Resource]:
        # Kubernetes keeps the events of cluster-scoped objects in the namespace `default`.
        return self._list("events", "/api/v1/namespaces/default/events", fieldSelector=_BLOCKED_CLAIMS)

    def nodes(self) -> Iterator[Resource]:
        return self._list("nodes", "/api/v1/nodes")

    def patch_node(self, name: str, metadata: Mapping[str, object]) -> None:
        path = f"/api/v1/nodes/{quote(name, safe='')}"
        self._call("patch nodes", path, {"fieldManager": "nodeclass"}, patch={"metadata": metadata})

    def _list_custom(self, group: str, plural: str) -> Iterator[Resource]:
        return self._list(f"{plural}.{group}", f"/apis/{group}/v1/{plural}")

    def _list(self, resource: str, path: str, **selector: str) -> Iterator[Resource]:
        query = {"limit": str(PAGE_SIZE), **selector}
        while True:
            page = self._call(f"list {resource}", path, query)
            yield from page.get("items") or ()
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def _call(self, action: str, path: str, query: Mapping[str, str], patch: object = None) -> Resource:
        """Get or patch a path, with the client's connections and credentials.

        The client's API classes are left out: they take 0.4 s to import, and its models take longer to build than the
        server takes to send thousands of nodes.
        """
        from urllib3 import Timeout
        from urllib3.exceptions import HTTPError

        # The client runs the credential command again when its token is about to expire.
        with credential_errors() as not_renewed:
            logins = self._client.configuration.auth_settings().values()
        headers = {"Accept": "application/json", **{each["key"]: each["value"] for each in logins if each["value"]}}
        if patch:
            headers["Content-Type"] = "application/merge-patch+json"
        try:
            reply = self._pools.request(
                "PATCH" if patch else "GET",
                f"{self._server}{path}?{urlencode(query)}",
                json=patch,
                headers=headers,
                timeout=Timeout(connect=CONNECT_TIMEOUT_SECONDS, read=READ_TIMEOUT_SECONDS),
            )
        except (HTTPError, OSError) as error:
            raise self._no_answer(action, error) from None
        status, answer = reply.status, _json_object(reply.data)
        if status == 401 and not_renewed:
            raise ApiError(credential_failure(self.context, not_renewed[0]), status)
        if status != 200:
            raise self._refusal(action, status, str(answer.get("message", "no reason given")))
        if "metadata" not in answer:
            message = f"cannot {action}: {self._server} does not answer like a Kubernetes API server"
            hint = f"Check the server of the context {self.context!r}."
            raise ApiError(self._problem("cluster-error", action, message, hint), status)
        return answer

    def _refusal(self, action: str, status: int, reason: str) -> ApiError:
        where = f"the context {self.context!r}"
        if status == 401:
            code = "cluster-credentials"
            message = f"{self._server} does not accept the credentials of {where}"
            hint = "Log in again. On EKS, check that this IAM identity has an access entry."
        elif status == 403:
            code = DENIED
            message = f"{where} may not {action}: {reason}"
            hint = f"Ask for a ClusterRole that allows it to {action}; docs/reference/permissions.md has them."
        elif status == 404:
            code = NOT_SERVED
            message = f"cannot {action}: the cluster of {where} does not serve them in version v1"
            hint = "Choose a cluster that runs Karpenter 1.0 or later, with --context."
        else:
            code = "cluster-error"
            message = f"cannot {action}: {self._server} answered {status}: {reason}"
            hint = "Run the command again." if status in (409, 410, 429) or status >= 500 else ""
        return ApiError(self._problem(code, action, message, hint), status)

    def _no_answer(self, action: str, error: Exception) -> ApiError:
        from urllib3 import exceptions

        cause = error.reason if isinstance(error, exceptions.MaxRetryError) and error.reason else error
        hint = f"Check the context {self.context!r} and the network: a private EKS endpoint needs a VPN or a proxy."
        route = f" through the proxy {self._proxy}" if self._proxy else ""
        if self._proxy:
            hint = f"Check that the proxy is running and can reach the server of the context {self.context!r}."
        if isinstance(cause, exceptions.ProxyError):
            cause = cause.original_error
        if isinstance(cause, exceptions.ReadTimeoutError):
            reason = f"it did not answer within {READ_TIMEOUT_SECONDS:g} s"
        elif isinstance(cause, exceptions.NewConnectionError):
            # With a SOCKS proxy, only the text has the cause.
            told = str(cause).partition("new connection: ")[2]
            reason = getattr(cause.__cause__, "strerror", None) or told or "the connection failed"
        elif isinstance(cause, exceptions.ConnectTimeoutError):
            reason = f"no connection within {CONNECT_TIMEOUT_SECONDS:g} s"
        elif isinstance(cause, exceptions.SSLError):
            reason = f"TLS failed: {cause}"
            hint = "If the cluster was rebuilt, run `aws eks update-kubeconfig` again."
        else:
            reason = str(cause)
        message = f"cannot reach {self._server}{route} to {action}: {reason}"
        return ApiError(self._problem("cluster-unreachable", action, message, hint), None)

    def _problem(self, code: str, action: str, message: str, hint: str) -> Finding:
        return Finding("", message, hint, code=code, facts={"context": self.context, "action": action})


def _json_object(body: str | bytes | None) -> Resource:
    with suppress(ValueError):
        if isinstance(answer := json.loads(body or ""), dict):
            return answer
    return {}
