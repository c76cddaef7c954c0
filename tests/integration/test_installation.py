"""Tests of the package after `pip install` in a new virtual environment outside the checkout."""

import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow
REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
EXPLORER_SCRIPT = """
import sys, mpt_nb as mpt
assert mpt.__file__.startswith(sys.prefix), mpt.__file__
study = mpt.example("source_monitoring")
open("model.eqn", "w", encoding="utf-8").write(study.model.text)
study.data.table.to_csv("data.csv", index=False)
explorer = mpt.Explorer()
explorer.run()
assert explorer.wait().diagnostics.converged.all()
assert "Latent trait" in explorer.result_tabs.chart.spec
print(*study.model.restrictions, sep=";", end="")
"""


def run_command(*command, cwd):
    """Assert that `command` exits with status 0, and return its standard output."""
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_explorer_and_command_line(source, tmp_path):
    if source == "wheel":
        run_command(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=REPOSITORY_ROOT)
        [package] = tmp_path.glob("*.whl")
    else:
        package = f"git+{REPOSITORY_ROOT.as_uri()}"
    venv.create(tmp_path / "environment", with_pip=True)
    scripts_directory = tmp_path / "environment" / ("Scripts" if sys.platform == "win32" else "bin")
    run_command(scripts_directory / "pip", "install", "--no-compile", package, cwd=tmp_path)

    restrictions = run_command(
        scripts_directory / "python", "-c", EXPLORER_SCRIPT, cwd=tmp_path
    ).split(";")
    options = ["--out=out", *(f"--restrict={text}" for text in restrictions)]
    run_command(
        scripts_directory / "mpt-nb", "run", "model.eqn", "data.csv", *options, cwd=tmp_path
    )
    estimates = pd.read_csv(tmp_path / "out" / "estimates.csv")
    assert estimates.branch.nunique() == 9 and estimates.converged.all()
