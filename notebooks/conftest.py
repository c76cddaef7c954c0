"""Markers for the notebook tests: notebook 01 is a quick test, and the others are slow."""

import shutil

import pytest
from helpers.studies import REFERENCE_DIRECTORY

from mpt_nb.datasets.downloads import DOWNLOADS

# Keyed by the number at the start of a notebook's file name.
_REQUIRED_DOWNLOADS = {"07": ["smith2011", "smith2011_span_groups"], "08": ["roc6"]}


def pytest_collection_modifyitems(items):
    for item in items:
        notebook_number = item.path.name[:2]
        if item.path.suffix == ".ipynb" and notebook_number != "01":
            item.add_marker(pytest.mark.slow)
            if not all(map(_populate_download_cache, _REQUIRED_DOWNLOADS.get(notebook_number, []))):
                item.add_marker(pytest.mark.skip(reason="its data are missing from ../shared"))


def _populate_download_cache(name):
    """Copy the data set `name` from the reference directory, so that no test uses the network.

    Return whether the download cache contains the data set.
    """
    cache_path = DOWNLOADS[name].path
    for source_path in (
        REFERENCE_DIRECTORY / "studies" / name / "data.csv",
        REFERENCE_DIRECTORY / "downloads" / cache_path.name,
    ):
        if source_path.exists():
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source_path, cache_path)
    return cache_path.exists()
