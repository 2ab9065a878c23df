import pytest

from tests.support.remote import with_plugin


@pytest.fixture
def project(project):
    return with_plugin(project)
