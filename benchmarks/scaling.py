"""Time and memory of mpt_nb by study size. Each function yields the rows of one table."""

from collections.abc import Iterator

from benchmarks import cases
from benchmarks.cases import Row
from benchmarks.processes import MPT_NB_SCRIPT, create_case_directory, measure_script
from mpt_nb.branches.registry import BRANCHES, DEFAULT_BRANCHES

_SEED_COUNT = 2


def measure_study_sizes() -> Iterator[Row]:
    """Yield the time and peak memory of the default branches, with an empty compile cache."""
    for case, single_core in [
        (cases.load_study("kuhlmann2011"), True),
        (cases.load_study("smith2011"), False),
        (cases.load_study("roc6"), False),
        (cases.simulate_source_monitoring(4000), False),
    ]:
        with create_case_directory(case) as directory:
            measurement = measure_script(
                directory, MPT_NB_SCRIPT, "multiverse", 1, single_core=single_core
            )
        yield {
            "case": f"{case.name}, one core" if single_core else case.name,
            "seconds": measurement["process_seconds"],
            "MB": measurement["max_rss_mb"],
            "converged": measurement["converged"],
        }


def measure_participant_scaling() -> Iterator[Row]:
    """Yield the ratios of time and memory between 600 and 60 participants, by framework."""
    with (
        create_case_directory(cases.simulate_source_monitoring(60)) as small_directory,
        create_case_directory(cases.simulate_source_monitoring(600)) as large_directory,
    ):
        for framework in ("maximum likelihood", "Bayesian"):
            branches = [name for name in DEFAULT_BRANCHES if BRANCHES[name].framework == framework]
            small, large = (
                measure_script(
                    directory, MPT_NB_SCRIPT, "repeat", _SEED_COUNT, *branches, single_core=True
                )
                for directory in (small_directory, large_directory)
            )
            yield {
                "branches": framework,
                "seconds, 60": small["seconds"] / _SEED_COUNT,
                "seconds, 600": large["seconds"] / _SEED_COUNT,
                "time ratio": large["seconds"] / small["seconds"],
                "memory ratio": large["max_rss_mb"] / small["max_rss_mb"],
            }
