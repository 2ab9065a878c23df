import pytest

from tests.userdata.fake_node import MetadataService


@pytest.fixture
def imds():
    with MetadataService() as service:
        yield service
