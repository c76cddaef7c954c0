"""Timings of `mpt.multiverse`, the explorer and the command line, each in a new process."""

import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import cases
from benchmarks.cases import BenchmarkCase, Row
from benchmarks.processes import (
    CACHE_DIRECTORY,
    INTERFACES_SCRIPT,
    MPT_NB_SCRIPT,
    create_case_directory,
    measure_script,
    time_command,
)

_RUN_COMMAND = [Path(sys.executable).with_name("mpt-nb"), "run"]
_COUNTS = "counts.csv --condition condition"
_TRIALS = "log.csv --response category --item item"
_THREE_BRANCHES = f"{_COUNTS} --branches ml_pooled ml_individual beta"
_MAX_CROSSED_PARTICIPANTS = 60

# Arguments of `mpt-nb run`. The function and the explorer are configured from the same arguments.
ARGUMENTS_BY_FEATURE = {
    "a table, ml_pooled": f"{_COUNTS} --branches ml_pooled",
    "a workbook, ml_pooled": "counts.xlsx --condition condition --branches ml_pooled",
    "a log, ml_pooled": f"{_TRIALS} --condition condition --branches ml_pooled",
    "nine branches": _COUNTS,
    "three branches": _THREE_BRANCHES,
    "three, with a contrast": f"{_THREE_BRANCHES} --contrast 'C[a] - C[b]'",
    "three, with the export": f"{_THREE_BRANCHES} --export",
    "three, at two levels": "levels.csv --within day --branches ml_pooled ml_individual beta",
    "three, in four universes": (
        f"{_THREE_BRANCHES} --also-restrict 'I = .5' --also-exclude 'span > 1'"
    ),
    "a formula": f"{_COUNTS} --branches trait --predictor 'C ~ condition * span'",
    "a covariate": f"{_COUNTS} --branches trait --covariate span",
    "latent_class": f"{_COUNTS} --branches latent_class",
    "crossed, quick": "log_subset.csv --response category --item item --branches crossed"
    " --effort quick",
}


def measure_features() -> Iterator[Row]:
    """Yield the seconds of each feature through each interface, with a filled compile cache."""
    rows: dict[str, Row] = {feature: {"feature": feature} for feature in ARGUMENTS_BY_FEATURE}
    for size, case in [
        ("small", cases.simulate_dilemmas(12, 8)),
        ("large", cases.simulate_dilemmas(150, 20)),
    ]:
        with create_case_directory(case) as directory:
            _write_input_files(case, directory)
            for feature, text in ARGUMENTS_BY_FEATURE.items():
                arguments = ["study.eqn", *shlex.split(text), "--id=id", "--out=out", "--overwrite"]
                command = [*_RUN_COMMAND, *arguments]
                time_command(directory, command)  # fills the compile cache
                for interface in ("function", "explorer"):
                    result = measure_script(directory, INTERFACES_SCRIPT, interface, *arguments)
                    rows[feature][f"{size}, {interface}"] = result["process_seconds"]
                rows[feature][f"{size}, command"] = time_command(directory, command)
    yield from rows.values()


def _write_input_files(case: BenchmarkCase, directory: Path) -> None:
    """Write study.eqn and the data files that `ARGUMENTS_BY_FEATURE` names."""
    (directory / "study.eqn").write_text(case.model.to_eqn())
    counts, trials = case.data.table, case.data.log
    counts.to_csv(directory / "counts.csv", index=False)
    counts.to_excel(directory / "counts.xlsx", index=False, engine="xlsxwriter")
    trials.to_csv(directory / "log.csv", index=False)
    trial_subset = trials[trials.id.isin(counts.id[:_MAX_CROSSED_PARTICIPANTS])]
    trial_subset.to_csv(directory / "log_subset.csv", index=False)
    # The two conditions serve as the levels of a within-subject factor.
    levels = pd.DataFrame({"id": counts.groupby("condition").cumcount(), "day": counts.condition})
    levels.join(counts[list(case.model.categories)]).to_csv(directory / "levels.csv", index=False)


def measure_first_run() -> Iterator[Row]:
    """Yield the seconds of the default branches through each interface, with an empty cache."""
    arguments = ["model.eqn", "data.csv", "--id=id", "--condition=condition", "--out=out"]
    for case in (
        cases.load_study("kuhlmann2011"),
        cases.load_bundled_example(),
        cases.simulate_source_monitoring(300),
    ):
        with create_case_directory(case) as directory:
            function_result = measure_script(directory, MPT_NB_SCRIPT, "multiverse", 1)
            shutil.rmtree(directory / CACHE_DIRECTORY)
            command_seconds = time_command(directory, [*_RUN_COMMAND, *arguments])
            shutil.rmtree(directory / CACHE_DIRECTORY)
            explorer_result = measure_script(directory, MPT_NB_SCRIPT, "explorer")
        yield {
            "case": case.name,
            "function": function_result["process_seconds"],
            "command": command_seconds,
            "explorer, opened": explorer_result["open_seconds"],
            "explorer, first": explorer_result["first_chart_seconds"],
            "explorer, all": explorer_result["run_seconds"],
        }
