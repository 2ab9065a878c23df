"""The commands that take an image of one's own through a release. Each makes the EC2 calls that a pipeline would."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from nodeclass_sandbox.accounts import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT, REGION, REGIONS
from nodeclass_sandbox.clients import client_for
from nodeclass_sandbox.environment import URL_VARIABLE

_ACCOUNTS = {"builder": BUILDER_ACCOUNT, "default": ACCOUNT, "prod": PROD_ACCOUNT}


def _account(value: str) -> str:
    if not re.fullmatch(r"[0-9]{12}", account := _ACCOUNTS.get(value, value)):
        raise ValueError(f"{value!r} is no account. Give 12 digits, or one of: {', '.join(_ACCOUNTS)}.")
    return account


def _tag(value: str) -> dict[str, str]:
    key, equals, text = value.partition("=")
    if not (key and equals):
        raise ValueError(f"{value!r} is not KEY=VALUE.")
    return {"Key": key, "Value": text}


_region = click.option("--region", type=click.Choice(REGIONS), default=REGION, show_default=True, help="The image's.")
_owner = click.option(
    "--owner", type=_account, metavar="ACCOUNT", default="builder", show_default=True, help="The image's account."
)
_tags = click.option("--tag", "tags", type=_tag, metavar="KEY=VALUE", multiple=True, help="A tag for the new image.")


@click.command()
@click.argument("name")
@click.option("--architecture", type=click.Choice(["x86_64", "arm64"]), default="x86_64", show_default=True)
@_tags
@_owner
@_region
def build(name: str, architecture: str, tags: tuple[dict[str, str], ...], owner: str, region: str) -> None:
    """Register a private image, from inside `run`. Prints its id."""
    with _ec2(owner, region) as ec2:
        click.echo(ec2.register_image(Name=name, Architecture=architecture, **_tagged(tags))["ImageId"])


@click.command()
@click.argument("image")
@click.argument("accounts", type=_account, nargs=-1, required=True)
@click.option("--revoke", is_flag=True, help="Stop sharing it with them.")
@_owner
@_region
def share(image: str, accounts: tuple[str, ...], revoke: bool, owner: str, region: str) -> None:
    """Share IMAGE, an id or a name, with ACCOUNTS: ids, or builder, default and prod. Its tags do not travel."""
    permission = {"Remove" if revoke else "Add": [{"UserId": account} for account in accounts]}
    with _ec2(owner, region) as ec2:
        ec2.modify_image_attribute(ImageId=_find(image, owner, region)["ImageId"], LaunchPermission=permission)


@click.command()
@click.argument("image")
@click.option("--to-region", type=click.Choice(REGIONS), help="By default, the image's own.")
@click.option("--to-account", type=_account, metavar="ACCOUNT", help="One with which the image is shared.")
@click.option("--name", help="By default, the image's own.")
@_tags
@_owner
@_region
def copy(
    image: str,
    to_region: str | None,
    to_account: str | None,
    name: str | None,
    tags: tuple[dict[str, str], ...],
    owner: str,
    region: str,
) -> None:
    """Copy IMAGE, an id or a name. The copy names its source, and has none of its tags. Prints its id."""
    source = _find(image, owner, region)
    origin = {"SourceImageId": source["ImageId"], "SourceRegion": region}
    with _ec2(to_account or owner, to_region or region) as ec2:
        click.echo(ec2.copy_image(Name=name or source["Name"], **origin, **_tagged(tags))["ImageId"])


IMAGE_COMMANDS = (build, share, copy)


def _tagged(tags: tuple[dict[str, str], ...]) -> dict[str, Any]:
    return {"TagSpecifications": [{"ResourceType": "image", "Tags": tags}]} if tags else {}


def _find(image: str, owner: str, region: str) -> dict[str, Any]:
    with _ec2(owner, region) as ec2:
        owned: list[dict[str, Any]] = ec2.describe_images(Owners=["self"], IncludeDisabled=True)["Images"]
    for found in owned:
        if image in (found["ImageId"], found["Name"]):
            return found
    raise click.ClickException(f"Account {owner} owns no image {image!r} in {region}. Check --owner and --region.")


@contextmanager
def _ec2(account: str, region: str) -> Iterator[Any]:
    from botocore.exceptions import BotoCoreError, ClientError

    if URL_VARIABLE not in os.environ:
        raise click.ClickException("No sandbox is running here. Start one with: nodeclass-sandbox run -- $SHELL")
    try:
        yield client_for(os.environ[URL_VARIABLE], "ec2", account, region)
    except ClientError as error:
        raise click.ClickException(f"As account {account}: {error.response['Error']['Message']}") from error
    except BotoCoreError as error:
        raise click.ClickException(str(error)) from error
