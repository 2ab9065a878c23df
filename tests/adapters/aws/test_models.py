"""The trimmed models of EC2 and SSM say what the installed botocore's say."""

import json
import re
from pathlib import Path

import pytest
from botocore.loaders import Loader

from nodeclass_provider.adapters.aws import models
from nodeclass_provider.adapters.aws.models import shared_loader
from tools.aws_models import OPERATIONS, trimmed_model


@pytest.mark.parametrize("service", OPERATIONS)
def test_the_model_that_is_loaded_is_the_installed_one_trimmed(service):
    assert shared_loader(None).load_service_model(service, "service-2") == trimmed_model(service), "Run `make schema`."


@pytest.mark.parametrize("service", OPERATIONS)
def test_a_model_has_exactly_the_operations_that_the_adapter_names(service):
    source = "".join(file.read_text() for file in Path(models.__file__).parent.glob("*.py"))
    offered = Loader().load_service_model(service, "service-2")["operations"]
    assert set(re.findall(r'"(\w+)"', source)) & offered.keys() == set(OPERATIONS[service])


@pytest.mark.parametrize("service", ["sso", "sso-oidc", "sts", "eks"])
def test_other_services_come_from_botocore(service):
    assert shared_loader(None).load_service_model(service, "service-2") == Loader().load_service_model(
        service, "service-2"
    )


def test_a_model_of_the_user_wins(tmp_path):
    (folder := tmp_path / "ec2/2016-11-15").mkdir(parents=True)
    (folder / "service-2.json").write_text(json.dumps({"version": "mine"}))
    assert shared_loader(str(tmp_path)).load_service_model("ec2", "service-2") == {"version": "mine"}
