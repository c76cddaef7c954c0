"""The result tabs, the HTML report, the standalone widgets and the Voilà app in a browser."""

import re

import pytest
from helpers.lab_page import RUN_TIMEOUT_MS, SCREENSHOT_DIRECTORY, get_estimate_marks, get_headline
from helpers.studies import get_reference_path

pytestmark = pytest.mark.browser
HIGHLIGHTED_MARK_SELECTOR = ".mark-symbol path[fill='#D81B60']"


def run_explorer(lab, expect):
    lab.get_button("Run").click()
    expect(lab.explorer).to_contain_text("Finished in", timeout=RUN_TIMEOUT_MS)


def assert_view_renders(lab, expect, tab, view, expected_text, screenshot_name):
    lab.open_tab(tab)
    if view:
        lab.select_option("Show", view)
    expect(lab.chart).to_contain_text(expected_text)
    lab.save_screenshot(screenshot_name, lab.explorer.locator(".mpt-results"))


def assert_report_renders_offline(lab, chromium, expect, path):
    lab.open_tab("Export")
    lab.download_file("Report").save_as(path)
    page = chromium.new_page(viewport={"width": 1280, "height": 720}, offline=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    expect(page.get_by_role("heading", name="Methods")).to_be_visible()
    assert page.locator("svg").count() >= 5 and requests == [path.as_uri()]
    page.screenshot(path=SCREENSHOT_DIRECTORY / f"{path.stem}.png", full_page=True)


def test_participant_covariate_contrast_and_export_tabs_render(lab, chromium, expect, tmp_path):
    study = get_reference_path("studies", "arnold2013")
    lab.upload_file("Upload a model", study / "model.eqn")
    expect(lab.explorer.get_by_role("alert").first).to_contain_text("This would fix it")
    lab.explorer.get_by_label("Restrictions, one on each line").fill("D1 = D2 = D3\nd1 = d2\na = g")
    expect(lab.get_card(1)).to_contain_text("4 parameters")
    lab.save_screenshot("editor", lab.explorer.locator(".mpt-figure"))
    lab.open_step(2)
    lab.upload_file("Upload data", study / "data.csv")
    lab.open_step(3)
    lab.select_option("Effort", "quick")
    lab.explorer.get_by_text("Further choices").click()
    lab.explorer.get_by_label("Also without these people").fill("age > 25")
    expect(lab.get_card(3)).to_contain_text("36 fits")
    lab.save_screenshot("axes", lab.explorer.locator(".mpt-grid"))
    run_explorer(lab, expect)

    lab.open_tab("Participants")
    lab.select_option("Parameter", "a")
    expect(lab.chart).to_contain_text("estimate of a")
    lab.chart.locator("path[aria-label*='Participant: 5 (encoding)']").first.click()
    expect(lab.chart.locator(HIGHLIGHTED_MARK_SELECTOR)).to_have_count(7)
    lab.save_screenshot("participants", lab.explorer.locator(".mpt-results"))
    assert_view_renders(
        lab, expect, "Participants", "The fitted population", "fitted population", "population"
    )
    expect(lab.chart.locator(HIGHLIGHTED_MARK_SELECTOR)).to_have_count(3)
    lab.open_tab("Covariates")
    lab.select_option("Covariate", "pc")
    expect(get_headline(lab)).to_contain_text("the largest correlation with pc")
    expect(lab.chart.locator(HIGHLIGHTED_MARK_SELECTOR)).to_have_count(4)
    lab.get_button("Fit the joint model").click()
    expect(get_headline(lab)).to_contain_text(
        "In the joint model, pc correlates with", timeout=RUN_TIMEOUT_MS
    )
    lab.save_screenshot("covariates", lab.explorer.locator(".mpt-results"))

    assert_view_renders(
        lab, expect, "Differences", "Any contrast, in every universe", "Exclusion", "contrast"
    )
    lab.explorer.get_by_label("Contrast").fill("a[retrieval] - a[encoding]")
    lab.page.keyboard.press("Enter")
    expect(get_headline(lab)).to_contain_text(re.compile(r"a\[encoding\] is (above 0|borderline)"))
    expect(get_estimate_marks(lab.chart)).to_have_count(18)
    lab.save_screenshot("contrast", lab.explorer.locator(".mpt-results"))
    assert_view_renders(lab, expect, "Agreement", None, "Parameter", "agreement")
    lab.enable_dark_theme()
    assert_view_renders(
        lab, expect, "Agreement", "Standard errors", "multiple of the SE", "se-dark"
    )
    assert_view_renders(
        lab, expect, "Fit", "Observed against predicted", "observed count", "frequencies-dark"
    )
    assert_view_renders(lab, expect, "Diagnostics", "Traces", "Chain", "traces-dark")
    assert_report_renders_offline(lab, chromium, expect, tmp_path / "report.html")
    lab.save_screenshot("export-dark", lab.explorer.locator(".mpt-results"))
    assert lab.download_file("Chart as PNG").suggested_filename.endswith(".png")
    lab.get_button("Show code").click()
    expect(lab.explorer.locator(".mpt-code")).to_contain_text("mpt.multiverse(")


def test_charts_render_with_twelve_conditions(lab, chromium, expect, tmp_path):
    study = get_reference_path("studies", "roc6")
    lab.upload_file("Upload a model", study / "model.eqn")
    lab.open_step(2)
    lab.upload_file("Upload data", study / "data.csv")
    expect(lab.get_card(2)).to_contain_text("12 conditions")
    lab.open_step(3)
    for label in (
        "ML, parametric bootstrap",
        "ML, nonparametric bootstrap",
        "Bayes per person",
        "Beta-MPT",
        "Latent trait",
        "Latent trait, uncorrelated",
    ):
        lab.explorer.get_by_label(label, exact=True).uncheck()
    lab.select_option("Effort", "quick")
    expect(lab.get_card(3)).to_contain_text("quick effort: 36 fits")
    run_explorer(lab, expect)
    assert_view_renders(lab, expect, "Agreement", None, "Parameter", "twelve-agreement")
    assert_view_renders(
        lab, expect, "Agreement", "Mean agreement", "Mean concordance", "twelve-means"
    )
    assert_view_renders(
        lab, expect, "Participants", None, "Each participant", "twelve-participants"
    )
    assert_view_renders(
        lab, expect, "Diagnostics", "Prior against posterior", "posterior", "twelve-priors"
    )
    assert_report_renders_offline(lab, chromium, expect, tmp_path / "twelve-report.html")


def test_standalone_widgets_render(lab, expect):
    lab.run_cell(
        "explorer.close(); study = mpt.example('pair_clustering'); mpt.TreeView(study.model,"
        " study.data)"
    )
    figure = lab.page.locator(".mpt-beside .mpt-figure")
    expect(figure).to_contain_text(".250")
    readout = lab.page.locator(".mpt-sliders .widget-readout").first
    readout.fill("0.9")
    readout.press("Enter")
    expect(figure).to_contain_text(re.compile(r"E1\s*\.450"))
    lab.save_screenshot("tree", lab.explorer.last)
    cells = {
        "identifiability": (
            "mpt.IdentifiabilityView(mpt.catalogue()['source_monitoring'].model().unrestricted)",
            "not identified",
        ),
        "hypothesis": ("mpt.HypothesisView(study.model, study.data, 'r[1] = r[2]')", "At α = .05"),
        "pooling": (
            "mpt.PoolingView(mpt.catalogue()['pair_clustering'].model())",
            "Coverage of its",
        ),
        "power": (
            "mpt.PowerView(study.model, {'c': .4, 'u': .3, 'r[1]': .4, 'r[2]': .6}, 'r[1] = r[2]')",
            "all participants and trees",
        ),
    }
    for name, (code, expected_text) in cells.items():
        lab.run_cell(code)
        expect(lab.explorer.last).to_contain_text(expected_text)
        lab.save_screenshot(name, lab.explorer.last)


def test_voila_app_runs_with_code_hidden(app, expect):
    app.get_button("Run").wait_for()
    expect(app.page.locator("body")).not_to_contain_text("import mpt_nb")
    app.save_screenshot("app")
    app.open_step(3)
    app.select_option("Effort", "quick")
    expect(app.get_card(3)).to_contain_text("quick")
    run_explorer(app, expect)
    expect(get_estimate_marks(app.chart)).to_have_count(9 * 2 * 5)
    app.save_screenshot("app-results", app.explorer)
    app.open_tab("Export")
    assert app.download_file("Tables as Excel").suggested_filename == "tables.xlsx"
