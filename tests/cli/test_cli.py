import os
import subprocess
import sys
import time

import nbformat
import pandas as pd
import pytest
from helpers.explorer import DATA, MODEL
from helpers.multitree_files import PROJECT

import mpt_nb as mpt
from mpt_nb.cli import NOTEBOOK, main
from mpt_nb.pipeline.scheduler import MultiverseRun
from mpt_nb.storage.checkpoints import Checkpoints
from mpt_nb.storage.output_directory import OutputDirectory

RUN_ARGUMENTS = [
    "run",
    "model.eqn",
    "data.csv",
    "--id",
    "subject",
    "--condition",
    "group",
    "--out",
    "out",
]
POOLED_ARGUMENTS = [*RUN_ARGUMENTS, "--branches", "ml_pooled"]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    (tmp_path / "model.eqn").write_text(MODEL)
    (tmp_path / "data.csv").write_text(DATA)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def launch_calls(monkeypatch):
    launch_calls = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", launch_calls.append)
    return launch_calls


def test_launcher_creates_notebook_and_forwards_options(directory, launch_calls):
    assert main(["--no-browser", "--port", "9999"]) == 0
    [arguments] = launch_calls
    assert arguments[-3:] == ["--no-browser", "--port", "9999"]
    assert any(argument.endswith(f"/lab/tree/{NOTEBOOK}") for argument in arguments)
    namespace = {}
    exec(nbformat.read(directory / NOTEBOOK, 4).cells[0].source, namespace)  # noqa: S102
    assert isinstance(namespace["explorer"], mpt.Explorer)


def test_launcher_does_not_overwrite_existing_notebook(directory, launch_calls):
    (directory / "class").mkdir()
    (directory / "class" / NOTEBOOK).write_text("user content")
    assert main(["--notebook-dir", "class"]) == 0
    assert (directory / "class" / NOTEBOOK).read_text() == "user content"
    assert not (directory / NOTEBOOK).exists()


def test_run_output_matches_multiverse_tables(directory):
    options = ["--restrict", "g = .5", "--level", ".9", "--seed", "3", "--effort", "quick"]
    assert main([*RUN_ARGUMENTS, *options, "--branches", "ml_pooled,ml_individual"]) == 0
    model = mpt.read_model(MODEL, ["g = .5"])
    data = mpt.read_data("data.csv", model, id="subject", condition="group")
    expected = mpt.multiverse(
        model, data, branches=["ml_pooled", "ml_individual"], level=0.9, seed=3, progress=False
    )
    assert {path.stem for path in (directory / "out").iterdir()} == set(expected.tables)
    pd.testing.assert_frame_equal(
        pd.read_csv("out/estimates.csv"), expected.estimates, check_dtype=False
    )


def test_run_imports_neither_charts_nor_widgets():
    code = (
        f"import sys; from mpt_nb.cli import main; main({POOLED_ARGUMENTS}); "
        "print({'altair', 'ipywidgets', 'jupyterlab'} & set(sys.modules))"
    )
    output = subprocess.run(
        [sys.executable, "-c", code], text=True, capture_output=True, check=True
    )
    assert output.stdout.splitlines()[-1] == "set()"


def test_csv_output_escapes_spreadsheet_formulas(directory):
    (directory / "data.csv").write_text(
        DATA.replace("young", "=1+1").replace("old", "-1").replace("\n1,", "\n@me,")
    )
    assert main([*RUN_ARGUMENTS, "--branches", "ml_individual"]) == 0
    individuals = pd.read_csv("out/individuals.csv", dtype=str)
    assert set(individuals.condition) == {"'=1+1", "-1"}
    assert "'@me" in set(individuals.id)
    assert pd.read_csv("out/between.csv").estimate.dtype == float


def test_replacing_existing_tables_requires_overwrite(directory, capsys):
    (directory / "out").mkdir()
    (directory / "out/fit.csv").write_text("earlier")
    assert main(POOLED_ARGUMENTS) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (directory / "out/fit.csv").read_text() == "earlier"
    assert main([*POOLED_ARGUMENTS, "--overwrite"]) == 0
    assert len(pd.read_csv("out/fit.csv")) == 2


def test_interrupt_before_first_fit_preserves_existing_tables(directory, monkeypatch):
    (directory / "out").mkdir()
    (directory / "out/fit.csv").write_text("earlier")
    original_execute_plan = MultiverseRun.execute_plan
    monkeypatch.setattr(
        MultiverseRun,
        "execute_plan",
        lambda run, *a, **k: run.cancel() or original_execute_plan(run, *a, **k),
    )
    assert main([*POOLED_ARGUMENTS, "--overwrite"]) == 130
    assert (directory / "out/fit.csv").read_text() == "earlier"


