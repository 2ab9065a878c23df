"""Never regenerate the sample: add a new one."""

import json
from pathlib import Path

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.class_record import plain_settings, read_record, recorded_part, settings_from
from tests.support.project import NETWORK, selecting

SAMPLE = (Path(__file__).parent / "frozen-record-1.json").read_text().strip()


def test_format_1_opens_whole():
    record = read_record(SAMPLE)
    assert record.to_text() == SAMPLE
    settings = settings_from(record.settings, is_class=True)
    assert (settings.selectors, settings.minimum_age.days, settings.exclude) == (
        "alias=al2023@latest",
        7,
        ("v20261101",),
    )


def test_a_later_format_is_refused():
    with pytest.raises(NodeClassError) as caught:
        read_record(json.dumps(json.loads(SAMPLE) | {"format": 2}))
    assert caught.value.codes == ["format-too-new"]


@pytest.mark.parametrize(
    "term",
    [
        "bottlerocket@v1.52.0",
        {"ssmParameter": "/golden/{region}:prod"},
        {"name": "golden-*", "owner": "012345678901", "tags": {"a": "*"}, "includeDeprecated": True},
    ],
)
def test_settings_survive_being_spelt_out_and_the_record_has_no_user_data(term):
    spec = NETWORK | {"userData": "marker", "kubelet": {"maxPods": 58}, "tags": {}, "future": {"a": [1]}}
    raw = selecting(term, family="Custom", spec=spec, minimumAge="36h", identityLabels=True, architectures="x86_64")
    settings = settings_from(raw, is_class=True)
    plain = json.loads(json.dumps(plain_settings(settings)))
    assert settings_from(plain, is_class=True) == settings
    assert settings_from(recorded_part(plain), is_class=True).selectors == settings.selectors
    assert "marker" not in json.dumps(recorded_part(plain))
