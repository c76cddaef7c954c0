"""Comparisons with MPTmultiverse, MPTinR, TreeBUGS and NumPyro's NUTS.

Each public function yields the rows of one table.
"""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import cases
from benchmarks.cases import Row
from benchmarks.processes import (
    MPT_NB_SCRIPT,
    NUMPYRO_SCRIPT,
    R_SCRIPT,
    Measurement,
    create_case_directory,
    get_r_package_version,
    measure_script,
)
from mpt_nb.branches.base import EFFORTS
from mpt_nb.inference.mcmc.convergence import compute_bulk_ess, compute_mcse

_STANDARD_EFFORT = EFFORTS["standard"]
_MPTMULTIVERSE_METHODS = {
    "ml_pooled": "asymptotic_complete",
    "ml_individual": "asymptotic_no",
    "ml_parametric_bootstrap": "pb_no",
    "ml_nonparametric_bootstrap": "npb_no",
    "bayes_pooled": "simple_pooling",
    "bayes_individual": "simple",
    "beta": "betacpp",
    "trait_uncorrelated": "trait_uncorrelated",
    "trait": "trait",
}
_TREEBUGS_FUNCTIONS = {"trait": ["traitMPT"], "beta": ["betaMPT", "betaMPTcpp"]}
_MULTIVERSE_RUN_COUNT = 10  # the first run fills the compile cache
# MPTmultiverse's time per bootstrap sample is the slope between these two sample counts.
_SMALL_BOOTSTRAP_SIZE, _LARGE_BOOTSTRAP_SIZE = 2, 14
_REFIT_SAMPLE_COUNT = 1000  # per participant
_MIN_MPTINR_FIT_COUNT = 60  # over all participants
_G2_TOLERANCE = 0.01
_MAX_DIFFERENCE_IN_SES = 0.2
_MAX_DIFFERENCE_IN_MCSES = 5
_MIN_ESS_FOR_COMPARISON = 100


