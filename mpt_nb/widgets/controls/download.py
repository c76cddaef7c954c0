"""A button that downloads a file through the browser."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from mpt_nb.widgets.controls.static_files import read_static_file


class DownloadButton(anywidget.AnyWidget):
    """On a click, sends the (name, content) that `create_file` returns to the browser.

    Nothing is written to the server's disk. If `create_file` raises, `on_error` receives a message.
    """

    _esm = read_static_file("download.js")
    label = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        label: str,
        create_file: Callable[[], tuple[str, bytes]],
        on_error: Callable[[str], None],
    ) -> None:
        super().__init__(label=label)
        self.create_file = create_file
        self._on_error = on_error
        self.on_msg(self._send_file)

    def _send_file(
        self, _widget: object, request: dict[str, Any], _buffers: list[memoryview]
    ) -> None:
        try:
            file_name, content = self.create_file()
        except Exception as error:  # the notebook does not display a callback's traceback
            self._on_error(f"The file could not be made: {error}")
            file_name, content = "", b""
        self.send({"name": file_name, "request_id": request.get("request_id")}, [content])
