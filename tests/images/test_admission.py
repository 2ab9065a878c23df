import asyncio

import pytest

from nodeclass_provider.images.by_terms import unmet_terms
from tests.support.catalogue import ACCOUNT, BUILDER, MemoryCatalogue, image, settings_for

OWN, SHARED = image("golden-3"), image("golden-4", owner=BUILDER)
APPROVED = {"tags": {"approved": "true"}}


@pytest.mark.parametrize(
    ("subject", "terms", "reasons"),
    [
        (OWN, [{"name": "golden-?", "tags": {"team": "*"}}], []),
        (OWN, [{"name": "golden-*", **APPROVED}], ["lacks the tag approved=true"]),
        (OWN, [{"name": "Golden-*"}], ["is not named Golden-*"]),
        (OWN, [{"name": "golden-*", "owner": BUILDER}], [f"belongs to {ACCOUNT}, not to {BUILDER}"]),
        (SHARED, [{"name": "golden-*"}], [f"belongs to {BUILDER}, not to self or amazon"]),
        (SHARED, [{"name": "golden-*", "owner": BUILDER}], []),
        (OWN, [APPROVED, {"name": "golden-*"}], []),
        (OWN, [APPROVED, {"name": "web-*", **APPROVED}], ["lacks the tag approved=true", "is not named web-*"]),
        (OWN, [APPROVED, {"id": SHARED.id}], []),
        (OWN, [{"ssmParameter": "/golden:prod"}], []),
        (OWN, ["al2023@latest"], []),
    ],
)
def test_an_image_must_satisfy_one_whole_term(subject, terms, reasons):
    catalogue = MemoryCatalogue(SHARED)
    catalogue.add(OWN, {"team": "platform", "approved": "false"})
    assert asyncio.run(unmet_terms(subject, settings_for(*terms), catalogue)) == reasons
