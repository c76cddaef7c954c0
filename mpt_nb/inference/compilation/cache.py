"""A disk cache of compiled functions, so that later processes skip tracing and compilation.

Each function has two entries: its trace, from `jax.export`, and its machine code, in JAX's
persistent cache. JAX never repairs a corrupt entry, so each file has a checksum file, and an entry
that does not match it is deleted before it is read. An I/O error in the cache only causes
recompilation.
"""

import hashlib
import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

import mpt_nb

_MAX_FILE_COUNT = 600  # four per compiled function; the oldest files beyond this count are deleted
_MIN_COMPILE_SECONDS = 0.05  # machine code that compiles faster is not stored
_KEY_LENGTH = 20  # hexadecimal digits


@cache
def get_cache_directory() -> Path:
    """Return the cache directory, and make it JAX's unless the user has configured another."""
    path = Path(os.environ.get("MPT_NB_CACHE") or platformdirs.user_cache_path("mpt_nb") / "jax")
    with suppress(OSError):
        path.mkdir(parents=True, exist_ok=True)
    if jax.config.jax_compilation_cache_dir is None and os.access(path, os.R_OK | os.X_OK):
        min_compile_seconds = _MIN_COMPILE_SECONDS if os.access(path, os.W_OK) else math.inf
        jax.config.update("jax_persistent_cache_min_compile_time_secs", min_compile_seconds)
        compilation_cache.set_cache_dir(str(path))
        compilation_cache.reset_cache()  # JAX remembers an earlier lookup without a cache
    return path


def hash_source_tree(package_directory: Path) -> bytes:
    """Return the SHA-256 digest of the relative path and content of every `.py` file.

    Raise `FileNotFoundError` if `package_directory` has none, since a constant cache key would
    select stale compiled code.
    """
    files = {
        file.relative_to(package_directory).as_posix(): file
        for file in package_directory.rglob("*.py")
        if file.is_file()
    }
    if not files:
        raise FileNotFoundError(
            f"Cannot compute the compile cache's key: {package_directory} contains no .py files."
        )
    digest = hashlib.sha256()
    for relative_path, file in sorted(files.items()):
        digest.update(
            os.fsencode(relative_path) + b"\0" + hashlib.sha256(file.read_bytes()).digest()
        )
    return digest.digest()


@cache
def _hash_sources() -> bytes:
    """Return a digest of the package's sources and of the versions of JAX and NumPyro."""
    versions = " ".join(version(name) for name in ("jax", "jaxlib", "numpyro"))
    return hash_source_tree(Path(mpt_nb.__file__).parent) + versions.encode()


def load_or_compile(
    name: str,
    signature: str,
    trace_function: Callable[[], jax.export.Exported],
    compile_exported: Callable[[jax.export.Exported, str], jax.stages.Compiled],
) -> jax.stages.Compiled:
    """Return the compiled function, tracing and compiling only what the cache does not hold.

    `signature` describes the structure, shapes and dtypes of the arguments. `compile_exported`
    takes the trace and the name under which JAX stores the machine code.
    """
    key = hashlib.sha256(_hash_sources() + signature.encode()).hexdigest()[:_KEY_LENGTH]
    name = f"mpt_{name}_{key}"
    trace_path = get_cache_directory() / f"{name}.traced"
    content = _read_verified(trace_path)
    if content is None:
        content = bytes(trace_function().serialize())
        with suppress(OSError):
            trace_path.write_bytes(content)
            _get_checksum_path(trace_path).write_bytes(hashlib.sha256(content).digest())
            _delete_oldest_files()

    entry_pattern = f"jit_{name}-*-cache"
    try:
        for entry in get_cache_directory().glob(entry_pattern):
            if _read_verified(entry) is None:
                entry.unlink(missing_ok=True)
                _get_checksum_path(entry).unlink(missing_ok=True)
    except OSError:
        name += "_retry"  # a different name keeps JAX from reading the corrupt entry
    compiled = compile_exported(jax.export.deserialize(bytearray(content)), name)
    with suppress(OSError):
        for entry in get_cache_directory().glob(entry_pattern):
            if not _get_checksum_path(entry).exists():
                _get_checksum_path(entry).write_bytes(hashlib.sha256(entry.read_bytes()).digest())
    return compiled


def _get_checksum_path(file: Path) -> Path:
    return file.with_name(f"{file.name}.sha256")


def _read_verified(file: Path) -> bytes | None:
    """Return the content of `file`, or None if it is unreadable or fails its checksum."""
    with suppress(OSError):
        content = file.read_bytes()
        if hashlib.sha256(content).digest() == _get_checksum_path(file).read_bytes():
            return content
    return None


def _delete_oldest_files() -> None:
    cache_files = [
        *get_cache_directory().glob("mpt_*.traced*"),
        *get_cache_directory().glob("jit_mpt_*"),
    ]
    for file in sorted(cache_files, key=lambda file: file.stat().st_mtime)[:-_MAX_FILE_COUNT]:
        file.unlink()
