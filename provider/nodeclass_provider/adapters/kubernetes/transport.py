"""Opens the Kubernetes client so that it reaches the clusters that kubectl reaches."""

from __future__ import annotations

import re
import ssl
from typing import Any

from nodeclass_provider.findings import NodeClassError


def open_client(configuration: Any, context: str) -> Any:
    """Return an `ApiClient` for a context's configuration. It makes no request."""
    if configuration.proxy:
        # kubectl has a SOCKS5 proxy look the server's name up, as a private endpoint needs. urllib3 calls that socks5h.
        configuration.proxy = re.sub(r"(?i)^socks5://", "socks5h://", configuration.proxy)
    try:
        connection = _client_for(configuration)
    except (ImportError, ValueError):
        if not configuration.proxy:
            raise
        message = f"cannot use the proxy {proxy_address(configuration.proxy)} for the context {context!r}"
        hint = (
            "Its proxy-url, or HTTPS_PROXY, must start with http://, https:// or socks5://."
            " For socks5, run `pip install 'urllib3[socks]'`."
        )
        raise NodeClassError.of("", message, hint, code="kubeconfig-invalid") from None
    if configuration.verify_ssl and configuration.host.lower().startswith("https:"):
        try:
            _verify_as_kubectl(connection.rest_client.pool_manager.connection_pool_kw)
        except OSError as error:
            message = f"cannot load the certificates of the context {context!r}: {error}"
            hint = "Run `aws eks update-kubeconfig` again, or check them with `kubectl config view`."
            raise NodeClassError.of("", message, hint, code="kubeconfig-invalid") from None
    return connection


def proxy_address(url: str) -> str:
    """Return a proxy's URL without its user and password."""
    return re.sub(r"(?s)^(\w+://)?.*@", r"\1", url)


def _client_for(configuration: Any) -> Any:
    """Return an `ApiClient`. Older releases of the client know only HTTP proxies, so they are given a SOCKS pool."""
    from kubernetes import client

    proxy = configuration.proxy or ""
    if not proxy.startswith("socks") or hasattr(client.rest, "is_socks_proxy_url"):
        return client.ApiClient(configuration)

    from urllib3.contrib.socks import SOCKSProxyManager

    configuration.proxy = None
    try:
        connection: Any = client.ApiClient(configuration)
    finally:
        configuration.proxy = proxy
    rest = connection.rest_client
    rest.pool_manager = SOCKSProxyManager(proxy, **rest.pool_manager.connection_pool_kw)
    return connection


def _verify_as_kubectl(pool_settings: dict[str, Any]) -> None:
    """Give urllib3's pools a TLS context that verifies the chain and the host name, but not RFC 5280's strict rules.

    From Python 3.13 on, urllib3 asks for those too. The certificates of an EKS cluster that was created on Kubernetes
    1.16 or earlier lack the key identifiers that they require.
    """
    from urllib3.util import create_urllib3_context

    tls = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if authority := pool_settings.get("ca_certs"):
        tls.load_verify_locations(authority)
    else:
        tls.load_default_certs()
    # urllib3 would load the client's certificate again for each connection, while other threads use the context.
    certificate, key = pool_settings.pop("cert_file", None), pool_settings.pop("key_file", None)
    if certificate:
        tls.load_cert_chain(certificate, key, password="")  # Without one, OpenSSL would prompt for an encrypted key's.
    pool_settings["ssl_context"] = tls