def test_failed_branch_exits_with_1_and_writes_other_branches(monkeypatch, capsys):
    def raise_error(request):
        raise RuntimeError("injected failure")

    monkeypatch.setattr("mpt_nb.branches.ml_individual.fit", raise_error)
    assert main([*POOLED_ARGUMENTS, "ml_individual"]) == 1
    assert "injected failure" in capsys.readouterr().err
    assert set(pd.read_csv("out/estimates.csv").branch) == {"ml_pooled"}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--id", "subjet"], "subjet"),
        (["--restrict", "x = .5"], "'x'"),
        (["--branches", "pooled"], "pooled"),
        (["--level", "95"], "level"),
        (["--out", "data.csv"], "Cannot write"),
    ],
)
def test_invalid_input_exits_with_2_and_creates_no_output(
    directory, capsys, options, expected_message
):
    assert main([*RUN_ARGUMENTS, *options]) == 2
    assert expected_message in capsys.readouterr().err
    assert not (directory / "out").exists()


def test_run_fits_catalogue_model_to_trial_log_with_within_factor(directory):
    pairs = [
        ("target", "y"),
        ("target", "y"),
        ("target", "n"),
        ("lure", "y"),
        ("lure", "n"),
        ("lure", "n"),
        ("lure", "late"),
    ]
    rows = [f"{id},{day},{kind},{key}" for id in "ab" for day in (1, 2) for kind, key in pairs]
    rows.append("a,0,practice,y")
    (directory / "log.csv").write_text("\n".join(["id,day,kind,key", *rows]))
    matches = ["old_yes=target,y", "old_no=target,n", "new_yes=lure,y", "new_no=lure,n"]
    options = (
        "--id id --within day --shared g --tree kind --response key --ignore late --ignore practice"
        " --branches ml_pooled"
    )
    assert (
        main(
            [
                "run",
                "two_high_threshold",
                "log.csv",
                "--out",
                "out",
                *options.split(),
                "--match",
                *matches,
            ]
        )
        == 0
    )
    estimates = pd.read_csv(directory / "out" / "estimates.csv")
    assert list(estimates.day) == ["1", "2", "(all)"]
    assert list(estimates.estimate) == pytest.approx([1 / 3, 1 / 3, 1 / 2], abs=1e-5)


def test_contrast_is_computed_in_additional_universes(directory, capsys):
    extra_options = [
        "--also-exclude",
        "hit > 17",
        "--also-restrict",
        "g = .5",
        "--contrast",
        "D[young] - D[old]",
    ]
    assert main([*POOLED_ARGUMENTS, *extra_options]) == 0
    assert len(pd.read_csv(directory / "out" / "contrasts.csv")) == 4
    assert "D[young] - D[old] is above 0" in capsys.readouterr().out
    assert not (directory / "out" / ".unfinished").exists()


@pytest.mark.slow
def test_killed_run_resumes_with_identical_results(directory):
    command = [
        sys.executable,
        "-c",
        "from mpt_nb.cli import main; main()",
        *RUN_ARGUMENTS,
        "--effort",
        "thorough",
    ]
    with subprocess.Popen(command) as process:
        while len(list(directory.glob("out/.unfinished/*.zip"))) < 5:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    checkpoint_seconds = [
        Checkpoints(file.parent).read_outcome(file.stem).seconds
        for file in directory.glob("out/.unfinished/*.zip")
    ]
    assert not (directory / "out" / "estimates.csv").exists()
    assert (
        main([*RUN_ARGUMENTS, "--effort", "thorough"])
        == main([*RUN_ARGUMENTS[:-1], "uninterrupted", "--effort", "thorough"])
        == 0
    )
    for file in (directory / "uninterrupted").iterdir():
        assert (
            file.name == "diagnostics.csv"
            or file.read_text() == (directory / "out" / file.name).read_text()
        )
    seconds = pd.read_csv(
        directory / "out" / "diagnostics.csv", converters={"seconds": float}
    ).seconds
    assert set(checkpoint_seconds) < set(seconds)


def run_process(arguments, setup="", **environment):
    code = f"import sys; {setup}from mpt_nb.cli import main; sys.exit(main({arguments}))"
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, env=os.environ | environment
    )


