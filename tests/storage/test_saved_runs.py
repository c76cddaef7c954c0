import dataclasses
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.models import BINOMIAL_MODEL

import mpt_nb as mpt
from mpt_nb.storage.wire_names import TYPES_BY_NAME

# These files were written by earlier versions. Never generate them again.
SAMPLE_DIRECTORY = Path(__file__).with_name("samples")
FORMAT_1_SAMPLE_PATH = SAMPLE_DIRECTORY / "format-1-branches.zip"


def assert_results_equal(expected, actual):
    for name in ("model", "data", "settings"):
        assert getattr(actual, name) == getattr(expected, name)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(actual.tables[name], table, check_exact=True)


@pytest.fixture(scope="module")
def results():
    model = BINOMIAL_MODEL.restrict("p[1] < p[2]").within({"day": [1, 2]}, "q")
    table = mpt.simulate(
        model, {"$a": {"p": 0.5, "q": 0.5}, "b": {"p": 0.6, "q": 0.4}}, 4, 20
    ).table
    numeric_ids = table.id.astype(int)
    table = table.assign(
        when=pd.Timestamp("2020-01-01") + pd.to_timedelta(numeric_ids, "D"),
        count=numeric_ids.astype("Int32").where(numeric_ids > 1),
        note=table.id.where(numeric_ids > 2) + "é",
        hand=pd.Categorical(numeric_ids % 2, ordered=True),
    )
    return mpt.multiverse(
        model,
        mpt.read_data(table, model, "id", "condition"),
        branches=["ml_pooled", "ml_individual", "bayes_individual"],
        priors={"own": mpt.Priors(a={"q": 2}, wishart_scale={("q", "p[1]"): 0.2})},
        exclusions=[None, "fit_p < .2 or count > 7"],
        effort="quick",
    )


def test_save_load_round_trip_preserves_tables_and_draws(results, tmp_path):
    mpt.save(results, tmp_path / "run.zip")
    loaded_results = mpt.load(tmp_path / "run.zip")
    assert_results_equal(results, loaded_results)
    expected, actual = (r.select(exclusion="none") for r in (results, loaded_results))
    assert expected.draws("bayes_individual", "b").identical(actual.draws("bayes_individual", "b"))
    pd.testing.assert_frame_equal(
        mpt.contrast(results, "p[b, 2] - q[b]"), mpt.contrast(loaded_results, "p[b, 2] - q[b]")
    )
    mpt.save(actual, tmp_path / "run.zip")
    assert_results_equal(expected, mpt.load(tmp_path / "run.zip"))
    assert [file.name for file in tmp_path.iterdir()] == ["run.zip"]


