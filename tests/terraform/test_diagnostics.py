"""Where each kind of mistake lands, and in whose words."""

import asyncio

import pytest

from nodeclass_provider.findings import NodeClassError, raise_if_any
from nodeclass_provider.terraform.ami import AmiSource
from nodeclass_provider.terraform.data_source import read_data_source
from nodeclass_provider.terraform.diagnostics import about_provider, about_source
from nodeclass_provider.terraform.manifest import ManifestSource
from nodeclass_provider.terraform.session import ProviderSession
from nodeclass_provider.terraform.settings import read_provider_settings
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT
from tests.support.project import NETWORK, selecting

LATEST = selecting("al2023@latest")


@pytest.fixture
def read(signed_in):
    def read(source, **provider):
        session = ProviderSession(
            read_provider_settings({"region": "us-west-2", "kubernetes_version": "1.33", **provider})
        )
        found = asyncio.run(read_data_source(source, session))
        raise_if_any(found.problems)
        return found

    return read


def failure(read, source, **provider):
    with pytest.raises(NodeClassError) as raised:
        read(source, **provider)
    said = about_source(raised.value.problems[0], source)
    return said.attribute, f"{said.summary} | {said.detail}"


def manifest(**attributes):
    return ManifestSource({"name": "general", "settings": LATEST, "defaults": {"spec": NETWORK}, **attributes})


@pytest.mark.parametrize(
    ("attributes", "attribute", "words"),
    [
        ({}, "", "Give alias, image_id, ssm_parameter, name or tags."),
        ({"alias": "al2023@latest", "image_id": "ami-1"}, "alias", "combines alias and image_id"),
        ({"image_id": "i-1"}, "image_id", "image_id: 'i-1' is not an AMI id [invalid-value] | An id looks like"),
        ({"ssm_parameter": "/absent"}, "ssm_parameter", "does not exist"),
        ({"name": "absent-*", "owner": "self"}, "name", "name: "),
        ({"name": "x", "owner": "12345678901"}, "owner", "12-digit account id in quotes"),
        ({"tags": {"team": None}}, "tags", "tags.team: "),
        ({"alias": "al2023@latest", "architectures": ["amd64", "sparc"]}, "architectures", "architectures[1]: "),
        ({"alias": "al2023@latest", "minimum_age": "7"}, "minimum_age", "not a duration"),
        ({"alias": "al2023@v20260714", "minimum_age": "500w"}, "minimum_age", "lower minimum_age"),
        ({"alias": "al2023@v20260714", "exclude": ["20260714"]}, "exclude", "is excluded"),
        (
            {"alias": "al2023@v20240625", "include_deprecated": False},
            "include_deprecated",
            "set include_deprecated = true.",
        ),
    ],
)
def test_a_mistake_in_nodeclass_ami(read, attributes, attribute, words):
    found, text = failure(read, AmiSource(attributes))
    assert found == attribute
    assert words in text


def test_a_check_is_waived_as_its_hint_says(read, sandbox):
    too_new = {"image_id": sandbox.release_image("al2023", "v20260714")}
    assert 'waive = ["kubernetes-skew"].' in failure(read, AmiSource(too_new), kubernetes_version="1.31")[1]
    answer = read(AmiSource({**too_new, "waive": ["kubernetes-skew"]}), kubernetes_version="1.31")
    assert answer.results["ids"] == [too_new["image_id"]]


def test_a_checks_warning_ends_as_its_detail_says(read, sandbox):
    image = sandbox.add_image("own", owner=BUILDER_ACCOUNT, shared_with=[ACCOUNT], encrypted=True)

    def details(**more):
        source = AmiSource({"image_id": image, **more})
        return " ".join(about_source(each, source).detail for each in read(source).notices)

    assert 'add "foreign-encryption" to waive' in details()
    assert details(waive=["foreign-encryption"]).strip() == ""


