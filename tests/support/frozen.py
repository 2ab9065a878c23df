"""The AWS account in which the samples of 0.2.0 were made. Their state names these ids and dates, so none may change.

No image is ever deprecated, so the samples read the same in any year.
"""

import json
from datetime import UTC, datetime

RELEASES = MARCH, APRIL, MAY = "v20260301", "v20260401", "v20260501"
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPutHVa6HnQCxxw69vNNZ+Pn9sb6K9DA3pDGE7QsPVH0"


def image_ids(release):
    """amd64, then arm64."""
    return [f"ami-00000000{release[1:]}{last}" for last in "ab"]


def seed(sandbox, releases=RELEASES):
    """The last release is the one that AWS recommends, and the one in the parameter `/golden`."""
    sandbox.reset(seed=False)
    sandbox.add_key_pair("ops", PUBLIC_KEY)
    sandbox.add_cluster("prod", "1.33")
    for release in releases:
        for architecture, image_id in zip(("x86_64", "arm64"), image_ids(release), strict=True):
            _publish(sandbox, release, architecture, image_id)
        sandbox.put_parameter("/golden", image_ids(release)[0])
    sandbox.put_parameter("/steady", image_ids(MARCH)[0])


def _publish(sandbox, release, architecture, image_id):
    name = f"amazon-eks-node-al2023-{architecture}-standard-1.33-{release}"
    # The sandbox takes an age, reads the clock again, and keeps whole seconds.
    created = datetime.strptime(release, "v%Y%m%d").replace(tzinfo=UTC, microsecond=100_000)
    sandbox.add_image(
        name,
        image_id=image_id,
        architecture=architecture,
        owner="602401143452",
        owner_alias="amazon",
        public=True,
        age_days=(datetime.now(UTC) - created).total_seconds() / 86400,
    )
    fields = {"schema_version": "2", "image_id": image_id, "image_name": name}
    fields["release_version"] = f"1.33.2-{release[1:]}"
    for folder in (name, "recommended"):
        path = f"/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/{architecture}/standard/{folder}"
        sandbox.put_parameter(path, json.dumps(fields))
        for key, value in fields.items():
            sandbox.put_parameter(f"{path}/{key}", value)


def histories(status):
    """From the JSON of `status --history`: each class's releases, newest first, by `stack/class`."""
    return {
        f"{stack['name']}/{each['name']}": [entry["images"]["release"] for entry in each["history"]]
        for stack in status["stacks"]
        for each in stack["classes"]
    }
