"""The sandbox's API server, with Karpenter's real CRDs of any release."""

from __future__ import annotations

import secrets
from pathlib import Path
from typing import Any

import yaml

from nodeclass_sandbox.cluster import apiserver
from nodeclass_sandbox.cluster.apiserver import CRDS, Rejected

# See `install_crds`.
_MARKER_FIELD = "schemaMarker"


class ApiServer(apiserver.ApiServer):
    def __init__(self, bin_dir: Path, work_dir: Path) -> None:
        super().__init__(bin_dir, work_dir)
        self._installed: Path | None = None
        self._collections: dict[tuple[str, str], str] = {}

    def dry_run(self, manifest: dict[str, Any]) -> dict[str, Any]:
        """The cluster-scoped custom object as the server would store it, defaults filled in."""
        collection = self._collections[manifest["apiVersion"], manifest["kind"]]
        return self.request("POST", f"{collection}?dryRun=All&fieldValidation=Strict", manifest)

    def install_crds(self, folder: Path) -> None:
        """Create or replace the CRDs in `folder`, and return once their schemas are the ones enforced.

        A replaced CRD stays `Established` while the old schema is still served. So each schema gets one more optional
        top-level field, named afresh each time, and the wait ends when the server knows that field.
        """
        if folder == self._installed:
            return
        self._installed = None
        marker = _MARKER_FIELD + secrets.token_hex(4)
        probes = []
        for path in sorted(folder.glob("*.yaml")):
            crd = yaml.load(path.read_bytes(), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            kind, plural = crd["spec"]["names"]["kind"], crd["spec"]["names"]["plural"]
            for version in (version for version in crd["spec"]["versions"] if version["served"]):
                version["schema"]["openAPIV3Schema"]["properties"][marker] = {"type": "string"}
                api_version = f"{crd['spec']['group']}/{version['name']}"
                self._collections[api_version, kind] = f"/apis/{api_version}/{plural}"
                probes.append({"apiVersion": api_version, "kind": kind, "metadata": {"name": "probe"}, marker: ""})
            self.wait_for(f"storing {path.name}", lambda crd=crd: self._store(crd))
        if not probes:
            raise FileNotFoundError(f"no CRDs in {folder}")
        for probe in probes:
            self.wait_for(f"the schema of {probe['kind']}", lambda probe=probe: self._knows_every_field(probe))
        self._installed = folder

    def _store(self, crd: dict[str, Any]) -> bool:
        path = f"{CRDS}/{crd['metadata']['name']}"
        try:
            try:
                version = self.request("GET", path)["metadata"]["resourceVersion"]
            except Rejected:
                self.request("POST", CRDS, crd)
            else:
                self.request("PUT", path, crd | {"metadata": crd["metadata"] | {"resourceVersion": version}})
        except Rejected as refusal:
            # The server's own controllers write a CRD's status in between.
            if refusal.status == 409:
                return False
            raise
        return True

    def _knows_every_field(self, probe: dict[str, Any]) -> bool:
        try:
            self.dry_run(probe)
        except Rejected as refusal:
            # An unknown field is a 400. A 422 comes later, from validating the probe's missing spec.
            return refusal.status == 422
        return True
