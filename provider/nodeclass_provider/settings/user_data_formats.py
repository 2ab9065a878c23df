"""The kinds of user data that we can add a key and labels to."""

from collections.abc import Mapping
from typing import Literal

UserDataFormat = Literal["al2023", "al2", "ubuntu", "bottlerocket", "windows"]

FAMILY_FORMATS: Mapping[str, UserDataFormat] = {
    "AL2023": "al2023",
    "AL2": "al2",
    "Bottlerocket": "bottlerocket",
    "Windows2019": "windows",
    "Windows2022": "windows",
    "Windows2025": "windows",
}


def format_of(family: str, stated: str | None) -> str | None:
    """The format that a class's user data is written in. None where neither its family nor `userDataFormat` tells."""
    # Karpenter has no family for Ubuntu, whose EKS images take AL2's bootstrap call.
    return stated if (family, stated) == ("AL2", "ubuntu") else FAMILY_FORMATS.get(family, stated)
