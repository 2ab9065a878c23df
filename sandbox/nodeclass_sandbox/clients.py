"""AWS clients that reach a sandbox and nothing else."""

import os
from functools import cache
from typing import Any

from nodeclass_sandbox.accounts import SECRET_KEY, access_key


def client_for(url: str, service: str, account: str, region: str) -> Any:
    from botocore.config import Config

    return _session().create_client(
        service,
        region_name=region,
        endpoint_url=url,
        aws_access_key_id=access_key(account),
        aws_secret_access_key=SECRET_KEY,
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )


@cache
def _session() -> Any:
    """Shared, as a session caches the service models; deaf to the user's profile and config files."""
    from botocore.session import Session

    ignored = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull}
    return Session(session_vars={name: (None, None, value, None) for name, value in ignored.items()})
