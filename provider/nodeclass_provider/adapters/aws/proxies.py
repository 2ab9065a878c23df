"""Which proxy a request goes through, by pulumi-aws's rules: each setting replaces only its own variable."""

from __future__ import annotations

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from nodeclass_provider.settings.access import Access, without_login


def proxies_for(url: str, access: Access) -> dict[str, str] | None:
    """By scheme. None leaves the choice to botocore, which goes by the environment."""
    if (access.http_proxy, access.https_proxy, access.no_proxy) == (None, None, None):
        return None
    ambient = getproxies_environment()
    if _is_exempt(url, access.no_proxy or ambient.get("no", "")):
        return {}
    chosen = {
        "http": ambient.get("http") if access.http_proxy is None else access.http_proxy,
        # All of AWS is HTTPS, and pulumi-aws sends that through httpProxy when nothing else is named.
        "https": (ambient.get("https") or access.http_proxy) if access.https_proxy is None else access.https_proxy,
    }
    # State has no proxy's password. The environment may name the same proxy with it.
    logins = {without_login(proxy): proxy for proxy in ambient.values() if "@" in proxy}
    return {scheme: logins.get(proxy, proxy) for scheme, proxy in chosen.items() if proxy}


def _is_exempt(url: str, no_proxy: str) -> bool:
    parts, entries = urlsplit(url), [entry.strip() for entry in no_proxy.split(",")]
    for entry in entries:
        with suppress(ValueError):
            if ip_address(parts.hostname or "") in ip_network(entry, strict=False):
                return True
    domains = ",".join(entry.removeprefix("*") for entry in entries)
    return "*" in entries or bool(proxy_bypass_environment(parts.netloc, {"no": domains}))
