"""The way of one request: recorded, delayed, perhaps failed on purpose, then answered here or by moto."""

import json
import threading
import time
from collections.abc import Mapping

from nodeclass_sandbox import fallback, releases, services, wire
from nodeclass_sandbox.faults import Faults
from nodeclass_sandbox.state import State
from nodeclass_sandbox.wire import AwsError, Call, Reply


class Cloud:
    """All that a reset throws away. A request still in flight keeps the old one, and so cannot disturb the new."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.lock = threading.RLock()
        self.faults = Faults()
        self.calls: list[Call] = []
        self.latency = 0.0

    def respond(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Reply:
        if (method, target) == ("POST", wire.PUBLISH_PATH):
            return self._publish(body)
        service = ""
        try:
            call = wire.read_call(method, target, headers, body)
            service = call.service
            self.calls.append(call)
            time.sleep(self.latency)
            document = self.faults.intercept(call) or self._answer(call)
        except AwsError as error:
            return wire.failure(service, error)
        if document is not None:
            return wire.success(call, document)
        try:
            return fallback.forward(self, call, method, target, headers, body)
        except Exception as error:  # moto raises whatever it likes for what it has not implemented
            message = f"Neither the sandbox nor moto can answer {service}:{call.action}: {error!r}"
            return wire.failure(service, AwsError("UnsupportedOperation", message))

    def _answer(self, call: Call) -> wire.Document | None:
        with self.lock:
            try:
                document = services.answer(self.state, call)
            except KeyError as error:
                raise AwsError("MissingParameter", f"The request must contain the parameter {error}") from error
        if document is not None:
            self.faults.reorder(call, document)
        return document

    def _publish(self, body: bytes) -> Reply:
        try:
            with self.lock:
                status, text = 200, releases.publish(self.state, **json.loads(body))
        except (ValueError, TypeError, OverflowError) as error:
            status, text = 400, str(error)
        return Reply(status, {"Content-Type": "text/plain; charset=utf-8"}, text.encode())
