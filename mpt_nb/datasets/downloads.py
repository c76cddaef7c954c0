"""Data files that are published elsewhere, fetched once and checked against their hashes."""

import os
from pathlib import Path
from typing import NamedTuple

import platformdirs

from mpt_nb.errors import InputError

_MPTCOMPARISON_URL = (
    "https://raw.githubusercontent.com/mpt-network/mptcomparison/"
    "25b0e56b5d60724b9956048e534a691bfe22b03d"
)
_TIMEOUT_SECONDS = 20  # for connecting, and for each read


class Download(NamedTuple):
    """A remote file and its expected SHA-256 hash."""

    url: str
    sha256: str

    @property
    def path(self) -> Path:
        """The location of the cached copy, in $MPT_NB_DATA or else the user's cache directory."""
        cache_directory = (
            os.environ.get("MPT_NB_DATA") or platformdirs.user_cache_path("mpt_nb") / "data"
        )
        return Path(cache_directory).expanduser() / self.url.rpartition("/")[2]

    def fetch_file(self) -> Path:
        """Return `path`, after downloading the file if it is absent or has a wrong hash."""
        import pooch  # slow to import

        logger, path = pooch.get_logger(), self.path
        previous_level = logger.level
        logger.setLevel("WARNING")
        try:
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
            pooch.retrieve(
                self.url, f"sha256:{self.sha256}", path.name, path.parent, downloader=downloader
            )
        except (OSError, ValueError) as error:
            # A connection failure is an OSError. pooch raises ValueError for a hash mismatch.
            reason = type(error).__name__ if isinstance(error, OSError) else "SHA-256 mismatch"
            raise InputError(
                f"The example's data could not be downloaded ({reason}). Get the file from "
                f"{self.url} and save it, unchanged, as {path}"
            ) from None
        finally:
            logger.setLevel(previous_level)
        return path


DOWNLOADS = {
    "smith2011": Download(
        f"{_MPTCOMPARISON_URL}/smithetal2011/Smithetal2011.csv",
        "6dbebdbf9032351c7fd7980e015038c074a0c04eaf8625adba1d0e72f9f8b2e7",
    ),
    "smith2011_span_groups": Download(
        f"{_MPTCOMPARISON_URL}/smithetal2011/Smithetal2011_groups.csv",
        "1cbcaf2254755ac5a8783d0fd187949a891eb58c5b2d1746edcb20cc7efc4f0f",
    ),
    "kuhlmann2011": Download(
        f"{_MPTCOMPARISON_URL}/bayen-kuhlmann2011/Kuhlmann_dl7.csv",
        "a790729466f2a43a57783a149c5efa6f51cea40d5e53c0e2de3e808592f8f709",
    ),
    "roc6": Download(
        "https://raw.githubusercontent.com/cran/MPTinR/"
        "51e244f2ae31e3ee38e1bf4804ebea1e80223d41/data/roc6.rda",
        "302472e82c6a106f66c2688f3c3bcf3966a2c14b54ccb3a0c2303e92ad7ebe74",
    ),
    "arnold2013": Download(
        "https://raw.githubusercontent.com/danheck/TreeBUGS/"
        "28b14f0d84bc3d3cac7f0ef19140f934942fad1f/data/arnold2013.RData",
        "eece2116d88428ad410916517ea2a30c71c1eb99f0c5b9564b32fc5d6669e02e",
    ),
}
