"""Says what kind of failure an AWS call met. Denied, throttled and unreachable need different next steps."""

from __future__ import annotations

from botocore import exceptions as boto

from nodeclass_provider.model.findings import NodeClassError, Problem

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
    if isinstance(error, boto.ClientError):
        code = error.response.get("Error", {}).get("Code", "")
        # Fetching credentials happens inside the call that first needs them.
        if error.operation_name.startswith("AssumeRole"):
            action = f"sts:{error.operation_name}"
        message, hint, is_outage = _refusal(error, code, f"{action} in {region}", attempts)
    else:
        message, hint = _no_answer(error, f"{action} in {region}", attempts)
        is_outage = not isinstance(error, boto.ParamValidationError)
    fault = AwsFault(Problem("", message, hint))
    fault.code, fault.is_outage = code, is_outage or action.startswith("sts:Assume")
    return fault


def _refusal(error: boto.ClientError, code: str, call: str, attempts: int) -> tuple[str, str, bool]:
    said = error.response.get("Error", {}).get("Message", "").partition("Encoded authorization")[0].strip()[:400]
    if code in DENIED:
        return f"access denied to {call}: {said}", "Allow that action for this identity: see docs/iam.md.", False
    if code in _EXPIRED:
        return "the AWS credentials have expired", _SIGN_IN, True
    if code in _REJECTED:
        return f"AWS rejected the credentials ({code})", "Check the keys, and that the region is enabled.", True
    if code in _THROTTLED:
        hint = "The account's request quota is used up. Run again, or raise AWS_MAX_ATTEMPTS."
        return f"AWS throttled {call} on all {attempts} attempts", hint, True
    if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        return f"AWS failed on {call} ({code}) on all {attempts} attempts", "Run again later.", True
    return f"AWS refused {call} ({code}): {said}", "Correct what it names.", False


def _no_answer(error: Exception, call: str, attempts: int) -> tuple[str, str]:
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
    if isinstance(error, boto.ReadTimeoutError | boto.ConnectTimeoutError):
        return f"{call} timed out on all {attempts} attempts", "Check the network and any proxy, then run again."
    if isinstance(error, boto.ConnectionError | boto.HTTPClientError):
        return f"cannot reach AWS for {call}: {error}", "Check the region, the network and AWS_ENDPOINT_URL."
    return f"{call} failed: {' '.join(str(error).split())[:400]}", "Check the AWS settings, then run again."
