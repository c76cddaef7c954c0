"""Whenever Run is enabled, the planned data are those of the displayed source and mapping."""

import random

import pandas as pd
import pytest
from helpers.explorer import DATA, MODEL, upload_file
from helpers.multitree_files import PROJECT
from helpers.studies import get_reference_path

import mpt_nb as mpt
from mpt_nb.widgets.steps.code_mapper import EXCLUDED

LOG = "id,type,resp\n" + "".join(
    f"{id},{code}\n" for id in (1, 2, 3) for code in ["old,f", "old,f", "old,j", "new,f", "new,j"]
)
LOG += "1,old,\n"
MIXED_CASE_LOG = LOG.replace("3,old,f", "3,old,F")
FILES = [
    DATA,
    DATA.replace("17,3", "11,9"),
    "Experiment,2,N =,6,,,\n" + DATA.replace("room", "site").replace("15,5", "10,10"),
    DATA.replace("hit", "H"),
    DATA.replace("15,5", "15,-5"),
    DATA + "Total,,,89,31,32,88\n",
    "1,2,3,4\n4,1,2,3\n3,0,1,7\n",
    "id,answer,n\n1,hit,17\n1,miss,3\n1,fa,5\n1,cr,15\n",
    "id,answer\n1,hit\n1,hit\n1,miss\n1,fa\n2,cr\n2,late\n",
    LOG,
    MIXED_CASE_LOG,
    "PK\3\4 damaged",
    "",
]
MODELS = [MODEL, MODEL.replace("hit ", "H "), "D\n1-D\n\ng\n1-g\n", "old hit D*("]
CODES = {"hit": ("old", "f"), "miss": ("old", "j"), "fa": ("new", "f"), "cr": ("new", "j")}


def assign_codes(step):
    for category, code in CODES.items():
        if dropdown := step.columns.code_mapper.dropdowns.get(code):
            dropdown.value = category if category in dropdown._options_values else dropdown.value


def read_displayed_data(explorer, contents):
    """Read the file under the displayed name through the public API, with the controls' values."""
    step, columns, controls = explorer.data_step, explorer.data_step.columns, {}
    for name, control in step.layout.controls.items():
        controls[name] = [] if control.value == "[]" else control.value or None
    controls["header_row"] = controls["header_row"] and int(controls["header_row"])
    model = mpt.read_model(explorer.model_step.equations.value)
    model = model.within({f.name: f.levels for f in step.factors}) if step.factors else model
    content = contents[step.source.value.removeprefix("File: ")].encode()
    arguments = content, model, *(columns.id.value or [None]), columns.condition.value
    if not columns.is_log.value:
        return mpt.read_data(*arguments, columns=columns.matcher.matches, **controls)
    del controls["column_order"]
    categories = {}
    for code, dropdown in columns.code_mapper.dropdowns.items():
        categories.setdefault(dropdown.value, []).append(code)
    return mpt.read_trials(
        *arguments,
        response=columns.response.value[0],
        tree=columns.tree.value,
        count=next(iter(columns.count.value), None),
        ignore=categories.pop(EXCLUDED, ()),
        categories=categories,
        **controls,
    )


def apply_random_edit(rng, explorer, contents):
    step, columns = explorer.data_step, explorer.data_step.columns
    action = rng.choice(["upload"] * 3 + ["model", "source", "role", "mapping", "layout", "log"])
    if action == "upload":
        name, content = rng.choice(["a.csv", "b.csv"]), rng.choice(FILES)
        contents[name] = content
        upload_file(step, name, content)
    elif action == "model":
        explorer.model_step.equations.value = rng.choices(MODELS, [4, 1, 1, 1])[0]
    elif action == "source":
        step.source.value = rng.choice(
            [title for title in step.source._options_values if "File" in title]
        )
    elif action == "layout":
        name, value = rng.choice(
            [
                ("header_row", "0"),
                ("header_row", "1"),
                ("column_order", "sorted"),
                ("missing", "[]"),
            ]
        )
        step.layout.controls[name].value = value
    elif action == "log":
        if ("type",) in columns.tree._options_values:
            columns.tree.value = ("type",)
        assign_codes(step)
        columns.code_mapper.exclude_checkbox.value = True
    else:
        roles = [columns.id, columns.condition, columns.is_log, columns.count]
        mappings = [*columns.matcher.dropdowns.values(), *columns.code_mapper.dropdowns.values()]
        dropdown = rng.choice(mappings if action == "mapping" and mappings else roles)
        dropdown.index = rng.randrange(len(dropdown.options))


