"""A page object that performs user actions on the explorer in JupyterLab or Voilà."""

from pathlib import Path

SCREENSHOT_DIRECTORY = Path(__file__).resolve().parents[2] / "screenshots"
RUN_TIMEOUT_MS = 600_000


class LabPage:
    """Wraps a Playwright `page`. By default, `explorer` locates every top-level widget."""

    def __init__(self, page, explorer=None):
        self.page = page
        self.explorer = explorer or page.locator(".mpt-explorer")
        self.chart = self.explorer.locator(".mpt-chart")

    def open_explorer(self):
        self.page.get_by_text("| Idle").wait_for()
        self.page.keyboard.press("Shift+Enter")
        self.get_button("Run").wait_for()

    def select_explorer(self, index):
        """Return a page object that is limited to the explorer at `index`."""
        return LabPage(self.page, self.explorer.nth(index))

    def reload_page(self):
        """Save the notebook and reload the page, because JupyterLab reopens the saved state."""
        with self.page.expect_response(
            lambda response: response.request.method == "PUT" and "/contents/" in response.url
        ):
            self.page.keyboard.press("Control+s")
        self.page.reload()

    def get_button(self, name):
        return self.explorer.get_by_role("button", name=name, exact=True)

    def get_card(self, step_number):
        return self.explorer.locator(".mpt-card").nth(step_number - 1)

    def open_step(self, step_number):
        if "mpt-open" not in self.get_card(step_number).get_attribute("class"):
            self.get_card(step_number).click()
        self.explorer.locator(".mpt-panel").nth(step_number - 1).wait_for()

    def open_tab(self, title):
        self.explorer.get_by_role("tab", name=title).click()

    def upload_file(self, button_name, path):
        with self.page.expect_file_chooser() as chooser:
            self.get_button(button_name).click()
        chooser.value.set_files(path)

    def select_option(self, label, option):
        # Tabs share dropdown labels, and the previous tab's dropdown may still be visible.
        dropdowns = self.explorer.get_by_label(label, exact=True).filter(visible=True)
        matching_option = self.page.locator("option").filter(has_text=option)
        dropdowns.filter(has=matching_option).select_option(label=option)

    def run_cell(self, code):
        editor = self.page.locator(".jp-CodeCell .cm-content").last
        editor.fill(code)
        editor.press("Shift+Enter")

    def download_file(self, button_name):
        with self.page.expect_download(timeout=RUN_TIMEOUT_MS) as download:
            self.get_button(button_name).click()
        return download.value

    def enable_dark_theme(self):
        self.page.get_by_role("menuitem", name="Settings").click()
        for item in ("Theme", "JupyterLab Dark"):
            self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()
        self.page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def save_screenshot(self, name, scroll_target=None):
        if scroll_target is not None:
            scroll_target.evaluate("element => element.scrollIntoView()")
        self.page.screenshot(path=SCREENSHOT_DIRECTORY / f"{name}.png")


def get_estimate_marks(chart):
    """Locate the estimate marks of `chart`. Vega lists the tooltip fields in their `aria-label`."""
    return chart.locator(".mark-symbol.role-mark path[aria-label*='Branch']")


def get_headline(lab):
    return lab.explorer.locator(".mpt-headline")
