"""STS. Temporary credentials spell out whose they are, so they outlive a reset."""

import re

from nodeclass_sandbox.accounts import SECRET_KEY, access_key, partition
from nodeclass_sandbox.state import State, digest, in_days
from nodeclass_sandbox.wire import AwsError, Call, Document, timestamp

_TOKEN_PREFIX = "sandbox-session-token/"


def caller_arn(call: Call) -> str:
    if call.session_token.startswith(_TOKEN_PREFIX):
        session = call.session_token.removeprefix(_TOKEN_PREFIX)
        return f"arn:{partition(call.region)}:sts::{call.account}:assumed-role/{session}"
    return f"arn:{partition(call.region)}:iam::{call.account}:user/sandbox"


def get_caller_identity(state: State, call: Call) -> Document:
    arn = caller_arn(call)
    return {"Account": call.account, "Arn": arn, "UserId": f"AIDA{digest(arn).upper()}"}


def assume_role(state: State, call: Call) -> Document:
    arn, session_name = call.params["RoleArn"], call.params["RoleSessionName"]
    role = re.fullmatch(r"arn:([\w-]+):iam::(\d{12}):role/(?:.*/)?([\w+=,.@-]+)", arn, re.ASCII)
    if not role:
        raise AwsError("ValidationError", f"{arn} is invalid")
    if not re.fullmatch(r"[\w+=,.@-]{2,64}", session_name, re.ASCII):
        raise AwsError("ValidationError", f"Value '{session_name}' at 'roleSessionName' failed to satisfy constraint")
    session = f"{role[3]}/{session_name}"
    return {
        "Credentials": {
            "AccessKeyId": access_key(role[2], temporary=True),
            "SecretAccessKey": SECRET_KEY,
            "SessionToken": _TOKEN_PREFIX + session,
            "Expiration": timestamp(in_days(call.params.get("DurationSeconds", 3600) / 86400)),
        },
        "AssumedRoleUser": {
            "Arn": f"arn:{role[1]}:sts::{role[2]}:assumed-role/{session}",
            "AssumedRoleId": f"AROA{digest(arn).upper()}:{session_name}",
        },
    }
