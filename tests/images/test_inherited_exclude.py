"""A class is told when only its defaults exclude an image."""

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.policy import with_inherited_hint
from tests.support.catalogue import MemoryCatalogue, image, refused, settings_for

GOLDEN = {"name": "golden-*"}


@pytest.mark.parametrize("term", [GOLDEN, {"id": image("golden-1").id}])
def test_a_refusal_that_rests_on_the_defaults_names_the_waiver(term):
    error = NodeClassError(*refused(MemoryCatalogue(image("golden-1")), settings_for(term, exclude=["golden-1"])))
    assert "waive: [inherited-exclude]" in str(with_inherited_hint(error, []))
    assert "inherited-exclude" not in str(with_inherited_hint(error, ["golden-1"]))
