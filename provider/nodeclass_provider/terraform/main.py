"""`terraform-provider-nodeclass`: a command when a person runs it, and the plugin when Terraform does."""

from __future__ import annotations

import gc
import os
import sys

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.terraform.launcher import require_extra

_SET_BY_TERRAFORM = "TF_PLUGIN_MAGIC_COOKIE"
# At Python's 700, a quarter of the plugin's time goes to collections among modules and API models, which all stay.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> None:
    is_plugin = _SET_BY_TERRAFORM in os.environ
    try:
        if is_plugin:
            _serve()
        else:
            from nodeclass_provider.terraform.install import command

            command()
    except NodeClassError as error:
        if is_plugin:
            # Of a plugin that fails to start, Terraform shows only the first line of stdout.
            sys.stdout.write(" ".join(f"{problem.message}. {problem.hint}" for problem in error.problems) + "\n")
        else:
            sys.stderr.write(f"error: {error}\n")
        sys.exit(1)


def _serve() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    require_extra()
    from nodeclass_provider.terraform.plugin import serve

    serve()


if __name__ == "__main__":
    main()
