"""The HTML report, the export directory and the registry of views behind them."""

import subprocess
import sys
from dataclasses import replace
from fnmatch import fnmatch
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from helpers.explorer import MODEL

import mpt_nb as mpt
from mpt_nb.reporting.export import EXPORT_PATTERNS
from mpt_nb.reporting.views import VIEWS
from mpt_nb.widgets.tabs.result_tabs import ResultTabs

HTML_NAME = "<b>x</b>"
PNG_SCALE = 600 / 72  # pixels per SVG unit


@pytest.fixture(scope="module")
def results():
    model = mpt.read_model(MODEL)
    return mpt.multiverse(model, mpt.simulate(model, 0.5, 3, 20), branches="ml_pooled")


@pytest.fixture(scope="module")
def multiverse_results():
    """Results with three conditions, two branches and two universes."""
    model = mpt.read_model(f"{MODEL}# {HTML_NAME}")
    parameters = {name: {"D": 0.6, "g": 0.5} for name in (HTML_NAME, "=1+1", 'a"b')}
    return mpt.multiverse(
        model,
        mpt.simulate(model, parameters, 4, 30),
        branches=["ml_pooled", "ml_individual"],
        restrictions={HTML_NAME: [], "fixed": ["g = .5"]},
    )


def parse_report(results, directory, contrasts=()):
    mpt.report(results, directory / "report.html", contrasts)
    return BeautifulSoup((directory / "report.html").read_bytes(), "html.parser")


def assert_files_match_export_patterns(directory):
    for path in directory.iterdir():
        if path.suffix != ".csv" and not path.name.startswith("."):
            assert any(fnmatch(path.name, pattern) for pattern in EXPORT_PATTERNS), path.name


def test_report_orders_sections_and_escapes_names(multiverse_results, tmp_path):
    document = parse_report(multiverse_results, tmp_path, f'D["{HTML_NAME}"] - D["=1+1"]')
    assert [heading.text for heading in document.select("h2")] == [
        f'D["{HTML_NAME}"] - D["=1+1"]',
        "Estimates",
        "Differences between conditions",
        "Fit",
        "Agreement",
        "Diagnostics",
        "Methods",
    ]
    assert not document.select("b, script, link, img")
    assert document.text.count(f"This is the first universe (restriction: {HTML_NAME}).") == 4
    assert document.text.count("This covers every universe") == 1


def test_export_writes_each_chart_as_svg_and_png_and_in_report(results, tmp_path):
    mpt.export(results, tmp_path)
    report = (tmp_path / "report.html").read_text("utf-8")
    for name in ("estimates", "fit", "diagnostics"):
        svg = (tmp_path / f"{name}.svg").read_text("utf-8")
        svg_width = float(ElementTree.fromstring(svg).get("width"))
        png_width = int.from_bytes((tmp_path / f"{name}.png").read_bytes()[16:20])
        assert svg in report
        assert png_width == pytest.approx(svg_width * PNG_SCALE, abs=9)
    assert_files_match_export_patterns(tmp_path)


@pytest.mark.slow
def test_export_creates_output_directory_with_all_files(multiverse_results, tmp_path):
    output_directory = tmp_path / "new"
    mpt.export(multiverse_results, output_directory, "D - g")
    expected_names = {
        "estimates.csv",
        "estimates.svg",
        "contrast_3.png",
        "tables.xlsx",
        "report.html",
        "run.zip",
    }
    assert expected_names < {path.name for path in output_directory.iterdir()}
    assert_files_match_export_patterns(output_directory)


@pytest.mark.parametrize(
    "title", ["Estimates", "Differences", "Agreement", "Fit", "Participants", "Diagnostics"]
)
def test_registered_view_appears_in_its_tab(multiverse_results, title, monkeypatch):
    view = replace(VIEWS["fit"], tab=title, label="Added", summarize=lambda _: ["Added headline."])
    monkeypatch.setitem(VIEWS, "added", view)
    result_tabs = ResultTabs()
    result_tabs.open_tab(title)
    result_tabs.show_results(multiverse_results)
    result_tabs.by_title[title].view.label = "Added"
    assert "Added headline." in result_tabs.sentences.value
    assert result_tabs.chart.spec


def test_registered_view_appears_in_report(results, tmp_path, monkeypatch):
    monkeypatch.setitem(VIEWS, "added", replace(VIEWS["frequencies"], report_title="Added"))
    heading = parse_report(results, tmp_path).find("h2", string="Added")
    assert heading.find_next("strong").text.startswith("The largest miss")
    assert heading.find_next("svg")


def test_importing_export_module_does_not_import_altair():
    script = "import sys, mpt_nb.reporting.export; assert 'altair' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_methods_text_names_and_cites_catalogue_model():
    model = mpt.catalogue()["source_monitoring"].model()
    data = mpt.simulate(model, 0.5, 3, 20)
    text = mpt.methods(mpt.multiverse(model, data, branches="ml_pooled", progress=False))
    assert "“Two-high-threshold source monitoring” (Bayen et al., 1996)" in text
    assert "\n\nBayen, U. J., Murnane, K., & Erdfelder, E. (1996)." in text
