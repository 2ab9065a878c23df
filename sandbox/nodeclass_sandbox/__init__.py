"""A local AWS account and toolchain for trying and testing pulumi-nodeclass."""

from typing import TYPE_CHECKING, Any

from nodeclass_sandbox.accounts import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT, REGION, REGIONS

if TYPE_CHECKING:
    from nodeclass_sandbox.sandbox import Sandbox

__all__ = ["ACCOUNT", "BUILDER_ACCOUNT", "PROD_ACCOUNT", "REGION", "REGIONS", "Sandbox"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that the toolchain and `--help` do not pay for the server.
    if name == "Sandbox":
        from nodeclass_sandbox.sandbox import Sandbox

        return Sandbox
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
