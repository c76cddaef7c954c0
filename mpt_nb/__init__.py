"""Fit a multinomial processing tree model in every reasonable way, and compare the results.

The public names load on first use, so that the explorer is displayed before JAX is imported.
"""

import lazy_loader

__version__ = "0.2.0"
# __init__.pyi lists the public names, both for this call and for type checkers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
