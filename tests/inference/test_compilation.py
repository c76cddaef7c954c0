"""The compile cache and its key."""

import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers.models import RECOGNITION_MODEL, fit_counts

import mpt_nb
from mpt_nb.inference.compilation import compiled_function
from mpt_nb.inference.compilation.cache import _hash_sources, hash_source_tree
from mpt_nb.inference.compilation.compiled_function import CompiledFunction

# Warnings are errors here too. JAX warns of every entry that it cannot read or write.
FIT_SCRIPT = """
import json, sys, jax, pandas as pd, mpt_nb as mpt
events, traced, export = [], [], jax.export.export
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
jax.export.export = lambda *args, **kwargs: traced.append(1) or export(*args, **kwargs)
exec(sys.argv[1])
model = mpt.read_model("t yes p\\nt no 1-p")
data = mpt.read_data(pd.DataFrame({"yes": [3], "no": [9]}), model)
results = mpt.multiverse(model, data, branches="ml_pooled", progress=False)
assert results.diagnostics.status[0] == "done", results.diagnostics.message[0]
assert abs(results.estimates.estimate[0] - 0.25) < 1e-6
hits = sum(event.endswith("cache_hits") for event in events)
print(json.dumps({"traced": len(traced), "loaded": hits}))
"""
CACHE_MISS, CACHE_HIT = {"traced": 1, "loaded": 0}, {"traced": 0, "loaded": 1}


def fit_in_subprocess(cache_directory, setup_code="", **environment_variables):
    environment = os.environ | {"MPT_NB_CACHE": str(cache_directory), **environment_variables}
    command = [sys.executable, "-W", "error::UserWarning", "-c", FIT_SCRIPT, setup_code]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def truncate_files(cache_directory):
    for file in cache_directory.iterdir():
        file.write_bytes(file.read_bytes()[:-9])


def test_cache_is_reused_and_corrupt_entries_are_replaced(tmp_path):
    assert fit_in_subprocess(tmp_path) == CACHE_MISS
    assert fit_in_subprocess(tmp_path) == CACHE_HIT
    truncate_files(tmp_path)
    assert fit_in_subprocess(tmp_path) == CACHE_MISS
    assert fit_in_subprocess(tmp_path) == CACHE_HIT


@pytest.mark.slow
def test_read_only_cache_uses_only_valid_entries(tmp_path):
    # File permissions do not apply to the root user.
    read_only_setup = """
import os, pathlib
def raise_permission_error(*_, **__): raise PermissionError
pathlib.Path.write_bytes = pathlib.Path.unlink = raise_permission_error
os.access = lambda path, mode: not mode & os.W_OK
"""
    fit_in_subprocess(tmp_path)
    assert fit_in_subprocess(tmp_path, read_only_setup) == CACHE_HIT
    truncate_files(tmp_path)
    original_contents = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert fit_in_subprocess(tmp_path, read_only_setup) == CACHE_MISS
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == original_contents


@pytest.mark.slow
def test_fit_succeeds_if_cache_directory_cannot_be_created(tmp_path):
    (tmp_path / "file").touch()
    assert fit_in_subprocess(tmp_path / "file" / "cache") == CACHE_MISS


@pytest.mark.slow
def test_machine_code_for_other_xla_flags_is_not_loaded(tmp_path):
    fit_in_subprocess(tmp_path, XLA_FLAGS="--xla_cpu_enable_fast_min_max=false")
    event_counts = fit_in_subprocess(tmp_path, XLA_FLAGS="--xla_backend_optimization_level=1")
    assert event_counts == {"traced": 0, "loaded": 0}


@pytest.mark.slow
def test_user_configured_jax_cache_is_preserved(tmp_path):
    package_cache, user_cache = tmp_path / "package", tmp_path / "user"
    fit_in_subprocess(
        package_cache,
        JAX_COMPILATION_CACHE_DIR=str(user_cache),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    )
    assert list(user_cache.glob("jit_*")) and not list(package_cache.glob("jit_*"))


def test_unknown_xla_option_is_logged_and_omitted(monkeypatch, caplog):
    def double_values(values):
        return 2 * values

    monkeypatch.setitem(compiled_function._XLA_OPTIONS, "xla_cpu_no_such", True)
    with caplog.at_level(logging.INFO, logger="mpt_nb"):
        assert CompiledFunction(double_values)(np.arange(3.0)).tolist() == [0, 2, 4]
    [record] = [record for record in caplog.records if record.name.startswith("mpt_nb")]
    assert record.levelno == logging.INFO
    assert "xla_cpu_no_such" in str(record.exc_info[1])


def test_edit_in_any_package_changes_cache_key(tmp_path, monkeypatch):
    package = tmp_path / "mpt_nb"
    shutil.copytree(
        Path(mpt_nb.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    compute_key = _hash_sources.__wrapped__
    keys = [compute_key()]
    monkeypatch.setattr(mpt_nb, "__file__", str(package / "__init__.py"))
    assert compute_key() == keys[0]
    for file in {file.parent: file for file in sorted(package.rglob("*.py"))}.values():
        file.write_bytes(file.read_bytes() + b"# edited\n")
        keys.append(compute_key())
    assert len(set(keys)) == len(keys) > 10


def test_moving_a_module_changes_cache_key(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "module.py").write_text("x = 1")
    original_key = hash_source_tree(tmp_path)
    (tmp_path / "module.py").rename(tmp_path / "package" / "module.py")
    assert hash_source_tree(tmp_path) != original_key


def test_directory_without_sources_raises_file_not_found_error(tmp_path):
    for directory in (tmp_path, tmp_path / "missing"):
        with pytest.raises(FileNotFoundError, match=r"no \.py files"):
            hash_source_tree(directory)


@pytest.fixture
def compile_events():
    events = []

    def record_event(event, _seconds, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(record_event)
    yield events
    jax.monitoring.unregister_event_duration_listener(record_event)


def test_changed_restriction_prior_or_sample_size_does_not_recompile(compile_events):
    counts = np.random.default_rng(0).integers(5, 15, (30, 4)) * [2, 1, 1, 2]
    fit_counts(RECOGNITION_MODEL, counts[:20], effort="quick")
    compile_events.clear()
    for restriction, participant_count, priors in [
        ("g = .5", 20, "default"),
        ("g = D", 30, "treebugs"),
    ]:
        results = fit_counts(
            RECOGNITION_MODEL.restrict(restriction), counts[:participant_count], priors=priors
        )
        assert (results.diagnostics.status == "done").all()
    assert compile_events == []
    jax.jit(lambda x: x + 1)(np.zeros(7))
    assert len(compile_events) == 1
