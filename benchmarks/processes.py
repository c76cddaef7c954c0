"""Execution of each measurement in a subprocess, in a directory with the files of its case."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.cases import BenchmarkCase

Measurement = dict[str, Any]

_SCRIPT_DIRECTORY = Path(__file__).parent / "measured"
MPT_NB_SCRIPT = _SCRIPT_DIRECTORY / "mpt_nb_runs.py"
INTERFACES_SCRIPT = _SCRIPT_DIRECTORY / "interfaces.py"
NUMPYRO_SCRIPT = _SCRIPT_DIRECTORY / "numpyro_baseline.py"
R_SCRIPT = _SCRIPT_DIRECTORY / "peers.R"
CACHE_DIRECTORY = "cache"  # relative to the directory of a case


@contextmanager
def create_case_directory(case: BenchmarkCase) -> Iterator[Path]:
    """Yield a temporary directory with the files of `case`.

    The subprocesses that run in it share a compile cache, which is initially empty.
    """
    with TemporaryDirectory() as directory:
        case.write_files(Path(directory))
        yield Path(directory)


def time_command(directory: Path, command: Sequence[object], single_core: bool = False) -> float:
    """Run `command` in `directory`, and return its wall-clock seconds.

    Raise `RuntimeError` with the output of the command if its exit status is not 0.
    """
    affinity_prefix = ["taskset", "-c", min(os.sched_getaffinity(0))] if single_core else []
    environment = os.environ | {"MPT_NB_CACHE": str(directory / CACHE_DIRECTORY)}
    start_time = time.perf_counter()
    process = subprocess.run(
        [str(argument) for argument in (*affinity_prefix, *command)],
        cwd=directory,
        env=environment,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        raise RuntimeError(process.stdout + process.stderr)
    return time.perf_counter() - start_time


def measure_script(
    directory: Path, script: Path, *arguments: object, single_core: bool = False
) -> Measurement:
    """Run `script` in `directory`, and return the contents of the result.json that it writes.

    The added key "process_seconds" is the time from the start of the process until that file is
    written, which excludes the shutdown of the interpreter.
    """
    interpreter = "Rscript" if script.suffix == ".R" else sys.executable
    result_path = directory / "result.json"
    start_time = time.time()
    time_command(directory, [interpreter, script, *arguments], single_core)
    process_seconds = result_path.stat().st_mtime - start_time
    return {**json.loads(result_path.read_text()), "process_seconds": process_seconds}


@cache
def get_r_package_version(package: str) -> str:
    """Return the version of `package`, or "" if R, jsonlite or the package is not installed."""
    if shutil.which("Rscript") is None:
        return ""
    code = f"library(jsonlite); cat(format(packageVersion('{package}')))"
    return subprocess.run(["Rscript", "-e", code], capture_output=True, text=True).stdout
