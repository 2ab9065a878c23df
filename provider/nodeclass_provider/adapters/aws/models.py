"""Gives botocore our trimmed models of EC2 and SSM, as parsing the whole ones is most of a connection's cost.

`make schema` generates them from botocore's own, which are under the Apache License 2.0. To call another operation of
these services, add it to tools/aws_models.py.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

from botocore.loaders import Loader, create_loader

FOLDER = Path(__file__).with_name("data")


class _Loader(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """List the services by their folders' names. botocore would look into each of its 400 folders, twice."""
        return sorted({name for path in self.search_paths for name in _services_in(path)})


@cache
def _services_in(path: str) -> list[str]:
    return [entry.name for entry in Path(path).iterdir() if not entry.suffix] if Path(path).is_dir() else []


@cache
def shared_loader(data_path: str | None) -> Loader:
    """Return a loader that prefers our models to botocore's, and the user's own (AWS_DATA_PATH) to both."""
    paths = list(create_loader(data_path).search_paths)
    paths.insert(paths.index(Loader.BUILTIN_DATA_PATH), str(FOLDER))
    return _Loader(extra_search_paths=paths, include_default_search_paths=False)
