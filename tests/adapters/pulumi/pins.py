"""A pin as data, and as it must be written."""


def pin(release="v20261101", image="ami-0123456789abcdef0"):
    name = f"amazon-eks-node-al2023-x86_64-standard-1.33-{release}"
    return {
        "format": 1,
        "release": release,
        "images": {"amd64": {"id": image, "name": name, "owner": "602401143452"}},
        "madeFor": {"selectors": "alias=al2023@latest", "region": "us-west-2", "kubernetesVersion": "1.33"},
    }


WRITTEN = """\
    general:
      format: 1
      release: v20261101
      images:
        amd64: {id: ami-0123456789abcdef0, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20261101, owner: "602401143452"}
      madeFor:
        selectors: "alias=al2023@latest"
        region: us-west-2
        kubernetesVersion: "1.33"
"""  # noqa: E501

TREACHEROUS = [
    *("012345678901", "012345670123", "602401143452", "1.30", "1.20.0", "2026-01-02", "2026-01-02T03:04:05Z", "1e3"),
    *(
        "on",
        "No",
        "y",
        "true",
        "null",
        "~",
        "0x1F",
        "1_000",
        "1:30",
        ".inf",
        "a.b",
        "a: b",
        "a #b",
        "*a",
        "a, b}",
    ),
    *(" padded ", 'a "b" \\ c', "größe 🚀", "a\nb\tc", "\u2028\x85\x7f"),
]
