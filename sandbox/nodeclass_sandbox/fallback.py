"""Hands to moto whatever the sandbox does not answer itself.

moto takes over a second to import, so that waits for the first call that needs it.
"""

import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

from nodeclass_sandbox.wire import Call, Reply

_lock = threading.Lock()
_tenant: object = None


@cache
def _application() -> Any:
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

    return DomainDispatcherApplication(create_backend_app)


def forward(tenant: object, call: Call, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Reply:
    """moto's state is global to the process, so it is wiped whenever a new ``tenant`` turns up."""
    global _tenant
    with _lock:
        from moto.core.base_backend import BackendDict
        from moto.core.model_instances import reset_model_data
        from werkzeug.test import Client

        if tenant is not _tenant:
            BackendDict.reset()
            reset_model_data()
            _tenant = tenant
        response = Client(_application(), use_cookies=False).open(
            target,
            method=method,
            base_url=f"http://{headers.get('host', '127.0.0.1')}",
            headers={**headers, "x-moto-account-id": call.account},
            data=body,
        )
        return Reply(response.status_code, dict(response.headers), response.get_data())
