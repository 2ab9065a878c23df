import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.publication import OWNER_TAG, Publication


def publication(**settings):
    return validate(Publication, {"parameterName": "/images/worker", "imageId": "ami-1", **settings})


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"parameterName": "images/worker"}, "cannot name a parameter"),
        ({"parameterName": "/images/worker:prod"}, "cannot name a parameter"),
        ({"parameterName": "arn:aws:ssm:us-west-2:123456789012:parameter/a"}, "not an ARN"),
        ({"parameterName": "/a" * 16}, "up to 15 levels"),
        ({"parameterName": "/AWS/worker"}, "AWS reserves"),
        ({"imageId": "worker-3"}, "is not an AMI id"),
        *(({"labels": [bad]}, "cannot be a label") for bad in ("1st", "AWSome", "ssm-x", "a b", "", "é", "x" * 101)),
        ({"labels": [f"l{number}" for number in range(11)]}, "has 11 labels"),
        ({"labels": {"1st": "ami-1"}}, "cannot be a label"),
        ({"labels": {"prod": "worker-3"}}, r"labels\.prod: 'worker-3' is not an AMI id"),
        ({"labels": {"prod": None}}, r"labels\.prod: expected text"),
        ({"description": "x" * 1025}, "1,025 characters"),
        ({"tier": "Advnced"}, "Did you mean 'Advanced'"),
        ({"tags": {OWNER_TAG: "me"}}, "is reserved"),
        ({"tags": {"aws:team": "a"}}, "is reserved"),
        ({"tags": {"a,b": "c"}}, "cannot be a tag's key"),
        ({"tags": {"team": "a;b"}}, "cannot be a tag's value"),
        ({"tags": {f"k{number}": "" for number in range(50)}}, "limit of 49"),
    ],
)
def test_what_ssm_would_refuse_is_refused_before_any_call(settings, said):
    with pytest.raises(NodeClassError, match=said):
        publication(**settings)


def test_the_order_and_repetition_of_labels_make_no_difference():
    assert publication(labels=["staging", "prod", "staging"]) == publication(labels=["prod", "staging"])
