"""Finds the user's cluster and credentials the way kubectl does."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import read_text
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import Finding, NodeClassError, suggest
from nodeclass_provider.settings.validation import dig

_INVALID, _NO_CONTEXT = "kubeconfig-invalid", "context-missing"
_CREATE_ONE = "Pass --kubeconfig, set KUBECONFIG, or run `aws eks update-kubeconfig --name CLUSTER`."


def load_kubeconfig(kubeconfig: Path | None, context: str | None) -> tuple[Any, str]:
    """Return the Kubernetes client's configuration, and the name of the context that it came from."""
    paths = [kubeconfig.expanduser()] if kubeconfig else _default_paths()
    files = [_read(path, "--kubeconfig" if kubeconfig else "") for path in paths]
    source = ", ".join(map(str, paths))
    context = _choose_context(files, context, source)

    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        with credential_errors() as errors:
            config.load_kube_config(  # type: ignore[no-untyped-call, unused-ignore]
                config_file=os.pathsep.join(str(path) for path, file in zip(paths, files, strict=True) if file),
                context=context,
                client_configuration=configuration,
                persist_config=False,
            )
    except Exception as error:  # The client validates little: a damaged file surfaces as any kind of error.
        reason = str(error) if isinstance(error, config.ConfigException | OSError) else "it is not a valid kubeconfig"
        hint = "Check it with `kubectl config view`, and that it is saved as UTF-8."
        message = f"cannot use the context {context!r} in {source}: {reason}"
        raise NodeClassError.of("", message, hint, code=_INVALID) from None
    if errors:
        raise NodeClassError(credential_failure(context, errors[0]))
    if configuration.host == client.Configuration().host:
        # The client's placeholder is localhost, which must not be sent the user's credentials.
        raise NodeClassError.of("", f"the context {context!r} in {source} names no server", _CREATE_ONE, code=_INVALID)
    if proxy := _proxy_of(files, context):
        # Older clients ignore proxy-url, and newer ones let NO_PROXY override it. kubectl does neither.
        configuration.proxy, configuration.no_proxy = proxy, ""
    return configuration, context


def credential_failure(context: str, logged: logging.LogRecord) -> Finding:
    """Return the error for a credential command that failed, from what the client logged."""
    reason = logged.getMessage()
    # In a terminal the command writes to the user's stderr, and the client then fails on the text that it did not get.
    if "object has no attribute 'strip'" in reason:
        reason = "its own message is above"
    message = f"the credential command of the context {context!r} failed: {reason}"
    hint = f"Log in again, then check with `kubectl --context {context} get nodes`."
    return Finding("", message, hint, code="cluster-credentials", facts={"context": context})


def _proxy_of(files: Sequence[dict[str, Any]], context: str) -> str | None:
    """Return the `proxy-url` of a context's cluster. Of several entries with one name, the first counts."""

    def first(section: str, name: object) -> object:
        return next((each for file in files for each in file.get(section) or () if dig(each, "name") == name), None)

    cluster = first("clusters", dig(first("contexts", context), "context", "cluster"))
    return str(dig(cluster, "cluster", "proxy-url") or "") or None


def _default_paths() -> list[Path]:
    names = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(name).expanduser() for name in names.split(os.pathsep) if name]
    if found := [path for path in paths if path.exists()]:
        return found
    message = f"there is no kubeconfig at {', '.join(map(str, paths))}"
    raise NodeClassError.of("", message, _CREATE_ONE, code="kubeconfig-missing")


def _read(path: Path, field: str) -> dict[str, Any]:
    match load_documents(read_text(path, field=field), source=str(path), field=field):
        case []:
            return {}
        case [dict() as file] if isinstance(file.get("contexts") or [], list):
            return file
    raise NodeClassError.of(field, f"{path} is not a kubeconfig", _CREATE_ONE, code=_INVALID)


def _choose_context(files: Sequence[dict[str, Any]], wanted: str | None, source: str) -> str:
    known = [str(each.get("name")) for file in files for each in file.get("contexts") or () if isinstance(each, dict)]
    if not known:
        raise NodeClassError.of("", f"there is no context in {source}", _CREATE_ONE, code=_NO_CONTEXT)
    # Among several files kubectl takes the first current-context. The Python client would take the last.
    name = wanted or next((str(file["current-context"]) for file in files if file.get("current-context")), None)
    if name is None:
        message = f"there is no current context in {source}"
        raise NodeClassError.of("--context", message, suggest("", known), code=_NO_CONTEXT)
    if name not in known:
        message = f"there is no context {name!r} in {source}"
        raise NodeClassError.of("--context", message, suggest(name, known), code=_NO_CONTEXT, facts={"context": name})
    return name


@contextmanager
def credential_errors() -> Iterator[list[logging.LogRecord]]:
    """Collect the errors that the client logs in the block.

    When `aws eks get-token` fails, the client only logs that and goes on without credentials.
    """
    handler = BufferingHandler(capacity=100)
    handler.setLevel(logging.ERROR)
    handler.addFilter(lambda record: record.name == "root")  # The client has no logger of its own for these.
    logging.getLogger().addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger().removeHandler(handler)
