import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
from helpers.studies import get_reference_path, read_study

import mpt_nb as mpt
from mpt_nb.datasets.downloads import DOWNLOADS, Download


class LocalFileServer(HTTPServer):
    """A loopback HTTP server for the files in `directory` that counts its requests."""

    def __init__(self, directory, monkeypatch):
        super().__init__(("127.0.0.1", 0), partial(CountingHandler, directory=directory))
        self.directory, self.monkeypatch, self.request_count = directory, monkeypatch, 0

    def serve_example(self, name, content, sha256=None):
        """Serve `content`, and redirect the download of the example `name` to it."""
        file_name = DOWNLOADS[name].path.name
        (self.directory / file_name).write_bytes(content)
        url = f"http://127.0.0.1:{self.server_port}/{file_name}"
        self.monkeypatch.setitem(DOWNLOADS, name, Download(url, sha256 or DOWNLOADS[name].sha256))


class CountingHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.request_count += 1


@pytest.fixture
def server(tmp_path, monkeypatch):
    (served_directory := tmp_path / "public").mkdir()
    monkeypatch.setenv("MPT_NB_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with LocalFileServer(served_directory, monkeypatch) as file_server:
        threading.Thread(target=file_server.serve_forever, args=(0.01,)).start()
        yield file_server
        file_server.shutdown()


def test_urls_and_hashes_match_manifest():
    manifest = pd.read_table(get_reference_path("downloads", "manifest.tsv"), index_col="example")
    assert {name: (row.url, row.sha256) for name, row in manifest.iterrows()} == DOWNLOADS


@pytest.mark.parametrize("name", DOWNLOADS)
def test_downloaded_example_matches_reference_study(server, name):
    local_path = pd.read_table(
        get_reference_path("downloads", "manifest.tsv"), index_col="example"
    )["copy"][name]
    server.serve_example(name, get_reference_path(local_path).read_bytes())
    study, (model, data) = mpt.example(name), read_study(name)
    assert set(study.model.parameters) == set(model.parameters)
    assert study.data.ids == data.ids
    actual, reference = (
        mpt.multiverse(*pair, branches="ml_pooled")
        .estimates.pivot(index="condition", columns="parameter", values="estimate")
        .loc[list(pair[1].conditions)]
        for pair in ((study.model, study.data), (model, data))
    )
    if name == "roc6":  # its conditions have R's order
        actual = actual.loc[reference.index]
    assert actual.to_numpy() == pytest.approx(reference.to_numpy(), abs=1e-5, nan_ok=True)


CSV_CONTENT = b"Subject;ExpCond;Yee;Yeu;Yen;Yue;Yuu;Yun;Yne;Ynu;Ynn\n1;2;1;2;3;4;5;6;7;8;9\n"
CSV_SHA256 = hashlib.sha256(CSV_CONTENT).hexdigest()


def test_file_is_cached_and_refetched_if_corrupt(server):
    server.serve_example("kuhlmann2011", CSV_CONTENT, CSV_SHA256)
    assert mpt.example("kuhlmann2011").data == mpt.example("kuhlmann2011").data
    assert server.request_count == 1
    DOWNLOADS["kuhlmann2011"].path.write_bytes(CSV_CONTENT.replace(b"9", b"0"))
    assert mpt.example("kuhlmann2011").data.counts.tolist() == [list(range(1, 10))]


def test_hash_mismatch_raises_and_caches_nothing(server):
    server.serve_example("kuhlmann2011", CSV_CONTENT)
    with pytest.raises(mpt.InputError, match="SHA-256 mismatch"):
        mpt.example("kuhlmann2011")
    assert not DOWNLOADS["kuhlmann2011"].path.exists()


def test_connection_error_names_url_and_cache_path(server):
    server.serve_example("kuhlmann2011", CSV_CONTENT, CSV_SHA256)
    server.shutdown()
    server.server_close()
    download = DOWNLOADS["kuhlmann2011"]
    with pytest.raises(mpt.InputError) as exception_info:
        mpt.example("kuhlmann2011")
    assert download.url in str(exception_info.value) and str(download.path) in str(
        exception_info.value
    )
    download.path.write_bytes(CSV_CONTENT)
    assert mpt.example("kuhlmann2011").data.conditions == ("load",)
