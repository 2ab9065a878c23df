import pytest
from botocore.exceptions import ClientError


def refusal(method, **params):
    """The error code and HTTP status with which a call fails."""
    with pytest.raises(ClientError) as caught:
        method(**params)
    response = caught.value.response
    return response["Error"]["Code"], response["ResponseMetadata"]["HTTPStatusCode"]


def code(method, **params):
    return refusal(method, **params)[0]


def where(name, *values):
    return [{"Name": name, "Values": list(values)}]


def names(ec2, **params):
    pages = ec2.get_paginator("describe_images").paginate(**params)
    return sorted(image["Name"] for page in pages for image in page["Images"])


def value(ssm, name, **params):
    return ssm.get_parameter(Name=name, **params)["Parameter"]["Value"]
