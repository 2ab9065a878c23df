"""Turns a failed AWS call into a finding. Denied, throttled and unreachable calls need different next steps."""

from __future__ import annotations

from dataclasses import replace

from botocore import exceptions as boto
from botocore.parsers import ResponseParserError

from nodeclass_provider.findings import Finding, NodeClassError

# botocore lets Python's own errors through for a missing token file, a broken credential_process or lapsed keys.
FAILURES = (boto.BotoCoreError, boto.ClientError, ResponseParserError, OSError, RuntimeError, ValueError)
DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
SIGNING_IN = "the AWS sign-in"
CONCURRENT_WRITES = "TooManyUpdates"
_THROTTLED = (
    CONCURRENT_WRITES,
    "EC2ThrottledException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
)
_EXPIRED = ("ExpiredToken", "ExpiredTokenException", "RequestExpired")
_REJECTED = (
    "AuthFailure",
    "InvalidClientTokenId",
    "InvalidIdentityToken",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
)
_SIGN_IN = "Sign in again (aws sso login, or aws login), or renew the credentials."
_NOT_SIGNED_IN = (
    boto.CredentialRetrievalError,
    boto.LoginError,
    boto.MetadataRetrievalError,
    boto.SSOError,
    boto.TokenRetrievalError,
)


class AwsFault(NodeClassError):
    code = ""
    """AWS's own error code, if it answered. Our code is on the finding."""
    is_outage = False
    """True when any other call to the service would fail the same way."""


def explain(error: Exception, action: str, region: str | None, attempts: int, *, signing_in: bool = False) -> AwsFault:
    """Return the `AwsFault` for an error that botocore raised during `action`."""
    code = ""
    where = f" in {region}" if region else ""
    tries = f" on all {attempts} attempts" if attempts > 1 else ""
    if isinstance(error, boto.ClientError):
        code = error.response.get("Error", {}).get("Code", "")
        # A profile's role is assumed, and any role renewed, inside whatever first needs the credentials.
        if error.operation_name.startswith("AssumeRole") and not action.startswith("sts:AssumeRole"):
            action = f"sts:{error.operation_name}"
        problem = _refusal(error, code, action + where, tries)
        is_outage = problem.code not in ("access-denied", "aws-refused") and code != CONCURRENT_WRITES
    else:
        problem = _no_answer(error, action + where, tries, signing_in)
        is_outage = not isinstance(error, boto.ParamValidationError)
    facts = {"action": "" if action == SIGNING_IN else action, "region": region, "awsCode": code, **problem.facts}
    fault = AwsFault(replace(problem, facts={name: fact for name, fact in facts.items() if fact}))
    fault.code, fault.is_outage = code, is_outage or signing_in or action.startswith("sts:Assume")
    return fault


def _problem(code: str, message: str, hint: str, **facts: object) -> Finding:
    return Finding("", message, hint, code=code, facts=facts)


def _refusal(error: boto.ClientError, code: str, call: str, tries: str) -> Finding:
    said = error.response.get("Error", {}).get("Message", "").partition("Encoded authorization")[0].strip()[:400]
    if code in DENIED:
        hint = "Allow that action for this identity: see docs/reference/permissions.md."
        if call.startswith("sts:AssumeRole"):
            hint = "Check the role's ARN, its trust policy and any external id, and that this identity may assume it."
        return _problem("access-denied", f"access denied to {call}: {said}", hint)
    if code in _EXPIRED:
        return _problem("no-credentials", "the AWS credentials have expired", _SIGN_IN, reason="expired")
    if code in _REJECTED:
        hint = "Check the keys, and that the region is enabled."
        return _problem("no-credentials", f"AWS rejected the credentials ({code})", hint, reason="rejected")
    if code in _THROTTLED:
        cause = (
            "Something else is writing the parameter" if code == CONCURRENT_WRITES else "The request quota is used up"
        )
        return _problem(
            "aws-throttled", f"AWS throttled {call}{tries}", f"{cause}. Run again, or raise AWS_MAX_ATTEMPTS."
        )
    if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        return _problem("aws-unreachable", f"AWS failed on {call} ({code}){tries}", "Run again later.")
    if code == "407":
        return _problem("aws-unreachable", f"the proxy refused {call}", "Check its user name and password.")
    return _problem("aws-refused", f"AWS refused {call} ({code}): {said}", "Correct what it names.")


def _no_answer(error: Exception, call: str, tries: str, signing_in: bool) -> Finding:
    if isinstance(error, boto.NoRegionError):
        hint = "Set aws:region in the stack's config, the region argument, or AWS_REGION."
        return _problem("no-region", "no AWS region is set", hint)
    if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
        hint = "Set AWS_PROFILE or aws:profile, or export keys. To try without AWS: nodeclass-sandbox run -- COMMAND"
        return _problem("no-credentials", "no AWS credentials were found", hint, reason="missing")
    if isinstance(error, boto.ProfileNotFound):
        message = f"the AWS profile {error.kwargs['profile']!r} does not exist"
        return _problem("no-credentials", message, "See `aws configure list-profiles`.", reason="unknown-profile")
    if isinstance(error, _NOT_SIGNED_IN):
        return _problem("no-credentials", f"cannot get AWS credentials: {error}", _SIGN_IN, reason="sign-in")
    if isinstance(error, RuntimeError) and "expired" in str(error):
        return _problem("no-credentials", "the AWS credentials have expired", _SIGN_IN, reason="expired")
    if isinstance(error, boto.ReadTimeoutError | boto.ConnectTimeoutError):
        return _problem(
            "aws-unreachable", f"{call} timed out{tries}", "Check the network and any proxy, then run again."
        )
    if isinstance(error, boto.ProxyConnectionError):
        # Not in botocore's words, which hold the proxy's URL.
        hint = "Check the proxy's address, and its user name and password."
        return _problem("aws-unreachable", f"cannot reach AWS for {call} through the proxy", hint)
    if isinstance(error, boto.ConnectionError | boto.HTTPClientError):
        hint = "Check the region, the network and AWS_ENDPOINT_URL."
        return _problem("aws-unreachable", f"cannot reach AWS for {call}: {error}", hint)
    message, hint = f"{call} failed: {' '.join(str(error).split())[:400]}", "Check the AWS settings, then run again."
    if isinstance(error, ResponseParserError):
        return _problem("aws-unreachable", message, hint)
    if signing_in:
        return _problem("no-credentials", message, hint, reason="sign-in")
    return _problem("aws-settings", message, hint)
