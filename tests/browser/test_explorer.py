"""The steps, the run and the main charts of the explorer in JupyterLab."""

import re

import pytest
from helpers.explorer import MODEL
from helpers.lab_page import RUN_TIMEOUT_MS, get_estimate_marks
from helpers.models import DEFAULT_BRANCHES as BRANCHES
from helpers.studies import get_reference_path

import mpt_nb as mpt

pytestmark = pytest.mark.browser
BRANCH_LABELS = {branch.label for branch in BRANCHES.values()}


def get_plotted_branches(chart):
    labels = get_estimate_marks(chart).evaluate_all("marks => marks.map(mark => mark.ariaLabel)")
    return {re.search(r"Branch: ([^;]*)", label)[1] for label in labels}


def assert_legend_highlights_branch(chart, expect, marks_per_branch):
    chart.locator(".role-legend-label").get_by_text("Beta-MPT").click(force=True)
    expect(get_estimate_marks(chart).and_(chart.locator("[opacity='1']"))).to_have_count(
        marks_per_branch
    )


def test_uploaded_study_displays_all_default_branches(lab, expect):
    study = get_reference_path("studies", "kuhlmann2011")
    lab.save_screenshot("model")
    lab.upload_file("Upload a model", study / "model.eqn")
    expect(lab.get_card(1)).to_contain_text("4 parameters")
    lab.open_step(2)
    lab.upload_file("Upload data", study / "data.csv")
    expect(lab.get_card(2)).to_contain_text("48 participants")
    lab.select_option("Condition", "(none)")
    expect(lab.get_card(2)).to_contain_text("1 condition")
    lab.select_option("Participant id", "Subject")
    lab.select_option("Condition", "ExpCond")
    expect(lab.get_card(2)).to_contain_text("2 conditions")
    lab.save_screenshot("data")
    lab.open_step(3)
    lab.save_screenshot("branches")

    lab.get_button("Run").click()
    expect(lab.explorer).to_contain_text("Finished in", timeout=RUN_TIMEOUT_MS)
    expect(get_estimate_marks(lab.chart)).to_have_count(9 * 2 * 4)
    assert get_plotted_branches(lab.chart) == BRANCH_LABELS
    lab.save_screenshot("estimates", lab.explorer)

    get_estimate_marks(lab.chart).first.hover()
    tooltip = lab.page.locator("#vg-tooltip-element")
    expect(tooltip).to_be_visible()
    expect(tooltip).to_contain_text(re.compile(r"ML, pooled.*Estimate\s*\.615", re.DOTALL))
    lab.save_screenshot("tooltip")

    assert_legend_highlights_branch(lab.chart, expect, marks_per_branch=2 * 4)
    lab.save_screenshot("highlight")

    expect(lab.chart.locator("[aria-label*='population median']").first).to_be_attached()
    lab.explorer.get_by_label("Like for like").filter(visible=True).check()
    expect(lab.chart.locator("[aria-label*='population median']")).to_have_count(0)

    expected_text_by_tab = {
        "Differences": "minus second",
        "Fit": "means misfit",
        "Diagnostics": "R-hat",
        "Estimates": "Estimated",
    }
    for theme in ("light", "dark"):
        if theme == "dark":
            lab.enable_dark_theme()
        for title, expected_text in expected_text_by_tab.items():
            lab.open_tab(title)
            expect(lab.chart).to_contain_text(expected_text)
            lab.save_screenshot(f"{title.lower()}-{theme}", lab.explorer)

    lab.run_cell("mpt.plot.between(explorer.results)")
    output = lab.page.locator(".jp-RenderedVegaCommon5")
    expect(get_estimate_marks(output)).to_have_count(9 * 4)
    lab.save_screenshot("cell-output", output)
    assert_legend_highlights_branch(output, expect, marks_per_branch=4)


def test_cancelled_run_can_be_restarted(lab, expect):
    lab.get_button("Run").click()
    get_estimate_marks(lab.chart).first.wait_for(timeout=RUN_TIMEOUT_MS)
    lab.save_screenshot("running")
    lab.get_button("Cancel").click()
    expect(lab.explorer).to_contain_text("Cancelled.")
    assert set() < get_plotted_branches(lab.chart) < BRANCH_LABELS
    lab.save_screenshot("cancelled")

    lab.get_button("Run").click()
    expect(lab.explorer).to_contain_text("Finished in", timeout=RUN_TIMEOUT_MS)
    expect(get_estimate_marks(lab.chart)).to_have_count(9 * 2 * 5)
    lab.save_screenshot("example", lab.explorer)


