"""The model, data and branch steps of the explorer."""

import io
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers.explorer import DATA, MODEL, upload_file
from helpers.models import DEFAULT_BRANCHES
from IPython.core.events import EventManager, available_events

import mpt_nb as mpt


@pytest.fixture
def explorer():
    explorer = mpt.Explorer()
    upload_file(explorer.model_step, "model.eqn", MODEL)
    upload_file(explorer.data_step, "data.csv", DATA)
    return explorer


def test_default_explorer_loads_example_and_enables_run():
    explorer, study = mpt.Explorer(), mpt.example("source_monitoring")
    assert (explorer.model_step.value, explorer.data_step.value) == (study.model, study.data)
    assert explorer.branch_step.value.branches == tuple(DEFAULT_BRANCHES)
    assert not explorer.run_button.disabled
    assert explorer.cancel_button.disabled
    assert explorer.results is None


def test_constructor_does_not_import_jax_or_altair():
    code = "import sys, mpt_nb; mpt_nb.Explorer(); print({'jax', 'altair'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("model_first", [True, False])
def test_uploads_replace_example_and_columns_are_inferred(model_first):
    explorer = mpt.Explorer()
    files = [(explorer.model_step, "model.eqn", MODEL), (explorer.data_step, "data.csv", DATA)]
    first_upload, second_upload = files if model_first else reversed(files)
    upload_file(*first_upload)
    assert explorer.run_button.disabled
    upload_file(*second_upload)
    data = explorer.data_step.value
    assert explorer.model_step.value.parameters == ("D", "g")
    assert (data.id_column, data.condition_columns) == ("subject", ("group",))
    assert not explorer.run_button.disabled


def test_constructor_accepts_objects_paths_and_text(tmp_path):
    (tmp_path / "m.eqn").write_text(MODEL)
    (tmp_path / "d.csv").write_text(DATA)
    model = mpt.read_model(MODEL)
    data = mpt.read_data(tmp_path / "d.csv", model, id="subject", condition="group")
    for arguments in [
        (model, data),
        (tmp_path / "m.eqn", str(tmp_path / "d.csv")),
        (MODEL, pd.read_csv(tmp_path / "d.csv")),
    ]:
        explorer = mpt.Explorer(*arguments)
        assert explorer.model_step.value == model
        assert explorer.data_step.value.counts.tolist() == data.counts.tolist()
        assert explorer.data_step.value.conditions == data.conditions


def test_constructor_preserves_restrictions_and_crossed_conditions():
    model = mpt.read_model(MODEL, ["g = .5"])
    data = mpt.read_data(DATA.encode(), model, condition=["group", "room"])
    explorer = mpt.Explorer(model, data)
    assert (explorer.model_step.value, explorer.data_step.value) == (model, data)


def test_missing_files_display_error_messages(tmp_path):
    explorer = mpt.Explorer(tmp_path / "absent.eqn", tmp_path / "absent.csv")
    assert "absent.eqn" in explorer.model_step.message.value
    assert "absent.csv" in explorer.data_step.message.value
    assert explorer.run_button.disabled


def test_invalid_equation_displays_error_and_preserves_other_controls(explorer):
    explorer.data_step.columns.condition.label = "room"
    explorer.model_step.restrictions.value = "g = .5"
    explorer.branch_step.effort.value = "quick"
    explorer.model_step.equations.value = MODEL.replace("old miss (1-D)*(1-g)", "old miss (1-D)")
    assert "old" in explorer.model_step.error_message
    assert "mpt-problem" in explorer.model_step.message.value
    assert explorer.run_button.disabled

    explorer.model_step.equations.value = MODEL
    assert explorer.model_step.value.parameters == ("D",)
    assert explorer.data_step.value.condition_columns == ("room",)
    assert explorer.branch_step.value.effort == "quick"
    assert not explorer.run_button.disabled


def test_unidentified_model_is_reported_before_run(explorer):
    explorer.model_step.equations.value = MODEL.replace(
        "(1-D)*g\nnew cr   D\nnew cr   (1-D)", "(1-N)*g\nnew cr N\nnew cr (1-N)"
    )
    assert "identified" in explorer.model_step.error_message
    explorer.run()
    assert not explorer.running


def test_editor_text_is_not_read_as_path(explorer, tmp_path):
    (tmp_path / "m.eqn").write_text(MODEL)
    explorer.model_step.equations.value = str(tmp_path / "m.eqn")
    assert explorer.model_step.value is None


