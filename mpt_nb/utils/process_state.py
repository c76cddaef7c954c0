"""Changes to state that the whole process shares: imports, BLAS threads and forks."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

_import_lock = threading.RLock()
_blas_lock = threading.Lock()
_blas_limiter: Any = None
_blas_user_count = 0
_is_forked_with_jax = False


@contextmanager
def lock_imports() -> Iterator[None]:
    """Serialize the deferred import statements in the block, and suspend garbage collection.

    Threads that import large packages concurrently can see partially initialized modules. An
    import creates almost no garbage, yet collection takes a quarter of JAX's import time.
    """
    with _import_lock:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread until the last concurrent user has left the block.

    The fits occupy the cores already, and a threaded sum depends on the number of threads.
    """
    global _blas_limiter, _blas_user_count
    with _blas_lock:
        if not _blas_user_count:
            _blas_limiter = threadpool_limits(1, "blas")
        _blas_user_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_user_count -= 1
            if not _blas_user_count:
                _blas_limiter.restore_original_limits()


def get_cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_forked_with_jax() -> bool:
    """Return whether this process was forked after JAX was imported, so that JAX can deadlock."""
    return _is_forked_with_jax


def _record_fork() -> None:
    global _is_forked_with_jax
    _is_forked_with_jax = "jax" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_record_fork)
