import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest
from helpers.models import RECOGNITION_MODEL

import mpt_nb as mpt
from mpt_nb.cli import main

TRUE_PARAMETERS = {"young": {"D": 0.7, "g": 0.5}, "old": {"D": 0.5, "g": 0.4}}
DATA = mpt.simulate(RECOGNITION_MODEL, TRUE_PARAMETERS, 10, 30, mpt.People("trait", 0.4))


def assert_matches_default_executor(**options):
    expected_results, actual_results = (
        mpt.multiverse(RECOGNITION_MODEL, DATA, effort="quick", **arguments)
        for arguments in ({"branches": options.get("branches")}, options)
    )
    assert set(actual_results.diagnostics.status) == {"done"}
    for name, table in expected_results.tables.items():
        expected, actual = (
            t.drop(columns="seconds", errors="ignore") for t in (table, actual_results.tables[name])
        )
        pd.testing.assert_frame_equal(expected, actual, check_exact=True)


def test_thread_pool_matches_default_executor():
    with ThreadPoolExecutor(3) as pool:
        assert_matches_default_executor(
            executor=pool, branches=["ml_pooled", "ml_parametric_bootstrap"]
        )


@pytest.mark.slow
def test_process_pool_matches_default_executor():
    def compute_power(**options):
        return mpt.simulate_power(
            RECOGNITION_MODEL,
            TRUE_PARAMETERS,
            "D[young] - D[old]",
            8,
            20,
            branch="ml_individual",
            replications=20,
            **options,
        )

    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_matches_default_executor(executor=pool, branches=["ml_individual", "bayes_pooled"])
        pd.testing.assert_frame_equal(compute_power(executor=pool), compute_power())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # of the sockets that a killed worker leaves open
def test_dask_run_recovers_from_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        pids, killed_workers = client.run(os.getpid), []

        def terminate_busy_worker():
            while not (
                busy_workers := [
                    worker for worker, tasks in client.processing().items() if 0 < len(tasks) < 7
                ]
            ):
                time.sleep(0.05)
            os.kill(pids[busy_workers[0]], signal.SIGKILL)
            killed_workers.append(busy_workers[0])

        threading.Thread(target=terminate_busy_worker, daemon=True).start()
        assert_matches_default_executor(executor=client.get_executor())
        assert killed_workers

        (tmp_path / "model.eqn").write_text(RECOGNITION_MODEL.to_eqn())
        DATA.table.to_csv(tmp_path / "data.csv", index=False)
        files = [str(tmp_path / name) for name in ("model.eqn", "data.csv")]
        run_arguments = ["run", *files, "--branches", "ml_pooled", "--out", str(tmp_path / "out")]
        assert main([*run_arguments, "--scheduler", cluster.scheduler_address]) == 0
        assert len(pd.read_csv(tmp_path / "out" / "estimates.csv")) == 2
