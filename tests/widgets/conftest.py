import pytest
from helpers.explorer import create_explorer


@pytest.fixture
def explorer():
    explorer = create_explorer()
    yield explorer
    explorer.close()