@pytest.mark.parametrize(
    ("attributes", "attribute", "words"),
    [
        ({"name": "General"}, "name", "name: 'General' cannot name"),
        ({"settings": "spec: {}"}, "settings", "yamldecode"),
        ({"defaults": []}, "defaults", "defaults: expected a map"),
        ({"settings": {}}, "settings", "settings.spec.amiSelectorTerms: is missing"),
        ({"settings": {**LATEST, "pin": {}}}, "settings", "settings.pin: unknown key"),
        ({"settings": {**LATEST, "userDataFile": "absent.sh"}}, "settings", "settings.userDataFile: "),
        ({"settings": selecting({"name": "x", "owner": 12345678901})}, "settings", "in quotes"),
        ({"defaults": {"spec": {"tags": {"version": 1.3}}}}, "defaults", "defaults.spec.tags.version: expected text"),
        ({"settings": {**LATEST, "metadata": 1}}, "settings", "settings.metadata: expected a map"),
        ({"settings": {**LATEST, "variant": "x"}, "defaults": {"variant": "y"}}, "settings", "unknown variant 'x'"),
        ({"require_pin": True}, "pin", "is set [pin-missing] | To make one, run `nodeclass pin --env NAME general`"),
        ({"settings": {**LATEST, "kind": "EC2NodeClass"}}, "settings", "give only two keys"),
        ({"settings": {**LATEST, "clusterName": "prod"}}, "settings", "Set cluster_name in the provider block"),
        ({"settings": selecting("al2023@latest", spec={"role": "${role}"})}, "settings", "templatefile()"),
        ({"settings": selecting("al2023@latest", spec={"role": "${role}"})}, "settings", "show_values = true"),
        ({"pin": {"format": 2}}, "pin", "Upgrade pulumi-nodeclass"),
    ],
)
def test_a_mistake_in_nodeclass_manifest(read, attributes, attribute, words):
    found, text = failure(read, manifest(**attributes))
    assert found == attribute
    assert words in text


@pytest.mark.parametrize(
    "settings",
    [
        "spec: hunter2",
        {"spec": "hunter2"},
        selecting("al2023@latest", spec={"tags": "hunter2"}),
        selecting("bottlerocket@latest", spec={"userData": "[hunter2]\n[hunter2]"}),
        selecting("al2023@latest", metadata={"labels": {"token": "hunter2!"}}),
        selecting("al2023@latest", identityLabels="hunter2"),
    ],
)
def test_a_mistake_quotes_no_text_that_may_be_sensitive(read, settings):
    assert "hunter2" not in failure(read, manifest(settings=settings))[1]


def test_show_values_lets_a_mistake_quote_it(read):
    settings = selecting("al2023@latest", spec={"tags": "hunter2"})
    assert "hunter2" in failure(read, manifest(settings=settings, show_values=True))[1]


def test_a_class_inherits_the_exclude_of_its_defaults_unless_it_waives_that(read, sandbox):
    *_, before, newest = sandbox.releases("al2023")
    defaults = {"spec": NETWORK, "exclude": [newest]}

    def release(**more):
        return read(manifest(settings={**LATEST, "exclude": ["v20240625"], **more}, defaults=defaults)).results[
            "release"
        ]

    assert (release(), release(waive=["inherited-exclude"])) == (before, newest)


def test_a_stale_pin_names_terraforms_way_to_move_it(read):
    pin = read(manifest()).results["pin"]
    attribute, text = failure(read, manifest(pin=pin), kubernetes_version="1.34")
    assert attribute == "pin"
    assert "Kubernetes 1.33, which is now 1.34" in text
    assert "`nodeclass pin --env NAME general`" in text
    pin = read(AmiSource({"alias": "al2023@latest"})).results["pin"]
    text = failure(read, AmiSource({"alias": "al2023@latest", "pin": pin}), kubernetes_version="1.34")[1]
    assert "into your variables" in text


def test_validation_leaves_files_for_the_read(read, tmp_path):
    source = manifest(settings={**LATEST, "userDataFile": str(tmp_path / "later.sh")})
    source.check()
    (tmp_path / "later.sh").write_text("#!/bin/bash\necho later\n")
    assert "echo later" in read(source).results["yaml"]


@pytest.mark.parametrize(
    ("provider", "words"),
    [
        ({"kubernetes_version": None}, "the provider's kubernetes_version: is not set"),
        ({"kubernetes_version": None}, "In the provider block, set cluster_name, or kubernetes_version"),
        ({"kubernetes_version": None, "cluster_name": "absent"}, "the provider's cluster_name: there is no EKS"),
        ({"forbidden_account_ids": [ACCOUNT]}, "the provider's forbidden_account_ids"),
        ({"region": None}, "Set the provider's region, or AWS_REGION."),
    ],
)
def test_a_read_names_the_provider_setting_that_stops_it(read, provider, words):
    assert words in failure(read, AmiSource({"alias": "al2023@latest"}), **provider)[1]


def test_missing_credentials_name_the_providers_profile(read, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "AWS_PROFILE or the provider's profile" in failure(read, AmiSource({"alias": "al2023@latest"}))[1]


def test_a_bad_role_lands_on_its_block():
    with pytest.raises(NodeClassError) as raised:
        read_provider_settings({"assume_role": {"role_arn": "deploy", "session_name": None}})
    (said,) = map(about_provider, raised.value.problems)
    assert said.attribute == "assume_role"
    assert said.summary.startswith("assume_role.role_arn: ")


def test_an_unquoted_version_gets_its_zero_back():
    assert read_provider_settings({"kubernetes_version": "1.3"}).kubernetes_version == "1.30"
