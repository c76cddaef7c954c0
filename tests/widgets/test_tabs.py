"""The views and downloads of the result tabs, with names that contain HTML, quotes or formulas."""

import gc
import io
import json
import subprocess
import sys
import time
import weakref
import zipfile
from xml.etree import ElementTree

import pandas as pd
import pytest
import vl_convert
from bs4 import BeautifulSoup
from helpers.explorer import MODEL, create_explorer, run_explorer, upload_file
from python_calamine import CalamineWorkbook

import mpt_nb as mpt

SPECIAL_NAMES = ["<b>x</b>", "=1+1", 'a"b', "{=2}"]
COVARIATE = "<b>x</b>'\\"
RELEASE_TIMEOUT_SECONDS = 10


@pytest.fixture(scope="module")
def explorer():
    model = mpt.read_model(MODEL)
    population = mpt.People("trait", 0.4, {("D", "span"): 0.6})
    table = mpt.simulate(
        model, {name: {"D": 0.6, "g": 0.5} for name in SPECIAL_NAMES[:3]}, 8, 30, population
    ).table
    table = table.assign(id=[*SPECIAL_NAMES, *table.id[4:]]).rename(columns={"span": COVARIATE})
    explorer = mpt.Explorer(MODEL)
    upload_file(
        explorer.data_step,
        "<b>x</b>.csv",
        table.drop(columns=["true_D", "true_g"]).to_csv(index=False),
    )
    step = explorer.branch_step
    for name, checkbox in step.boxes.items():
        checkbox.value = name in ("ml_pooled", "ml_individual", "beta", "latent_class")
    step.effort.value, step.axes.exclusions.value = "quick", "id = '<b>x</b>'"
    assert step.card.description.endswith("16 fits")
    explorer.run()
    assert explorer.wait(600).diagnostics.converged.all()
    yield explorer
    explorer.close()


def iter_views(explorer):
    """Select each view of each tab, and yield its name and the widget that displays it."""
    for title, tab in explorer.result_tabs.by_title.items():
        explorer.result_tabs.open_tab(title)
        for index in range(len(tab.view.options) or 1):
            tab.view.index = index if tab.view.options else None
            yield f"{title}: {tab.view.label}", explorer.result_tabs.view


def test_every_view_renders_and_escapes_names(explorer):
    chart_descriptions = set()
    for name, view in iter_views(explorer):
        html = view.sentences.value + view.details.value
        assert "mpt-headline" in html and "<b>" not in html, (name, html)
        if view.chart.spec:
            spec = json.loads(view.chart.spec)
            chart_descriptions.add(spec["description"])
            svg_root = ElementTree.fromstring(vl_convert.vegalite_to_svg(spec, vl_version="5.21"))
            assert not svg_root.findall(".//{*}b") and len(svg_root.findall(".//{*}path")) > 8, name
    assert len(chart_descriptions) == 16


def test_invalid_contrast_displays_error_message(explorer):
    explorer.result_tabs.open_tab("Differences")
    tab = explorer.result_tabs.by_title["Differences"]
    tab.view.value, tab.contrast.value = "contrast", "D - z"
    assert "no parameter" in explorer.result_tabs.sentences.value
    tab.contrast.value = 'D["a""b"] - D["=1+1"]'
    assert "mpt-headline" in explorer.result_tabs.sentences.value


def test_downloads_escape_names(explorer):
    for title in ("Estimates", "Export"):
        explorer.result_tabs.open_tab(title)
    files = dict(
        button.create_file()
        for button in explorer.result_tabs.by_title["Export"].downloads.values()
    )
    page = BeautifulSoup(files["report.html"], "html.parser")
    assert not page.select("b, script, link, img") and len(page.select("svg")) >= 5
    assert (
        all(name in page.text for name in SPECIAL_NAMES[:3])
        and "Smith & Batchelder, 2010" in page.text
    )

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(files["tables.xlsx"]))
    cells = {
        cell
        for row in workbook.get_sheet_by_name("individuals", load_merged_cells=False).to_python()
        for cell in row
    }
    with (
        zipfile.ZipFile(io.BytesIO(files["tables.xlsx"])) as sheets,
        zipfile.ZipFile(io.BytesIO(files["tables.zip"])) as tables,
    ):
        assert set(SPECIAL_NAMES) <= cells
        assert not any(b"</f>" in sheets.read(name) for name in sheets.namelist())
        assert set(pd.read_csv(tables.open("estimates.csv")).condition) == {
            "<b>x</b>",
            "'=1+1",
            'a"b',
        }
    [png], [svg] = (
        [content for name, content in files.items() if name.endswith(suffix)]
        for suffix in ("png", "svg")
    )
    assert png.startswith(b"\x89PNG") and b"Click a" not in svg and b"currentColor" not in svg


def test_displayed_script_reproduces_results_in_new_process(explorer, tmp_path):
    explorer.result_tabs.open_tab("Export")
    explorer.result_tabs.by_title["Export"].show_code.value = True
    code = BeautifulSoup(explorer.result_tabs.view.details.value, "html.parser").pre.text
    (tmp_path / "script.py").write_text(f"{code}\nmpt.save(results, 'run.zip')", "utf-8")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, capture_output=True)
    reproduced_results = mpt.load(tmp_path / "run.zip")
    assert reproduced_results.data == explorer.results.data
    for name in ("estimates", "individuals", "between", "fit", "exclusions"):
        pd.testing.assert_frame_equal(
            reproduced_results.tables[name], explorer.results.tables[name], check_exact=True
        )


def test_median_split_creates_two_conditions():
    explorer = mpt.Explorer()
    columns = explorer.data_step.columns
    columns.condition.label = "age"
    columns.split.label = "a median split"
    assert explorer.data_step.value.conditions == ("low", "high")


def test_fit_tab_cache_does_not_outlive_closed_explorer():
    explorer = create_explorer()
    results_reference = weakref.ref(run_explorer(explorer))
    explorer.result_tabs.open_tab("Fit")
    for view_name in ("information_criteria", "predictive_checks"):
        explorer.result_tabs.by_title["Fit"].view.value = view_name
        assert "This takes a finished" in explorer.result_tabs.sentences.value
    explorer.close()
    del explorer
    # The run's thread can hold a reference for a moment after `wait` has returned.
    deadline = time.monotonic() + RELEASE_TIMEOUT_SECONDS
    while results_reference() is not None and time.monotonic() < deadline:
        time.sleep(0.05)
        gc.collect()
    assert results_reference() is None
