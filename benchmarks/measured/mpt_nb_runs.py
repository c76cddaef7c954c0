"""Measure mpt_nb on model.eqn and data.csv in the working directory, and write result.json.

Usage: mpt_nb_runs.py {multiverse,repeat,refits,explorer} [ARGUMENT ...]
"""

from __future__ import annotations  # evaluating `mpt.Model` would import it before the timing

import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import mpt_nb as mpt

_SECONDS_BEFORE_RUN = 2  # between opening the explorer and pressing Run
_POLL_INTERVAL_SECONDS = 0.02


def _read_inputs() -> tuple[mpt.Model, mpt.Data]:
    model = mpt.read_model("model.eqn")
    return model, mpt.read_data("data.csv", model, id="id", condition="condition")


def run_multiverse(seed: str) -> dict[str, Any]:
    tables = mpt.multiverse(*_read_inputs(), seed=int(seed), progress=False).tables
    return {
        "estimates": tables["estimates"].to_dict("list"),
        "converged": bool(tables["diagnostics"].converged.all()),
    }


def time_repeated_runs(seed_count: str, *branches: str) -> dict[str, Any]:
    """Return the seconds and ESS summed over `seed_count` runs, after an untimed compiling run."""
    model, data = _read_inputs()
    mpt.multiverse(model, data, branches=branches, effort="quick", progress=False)
    seconds, ess = 0.0, 0.0
    for seed in range(int(seed_count)):
        start_time = time.perf_counter()
        results = mpt.multiverse(model, data, branches=branches, seed=seed, progress=False)
        seconds += time.perf_counter() - start_time
        ess += results.diagnostics.ess.sum()
    return {"seconds": seconds, "ess": ess, "estimates": results.estimates.to_dict("list")}


def time_refits(sample_count: str, peer_sample_count: str) -> dict[str, Any]:
    """Time the refits of `sample_count` parametric bootstrap samples per participant.

    The first `peer_sample_count` samples of each participant are written to samples.csv for
    MPTinR, and their G² values are returned.
    """
    import numpy as np

    from mpt_nb.branches.common.bootstrap import refit_samples
    from mpt_nb.branches.common.mle import compute_mle
    from mpt_nb.stats.multinomial import sample_counts

    model, data = _read_inputs()
    mle_results = compute_mle(model, data.counts, lambda _: None)
    probabilities = np.repeat(
        mle_results.category_probabilities[:, None], int(sample_count), axis=1
    )
    samples = sample_counts(model, data.counts[:, None], probabilities, np.random.default_rng(1))
    start_time = time.perf_counter()
    _, g2 = refit_samples(model, samples)
    seconds = time.perf_counter() - start_time
    peer_subset = np.s_[:, : int(peer_sample_count)]
    np.savetxt("samples.csv", samples[peer_subset].reshape(-1, samples.shape[-1]), "%d", ",")
    return {"seconds": seconds, "fit_count": g2.size, "g2": g2[peer_subset].ravel().tolist()}


def time_explorer() -> dict[str, Any]:
    """Return the kernel-side seconds to open, and from Run to the first chart and to the end."""
    import IPython  # noqa: F401 (already imported in a kernel, so it is not timed)

    start_time = time.perf_counter()
    explorer = mpt.Explorer("model.eqn", "data.csv")
    explorer._repr_mimebundle_()
    open_seconds = time.perf_counter() - start_time
    time.sleep(_SECONDS_BEFORE_RUN)
    start_time = time.perf_counter()
    explorer.run()
    while explorer.running and not explorer.result_tabs.chart.spec:
        time.sleep(_POLL_INTERVAL_SECONDS)
    first_chart_seconds = time.perf_counter() - start_time
    assert explorer.wait().diagnostics.converged.all()
    return {
        "open_seconds": open_seconds,
        "first_chart_seconds": first_chart_seconds,
        "run_seconds": time.perf_counter() - start_time,
    }


def main() -> None:
    commands = {
        "multiverse": run_multiverse,
        "repeat": time_repeated_runs,
        "refits": time_refits,
        "explorer": time_explorer,
    }
    command, *arguments = sys.argv[1:]
    result = commands[command](*arguments)
    max_rss_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    Path("result.json").write_text(json.dumps({**result, "max_rss_mb": int(max_rss_kb) / 1024}))


if __name__ == "__main__":
    main()
