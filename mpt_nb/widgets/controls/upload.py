"""A button that uploads a file from the user's computer."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from mpt_nb.errors import InputError
from mpt_nb.widgets.controls.markup import format_error
from mpt_nb.widgets.controls.static_files import read_static_file

# Jupyter permanently closes the kernel's connection on a message of more than 10 MiB.
_MAX_UPLOAD_BYTES = 9_000_000


class UploadButton(anywidget.AnyWidget):
    """Passes an uploaded file to `on_file(name, content)`.

    If the file exceeds `max_bytes` or `on_file` raises, it calls `on_rejected(name, message)` and
    then `on_error(message)`. Unlike `ipywidgets.FileUpload`, it checks the size in the browser,
    before the content is sent.
    """

    _esm = read_static_file("upload.js")
    label = traitlets.Unicode().tag(sync=True)
    max_bytes = traitlets.Int(_MAX_UPLOAD_BYTES).tag(sync=True)

    def __init__(
        self,
        label: str,
        on_file: Callable[[str, bytes], None],
        on_error: Callable[[str], None],
        on_rejected: Callable[[str, str], None] = lambda name, message: None,
    ) -> None:
        super().__init__(label=label)
        self._on_file, self._on_error, self._on_rejected = on_file, on_error, on_rejected
        self.on_msg(self._receive_file)

    def _receive_file(
        self, _widget: object, metadata: dict[str, Any], buffers: list[memoryview]
    ) -> None:
        try:
            if metadata["size"] > self.max_bytes:
                raise InputError(
                    f"It has {metadata['size'] / 1e6:.1f} MB, and the upload limit is "
                    f"{self.max_bytes / 1e6:.0f} MB. Copy the file to the notebook's directory, "
                    "and pass its path to mpt.Explorer(model, data)."
                )
            self._on_file(metadata["name"], b"".join(buffers))
        except Exception as error:  # ipywidgets suppresses the exceptions of a callback
            message = f"{metadata['name']} was not loaded. {format_error(error)}"
            self._on_rejected(metadata["name"], message)
            self._on_error(message)