@pytest.mark.parametrize("seed", range(4))
def test_planned_data_match_the_display_after_random_edits(seed):
    rng, explorer, contents = random.Random(seed), mpt.Explorer(MODEL), {"a.csv": DATA}
    upload_file(explorer.data_step, "a.csv", DATA)
    upload_file(explorer.data_step, "b.csv", contents.setdefault("b.csv", LOG))
    enabled_count = 0
    for _ in range(70):
        apply_random_edit(rng, explorer, contents)
        assert "unexpected error" not in explorer.data_step.error_message
        if not explorer.run_button.disabled:
            assert explorer.branch_step.plan.data == read_displayed_data(explorer, contents)
            enabled_count += 1
    assert enabled_count >= 5  # otherwise the comparison above could be skipped every time
    explorer.close()


def test_unexpected_exception_disables_run(monkeypatch, caplog):
    explorer = mpt.Explorer(MODEL)
    upload_file(explorer.data_step, "a.csv", DATA)
    monkeypatch.setattr(
        "mpt_nb.widgets.steps.data_step.infer_columns", lambda *_: {}["missing key"]
    )
    upload_file(explorer.data_step, "b.csv", LOG)
    assert explorer.run_button.disabled and explorer.branch_step.plan is None
    assert "KeyError('missing key')" in explorer.data_step.error_message
    assert "Traceback" in caplog.text


def test_excluding_a_code_does_not_exclude_new_codes():
    explorer = mpt.Explorer(MODEL)
    step, mapper = explorer.data_step, explorer.data_step.columns.code_mapper
    upload_file(step, "lower.csv", LOG)
    step.columns.tree.label = "type"
    assign_codes(step)
    mapper.exclude_checkbox.value = True
    assert "Of 16 trials, 1 with old + (empty) was left out" in step.message.value
    expected = step.value

    upload_file(step, "mixed.csv", MIXED_CASE_LOG)
    assert explorer.run_button.disabled and "no category: old + F" in step.error_message
    mapper.dropdowns["old", "F"].value = "hit"
    assert step.value == expected


def test_ambiguous_file_displays_layout_control():
    step = mpt.Explorer(MODEL).data_step
    upload_file(step, "a.csv", "18,2,12,8\n17,3,13,7\n")
    assert step.layout.toggle.value and "column_order='sorted'" in step.error_message
    step.layout.controls["column_order"].value = "sorted"
    assert "hit = column 3" in step.message.value
    upload_file(step, "b.csv", "12,8,2,18\n13,7,3,17\n")
    assert step.value is None


@pytest.mark.parametrize(("template", "factor"), [("{}_{}", "occasion"), ("day{1}.{0}", "day")])
def test_column_per_level_becomes_a_factor(template, factor):
    names = [template.format(name, level) for name in CODES for level in (1, 2)]
    explorer = mpt.Explorer(MODEL, pd.DataFrame([[9, 8, 1, 2, 3, 4, 7, 6]], columns=names))
    assert explorer.data_step.columns.within.selected == (factor,)
    assert explorer.branch_step.plan.data.counts.tolist() == [[9, 1, 3, 7, 8, 2, 4, 6]]


def test_second_file_supplies_conditions_and_splits():
    step = mpt.Explorer(MODEL).data_step
    upload_file(step, "a.csv", DATA)
    upload_file(step.covariates, "spans.csv", "vp,span\n1,5\n2,3\n3,9\n4,1\n5,7\n")
    step.columns.condition.label = "span"
    step.columns.split.label = "a median split"
    assert step.value.condition_of_participant == ("low", "low", "high", "low", "high")
    assert "left out 1 of 6 participants" in step.message.value
    step.covariates.source.label = "(none)"
    assert "no column 'span'" in step.error_message


@pytest.mark.parametrize("entry_point", ["model_step", "data_step", "path"])
def test_multitree_project_fills_both_steps(entry_point, tmp_path):
    (path := tmp_path / "study.mpt").write_bytes(PROJECT)
    explorer = mpt.Explorer(path if entry_point == "path" else None)
    if entry_point != "path":
        upload_file(getattr(explorer, entry_point), path.name, PROJECT)
    model, plan = mpt.read_model(PROJECT), explorer.branch_step.plan
    assert (plan.model, plan.data) == (model, mpt.read_data(PROJECT, model))


@pytest.mark.parametrize(
    ("name", "participant_count"), [("numbers_in_title.xlsx", 54), ("column_per_level.csv", 96)]
)
def test_real_layouts_replace_the_previous_file(name, participant_count):
    explorer = mpt.Explorer(
        *(get_reference_path("studies", "riefer2002", f) for f in ("model.eqn", "data.csv"))
    )
    upload_file(
        explorer.data_step, name, get_reference_path("faults", "explorer", name).read_bytes()
    )
    data = explorer.branch_step.plan.data
    assert (len(data), len(data.categories)) == (participant_count, 24)
