import pytest
from hypothesis import settings

from standout import Segmenter

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def fast():
    return Segmenter("fast")


@pytest.fixture(scope="session")
def balanced():
    return Segmenter()