def test_partial_results_are_replaced_only_by_the_same_analysis(directory, monkeypatch):
    command = [*POOLED_ARGUMENTS, "ml_individual"]
    with monkeypatch.context() as patch:
        patch.setattr("mpt_nb.branches.ml_individual.fit", lambda request: 1 / 0)
        assert main(command) == 1
    partial_estimates = (directory / "out/estimates.csv").read_text()
    assert main([*command, "--seed", "2"]) == 2
    (directory / "data.csv").write_text(DATA.replace("17,3", "16,4"))
    assert main(command) == 2
    assert (directory / "out/estimates.csv").read_text() == partial_estimates

    (directory / "data.csv").write_text(DATA)
    assert main(command) == 0
    assert {path.suffix for path in (directory / "out").iterdir()} == {".csv"}
    (directory / "out/.unfinished").mkdir()
    assert main(command) == 2


def test_export_protects_user_files_and_removes_stale_ones(directory, monkeypatch, capsys):
    monkeypatch.setattr("mpt_nb.plot.rendering.convert_svg_to_png", lambda svg: b"")
    (directory / "out").mkdir()
    for name in ("code.py", "report.html"):
        (directory / "out" / name).write_text("user content")
    assert main([*POOLED_ARGUMENTS, "--export"]) == 2
    assert "already has report.html" in capsys.readouterr().err
    assert main([*POOLED_ARGUMENTS, "--export", "--overwrite"]) == 0
    scripts = {path.stem for path in directory.glob("out/*.py")}
    assert scripts - sys.stdlib_module_names == {"reproduce_analysis"}

    (directory / "out/fit.svg").write_text("edited")
    assert main([*POOLED_ARGUMENTS, "--overwrite"]) == 0
    non_csv_files = {
        p.name: p.read_text() for p in (directory / "out").iterdir() if p.suffix != ".csv"
    }
    assert non_csv_files == {"code.py": "user content", "fit.svg": "edited"}


def test_unrecorded_saved_run_is_neither_deleted_nor_left_stale(directory, capsys):
    (directory / "out").mkdir()
    (directory / "out/run.zip").write_text("saved")
    assert main([*POOLED_ARGUMENTS, "--overwrite"]) == 2
    assert "run.zip that would not match" in capsys.readouterr().err


def test_locked_output_directory_is_rejected(directory, capsys):
    with OutputDirectory(directory / "out").acquire_lock():
        assert main([*POOLED_ARGUMENTS, "--overwrite"]) == 2
        assert main([*POOLED_ARGUMENTS, "--overwrite"]) == 2
    assert "Another run is writing" in capsys.readouterr().err


@pytest.mark.slow
def test_greek_name_is_escaped_on_cp1252_stream(directory):
    (directory / "model.eqn").write_text(MODEL.replace("D", "θ"), "utf-8")
    process = run_process([*POOLED_ARGUMENTS, "--contrast", "θ - g"], PYTHONIOENCODING="cp1252")
    assert process.returncode == 0
    assert b"\\u03b8 - g" in process.stdout


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_export_under_address_space_limit_fails_before_fitting(directory):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, (12 * 10**9,) * 2); "
    process = run_process([*POOLED_ARGUMENTS, "--export"], limit)
    assert (process.returncode, b"ulimit -v" in process.stderr) == (2, True)
    assert not (directory / "out").exists()


def test_multitree_project_needs_no_data_file(directory):
    (directory / "study.mpt").write_bytes(PROJECT)
    assert main("run study.mpt --out out --condition title --branches ml_pooled".split()) == 0
    assert list(pd.read_csv("out/estimates.csv").estimate) == pytest.approx([0.3, 0.6], abs=1e-5)


def test_run_reads_long_counts_with_multiple_codes_and_covariates_file(directory, capsys):
    rows = [
        "1,old,a,y,6",
        "1,old,b,y,2",
        "1,old,a,n,2",
        "1,new,a,y,2",
        "1,new,a,n,8",
        "2,new,a,x,5",
    ]
    (directory / "data.csv").write_text("\n".join(["subject,status,list,key,n", *rows]))
    (directory / "groups.csv").write_text("vp,group\n1,young\n")
    options = (
        "--response key --tree status --tree list --ignore x --covariates-file groups.csv --match "
        "hit=old,a,y hit=old,b,y miss=old,a,n fa=new,a,y cr=new,a,n --covariates-id vp"
    ).split()
    assert main([*POOLED_ARGUMENTS, *options]) == 2
    assert "The option for `count` is --count" in capsys.readouterr().err
    assert main([*POOLED_ARGUMENTS, *options, "--count", "n"]) == 0
    assert "Of 25 trials, 5 with new + a + x were left out, and 1 part" in capsys.readouterr().err
    estimates = pd.read_csv("out/estimates.csv")
    assert list(estimates.condition) == ["young"] * 2
    assert list(estimates.estimate) == pytest.approx([0.6, 0.5], abs=1e-5)
