"""A directory of result files, with a lock and a manifest of the files that were written.

The manifest has each file's hash. It tells the files of an earlier run, which a later run must
remove, from files that the user has added or edited.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from typing import TypeAlias

from mpt_nb.errors import InputError
from mpt_nb.utils.atomic_write import open_atomic

FileContent: TypeAlias = bytes | Callable[[Path], None]  # or a function that writes the file
RUN_FILE = "run.zip"


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint_directory = path / ".unfinished"
        self._manifest_path = path / ".mpt-nb.json"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Create the directory and exclude other processes. If it stays empty, remove it again."""
        from filelock import FileLock, Timeout  # it imports asyncio

        created = [path for path in (self.path, *self.path.absolute().parents) if not path.exists()]
        lock_path = self.path / ".mpt-nb.lock"
        lock = FileLock(lock_path, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing to the directory {self.path}. Wait until it has ended, "
                "or choose another directory."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to the directory {self.path}: {error.strerror}. Choose another."
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, `release` deletes it
                lock_path.unlink()
            lock.release()
            for directory in (self.checkpoint_directory, *created):
                with suppress(OSError):  # it is not empty
                    directory.rmdir()

    def find_files(self, patterns: Iterable[str]) -> list[str]:
        return sorted({path.name for pattern in patterns for path in self.path.glob(pattern)})

    def list_recorded_files(self, resume_key: str | None = None) -> list[str]:
        """Return the files that are unchanged since `write_files` recorded them.

        With `resume_key`, return them only if they were recorded under that key.
        """
        try:
            manifest = json.loads(self._manifest_path.read_bytes())
            hashes = dict(manifest["files"]) if resume_key in (None, manifest["resume_key"]) else {}
        except (OSError, ValueError, LookupError, TypeError):
            return []
        paths = (path for path in self.path.iterdir() if path.name in hashes and path.is_file())
        return [path.name for path in paths if _hash_file(path) == hashes[path.name]]

    def write_files(
        self, files: Mapping[str, FileContent], resume_key: str = "", record: bool = True
    ) -> None:
        """Write `files`, and delete the recorded files that they do not replace.

        Args:
            resume_key: Identifies the analysis, if `files` are its partial results.
            record: Whether to write a manifest.
        """
        stale_names = set(self.list_recorded_files()) - set(files)
        for name, content in files.items():
            if callable(content):
                content(self.path / name)
            else:
                with open_atomic(self.path / name) as file:
                    file.write(content)
        for name in stale_names:
            (self.path / name).unlink()
        if not record:
            self._manifest_path.unlink(missing_ok=True)
            return
        hashes = {name: _hash_file(self.path / name) for name in files}
        with open_atomic(self._manifest_path) as file:
            file.write(json.dumps({"resume_key": resume_key, "files": hashes}, indent=1).encode())

    def delete_checkpoints(self) -> None:
        for pattern in ("*.zip", ".*.part"):
            for path in self.checkpoint_directory.glob(pattern):
                path.unlink()


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
