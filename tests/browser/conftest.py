"""Fixtures that start JupyterLab or Voilà in an empty directory, and open it in Chromium."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers.lab_page import LabPage

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
SERVER_START_TIMEOUT_SECONDS = 120
SERVER_STOP_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.2
ACTION_TIMEOUT_MS = 60_000


@pytest.fixture
def lab_url(tmp_path):
    command = [sys.executable, "-c", "from mpt_nb.cli import main; main()"]
    with run_server(
        [*command, "--allow-root", "--ip=127.0.0.1", "--port=0"], tmp_path, "Control-C"
    ) as token:
        [server_info_path] = (tmp_path / "runtime").glob("jpserver-*.json")
        yield f"{json.loads(server_info_path.read_text())['url']}?token={token}"


@pytest.fixture
def app_url(tmp_path):
    pytest.importorskip("voila")
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    notebook = shutil.copy(Path(__file__).parents[2] / "notebooks" / "app.ipynb", tmp_path)
    command = [sys.executable, "-m", "voila", notebook, "--Voila.ip=127.0.0.1", f"--port={port}"]
    with run_server(command, tmp_path, "is running at") as token:
        yield f"http://127.0.0.1:{port}/?token={token}"


@contextmanager
def run_server(command, tmp_path, ready_message):
    """Start a server, wait for `ready_message` in its log, and yield its token."""
    working_directory = tmp_path / "notebooks"
    runtime_directory = tmp_path / "runtime"
    settings_directory = tmp_path / "settings"
    working_directory.mkdir()
    # Disable the prompt about Jupyter news, which would cover part of the page.
    notifications = (
        settings_directory / "@jupyterlab/apputils-extension/notification.jupyterlab-settings"
    )
    notifications.parent.mkdir(parents=True)
    notifications.write_text(json.dumps({"fetchNews": "false", "checkForUpdates": False}))
    token = secrets.token_hex(16)
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_RUNTIME_DIR": str(runtime_directory),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTERLAB_SETTINGS_DIR": str(settings_directory),
        "JUPYTERLAB_WORKSPACES_DIR": str(tmp_path / "workspaces"),
        "IPYTHONDIR": str(tmp_path / "ipython"),
    }
    log_path = tmp_path / "jupyter.log"
    with log_path.open("w") as output:
        server = subprocess.Popen(
            [*command, "--no-browser"],
            cwd=working_directory,
            env=environment,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + SERVER_START_TIMEOUT_SECONDS
        while ready_message not in log_path.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log_path.read_text()
            time.sleep(POLL_INTERVAL_SECONDS)
        yield token
    finally:
        server.terminate()
        server.wait(SERVER_STOP_TIMEOUT_SECONDS)


@pytest.fixture
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    playwright.expect.set_options(timeout=ACTION_TIMEOUT_MS)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def expect(chromium):
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def lab(chromium, lab_url, request):
    """Yield a JupyterLab page with the explorer, and fail if it sent a request to another host."""
    with open_page(chromium, lab_url, request) as (lab, blocked_urls):
        lab.open_explorer()
        yield lab
    assert blocked_urls == []


@pytest.fixture
def app(chromium, app_url, request):
    """Yield the Voilà page. Voilà itself requests external icon fonts, which are only blocked."""
    with open_page(chromium, app_url, request) as (app, _):
        yield app


@contextmanager
def open_page(chromium, server_url, request):
    """Yield a `LabPage` on `server_url`, and the list of blocked requests to other hosts."""
    page = chromium.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(ACTION_TIMEOUT_MS)
    server_host, blocked_urls = urlsplit(server_url).netloc, []

    def block_request(route):
        blocked_urls.append(route.request.url)
        route.abort()

    page.route(lambda url: urlsplit(url).netloc not in (server_host, ""), block_request)
    page.goto(server_url)
    lab = LabPage(page)
    try:
        yield lab, blocked_urls
    finally:
        lab.save_screenshot(f"end-of-{request.node.name}")
