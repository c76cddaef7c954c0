import os

import pytest

import mpt_nb

collect_ignore = ["notebooks/refresh.py"]


def pytest_configure(config):
    # The tests, and the processes that they start, must not write to the user's caches.
    os.environ["MPT_NB_CACHE"] = str(config.rootpath / ".pytest_cache" / "compiled")
    os.environ["MPT_NB_DATA"] = str(config.rootpath / ".pytest_cache" / "data")


@pytest.fixture(scope="session", autouse=True)
def import_package_for_doctests(doctest_namespace):
    doctest_namespace["mpt"] = mpt_nb