def test_oversized_upload_keeps_kernel_connected(lab, expect, tmp_path):
    large_file = tmp_path / "large.csv"
    large_file.write_bytes(b"1,2\n" * 3_000_000)
    lab.open_step(2)
    lab.upload_file("Upload data", large_file)
    expect(lab.explorer.get_by_role("alert")).to_contain_text("not loaded. It has 12.0 MB")
    lab.select_option("Condition", "(none)")
    expect(lab.get_card(2)).to_contain_text("128 participants, 1 condition")


def test_click_in_overview_selects_condition_pair(lab, expect):
    lab.open_step(2)
    lab.select_option("crossed with", "gender")
    expect(lab.get_card(2)).to_contain_text("4 conditions")
    lab.open_step(3)
    for branch in BRANCHES.values():
        if branch.name not in ("ml_pooled", "ml_individual"):
            lab.explorer.get_by_label(branch.label, exact=True).uncheck()
    expect(lab.get_card(3)).to_contain_text("2 of 11")
    lab.get_button("Run").click()
    expect(lab.explorer).to_contain_text("Finished in", timeout=RUN_TIMEOUT_MS)
    lab.open_tab("Differences")
    expect(lab.chart).to_contain_text("Click a pair")
    lab.chart.locator("path[aria-label='write-say / female − write-say / male']").first.click()
    expect(get_estimate_marks(lab.chart).first).to_have_attribute(
        "aria-label", re.compile("write-say / female − write-say / male")
    )
    expect(lab.chart.locator(".role-axis-label").get_by_text("ML, pooled")).to_have_count(1)
    lab.save_screenshot("overview", lab.explorer)


def test_catalogue_model_fits_within_subject_spreadsheet(lab, expect, tmp_path):
    table = mpt.example("pair_clustering").data.table.rename(columns={"F1": "got", "F2": "lost"})
    table.to_excel(tmp_path / "recall.xlsx", index=False, engine="xlsxwriter")
    lab.select_option("Model", "Pair clustering")
    expect(lab.explorer).to_contain_text("Batchelder")
    lab.save_screenshot("catalogue")
    lab.open_step(2)
    lab.upload_file("Upload data", tmp_path / "recall.xlsx")
    expect(lab.explorer.get_by_role("alert")).to_contain_text("no column for the categories 'F1'")
    lab.select_option("F1", "got")
    lab.select_option("F2", "lost")
    expect(lab.get_card(2)).to_contain_text("63 participants, 1 condition, 2 levels of trial")
    lab.explorer.get_by_label("r", exact=True).check()
    expect(lab.get_card(1)).to_contain_text("5 parameters")
    lab.save_screenshot("matching")
    lab.get_button("Run").click()
    expect(lab.explorer).to_contain_text("Finished in", timeout=RUN_TIMEOUT_MS)
    expect(get_estimate_marks(lab.chart)).to_have_count(9 * 3 * 2)
    lab.save_screenshot("levels", lab.explorer)
    lab.open_tab("Differences")
    expect(lab.chart).to_contain_text("First level minus second")
    lab.save_screenshot("level-differences", lab.explorer)


def test_controls_resolve_response_codes_and_ambiguous_layout(lab, expect, tmp_path):
    (tmp_path / "model.eqn").write_text(MODEL)
    (tmp_path / "counts.csv").write_text("18,2,12,8\n17,3,13,7\n")
    codes = ["old,f", "old,F", "old,j", "new,f", "new,j", "new,"]
    (tmp_path / "log.csv").write_text(
        "id,type,resp\n" + "".join(f"{id},{code}\n" for id in (1, 2) for code in codes)
    )
    (tmp_path / "groups.csv").write_text("id,drug\n1,placebo\n2,caffeine\n")
    lab.upload_file("Upload a model", tmp_path / "model.eqn")
    expect(lab.get_card(1)).to_contain_text("2 parameters")
    lab.open_step(2)
    lab.upload_file("Upload data", tmp_path / "counts.csv")
    expect(lab.explorer.get_by_role("alert")).to_contain_text("column_order='sorted'")
    expect(lab.get_button("Run")).to_be_disabled()
    lab.save_screenshot("layout", lab.explorer)
    lab.select_option("column_order", "sorted")
    expect(lab.explorer).to_contain_text("hit = column 3")

    lab.upload_file("Upload data", tmp_path / "log.csv")
    lab.select_option("Tree", "type")
    for code, category in zip(codes, ["hit", "hit", "miss", "fa", "cr"], strict=False):
        lab.select_option(f"{code.replace(',', ' + ')} (2 trials)", category)
    lab.explorer.get_by_label("Leave out 2 trials with new + (empty)").check()
    expect(lab.explorer).to_contain_text("Of 12 trials, 2 with new + (empty) were left out")
    lab.upload_file("Add covariates", tmp_path / "groups.csv")
    lab.select_option("Condition", "drug")
    expect(lab.get_card(2)).to_contain_text("2 participants, 2 conditions")
    lab.save_screenshot("codes", lab.explorer)