def test_failed_save_preserves_existing_file(results, tmp_path, monkeypatch):
    (path := tmp_path / "run.zip").write_text("earlier")

    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", raise_disk_full)
    with pytest.raises(mpt.InputError, match="No space left"):
        mpt.save(results, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("path", sorted(SAMPLE_DIRECTORY.glob("*.zip")), ids=lambda path: path.stem)
def test_sample_loads_with_the_tables_that_it_stored(path, tmp_path):
    loaded_results = mpt.load(path)
    with zipfile.ZipFile(path) as archive:
        names = {Path(name).stem for name in archive.namelist() if name.startswith("tables/")}
        assert names == {name for name, table in loaded_results.tables.items() if len(table)}
        for name in names:
            actual = loaded_results.tables[name]
            text_types = dict.fromkeys(actual.select_dtypes(exclude=["number", "bool"]), str)
            expected = pd.read_csv(archive.open(f"tables/{name}.csv"), dtype=text_types)
            expected = expected.fillna(dict.fromkeys(text_types, ""))
            if path.stem.startswith("format-1"):
                apply_changes_since_format_1(name, expected, actual)
            pd.testing.assert_frame_equal(actual[expected.columns], expected, check_dtype=False)
    mpt.save(loaded_results, tmp_path / "run.zip")
    assert_results_equal(loaded_results, mpt.load(tmp_path / "run.zip"))


def apply_changes_since_format_1(name, expected, actual):
    """Update the values that are derived on loading, by rules that the changelog lists."""
    if "estimand" in expected:  # equal individual estimates give no interval
        expected.loc[expected.upper - expected.lower < 1e-5, ["lower", "upper"]] = np.nan
    if "estimand" in expected and "restriction" in expected:  # `n` of a joint fit is per condition
        is_joint = (expected.restriction == "tied") & (expected.parameter == "q")
        expected.loc[is_joint, "n"] = actual.n
    if name in ("between", "within"):
        is_derived = (expected.branch == "ml_pooled") | (actual.test == "likelihood ratio")
        test_columns = ["lower", "upper", "p"]
        expected.loc[is_derived, test_columns] = actual.loc[is_derived, test_columns]
        expected.loc[expected.p == 0, "p"] = actual.p


def test_format_1_samples_cover_every_released_branch_and_axis():
    loaded_results = mpt.load(FORMAT_1_SAMPLE_PATH)
    assert loaded_results.estimates.branch.nunique() == 11
    assert (
        loaded_results.select(exclusion="none").draws("crossed", "a").posterior.item_sigma.shape[0]
        == 4
    )
    assert mpt.correlate(loaded_results, "span").latent_r.notna().any()
    assert mpt.predictive_checks(loaded_results).p.between(0, 1).all()
    axes = mpt.load(SAMPLE_DIRECTORY / "format-1-axes.zip").estimates.columns[1:5]
    assert list(axes) == ["prior", "restriction", "exclusion", "aggregation"]


def test_loading_does_not_validate_again(monkeypatch):
    def raise_error(*_):
        raise mpt.InputError("a stricter check")

    monkeypatch.setattr("mpt_nb.planning.plan.MultiversePlan.__init__", raise_error)
    monkeypatch.setattr(mpt.Priors, "__post_init__", raise_error)
    assert mpt.load(SAMPLE_DIRECTORY / "format-1-joint.zip").settings.seed == 7


def test_current_format_loads_without_building_jobs(results, tmp_path, monkeypatch):
    mpt.save(results, tmp_path / "run.zip")
    monkeypatch.delattr("mpt_nb.planning.job_builder.JobBuilder.iter_jobs")
    assert_results_equal(results, mpt.load(tmp_path / "run.zip"))


def test_labels_that_differ_from_the_stored_ones_raise():
    stored_fields = {
        "text": BINOMIAL_MODEL.text,
        "parameters": ("q", "p"),
        "categories": BINOMIAL_MODEL.categories,
    }
    with pytest.raises(mpt.InputError, match=r"has the parameters q, p .*equations give p, q"):
        TYPES_BY_NAME["Model"].restore_value(stored_fields)


@pytest.mark.parametrize("name", TYPES_BY_NAME)
def test_every_field_has_a_stored_name(name):
    python_class = TYPES_BY_NAME[name].python_class
    fields = getattr(python_class, "_fields", None) or [
        field.name for field in dataclasses.fields(python_class) if field.init
    ]
    assert set(fields) - {"exception"} <= set(TYPES_BY_NAME[name].attributes.values())


def test_methods_text_of_format_1_run_uses_original_settings(tmp_path):
    loaded_results = mpt.load(FORMAT_1_SAMPLE_PATH)
    assert loaded_results.settings.max_interval_width == 0.99
    assert "at least 0.99 wide" in mpt.methods(loaded_results)
    assert "double bootstrap" not in mpt.methods(loaded_results)
    mpt.save(loaded_results, tmp_path / "run.zip")
    assert_results_equal(loaded_results, mpt.load(tmp_path / "run.zip"))


@pytest.mark.parametrize("corruption", ["truncated", "inverted_byte", "empty"])
def test_corrupt_archive_raises_input_error(tmp_path, corruption):
    content = bytearray(FORMAT_1_SAMPLE_PATH.read_bytes())
    content[len(content) // 3] ^= 255
    (tmp_path / "run.zip").write_bytes(
        {"truncated": content[:-999], "inverted_byte": content, "empty": b""}[corruption]
    )
    with pytest.raises(mpt.InputError, match="cut short or damaged"):
        mpt.load(tmp_path / "run.zip")


def test_newer_format_version_raises_input_error(tmp_path):
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr("run.json", json.dumps({"format": 3, "model": {"$Unknown": {}}}))
    with pytest.raises(mpt.InputError, match=r"has format 3.*Update mpt_nb"):
        mpt.load(tmp_path / "run.zip")


def test_checkpoints_are_reused_unless_corrupt(results, tmp_path):
    def measure_seconds():
        return mpt.multiverse(
            results.model, results.data, branches="ml_pooled", checkpoints=tmp_path
        ).diagnostics.seconds

    initial_seconds = measure_seconds()
    next(tmp_path.iterdir()).write_bytes(b"PK")
    assert sorted(measure_seconds() == initial_seconds) == [False, True]


def test_failed_checkpoint_write_warns_and_keeps_the_fits(results, tmp_path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", raise_disk_full)
    with pytest.warns(RuntimeWarning, match="checkpoint .*No space left") as warning_records:
        run = mpt.multiverse(
            results.model, results.data, branches="ml_pooled", checkpoints=tmp_path
        )
    assert (len(warning_records), set(run.diagnostics.status)) == (1, {"done"})