def measure_multiverse() -> Iterator[Row]:
    """Yield the seconds of each method of MPTmultiverse, and of all default branches of mpt_nb."""
    with create_case_directory(cases.load_study("kuhlmann2011")) as directory:
        cold_run, *warm_runs = (
            measure_script(directory, MPT_NB_SCRIPT, "multiverse", seed)
            for seed in range(_MULTIVERSE_RUN_COUNT)
        )
        peer_seconds = np.nan
        if get_r_package_version("MPTmultiverse"):
            estimates = pd.DataFrame(cold_run["estimates"]).groupby("branch")
            rows = [
                _measure_peer_branch(directory, branch, estimates.get_group(branch))
                for branch in _MPTMULTIVERSE_METHODS
            ]
            peer_seconds = sum(row["seconds"] for row in rows)
            yield from rows
            yield {"program": "MPTmultiverse, all nine", "seconds": peer_seconds}
    median_run = sorted(warm_runs, key=lambda run: run["process_seconds"])[len(warm_runs) // 2]
    for cache_state, run in (("empty", cold_run), ("filled", median_run)):
        yield {
            "program": f"mpt_nb, cache {cache_state}",
            "seconds": run["process_seconds"],
            "MB": run["max_rss_mb"],
            "ratio": peer_seconds / run["process_seconds"],
        }


def _measure_peer_branch(directory: Path, branch: str, estimates: pd.DataFrame) -> Row:
    """Time MPTmultiverse's method for `branch`, and assert that it agrees with `estimates`.

    "seconds" is the measured time, scaled to the bootstrap size and ESS of the standard effort.
    """
    method = _MPTMULTIVERSE_METHODS[branch]
    arguments = ("multiverse", method, len(os.sched_getaffinity(0)))
    peer = measure_script(directory, R_SCRIPT, *arguments, _LARGE_BOOTSTRAP_SIZE)
    row = {"program": method, "measured": peer["seconds"], "seconds": peer["seconds"]}
    if "bootstrap" in branch:
        small_run = measure_script(directory, R_SCRIPT, *arguments, _SMALL_BOOTSTRAP_SIZE)
        size_difference = _LARGE_BOOTSTRAP_SIZE - _SMALL_BOOTSTRAP_SIZE
        seconds_per_sample = (peer["seconds"] - small_run["seconds"]) / size_difference
        remaining_count = _STANDARD_EFFORT.bootstrap_samples - _LARGE_BOOTSTRAP_SIZE
        row["seconds"] += seconds_per_sample * remaining_count
    if peer["draws"]:
        # An ESS above the target reduces the time in proportion. A lower one does not increase it.
        row["ESS"] = min(compute_bulk_ess(np.array(draws)).min() for draws in peer["draws"])
        row["seconds"] *= min(1, _STANDARD_EFFORT.ess / row["ESS"])
    merged = estimates.merge(pd.DataFrame(peer["estimates"]), on=["condition", "parameter"])
    max_difference = ((merged.estimate - merged.est.astype(float)) / merged.se_x).abs().max()
    # MPTmultiverse's random starting values decide whom it omits from a mean of ML estimates.
    depends_on_starts = branch.startswith("ml_") and branch != "ml_pooled"
    message = f"The estimates of {branch} differ from MPTmultiverse's:\n{merged}"
    assert len(merged) == len(estimates), message
    assert depends_on_starts or max_difference < _MAX_DIFFERENCE_IN_SES, message
    return {**row, "MB": peer["max_rss_mb"], "gap in SEs": max_difference}


def measure_refits() -> Iterator[Row]:
    """Yield the time per bootstrap refit, and compare G² with MPTinR on a subset of the samples."""
    for case in (
        cases.load_study("kuhlmann2011"),
        cases.load_study("roc6", "Dube_2012-P"),
        cases.simulate_quad(40),
    ):
        with create_case_directory(case) as directory:
            peer_sample_count = math.ceil(_MIN_MPTINR_FIT_COUNT / len(case.data))
            arguments = ("refits", _REFIT_SAMPLE_COUNT, peer_sample_count)
            result = measure_script(directory, MPT_NB_SCRIPT, *arguments, single_core=True)
            row = {"case": case.name, "µs a fit": 1e6 * result["seconds"] / result["fit_count"]}
            if get_r_package_version("MPTinR"):
                peer = measure_script(directory, R_SCRIPT, "refits", single_core=True)
                g2_differences = np.subtract(result["g2"], peer["g2"])
                row["MPTinR, ms"] = 1e3 * peer["seconds"] / len(g2_differences)
                row["ratio"] = 1e3 * row["MPTinR, ms"] / row["µs a fit"]
                row["compared"] = len(g2_differences)
                row["G² worse"] = (g2_differences > _G2_TOLERANCE).sum()
                row["G² better"] = (g2_differences < -_G2_TOLERANCE).sum()
        yield row


def measure_samplers() -> Iterator[Row]:
    """Yield the minimum ESS per second of the group estimates, for mpt_nb and each peer sampler."""
    for case, seed_count, iteration_count in [
        (cases.load_study("kuhlmann2011", "1"), 5, 6000),
        (cases.load_study("kuhlmann2011", "2"), 5, 6000),
        (cases.load_study("smith2011"), 1, 1500),
        (cases.simulate_quad(40), 2, 3000),
    ]:
        with create_case_directory(case) as directory:
            for branch in _TREEBUGS_FUNCTIONS:
                for row in _measure_branch_samplers(directory, branch, seed_count, iteration_count):
                    yield {"case": case.name, "N": len(case.data)} | row


def _measure_branch_samplers(
    directory: Path, branch: str, seed_count: int, iteration_count: int
) -> Iterator[Row]:
    """Yield a row per peer. mpt_nb runs `seed_count` times, and TreeBUGS `iteration_count` long."""
    result = measure_script(
        directory, MPT_NB_SCRIPT, "repeat", seed_count, branch, single_core=True
    )
    ess_per_second = result["ess"] / result["seconds"]
    row = {"branch": branch, "ours": ess_per_second}
    peer_commands = {"NumPyro": (NUMPYRO_SCRIPT, branch)}
    if get_r_package_version("TreeBUGS"):
        for name in _TREEBUGS_FUNCTIONS[branch]:
            peer_commands[name] = (R_SCRIPT, "sampler", name, iteration_count)
    for name, command in peer_commands.items():
        try:
            peer = measure_script(directory, *command, single_core=True)
        except RuntimeError as error:  # JAGS can crash if α or β is below 1
            print(name, "failed:", *str(error).splitlines()[-3:], file=sys.stderr)
            yield row | {"peer": f"{name} (failed)"}
        else:
            estimates = pd.DataFrame(result["estimates"])
            yield row | {"peer": name} | _compare_with_peer(estimates, ess_per_second, peer)


def _compare_with_peer(estimates: pd.DataFrame, ess_per_second: float, peer: Measurement) -> Row:
    """Return the efficiency of `peer`, and assert that its posterior means match `estimates`."""
    draws = np.array(peer["draws"])  # shape (parameter, chain, draw), sorted by parameter name
    estimates = estimates.sort_values("parameter")
    peer_ess = compute_bulk_ess(draws).min()
    differences = np.abs(draws.mean(axis=(1, 2)) - estimates.estimate)
    max_difference = (differences / np.hypot(compute_mcse(draws), estimates.mcse)).max()
    assert max_difference < _MAX_DIFFERENCE_IN_MCSES or peer_ess < _MIN_ESS_FOR_COMPARISON, (
        f"The estimates differ by {max_difference:.1f} Monte Carlo standard errors."
    )
    peer_ess_per_second = peer_ess / peer["seconds"]
    return {
        "its ESS": peer_ess,
        "its rate": peer_ess_per_second,
        "ratio": ess_per_second / peer_ess_per_second,
        "gap in MCSEs": max_difference,
    }
