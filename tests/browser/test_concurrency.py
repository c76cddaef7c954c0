"""Page reloads and concurrent explorers, which only a browser can test."""

import pytest
from helpers.lab_page import RUN_TIMEOUT_MS, get_estimate_marks, get_headline

pytestmark = pytest.mark.browser


def test_page_reload_during_and_after_run_preserves_state(lab, expect):
    lab.get_button("Run").dblclick()
    get_estimate_marks(lab.chart).first.wait_for(timeout=RUN_TIMEOUT_MS)
    lab.reload_page()
    expect(lab.explorer).to_contain_text("Finished in", timeout=RUN_TIMEOUT_MS)
    expect(get_estimate_marks(lab.chart)).to_have_count(9 * 2 * 5)
    lab.reload_page()
    expect(get_estimate_marks(lab.chart)).to_have_count(9 * 2 * 5)
    lab.open_tab("Differences")
    expect(lab.chart).to_contain_text("minus second")
    lab.open_tab("Export")
    assert lab.download_file("Tables as CSV").suggested_filename == "tables.zip"


def test_two_explorers_run_independently(lab, expect):
    lab.run_cell("mpt.Explorer()")
    expect(lab.explorer).to_have_count(2)
    first_explorer, second_explorer = lab.select_explorer(0), lab.select_explorer(1)
    second_explorer.select_option("Model", "Your own")
    editor = second_explorer.explorer.get_by_label("Equations: tree")
    expect(editor).to_have_value("")
    editor.fill("old hit D + (1-D)*g\nold miss (1-D)*(1-g)\nnew fa g\nnew cr 1-g")
    second_explorer.open_step(2)
    second_explorer.get_button("Simulate data").click()
    second_explorer.get_button("Draw a sample").click()
    expect(second_explorer.get_card(2)).to_contain_text("30 participants")
    second_explorer.get_button("Run").click()
    first_explorer.get_button("Run").click()
    expect(get_estimate_marks(second_explorer.chart)).to_have_count(9 * 2, timeout=RUN_TIMEOUT_MS)
    expect(get_estimate_marks(first_explorer.chart)).to_have_count(
        9 * 2 * 5, timeout=RUN_TIMEOUT_MS
    )
    second_explorer.open_tab("Fit")
    expect(get_headline(second_explorer)).to_contain_text("misfit")
    expect(get_headline(first_explorer)).to_contain_text("The branches differ most")
    lab.save_screenshot("two-explorers", second_explorer.explorer)
