"""Time mpt_nb and its peer packages, and check that their results agree.

Run `python -m benchmarks [PART ...]` from the checkout. It requires Linux, the reference studies
and an idle machine. Peer packages that are not installed are skipped.
"""

import argparse
import os
import platform
import re
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks import features, interfaces, peer_comparison, scaling
from benchmarks.cases import Row
from benchmarks.processes import get_r_package_version


class Benchmark(NamedTuple):
    measure_rows: Callable[[], Iterator[Row]]
    caption: str  # printed above the table


BENCHMARKS = {
    "multiverse": Benchmark(
        peer_comparison.measure_multiverse,
        "nine branches on kuhlmann2011. MPTmultiverse's bootstraps are scaled to B = 1,000.",
    ),
    "refits": Benchmark(
        peer_comparison.measure_refits,
        "bootstrap refits on one core. MPTinR fits some of the same samples, with ten starts.",
    ),
    "samplers": Benchmark(
        peer_comparison.measure_samplers,
        "least ESS per second of the group estimates, on one core, warm-up included.",
    ),
    "sizes": Benchmark(
        scaling.measure_study_sizes, "nine branches in a new process, with an empty cache."
    ),
    "growth": Benchmark(
        scaling.measure_participant_scaling,
        "60 and 600 simulated participants on one core, without compilation.",
    ),
    "first": Benchmark(
        interfaces.measure_first_run,
        "seconds of nine branches with an empty cache. The explorer's count from the press of Run.",
    ),
    "interfaces": Benchmark(
        interfaces.measure_features, "seconds until the results are there, with a filled cache."
    ),
    "tabs": Benchmark(
        features.measure_explorer_views,
        "seconds in the kernel for each view of the explorer, on the results of nine branches.",
    ),
    "teaching": Benchmark(
        features.measure_teaching_features,
        "seconds of what a class waits for. The first power includes its compilation.",
    ),
    "covariates": Benchmark(
        features.measure_covariate_fits,
        "seconds of one `trait` fit on one core, as the median of three seeds.",
    ),
    "questions": Benchmark(
        features.measure_analysis_functions,
        "seconds of each function's first call on the results of nine branches.",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = ", ".join(BENCHMARKS)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {choices}")
    names = parser.parse_args().parts or list(BENCHMARKS)
    if unknown_names := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"PART must be one of {choices}, got {', '.join(unknown_names)}")

    _print_environment()
    for name in names:
        print(f"\n== {name}: {BENCHMARKS[name].caption}", flush=True)
        rows = []
        try:
            for row in BENCHMARKS[name].measure_rows():
                rows.append(row)  # incrementally, so that the rows before an exception are printed
        finally:
            table = pd.DataFrame(rows)
            print(table.to_string(index=False, na_rep="", float_format=_format_number), flush=True)


def _print_environment() -> None:
    cpu_models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu_model = cpu_models[0] if cpu_models else platform.machine()
    print(f"{cpu_model}, {len(os.sched_getaffinity(0))} cores")
    python_versions = (f"{name} {version(name)}" for name in ("jax", "numpyro"))
    print(f"Python {platform.python_version()}", *python_versions)
    r_packages = ("MPTmultiverse", "MPTinR", "TreeBUGS")
    print(*(f"{name} {get_r_package_version(name) or 'absent'}" for name in r_packages))


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
