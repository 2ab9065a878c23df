"""The kinds of user data that we can add a key and labels to."""

from typing import Literal

UserDataFormat = Literal["al2023", "al2", "bottlerocket", "windows"]