def test_collapsed_step_reports_error_and_corrected_file_keeps_column_roles(explorer):
    explorer.data_step.columns.condition.label = "room"
    upload_file(explorer.data_step, "data.csv", DATA.replace("15,5", "15,-5"))
    assert "miss" in explorer.status.value
    upload_file(explorer.data_step, "data.csv", DATA)
    assert explorer.data_step.value.condition_columns == ("room",)
    assert "mpt-problem" not in explorer.status.value


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(b"1" * 10_000_000, "10.0 MB"), (b"PK\0\0\3\4", "not plain text")],
    ids=["large", "binary"],
)
def test_rejected_upload_keeps_previous_data(explorer, content, expected_message):
    previous_data = explorer.data_step.value
    upload_file(explorer.data_step, "other.csv", content)
    assert expected_message in explorer.data_step.message.value
    assert explorer.data_step.value is previous_data


def test_selecting_example_model_keeps_uploaded_data(explorer):
    explorer.model_step.example.value = "source_monitoring"
    assert explorer.model_step.value == mpt.example("source_monitoring").model
    assert explorer.data_step.source.value == "File: data.csv"


def test_user_text_is_html_escaped(explorer):
    upload_file(
        explorer.data_step, "data.csv", DATA.replace("young", "<img src=x>").replace("room", "<i>")
    )
    explorer.data_step.columns.crossed.label = "<i>"
    html = explorer.data_step.preview.value + explorer.data_step.message.value
    explorer.model_step.restrictions.value = "<img src=x>"
    html += explorer.model_step.message.value
    assert "&lt;img" in html
    assert "<img" not in html
    assert "<i>" not in html


def test_notebook_dataframes_are_listed_and_reloaded(monkeypatch):
    shell = SimpleNamespace(user_ns={"n": 1}, events=EventManager(None, available_events))
    monkeypatch.setattr("mpt_nb.widgets.steps.data_step.get_ipython", lambda: shell)
    explorer = mpt.Explorer(MODEL)

    def run_cell(**variables):
        shell.user_ns.update(variables)
        shell.events.trigger("post_run_cell", None)

    counts = pd.read_csv(io.StringIO(DATA))
    run_cell(counts=counts, _3=counts)
    assert explorer.data_step.source._options_labels[-1:] == ("DataFrame: counts",)
    explorer.data_step.source.value = "DataFrame: counts"
    assert len(explorer.data_step.value) == 6
    run_cell(counts=counts[1:])
    assert len(explorer.data_step.value) == 5
    explorer.close()
    assert shell.events.callbacks["post_run_cell"] == []


def test_invalid_seed_and_empty_branch_selection_display_errors(explorer):
    explorer.branch_step.axes.option_controls["seed"].value = -1
    assert "seed" in explorer.branch_step.error_message
    for checkbox in explorer.branch_step.boxes.values():
        checkbox.value = False
    assert "Tick at least one" in explorer.status.value
    assert explorer.run_button.disabled


LONG_FORMAT_DATA = """\
subject,group,session,hit,miss,fa,cr
1,young,1,17,3,4,16
1,young,2,15,5,3,17
2,young,1,18,2,6,14
2,young,2,13,7,6,14
3,old,1,12,8,8,12
3,old,2,14,6,5,15
"""


def test_within_subject_factor_is_inferred_and_parameters_can_be_shared():
    explorer = mpt.Explorer(MODEL)
    upload_file(explorer.data_step, "long.csv", LONG_FORMAT_DATA)
    columns = explorer.data_step.columns
    assert columns.within.selected == ("session",)
    assert explorer.model_step.value.parameters == ("D[1]", "D[2]", "g[1]", "g[2]")
    columns.shared["session"].boxes["g"].value = True
    assert explorer.model_step.value.parameters == ("D[1]", "D[2]", "g")
    assert explorer.data_step.value.counts[0].tolist() == [17, 3, 4, 16, 15, 5, 3, 17]
    columns.within.boxes["session"].value = False
    assert "repeated" in explorer.data_step.error_message
    assert explorer.model_step.value.parameters == ("D", "g")


