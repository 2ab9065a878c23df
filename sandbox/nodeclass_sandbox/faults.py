"""Faults on demand, each in the form in which its service really reports it."""

import random
import threading
from dataclasses import dataclass

from nodeclass_sandbox.services import paging
from nodeclass_sandbox.services.identity import caller_arn
from nodeclass_sandbox.wire import AwsError, Call, Document

_ERRORS = {
    "throttle": {
        "ec2": ("RequestLimitExceeded", 503),
        "ssm": ("ThrottlingException", 400),
        "sts": ("Throttling", 400),
        "eks": ("TooManyRequestsException", 429),
    },
    "busy": {"ssm": ("TooManyUpdates", 400)},
    "server-error": {
        "ec2": ("InternalError", 500),
        "ssm": ("InternalServerError", 500),
        "sts": ("InternalFailure", 500),
        "eks": ("ServerException", 500),
    },
    "expired": {
        "ec2": ("RequestExpired", 400),
        "ssm": ("ExpiredTokenException", 400),
        "sts": ("ExpiredToken", 403),
        "eks": ("ExpiredTokenException", 403),
    },
    "deny": {
        "ec2": ("UnauthorizedOperation", 403),
        "ssm": ("AccessDeniedException", 400),
        "sts": ("AccessDenied", 403),
        "eks": ("AccessDeniedException", 403),
    },
}
_MESSAGES = {
    "throttle": "Rate exceeded",
    "busy": "There are concurrent updates for a resource that supports one update at a time",
    "server-error": "An internal error has occurred",
    "expired": "The security token included in the request is expired",
}
_PAGED = ("DescribeImages", "DescribeParameters", "GetParameterHistory", "GetParametersByPath")
_UNORDERED = ("DescribeImages", "DescribeKeyPairs", "DescribeParameters", "GetParameters", "GetParametersByPath")
KINDS = (*_ERRORS, "reset", "hang", "empty-pages", "shuffle")


class Disconnect(Exception):
    """The connection is to be reset with no reply."""


@dataclass
class Fault:
    kind: str
    action: str | None
    times: int | None
    name: str | None
    seconds: float

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"Unknown fault {self.kind!r}. Choose from: {', '.join(KINDS)}.")

    def applies_to(self, call: Call) -> bool:
        if self.times == 0 or self.action not in (None, call.action):
            return False
        if self.name is not None:
            names = call.params.get("Names") or [call.params.get("Name", "")]
            if not any(self.name in (name, name.rpartition(":")[0]) for name in names):
                return False
        if self.kind == "busy":
            return call.service == "ssm" and not call.action.startswith(("Get", "Describe", "List"))
        if self.kind == "empty-pages":
            # Never two in a row, or a permanent fault would page for ever.
            resumed = call.params.get("NextToken", "").endswith(paging.AFTER_EMPTY_PAGE)
            return call.action in _PAGED and "ImageIds" not in call.params and not resumed
        return self.kind != "shuffle" or call.action in _UNORDERED

    def error(self, call: Call) -> AwsError:
        code, status = _ERRORS[self.kind].get(call.service, _ERRORS[self.kind]["ssm"])
        if self.kind != "deny":
            return AwsError(code, _MESSAGES[self.kind], status)
        action = f"{call.service}:{call.action}"
        resource = f" on resource: {self.name}" if self.name else ""
        denial = f"User: {caller_arn(call)} is not authorized to perform: {action}{resource}"
        return AwsError(code, f"{denial} because no identity-based policy allows the {action} action", status)


class Faults:
    """The faults in force. A call meets the first that applies; shuffling comes on top."""

    def __init__(self) -> None:
        self._faults: list[Fault] = []
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._random = random.Random(0)

    def add(self, fault: Fault) -> None:
        with self._lock:
            self._faults.append(fault)

    def release(self) -> None:
        """Ends every hang, now and later."""
        self._released.set()

    def intercept(self, call: Call) -> Document | None:
        """Raises, or gives an empty page, or gives None for a call that is to be answered as usual."""
        fault = self._take(call, shuffling=False)
        if fault is None:
            return None
        if fault.kind == "empty-pages":
            token = paging.token_at(paging.position(call)) + paging.AFTER_EMPTY_PAGE
            if call.service == "ec2":
                return {"imagesSet": [], "nextToken": token}
            return {"Parameters": [], "NextToken": token}
        if fault.kind == "hang":
            self._released.wait(fault.seconds)
        raise fault.error(call) if fault.kind in _ERRORS else Disconnect

    def reorder(self, call: Call, document: Document) -> None:
        if self._take(call, shuffling=True):
            for value in document.values():
                if isinstance(value, list):
                    self._random.shuffle(value)

    def _take(self, call: Call, *, shuffling: bool) -> Fault | None:
        with self._lock:
            for fault in self._faults:
                if (fault.kind == "shuffle") == shuffling and fault.applies_to(call):
                    if fault.times is not None:
                        fault.times -= 1
                    return fault
        return None
