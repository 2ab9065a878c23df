"""Finds the cluster that a Pulumi Kubernetes provider's settings lead to.

The provider itself decides whether a kubeconfig or a cluster is usable, and reports its own errors. So whatever cannot
be read here is unknown, and not an error.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nodeclass_provider.adapters.kubernetes.transport import open_client

_TIMEOUTS = (5.0, 30.0)


@dataclass(frozen=True)
class Destination:
    """The settings that choose a Kubernetes provider's cluster.

    An empty setting means what it does to kubectl: `KUBECONFIG`, the current context, or that context's cluster.
    """

    kubeconfig: str = field(default="", repr=False)
    """The path of a kubeconfig, or its text."""
    context: str = ""
    cluster: str = ""

    def server(self) -> str | None:
        """Return the API server's address, or None if the kubeconfig cannot be read."""
        with suppress(Exception):  # The client validates little: a damaged file surfaces as any kind of error.
            config = self._load()
            name = self.cluster or config["contexts"].get_with_name(self._context_in(config))["context"]["cluster"]
            return str(config["clusters"].get_with_name(name)["cluster"]["server"]).rstrip("/").lower()
        return None

    def unmanaged_classes(self) -> set[str]:
        """Return the live EC2NodeClasses that Pulumi may import, or none if the cluster cannot be read."""
        from kubernetes import client
        from kubernetes.config.kube_config import KubeConfigLoader

        # The client cannot join a context to another cluster, and takes a missing server for localhost.
        if self.cluster or not self.server():
            return set()
        with suppress(Exception):
            config, settings = self._load(), client.Configuration()
            loader: Any = KubeConfigLoader
            loader(config, active_context=self._context_in(config), config_base_path=None).load_and_set(settings)
            settings.retries = 1
            with open_client(settings, self._context_in(config)) as connection:
                objects: Any = client.CustomObjectsApi(connection)
                reply = objects.list_cluster_custom_object(
                    "karpenter.k8s.aws", "v1", "ec2nodeclasses", _preload_content=False, _request_timeout=_TIMEOUTS
                )
                found = (item["metadata"] for item in json.loads(reply.data)["items"])
                return {metadata["name"] for metadata in found if _is_unmanaged(metadata)}
        return set()

    def _context_in(self, config: Any) -> str:
        return self.context or config["current-context"]

    def _load(self) -> Any:
        from kubernetes.config import kube_config

        library: Any = kube_config
        if "\n" in self.kubeconfig or self.kubeconfig.startswith("{"):
            return library.ConfigNode("kubeconfig", yaml.safe_load(self.kubeconfig), str(Path.cwd() / "kubeconfig"))
        return library.KubeConfigMerger(self.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config").config


def _is_unmanaged(metadata: dict[str, Any]) -> bool:
    """Return whether an object is neither being deleted nor managed by Pulumi.

    Importing an object that Pulumi has under another name would end with Pulumi deleting it under that name.
    """
    return not (
        metadata.get("deletionTimestamp")
        or "pulumi.com/patchFieldManager" in metadata.get("annotations", ())
        or any(entry.get("manager", "").startswith("pulumi") for entry in metadata.get("managedFields", ()))
    )