def test_sharing_parameters_across_levels_identifies_model():
    explorer = mpt.Explorer(
        MODEL.replace("new fa   (1-D)", "new fa (1-N)")
        .replace("cr   D", "cr N")
        .replace("cr   (1-D)", "cr (1-N)")
    )
    upload_file(explorer.data_step, "long.csv", LONG_FORMAT_DATA)
    assert "not identified" in explorer.model_step.error_message
    for name in "DN":
        explorer.data_step.columns.shared["session"].boxes[name].value = True
    assert not explorer.run_button.disabled


def test_constructor_preserves_model_factors():
    model = mpt.read_model(MODEL).within({"session": [2, 1]}, shared=["g"])
    data = mpt.read_data(LONG_FORMAT_DATA.encode(), model, "subject", "group")
    for data_source in (data, pd.read_csv(io.StringIO(LONG_FORMAT_DATA))):
        explorer = mpt.Explorer(model, data_source)
        assert (explorer.model_step.value, explorer.data_step.value) == (model, data)
        explorer.model_step.equations.value = MODEL.replace("D", "E")
        assert explorer.model_step.value.parameters == ("E[2]", "E[1]", "g")


def test_example_selection_is_synchronized_between_steps():
    explorer = mpt.Explorer()
    explorer.model_step.example.value = "memory_deficits"
    study = mpt.example("memory_deficits")
    assert (explorer.model_step.value, explorer.data_step.value) == (study.model, study.data)
    explorer.data_step.source.value = "Example: source monitoring"
    assert explorer.model_step.value == mpt.example("source_monitoring").model
    assert not explorer.run_button.disabled


def test_columns_can_be_mapped_to_catalogue_categories():
    explorer = mpt.Explorer()
    explorer.model_step.example.label = "Two-high-threshold recognition"
    upload_file(explorer.data_step, "mine.csv", DATA)
    assert "no column for" in explorer.data_step.error_message
    dropdowns = explorer.data_step.columns.matcher.dropdowns
    for category, column in zip(list(dropdowns), ["hit", "miss", "fa", "cr"], strict=True):
        dropdowns[category].value = column
    assert explorer.data_step.value.counts[0].tolist() == [17, 3, 4, 16]
    assert explorer.data_step.value.conditions == ("old", "young")


def test_catalogue_model_requires_design_constants_and_lists_submodels():
    step = mpt.Explorer().model_step
    step.example.label = "Event-based prospective memory"
    assert "Your design fixes g and c" in step.error_message
    step.restrictions.value += "\ng = .1, c = .5"
    assert len(step.value.parameters) == 4
    step.example.label = "Two-high-threshold source monitoring"
    step.submodel.value = "5a"
    assert step.value.parameters == ("D1", "d1", "a", "b", "g")


def test_trial_table_is_detected():
    rows = [
        f"{index % 2},{tree_name},{response}"
        for index, (tree_name, response) in enumerate(
            [("old", "hit"), ("old", "miss"), ("new", "fa"), ("new", "cr"), ("new", "late")] * 2
        )
    ]
    explorer = mpt.Explorer(MODEL)
    upload_file(explorer.data_step, "log.csv", "\n".join(["id,kind,answer", *rows]))
    assert "no category: late" in explorer.data_step.error_message
    explorer.data_step.columns.code_mapper.exclude_checkbox.value = True
    assert explorer.data_step.value.counts.tolist() == [[1, 1, 1, 1]] * 2


def test_custom_model_clears_example_restrictions():
    step = mpt.Explorer().model_step
    step.equations.value += "\n# a remark"
    assert step.restrictions.value == "DB = DN\na = .5"
    step.equations.value = MODEL
    assert step.value.parameters == ("D", "g") and not step.restrictions.value

    step = mpt.Explorer().model_step
    step.example.label = "Your own"
    assert step.equations.value == step.restrictions.value == step.figure.value == ""


def test_simulated_sample_uses_slider_values_and_persists_after_restriction():
    explorer = mpt.Explorer(MODEL)
    panel = explorer.data_step.simulation
    panel.toggle.value = True
    panel.sliders.by_name["D"].value, panel.sd.value, panel.trials.value = 0.8, 0, 1000
    panel.simulate_button.click()
    data = explorer.data_step.value
    assert data.counts.mean(axis=0) == pytest.approx([900, 100, 100, 900], abs=8)
    explorer.model_step.restrictions.value = "g = .3"
    assert list(panel.sliders.values.items()) == [("D", 0.8)]
    assert explorer.data_step.value == data and not explorer.run_button.disabled
