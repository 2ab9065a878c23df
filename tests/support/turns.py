"""Makes the state of a class that has moved many times."""

import random
from datetime import timedelta

from nodeclass_provider.lifecycle.deployment_record import after_update

CONTEXT = {"region": "us-west-2", "account": "123456789012", "amiFamily": "AL2023", "kubernetesVersion": "1.33"}


def inputs_of(week):
    """Returns a selection's inputs for that week's release. The ids are random, as real ones do not compress."""
    rng, release = random.Random(week), f"v2025{1 + week // 28:02}{1 + week % 28:02}"
    images = {
        slot: {
            "id": f"ami-0{rng.getrandbits(64):016x}",
            "name": f"amazon-eks-node-al2023-{cpu}-standard-1.33-{release}",
            "owner": "602401143452",
            "ownerAlias": "amazon",
            "created": f"{release[1:5]}-{release[5:7]}-{release[7:]}T{rng.randrange(24):02}:{rng.randrange(60):02}:00Z",
        }
        for slot, cpu in (("amd64", "x86_64"), ("arm64", "arm64"))
    }
    return {"format": 1, "className": "general", "release": release, "images": images, "context": CONTEXT}


def after_turns(weeks, start, step=timedelta(days=7)):
    """Returns a selection's outputs after it has deployed these weeks' releases, one at each step."""
    outputs = {}
    for turn, week in enumerate(weeks):
        outputs = after_update(outputs, inputs_of(week), start + turn * step, f"{turn:08x}")
    return outputs
