"""A directory of finished fits, from which an interrupted run resumes."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

from mpt_nb.errors import InputError
from mpt_nb.results.jobs import Outcome
from mpt_nb.results.results import get_package_versions
from mpt_nb.storage.archive import FORMAT, open_archive, write_archive
from mpt_nb.utils.formatting import quote_value
from mpt_nb.utils.text_io import FilePath


class Checkpoints:
    """One archive per job, named after the job's key."""

    def __init__(self, directory: FilePath) -> None:
        if not isinstance(directory, str | os.PathLike):
            raise InputError(
                f"`checkpoints` must be a directory's path, got {quote_value(directory)}."
            )
        self._directory, self._has_warned = Path(directory).expanduser(), False
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create the directory {quote_value(directory, 300)}: {error.strerror}."
            ) from None

    def read_outcome(self, key: str) -> Outcome | None:
        """Return None if the checkpoint is absent, damaged or from other package versions."""
        with suppress(InputError), open_archive(self._directory / f"{key}.zip") as content:
            if (content["format"], content["versions"]) == (FORMAT, get_package_versions()):
                return content["outcome"]
        return None

    def write_outcome(self, key: str, outcome: Outcome) -> None:
        """Write `outcome` under `key`. On failure, warn once: the fit is still in memory."""
        content = {"versions": get_package_versions(), "outcome": outcome}
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            write_archive(self._directory / f"{key}.zip", content, {})
        except (InputError, OSError) as error:
            if not self._has_warned:
                message = f"A checkpoint was not written, and the run continues without it. {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            self._has_warned = True
