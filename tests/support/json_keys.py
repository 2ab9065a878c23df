"""Compares the JSON that a command prints with the keys that the reference lists for it."""

import re

import click

from nodeclass_provider.commands.main import main
from tools.reference._click import documentation_of

_EVERYWHERE = {"version", "findings", "dryRun", "deployBranches"}


def paths_in(value, at=""):
    """Yield the path of every key, such as `classes[].name`."""
    if isinstance(value, list):
        for item in value:
            yield from paths_in(item, f"{at}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            path = f"{at}.{key}".lstrip(".")
            yield path
            yield from paths_in(item, path)


def _is_under(path, other):
    return re.match(rf"{re.escape(other)}($|\.|\[)", path)


def assert_documented(name, *reports, also=()):
    """Assert that the reports have every key that is listed, and no other. `also` are listed in another place."""
    rows = documentation_of(main.get_command(click.Context(main), name)).json_keys
    listed = {path.removesuffix("[]") for row in rows for path in row.split(", ")}
    printed = {path for report in reports for path in paths_in(report)}
    assert listed - printed == set()
    known = listed | _EVERYWHERE | set(also)
    assert {path for path in printed if not any(_is_under(path, k) or _is_under(k, path) for k in known)} == set()
