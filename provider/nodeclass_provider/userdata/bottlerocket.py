"""Merges Bottlerocket's TOML settings. The key goes to the admin container, and a bootstrap container sets labels."""

from __future__ import annotations

import base64
import json

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.userdata import bottlerocket_settings, shell, toml_text
from nodeclass_provider.userdata.cluster import ClusterBootstrap, dns_address
from nodeclass_provider.userdata.kinds import UserDataKind, kind_of, wrong_format_error
from nodeclass_provider.userdata.request import FIELD, SIGNATURE, MergedUserData, UserDataRequest
from nodeclass_provider.userdata.toml_text import Table

_CONTAINER = "nodeclass-labels"

_ADMIN_NOTICE = Finding.note(
    "keyName",
    "turns on Bottlerocket's admin container, where the SSH server runs. It is off by default, and whoever logs in to "
    "it has full control of the host.",
    code="admin-container-on",
)


def merge(request: UserDataRequest) -> MergedUserData:
    """Check Bottlerocket user data, and add what the request asks for."""
    document = _read(request.text)
    findings = list(bottlerocket_settings.check(document, request))
    settings: Table = {}
    if request.cluster:
        settings["kubernetes"] = _cluster_settings(request.cluster, _table(document, "settings", "kubernetes"))
    if request.authorized_key:
        admin = _table(document, "settings", "host-containers", "admin")
        settings["host-containers"] = {"admin": _admin_container(admin, request.authorized_key)}
        findings.append(_ADMIN_NOTICE)
    if request.labels:
        _table(document, "settings", "bootstrap-containers", _CONTAINER)
        script = _encode(shell.apiclient_script(request.labels))
        # With no `source`, each node pulls Bottlerocket's default image from ECR. A user's own `source` stays.
        settings["bootstrap-containers"] = {_CONTAINER: {"mode": "once", "essential": False, "user-data": script}}
    text = toml_text.update(request.text, {"settings": settings}) if settings else request.text
    return MergedUserData(text, tuple(findings))


def _read(text: str) -> Table:
    kind = kind_of(text)
    try:
        document = toml_text.read(text)
    except NodeClassError:
        if kind in (UserDataKind.TOML, UserDataKind.UNKNOWN):
            raise
        document = {}
    # A short script can be valid TOML, and a TOML comment can look like the opening of something else.
    if kind not in (UserDataKind.TOML, UserDataKind.UNKNOWN) and "settings" not in document:
        raise wrong_format_error(kind, "Bottlerocket", "TOML with tables such as [settings.kubernetes]")
    _table(document, "settings", "kubernetes")
    return document


def _table(document: Table, *path: str) -> Table:
    """Return the table at `path`, or an empty one if it is absent. Anything else in its place is an error."""
    for depth, key in enumerate(path, 1):
        document = document.get(key, {})
        if not isinstance(document, dict):
            name = ".".join(path[:depth])
            hint = f"Write [{name}] once on a line of its own, with its keys below it."
            raise NodeClassError.of(FIELD, f"{name} must be a TOML table", hint, code="malformed-toml")
    return document


def _cluster_settings(cluster: ClusterBootstrap, kubernetes: Table) -> Table:
    return {
        "cluster-name": cluster.name,
        "api-server": cluster.endpoint,
        "cluster-certificate": cluster.certificate_authority,
        "cluster-dns-ip": kubernetes.get("cluster-dns-ip", dns_address(cluster)),
    }


def _admin_container(admin: Table, authorized_key: str) -> Table:
    """Return the admin container's settings, turned on and with our key among its authorized keys."""
    if admin.get("enabled") is False:
        raise NodeClassError.of(
            "keyName",
            "needs Bottlerocket's admin container, which the user data turns off",
            "Remove either keyName or `enabled = false` under settings.host-containers.admin.",
            code="admin-container-off",
        )
    try:
        config = json.loads(base64.b64decode(admin.get("user-data", "")) or "{}")
    except (ValueError, TypeError, RecursionError):
        config = None
    if not isinstance(config, dict) or not isinstance(ssh := config.setdefault("ssh", {}), dict):
        raise _unreadable_admin_data()
    # The container reads the old spelling only where the new one gives no key.
    spelling = next((name for name in ("authorized-keys", "authorized_keys") if ssh.get(name)), "authorized-keys")
    if not isinstance(keys := ssh.get(spelling) or [], list):
        raise _unreadable_admin_data()
    ssh[spelling] = [*(key for key in keys if not str(key).endswith(f" {SIGNATURE}")), authorized_key]
    return {"enabled": True, "user-data": _encode(json.dumps(config, separators=(",", ":")))}


def _unreadable_admin_data() -> NodeClassError:
    return NodeClassError.of(
        FIELD,
        "the key cannot be added to settings.host-containers.admin.user-data",
        'It must be base64 of a JSON object, with any keys as {"ssh": {"authorized-keys": ["..."]}}.',
        code="admin-data-unreadable",
    )


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
