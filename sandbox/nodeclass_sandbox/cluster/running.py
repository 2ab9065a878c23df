"""The stand-in for Karpenter at work in a thread, with the sandbox's AWS as its source of images."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import ARCHITECTURE, GPUS, Object
from nodeclass_sandbox.sandbox import Sandbox

_ACCELERATORS = "karpenter.k8s.aws/instance-accelerator-count"
_CPUS = {"x86_64": "amd64", "arm64": "arm64"}
_USUAL_BUILDS = (
    *((cpu, "standard", {GPUS: "DoesNotExist", _ACCELERATORS: "DoesNotExist"}) for cpu in _CPUS),
    *((cpu, "nvidia", {GPUS: "Exists"}) for cpu in _CPUS),
)
_BUILDS = {"al2023": (*_USUAL_BUILDS, ("x86_64", "neuron", {_ACCELERATORS: "Exists"})), "bottlerocket": _USUAL_BUILDS}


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


def resolve_images(aws: Sandbox, terms: Sequence[Object], kubernetes: str = "1.33") -> list[Object]:
    """`status.amis` for terms that are ids, or for an alias of AL2023 or Bottlerocket."""
    family, _, release = terms[0].get("alias", "").partition("@")
    needs: dict[str, dict[str, str]] = {term["id"]: {} for term in terms if "id" in term}
    if family in _BUILDS:
        release = aws.releases(family)[-1] if release == "latest" else release
        for cpu, variant, operators in _BUILDS[family]:
            image_id = aws.release_image(family, release, architecture=cpu, variant=variant, kubernetes=kubernetes)
            needs[image_id] = operators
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
