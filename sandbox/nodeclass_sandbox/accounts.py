"""The sandbox's accounts and regions, and the dummy credentials that select an account."""

import re

ACCOUNT = "123456789012"
BUILDER_ACCOUNT = "111122223333"
PROD_ACCOUNT = "444455556666"
STRANGER_ACCOUNT = "999988887777"

REGION = "us-west-2"
REGIONS = (REGION, "us-east-1", "eu-west-1")

SECRET_KEY = "sandbox-secret-access-key"


def access_key(account: str, *, temporary: bool = False) -> str:
    return f"{'ASIA' if temporary else 'AKIA'}SAND{account}"


def account_of(key: str) -> str:
    """Keys that the sandbox did not hand out, such as the customary ``testing``, belong to the main account."""
    match = re.fullmatch(r"A[KS]IASAND(\d{12})", key)
    return match[1] if match else ACCOUNT


def partition(region: str) -> str:
    if region.startswith("cn-"):
        return "aws-cn"
    return "aws-us-gov" if region.startswith("us-gov-") else "aws"
