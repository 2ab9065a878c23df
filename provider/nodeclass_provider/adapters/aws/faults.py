"""Says what kind of failure an AWS call met. Denied, throttled and unreachable need different next steps."""

from __future__ import annotations

from botocore import exceptions as boto
from botocore.parsers import ResponseParserError

from nodeclass_provider.model.findings import NodeClassError, Problem

# botocore lets Python's own errors through for a missing token file, a broken credential_process or lapsed keys.
FAILURES = (boto.BotoCoreError, boto.ClientError, ResponseParserError, OSError, RuntimeError, ValueError)
DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
_THROTTLED = ("Throttling", "ThrottlingException", "RequestLimitExceeded", "TooManyRequestsException")
_EXPIRED = ("ExpiredToken", "ExpiredTokenException", "RequestExpired")
_REJECTED = (
    "AuthFailure",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
)
_SIGN_IN = "Sign in again (aws sso login), or renew the credentials."


class AwsFault(NodeClassError):
    code = ""
    is_outage = False
    """True when any other call to the service would fail the same way."""


def explain(error: Exception, action: str, region: str | None, attempts: int) -> AwsFault:
    code = ""
    where = f" in {region}" if region else ""
    tries = f" on all {attempts} attempts" if attempts > 1 else ""
    if isinstance(error, boto.ClientError):
        code = error.response.get("Error", {}).get("Code", "")
        # A profile's role is assumed, and any role renewed, inside whatever first needs the credentials.
        if error.operation_name.startswith("AssumeRole") and not action.startswith("sts:AssumeRole"):
            action = f"sts:{error.operation_name}"
        message, hint, is_outage = _refusal(error, code, action + where, tries)
    else:
        message, hint = _no_answer(error, action + where, tries)
        is_outage = not isinstance(error, boto.ParamValidationError)
    fault = AwsFault(Problem("", message, hint))
    fault.code, fault.is_outage = code, is_outage or action.startswith("sts:Assume")
    return fault


def _refusal(error: boto.ClientError, code: str, call: str, tries: str) -> tuple[str, str, bool]:
    said = error.response.get("Error", {}).get("Message", "").partition("Encoded authorization")[0].strip()[:400]
    if code in DENIED and call.startswith("sts:AssumeRole"):
        hint = "Check the role's ARN, its trust policy and any external id, and that this identity may assume it."
        return f"access denied to {call}: {said}", hint, True
    if code in DENIED:
        return f"access denied to {call}: {said}", "Allow that action for this identity: see docs/iam.md.", False
    if code in _EXPIRED:
        return "the AWS credentials have expired", _SIGN_IN, True
    if code in _REJECTED:
        return f"AWS rejected the credentials ({code})", "Check the keys, and that the region is enabled.", True
    if code in _THROTTLED:
        hint = "The account's request quota is used up. Run again, or raise AWS_MAX_ATTEMPTS."
        return f"AWS throttled {call}{tries}", hint, True
    if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        return f"AWS failed on {call} ({code}){tries}", "Run again later.", True
    return f"AWS refused {call} ({code}): {said}", "Correct what it names.", False


def _no_answer(error: Exception, call: str, tries: str) -> tuple[str, str]:
    if isinstance(error, boto.NoRegionError):
        return "no AWS region is set", "Set aws:region in the stack's config, the region argument, or AWS_REGION."
    if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
        return (
            "no AWS credentials were found",
            "Set AWS_PROFILE or aws:profile, or export keys. To try without AWS: nodeclass-sandbox run -- COMMAND",
        )
    if isinstance(error, boto.ProfileNotFound):
        return f"the AWS profile {error.kwargs['profile']!r} does not exist", "See `aws configure list-profiles`."
    if isinstance(error, boto.SSOError | boto.TokenRetrievalError | boto.CredentialRetrievalError):
        return f"cannot get AWS credentials: {error}", _SIGN_IN
    if isinstance(error, RuntimeError) and "expired" in str(error):
        return "the AWS credentials have expired", _SIGN_IN
    if isinstance(error, boto.ReadTimeoutError | boto.ConnectTimeoutError):
        return f"{call} timed out{tries}", "Check the network and any proxy, then run again."
    if isinstance(error, boto.ConnectionError | boto.HTTPClientError):
        return f"cannot reach AWS for {call}: {error}", "Check the region, the network and AWS_ENDPOINT_URL."
    return f"{call} failed: {' '.join(str(error).split())[:400]}", "Check the AWS settings, then run again."
