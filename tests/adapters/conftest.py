import pytest
import yaml

from nodeclass_provider.adapters.files import yaml_tree


@pytest.fixture(params=["libyaml", "pure Python"])
def either_parser(request, monkeypatch):
    """PyYAML is not always built with libyaml, and the two parsers mark positions and word errors differently."""
    if request.param != "libyaml":
        monkeypatch.setattr(yaml_tree, "_LOADER", yaml.SafeLoader)
