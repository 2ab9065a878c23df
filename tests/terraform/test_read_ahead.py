"""What is looked up before Terraform asks for it saves requests, and changes no answer."""

import threading
from collections import Counter

import pytest

from nodeclass_provider.adapters.aws import ec2
from nodeclass_provider.terraform.wire import Dynamic
from tests.support.project import selecting
from tests.terraform.test_deployment import call, configured


@pytest.fixture
def images(signed_in, sandbox):
    found = [sandbox.add_image(f"team-{number}") for number in range(15)]
    for number, image in enumerate(found):
        sandbox.put_parameter(f"/team/1.33/{number}", image)
    return found


def read(provider, image):
    answer = call(provider.read_source, "nodeclass_ami", {"image_id": image})
    for thread in threading.enumerate():
        if thread.name == "nodeclass-list":
            thread.join()
    return answer


def test_after_ten_images_of_one_owner_the_others_need_no_request(images, sandbox):
    other = sandbox.add_image("other")
    expected = [read(configured(), image) for image in (images[-1], other)]
    sandbox.calls.clear()
    provider = configured()
    assert [read(provider, image)[0]["ids"] for image in images] == [[image] for image in images]
    assert Counter(each.action for each in sandbox.calls) == {"DescribeImages": 11, "GetCallerIdentity": 1}
    assert [read(provider, image) for image in (images[-1], other)] == expected


@pytest.mark.parametrize("fault", ["deny", "throttle"])
def test_a_listing_that_fails_stops_nothing(images, sandbox, monkeypatch, fault):
    def failing(*arguments, listing=ec2.first_page_of_images):
        sandbox.inject(fault, action="DescribeImages", times=1)
        return listing(*arguments)

    monkeypatch.setattr(ec2, "first_page_of_images", failing)
    provider = configured()
    assert [read(provider, image)[0]["ids"] for image in images] == [[image] for image in images]
    assert [each.action for each in sandbox.calls].count("DescribeImages") == len(images) + 1


def test_the_modules_classes_share_two_rounds_and_a_pinned_one_reads_no_parameter(images, sandbox):
    terms = {f"c{number}": [{"ssmParameter": f"/team/{{kubernetesVersion}}/{number}"}] for number in range(15)}
    pin = call(configured().read_source, "nodeclass_ami", {"ssm_parameter": "/team/1.33/0"})[0]["pin"]
    mistakes = {"absent": [{"ssmParameter": "/absent"}], "wrong": "text", "inherits": None, "damaged": []}
    pins = {"c0": pin, "damaged": {"images": 1}}
    sandbox.calls.clear()

    provider = configured()
    provider.read_ahead({"terms": Dynamic().encode(terms | mistakes), "pins": Dynamic().encode(pins)})
    for (name, own), image in zip(terms.items(), images, strict=True):
        config = {"name": name, "settings": selecting(*own, spec={"amiFamily": "AL2023"}), "pin": pins.get(name)}
        assert image in provider.read_choice(config)["choice"]
    calls = Counter(each.action for each in sandbox.calls)
    assert (calls["GetParameters"], calls["DescribeImages"]) == (2, 2)
    assert "/team/1.33/0" not in [name for each in sandbox.calls for name in each.params.get("Names", ())]
