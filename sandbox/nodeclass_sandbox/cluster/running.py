"""The stand-in for Karpenter at work in a thread, with the sandbox's AWS as its source of images."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import ARCHITECTURE, Object
from nodeclass_sandbox.sandbox import Sandbox

_GPUS, _ACCELERATORS = "karpenter.k8s.aws/instance-gpu-count", "karpenter.k8s.aws/instance-accelerator-count"
_CPUS = {"x86_64": "amd64", "arm64": "arm64"}
_AL2023_BUILDS = (
    *((cpu, "standard", {_GPUS: "DoesNotExist", _ACCELERATORS: "DoesNotExist"}) for cpu in _CPUS),
    *((cpu, "nvidia", {_GPUS: "Exists"}) for cpu in _CPUS),
    ("x86_64", "neuron", {_ACCELERATORS: "Exists"}),
)


@contextmanager
def at_work(karpenter: Karpenter, pause_seconds: float = 0.3) -> Iterator[None]:
    stop = threading.Event()

    def work() -> None:
        while not stop.wait(pause_seconds):
            karpenter.step()

    with ThreadPoolExecutor(1) as thread:
        worker = thread.submit(work)
        try:
            yield
        finally:
            stop.set()
            worker.result()


def resolve_images(aws: Sandbox, terms: Sequence[Object]) -> list[Object]:
    """`status.amis` for terms that are ids, or for an alias of AL2023 on Kubernetes 1.33."""
    family, _, release = terms[0].get("alias", "").partition("@")
    needs: dict[str, dict[str, str]] = {term["id"]: {} for term in terms if "id" in term}
    if family == "al2023":
        release = aws.releases(family)[-1] if release == "latest" else release
        for cpu, variant, operators in _AL2023_BUILDS:
            needs[aws.release_image(family, release, architecture=cpu, variant=variant)] = operators
    if not needs:
        return []
    found = aws.client("ec2").describe_images(Filters=[{"Name": "image-id", "Values": list(needs)}])["Images"]
    return [
        {
            "id": image["ImageId"],
            "name": image["Name"],
            "requirements": [
                {"key": ARCHITECTURE, "operator": "In", "values": [_CPUS[image["Architecture"]]]},
                *({"key": key, "operator": operator} for key, operator in needs[image["ImageId"]].items()),
            ],
        }
        for image in sorted(found, key=lambda image: image["CreationDate"], reverse=True)
    ]
