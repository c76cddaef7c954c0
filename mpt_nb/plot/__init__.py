"""Altair charts of results, and SVG diagrams of models.

`__init__.pyi` lists the public functions. Each is imported on first use, because importing Altair
takes about a second. No module may have the name of a public function, which it would shadow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
