"""AWS's wire formats: requests as plain values, and replies and errors in each service's protocol."""

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from nodeclass_sandbox.accounts import account_of

Document = dict[str, Any]

PUBLISH_PATH = "/_sandbox/publish"
"""The one request that is not AWS's."""

_CREDENTIAL = re.compile(r"Credential=([^/]*)/\d+/([^/]*)/([^/]+)/aws4_request")
_NAMESPACES = {"ec2": "http://ec2.amazonaws.com/doc/2016-11-15/", "sts": "https://sts.amazonaws.com/doc/2011-06-15/"}


@dataclass(frozen=True, slots=True)
class Call:
    """One request. ``params`` are spelt as boto3's keyword arguments are."""

    service: str
    action: str
    account: str
    region: str
    params: Document
    session_token: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


class AwsError(Exception):
    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.status = code, message, status


def read_call(method: str, target: str, headers: Mapping[str, str], body: bytes) -> Call:
    """Header names are in lower case. Signatures are not checked, only read for who calls what and where."""
    credential = _CREDENTIAL.search(headers.get("authorization", ""))
    if not credential:
        raise AwsError("MissingAuthenticationToken", "The sandbox answers signed AWS requests only.", 403)
    key, region, service = credential.groups()
    url = urlsplit(target)
    try:
        if operation := headers.get("x-amz-target"):
            action, params = operation.rpartition(".")[2], dict(json.loads(body or b"{}"))
        elif headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            params = _unflatten(body.decode())
            action = params.pop("Action", "")
            params.pop("Version", None)
        elif service == "eks" and method == "GET" and (cluster := re.fullmatch(r"/clusters/([^/]+)", url.path)):
            action, params = "DescribeCluster", {"name": unquote(cluster[1])}
        else:
            action, params = f"{method} {url.path}", dict(parse_qsl(url.query))
    except (ValueError, TypeError) as error:
        raise AwsError("SerializationException", f"The request body cannot be read: {error}") from error
    return Call(service, action, account_of(key), region, params, headers.get("x-amz-security-token", ""))


def _unflatten(form: str) -> Document:
    tree: Document = {}
    for path, value in parse_qsl(form, keep_blank_values=True):
        *parents, leaf = path.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        if leaf.startswith("Include") or leaf == "DryRun":
            node[leaf] = value == "true"
        else:
            node[leaf] = int(value) if leaf in ("MaxResults", "DurationSeconds") else value
    lists: Document = _with_lists(tree)
    return lists


def _with_lists(node: Any) -> Any:
    """``Filter.1.Value.1`` becomes ``Filters[0]["Values"][0]``."""
    if not isinstance(node, dict):
        return node
    # STS spells a list as ``Tags.member.1``.
    if node.keys() == {"member"}:
        return _with_lists(node["member"])
    if node and all(key.isdigit() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    members = {key: _with_lists(value) for key, value in node.items()}
    return {
        f"{key}s" if isinstance(value, list) and not key.endswith("s") else key: value for key, value in members.items()
    }


def timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.000Z")


def _xml(value: Any) -> str:
    if isinstance(value, str):
        return escape(value)
    if isinstance(value, dict):
        return "".join([f"<{key}>{_xml(member)}</{key}>" for key, member in value.items() if member is not None])
    if isinstance(value, list):
        return "".join([f"<item>{_xml(item)}</item>" for item in value])
    return str(value).lower()


def _xml_reply(status: int, root: str, document: Document, namespace: str | None = None) -> Reply:
    opening = f'{root} xmlns="{namespace}"' if namespace else root
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{opening}>{_xml(document)}</{root}>'
    return Reply(status, {"Content-Type": "text/xml;charset=UTF-8"}, text.encode())


def success(call: Call, document: Document) -> Reply:
    request_id = str(uuid.uuid4())
    if call.service in _NAMESPACES:
        if call.service == "ec2":
            document = {"requestId": request_id, **document}
        else:
            document = {f"{call.action}Result": document, "ResponseMetadata": {"RequestId": request_id}}
        return _xml_reply(200, f"{call.action}Response", document, _NAMESPACES[call.service])
    media = "application/json" if call.service == "eks" else "application/x-amz-json-1.1"
    return Reply(200, {"Content-Type": media, "x-amzn-RequestId": request_id}, json.dumps(document).encode())


def failure(service: str, error: AwsError) -> Reply:
    request_id = str(uuid.uuid4())
    detail = {"Code": error.code, "Message": error.message}
    if service == "ec2":
        return _xml_reply(error.status, "Response", {"Errors": {"Error": detail}, "RequestID": request_id})
    if service == "sts":
        blamed = {"Type": "Sender" if error.status < 500 else "Receiver", **detail}
        return _xml_reply(error.status, "ErrorResponse", {"Error": blamed, "RequestId": request_id}, _NAMESPACES["sts"])
    media = "application/json" if service == "eks" else "application/x-amz-json-1.1"
    headers = {"Content-Type": media, "x-amzn-ErrorType": error.code, "x-amzn-RequestId": request_id}
    return Reply(error.status, headers, json.dumps({"__type": error.code, "message": error.message}).encode())
