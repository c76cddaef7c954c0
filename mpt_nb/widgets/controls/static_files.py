"""Access to the JavaScript and CSS files in `mpt_nb/widgets/static`."""

from importlib.resources import files


def read_static_file(file_name: str) -> str:
    return (files("mpt_nb.widgets") / "static" / file_name).read_text(encoding="utf-8")
