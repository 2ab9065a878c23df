"""The checks that `waive` can lift. Each is the code of what it finds. Any other finding cannot be waived."""

from typing import Literal

CheckName = Literal[
    # Of an image against the class and the cluster.
    "family",
    "kubernetes-skew",
    "volume-size",
    "al2-end-of-life",
    "foreign-encryption",
    "windows-expiry",
    # Of the rules for choosing.
    "inherited-exclude",
    "excluded-copy",
    "withdrawn-release",
    "mixed-builds",
    "no-kubelet",
    # Of the spec and its user data.
    "incomplete-spec",
    "placeholder",
    "unknown-field",
    "emptied-map",
    "kubelet-left-behind",
    "user-data-file",
    "merge-conflict",
    "unused-volume",
    "user-data-os",
    "user-data-family",
    "bottlerocket-settings",
]
